//! The limits on what a sale keeps and on what a command walks, and names that share a hash.

use super::{HALL, NOW, SHOP, repeated, sale_after};
use crate::Sandbox;
use crate::sale::limits::{
    BASKET_LINES_MAX, CHAIN_STEPS_MAX, EVENTS_MAX, ITEM_UNITS_MAX, ITEMS_MAX, LISTED_ITEMS_MAX,
    ORDERS_MAX, RANK_STEPS_MAX, REFUNDED_LINES_MAX, SAME_NAMES_MAX, UNITS_MAX,
};
use crate::sale::state::ids::order_hash;
use crate::sale::state::{Buyer, Id, Sale};
use crate::sale::store::Writer;
use crate::sale::terms::*;

fn assert_loads(sale: &Sale, expected: bool) {
    let (mut copy, mut loads) = (Sale::default(), true);
    sale.save(|chunk| loads &= copy.load(chunk).is_ok());
    assert_eq!(loads, expected);
}

#[test]
fn a_sale_keeps_only_so_many_orders() {
    let mut sale = sale_after("STOCK.SET 1000000");
    for user in (0..ORDERS_MAX).map(|n| n.to_string()) {
        assert!(sale.has_room_for(1));
        sale.take(Record::New(Body::new(
            NOW,
            Name(user.as_bytes()),
            Lines::SINGLE,
        )));
    }
    assert!(sale.has_room_for(0) && !sale.has_room_for(1));
    assert!(!sale.admits(&Record::New(Body::new(NOW, Name(b"late"), Lines::SINGLE))));
}

#[test]
fn a_sale_lists_only_so_many_users() {
    fn ban(user: &str) -> Record<'_> {
        let (at, user, standing) = (NOW, Name(user.as_bytes()), Some(Standing::Banned));
        Record::Access { at, user, standing }
    }
    let mut sale = sale_after("CREATE");
    (0..ORDERS_MAX).for_each(|n| sale.take(ban(&n.to_string())));
    assert!(!sale.has_room_for(1) && !sale.admits(&ban("late")));
    sale.drop_events_to(sale.event_count());
    assert_loads(&sale, true);
    (sale.access).set(Name(b"late").hashed(), Some(Standing::Banned));
    assert_loads(&sale, false);
}

#[test]
fn a_sale_has_only_so_many_items() {
    let mut items = Sale::default().accounts.items;
    for name in (0..ITEMS_MAX).map(|n| n.to_string()) {
        items.set(Some(Name(name.as_bytes())), 0, 0, Gate::default());
    }
    assert_eq!(items.check_total(Some(Name(b"0")), 1), Ok(1));
    let one_more = items.check_total(Some(Name(b"new")), 1);
    assert_eq!(one_more, Err(Fault::TooManyItems));
}

#[test]
fn an_item_has_only_so_many_units() {
    let mut sale = sale_after(HALL);
    let room_for = |count| sale.check_room_for_units(Some(Name(b"seat")), count, false);
    assert_eq!(room_for(ITEM_UNITS_MAX - 4), Ok(()));
    assert_eq!(room_for(ITEM_UNITS_MAX - 3), Err(Fault::TooManyUnits));

    for count in 5..=ITEM_UNITS_MAX + 1 {
        let (name, items) = (count.to_string(), &mut sale.accounts.items);
        let (name, secret) = (Name(name.as_bytes()), None);
        items.add_unit(0, Unit { name, secret }, None);
        items.set_total(0, count as u64 - 1);
        if count >= ITEM_UNITS_MAX {
            assert_loads(&sale, count == ITEM_UNITS_MAX);
        }
    }
}

#[test]
fn same_compares_only_so_many_names() {
    let mut sandbox = Sandbox::new(1);
    let mut call = |line: String| sandbox.call(&Vec::from_iter(line.split(' '))).unwrap();
    let (unlike, mut lines) = (SAME_NAMES_MAX / 100, String::new());
    call("SECKILL.CREATE s LIMIT NONE".into());
    for leg in 0..100 {
        let names = String::from_iter((0..unlike).map(|n| format!("{}-{n} ", leg.min(1))));
        call(format!("SECKILL.UNIT s ITEM {leg} ADD NAMES {names}y z"));
        lines += &format!("ITEM {leg} 2 ");
    }
    let check = format!("SECKILL.CHECK s ann {lines}SAME TOGETHER");
    assert_eq!(call(check.clone()), "NO_FIT");
    call("SECKILL.UNIT s ITEM 0 DROP 0-0 0-1".into());
    assert_eq!(call(check), "OK");
}

#[test]
fn a_basket_that_is_forgotten_leaves_room_for_another() {
    let mut sale = sale_after("CREATE");
    for _ in 0..=BASKET_LINES_MAX {
        sale.demand.remember(Lines::SINGLE, NOW);
        assert_eq!(sale.demand.baskets(0).len(), 1);
        sale.demand.forget(Lines::SINGLE);
    }
}

#[test]
fn only_what_is_kept_fills_a_sale() {
    let hall = sale_after(HALL);
    assert_eq!(hall.kept_count(), 1 + hall.event_count() + 5 + 9999);
    let mut sale = sale_after(SHOP);
    sale.drop_events_to(3);
    let events = sale.event_count() - 3;
    assert_eq!(sale.kept_count(), 6 + 2 + events);
    sale.journal.skip(EVENTS_MAX - events - 1);
    assert!(sale.has_room_for(1));
    sale.journal.skip(1);
    assert!(!sale.has_room_for(0));
}

#[test]
fn a_part_that_hands_its_stock_on_can_be_adjusted_by_more_than_any_total() {
    let moves = (1..=10).map(|peer| format!("\nSTOCK.ADD {UNITS_MAX}\nGIVE {peer} {UNITS_MAX}"));
    let moves = String::from_iter(moves);
    let sale = sale_after(&format!("CREATE PART 0 PARTS 11\nSTOCK.SET 0{moves}"));
    assert_eq!(sale.items().get(0).adjusted, 10 * UNITS_MAX.cast_signed());
    assert_loads(&sale, true);
}

#[test]
fn a_record_that_is_over_a_limit_which_has_fallen_is_still_admitted() {
    let items = repeated(2000, "STOCK.SET 0 ITEM #");
    let mut sale = sale_after(&format!("CREATE\n{items}"));
    for n in 0..=(LISTED_ITEMS_MAX / 1000) as u32 {
        let (items, mut packed) = (Vec::from_iter((n % 2..2000).step_by(2)), Vec::new());
        let name = n.to_string();
        sale.take(Record::Quota(QuotaSet {
            at: NOW,
            version: sale.version + 1,
            units: Some(1),
            terms: QuotaTerms {
                name: Name(name.as_bytes()),
                items: ItemList::pack(&items, &mut packed),
                per_user: false,
                every: None,
            },
        }));
    }

    let (mut packed, mut refunds) = (LinesBuffer::new(), Vec::new());
    let lines = Lines::pack((0..100).map(|item| Line { item, qty: 1 }), &mut packed);
    for id in (0..=REFUNDED_LINES_MAX / 100).map(|n| n.to_string()) {
        let (id, restocked, is_last) = (Name(id.as_bytes()), true, false);
        Refund {
            places: Default::default(),
            id,
            lines,
            restocked,
            is_last,
        }
        .write(&mut Writer(&mut refunds));
    }
    let body = Body {
        revision: 99,
        refunds: Refunds(&refunds),
        ..Body::new(NOW, Name(b"ann"), lines)
    };
    let (number, state, adopted) = (Number(1), State::Refunded, true);
    let order = Order {
        number,
        state,
        body,
    };
    sale.take(Record::Put(Put {
        at: NOW,
        order,
        adopted,
    }));
    assert_loads(&sale, true);
}

#[test]
fn a_draw_ranks_one_slice_at_once() {
    let entries = repeated(RANK_STEPS_MAX + 9, "JOIN # ORDER #");
    let raffle = "STOCK.SET 0 QUEUE 9999 DRAW 1800000000001";
    let sale = sale_after(&format!("{raffle}\n{entries}\nan hour passes\nDRAW lot"));
    let draw = sale.lists().draw().unwrap();
    assert_eq!(draw.ranked, Number(RANK_STEPS_MAX as u64));
}

fn has_account(sale: &Sale) -> bool {
    let buyer = sale.buyer(sale.look_up_user(Name(b"ann").hashed()));
    matches!(buyer, Buyer::Regular(..))
}

#[test]
fn a_user_has_an_account_until_half_a_chain_is_left() {
    let buy = |orders| {
        let purchases = repeated(orders, "BUY ann ORDER #");
        sale_after(&format!("STOCK.SET 99 LIMIT NONE\n{purchases}"))
    };
    assert!(!has_account(&buy(CHAIN_STEPS_MAX)));
    let mut sale = buy(CHAIN_STEPS_MAX + 1);
    for left in (1..=CHAIN_STEPS_MAX).rev() {
        sale.drop_events_to(sale.event_count() - left as u64);
        assert_eq!(has_account(&sale), left > CHAIN_STEPS_MAX / 2, "{left}");
    }
}

#[test]
fn a_few_orders_that_grow_long_get_an_account_too() {
    let items = repeated(100, "STOCK.SET 9 ITEM #");
    let lines = repeated(100, "ITEM # 1").replace('\n', " ");
    let first = format!("CREATE LIMIT NONE HOLD 1h\n{items}\nBUY ann ORDER a {lines}");
    let short = format!("{first}\nBUY ann ORDER b ITEM {:016} 1", 0);
    assert!(!has_account(&sale_after(&short)));
    let grown = format!("{short}\nAMEND ORDER b {lines}");
    assert!(has_account(&sale_after(&grown)));
}

#[test]
fn an_id_is_not_taken_for_another_with_its_hash() {
    let (mut sale, other) = (sale_after(SHOP), Name(b"other").hashed());
    for seq in 1..=sale.event_count() {
        sale.event_ids.insert(other.hash, seq as u32);
    }
    (1..=6).for_each(|number| sale.order_ids.insert(other.hash, number));
    assert!(matches!(sale.look_up_id(other), Id::Free));
    assert_eq!(sale.look_up_restock(other.name), None);

    let (user, origin) = (Name(b"bob"), Some(Number(99)));
    let adopted = Body::new(NOW, user, Lines::SINGLE);
    let hash = order_hash(&Body { origin, ..adopted });
    (1..=6).for_each(|number| sale.order_ids.insert(hash.unwrap(), number));
    assert_eq!(sale.unnamed_numbered(user, Number(99)), []);
}
