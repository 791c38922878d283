//! A write costs no more in a large sale, by the sale's own count of its steps.

use super::{NOW, repeated, sale_after};
use crate::sale::decide::{Change, Confirmation, Purchase, Terms};
use crate::sale::format::Effect;
use crate::sale::state::{BLOCK_WORDS, Sale, UnitTable};
use crate::sale::terms::{Answer, Name, Outcome, Target, Unit, UnitState, Want};

const FIRST_ITEM: Name = Name(b"0000000000000000");

/// With the look for work that the server takes after each write.
fn steps(sale: &mut Sale, answer: Answer, write: impl FnOnce(&mut Change) -> Outcome) -> usize {
    sale.due(NOW);
    let (before, mut effect) = (sale.steps_spent(), Effect::default());
    let outcome = write(&mut sale.change(&mut effect, NOW, || 1).unwrap());
    assert_eq!(outcome.answer, answer);
    sale.due(NOW);
    sale.steps_spent() - before
}

fn buy(change: &mut Change, id: &[u8]) -> Outcome {
    let purchase = Purchase {
        user: Name(b"ann").hashed(),
        id: Some(Name(id).hashed()),
        data: None,
        terms: Terms::Sale,
    };
    let (item, qty) = (Some(FIRST_ITEM), 1);
    change
        .buy(
            &purchase,
            &[Want { item, qty }],
            &Default::default(),
            |_| Ok(()),
        )
        .unwrap()
}

#[test]
fn a_write_does_not_look_through_the_waiting_lists() {
    let cost = |lists| {
        let mut sale = sale_after(
            &[
                "CREATE LIMIT NONE HOLD 1h QUEUE 9999",
                &repeated(lists, "STOCK.SET 2 ITEM #"),
                &repeated(16, "QUOTA # 99"),
                "BUY bob ORDER paid ITEM 0000000000000000 1",
                "BUY bob ORDER left ITEM 0000000000000000 1",
                &repeated(lists, "JOIN # ORDER # ITEM # 3"),
            ]
            .join("\n"),
        );
        let order = |id| Target::new(Some(Name(id)), None);
        let pay = |it: &mut Change| it.confirm(order(b"paid"), Confirmation::default()).unwrap();
        [
            steps(&mut sale, Answer::Ok, pay),
            steps(&mut sale, Answer::Ok, |it| {
                it.cancel(order(b"left")).unwrap()
            }),
            steps(&mut sale, Answer::Ok, |it| buy(it, b"new")),
        ]
    };
    assert_eq!(cost(1000), cost(10));
}

#[test]
fn a_regular_s_purchase_does_not_look_through_a_quota_s_items() {
    let cost = |items| {
        let listed = repeated(items, "ITEM #").replace('\n', " ");
        let mut sale = sale_after(
            &[
                "CREATE LIMIT NONE",
                &repeated(items, "STOCK.SET 99 ITEM #"),
                &repeated(32, "BUY ann ORDER early# ITEM 0000000000000000 1"),
                &repeated(items, "BUY ann ORDER # ITEM # 1"),
                &repeated(16, &format!("QUOTA # {} PERUSER {listed}", 32 + items + 2)),
            ]
            .join("\n"),
        );
        // The first purchase sums the new quotas up.
        assert!(steps(&mut sale, Answer::Ok, |it| buy(it, b"first")) > 16 * items);
        [
            steps(&mut sale, Answer::Ok, |it| buy(it, b"last")),
            steps(&mut sale, Answer::OverLimit, |it| buy(it, b"more")),
        ]
    };
    assert_eq!(cost(1000), cost(10));
}

/// A purchase would find them without these short cuts too, but by a search of the whole item.
#[test]
fn an_item_knows_where_its_free_units_are() {
    let (mut table, block) = (UnitTable::default(), 64 * BLOCK_WORDS as u32);
    for name in (0..2 * block + 2).map(|n| n.to_string()) {
        let (name, secret) = (Name(name.as_bytes()), None);
        table.push(Unit { name, secret }, None);
    }
    (0..2 * block).for_each(|place| table.set_state(place, UnitState::Sold));
    assert_eq!(table.first_free(1), [2 * block]);
    table.set_state(70, UnitState::Free);
    assert_eq!(table.free_in_block, [1, 0, 2]);
    assert_eq!(table.first_free(9), [70, 2 * block, 2 * block + 1]);
}

#[test]
fn the_lists_forget_the_turn_and_the_quantity_of_an_order_that_has_left() {
    let joined = "STOCK.SET 0 LIMIT NONE QUEUE 9\nJOIN ann ORDER a QTY 2\nJOIN bob ORDER b QTY 2";
    for (leaving, first) in [
        ("CANCEL ORDER a", Some(2)),
        ("CANCEL ORDER a\nCANCEL ORDER b", None),
    ] {
        let sale = sale_after(&format!("{joined}\n{leaving}"));
        let (lists, head) = (sale.lists(), sale.lists().head_after(None));
        assert_eq!(head.map(|(turn, _)| turn.number.0), first);
        assert_eq!(lists.has_order_between(1, 2), first.is_some());
        assert!(!lists.has_order_between(2, 9));
    }
}
