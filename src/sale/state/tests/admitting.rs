//! A record that could follow is admitted, and the same with one thing wrong is not.

use super::{BAD_NAME, NOW, PART, RAFFLE, SHOP, bytes_of, sale_after};
use crate::sale::format::Effect;
use crate::sale::limits::{COUNTER_MAX, UNITS_MAX};
use crate::sale::state::Sale;
use crate::sale::terms::State::*;
use crate::sale::terms::*;

pub type Flaw<T> = fn(&mut T);

#[track_caller]
pub fn admits_only<'a, T: Copy>(
    sale: &Sale,
    record: impl Fn(T) -> Record<'a>,
    sound: T,
    flaws: &[Flaw<T>],
) {
    assert!(sale.admits(&record(sound)), "{:?}", record(sound));
    for flaw in flaws {
        let mut flawed = sound;
        flaw(&mut flawed);
        assert!(!sale.admits(&record(flawed)), "{:?}", record(flawed));
    }
}

pub fn put(order: Order) -> Record {
    let (at, adopted) = (NOW, true);
    Record::Put(Put { at, order, adopted })
}

fn void(id: Name) -> Record {
    Record::Voided { at: NOW, id }
}

const ONE_OF_Y: Lines = Lines(&[1, 1]);

#[test]
fn a_sale_begins_with_an_epoch_and_its_rules() {
    let mut sale = Sale::default();
    let first = RulesSet {
        at: NOW,
        version: 1,
        rules: Rules::default(),
    };
    assert!(!sale.admits(&Record::Rules(first)));
    sale.take(Record::Epoch(1));
    assert!(!sale.admits(&void(Name(b"id"))));
    sale.take(Record::Rules(first));
    let flaws: &[Flaw<RulesSet>] = &[
        |it| it.version = 1,
        |it| it.version = 3,
        |it| it.rules.part = Some(Part { index: 0, count: 2 }),
        |it| it.rules.hold_ms = Some(u64::MAX),
    ];
    let version = 2;
    admits_only(&sale, Record::Rules, RulesSet { version, ..first }, flaws);
}

#[test]
fn an_item_keeps_what_is_taken() {
    let sale = sale_after(SHOP);
    let restocked = ItemSet {
        at: NOW,
        version: sale.version + 1,
        name: Some(Name(b"x")),
        total: 4,
        delta: 1,
        adjusted: 2,
        restock_id: Some(Name(b"new")),
        gate: Gate::default(),
    };
    let flaws: &[Flaw<ItemSet>] = &[
        |it| it.version += 1,
        |it| it.delta = 2,
        |it| (it.total, it.delta) = (2, -1),
        |it| (it.name, it.delta) = (Some(BAD_NAME), 4),
        |it| it.restock_id = Some(Name(b"restock")),
        |it| it.restock_id = Some(BAD_NAME),
        |it| it.gate.limit = Some(u64::MAX),
    ];
    admits_only(&sale, Record::Item, restocked, flaws);
}

#[test]
fn an_id_is_used_once() {
    let flaws: &[Flaw<Name>] = &[
        |id| *id = Name(b"void"),
        |id| *id = Name(b"held"),
        |id| *id = BAD_NAME,
    ];
    admits_only(&sale_after(SHOP), void, Name(b"new"), flaws);
}

#[test]
fn a_new_order_has_stock_and_names_of_its_own() {
    let body = Body {
        id: Some(Name(b"new")),
        ..Body::new(NOW, Name(b"bob"), ONE_OF_Y)
    };
    let flaws: &[Flaw<Body>] = &[
        |it| it.id = Some(Name(b"held")),
        |it| it.id = None,
        |it| it.user = BAD_NAME,
        |it| it.origin = Some(Number(1)),
        |it| it.lines = Lines::SINGLE,
        |it| it.lines = Lines(&[2, 1]),
        |it| it.revision = 0,
        |it| it.places = Places(&[1 << 4, 1]),
    ];
    admits_only(&sale_after(SHOP), Record::New, body, flaws);
}

#[test]
fn an_order_moves_forward_and_only_into_stock_that_is_free() {
    let sale = sale_after(SHOP);
    let expiry = Moved {
        at: sale.order(Number(3)).held_until().unwrap(),
        number: Number(3),
        from: Placed,
        to: Expired,
        cause: Cause::default(),
    };
    let flaws: &[Flaw<Moved>] = &[
        |it| it.at = NOW,
        |it| it.number = Number(7),
        |it| (it.from, it.to) = (Confirmed, Refunded),
        |it| it.to = Placed,
        |it| (it.number, it.from, it.to) = (Number(6), Waiting, Refunded),
        |it| (it.number, it.from, it.to) = (Number(1), Expired, Confirmed),
        |it| (it.number, it.from, it.to) = (Number(2), Expired, Confirmed),
    ];
    admits_only(&sale, Record::Moved, expiry, flaws);
}

#[test]
fn only_a_payer_leaves_a_payment_and_only_a_cancellation_a_reason() {
    let mut sale = sale_after(SHOP);
    let paid = Moved {
        at: NOW,
        number: Number(3),
        from: Placed,
        to: Confirmed,
        cause: Cause::paid_by(Some(Name(b"p"))),
    };
    let flaws: &[Flaw<Moved>] = &[
        |it| it.to = Cancelled,
        |it| it.cause.payment = Some(BAD_NAME),
        |it| it.cause.reason = Some(Answer::SoldOut),
    ];
    admits_only(&sale, Record::Moved, paid, flaws);

    sale.take(Record::Moved(paid));
    let refunded = Moved {
        from: Confirmed,
        to: Refunded,
        cause: Cause::default(),
        ..paid
    };
    let flaws: &[Flaw<Moved>] = &[|it| it.cause.payment = Some(Name(b"other"))];
    admits_only(&sale, Record::Moved, refunded, flaws);
    let flaws: &[Flaw<Order>] = &[
        |it| it.body.cause.payment = Some(BAD_NAME),
        |it| it.body.cause.reason = Some(Answer::SoldOut),
    ];
    admits_only(&sale, put, sale.order(Number(3)), flaws);
}

#[test]
fn an_order_that_is_put_stays_itself() {
    let mut sale = sale_after(SHOP);
    let flaws: &[Flaw<Order>] = &[
        |it| it.body.user = Name(b"bob"),
        |it| it.body.id = Some(Name(b"new")),
        |it| it.body.lines = Lines(&[0, 2]),
        |it| it.body.has_had_stock = false,
        |it| it.body.cause.payment = Some(Name(b"p")),
        |it| (it.state, it.body.has_had_stock) = (Waiting, false),
    ];
    admits_only(&sale, put, sale.order(Number(3)), flaws);

    sale.last_number = Number(8);
    let stranger = Order {
        number: Number(9),
        state: Confirmed,
        body: Body::new(NOW, Name(b"fay"), ONE_OF_Y),
    };
    let flaws: &[Flaw<Order>] = &[|it| it.number.0 = 8, |it| it.number.0 = COUNTER_MAX + 1];
    admits_only(&sale, put, stranger, flaws);
}

#[test]
fn a_quota_keeps_its_terms() {
    let sale = sale_after(SHOP);
    let raised = QuotaSet {
        at: NOW,
        version: sale.version + 1,
        units: Some(10),
        terms: sale.quotas().find(Name(b"cap")).unwrap().terms(),
    };
    let flaws: &[Flaw<QuotaSet>] = &[
        |it| it.version += 1,
        |it| it.units = Some(UNITS_MAX + 1),
        |it| it.terms.per_user = true,
        |it| it.terms.name = BAD_NAME,
        |it| (it.terms.name, it.units) = (Name(b"unknown"), None),
    ];
    admits_only(&sale, Record::Quota, raised, flaws);
}

#[test]
fn a_draw_is_made_once_and_ranked_once() {
    let drawn = |seed| Record::Drawn {
        at: NOW,
        seed,
        entries: 2,
    };
    let (mut sale, seed) = (sale_after(RAFFLE), Name(b"lot"));
    assert!(!sale_after(SHOP).admits(&drawn(seed)));
    assert!(!sale.admits(&Record::Ranked(Number(1))));
    admits_only(&sale, drawn, seed, &[|seed| *seed = BAD_NAME]);
    sale.take(drawn(seed));
    assert!(!sale.admits(&drawn(seed)));
    sale.take(Record::Ranked(Number(1)));
    let flaws: &[Flaw<Number>] = &[|it| it.0 = 1, |it| it.0 = 3];
    admits_only(&sale, Record::Ranked, Number(2), flaws);
}

#[test]
fn carried_counters_only_rise() {
    let carried = Carried {
        places: Default::default(),
        at: NOW,
        item: 1,
        trimmed: 1,
        orders: 6,
        buyers: 4,
    };
    let flaws: &[Flaw<Carried>] = &[
        |it| it.item = 2,
        |it| it.trimmed = 2,
        |it| it.orders = 5,
        |it| it.buyers = 3,
    ];
    admits_only(&sale_after(SHOP), Record::Carried, carried, flaws);
}

#[test]
fn a_transfer_adds_up() {
    let sale = sale_after(PART);
    let transfer = Transfer {
        at: NOW,
        version: sale.version + 1,
        item: 0,
        peer: 1,
        given: 3,
        taken: 5,
        total: 11,
        delta: 1,
    };
    let flaws: &[Flaw<Transfer>] = &[
        |it| it.version += 1,
        |it| it.item = 1,
        |it| (it.peer, it.taken) = (0, 4),
        |it| (it.given, it.taken) = (1, 3),
        |it| (it.given, it.taken, it.total, it.delta) = (2, 2, 9, -1),
        |it| (it.given, it.taken) = (UNITS_MAX, UNITS_MAX + 2),
        |it| it.taken = 6,
        |it| it.total = 12,
    ];
    admits_only(&sale, Record::Transfer, transfer, flaws);

    let (at, alone) = (NOW, false);
    let not_alone = |item| Record::Alone { at, item, alone };
    admits_only(&sale, not_alone, 0, &[|item| *item = 1]);
    assert!(!sale_after(SHOP).admits(&not_alone(0)));
}

#[test]
fn a_trim_goes_on_from_the_last() {
    let sale = sale_after(SHOP);
    let flaws: &[Flaw<(u64, u64)>] = &[|it| it.0 = 1, |it| it.1 = 0, |it| it.1 += 1];
    let trim = |(from, to)| Record::Trim { from, to };
    admits_only(&sale, trim, (0, sale.event_count()), flaws);
}

#[test]
fn a_record_that_is_not_admitted_stops_the_sale_and_its_timer() {
    let mut sale = sale_after(SHOP);
    let (seq, mut effect) = (sale.event_count() + 1, Effect::default());
    // Order 6 can then be served.
    sale.accounts.items.set_total(0, 4);
    assert_eq!(sale.due(NOW).queue, Some(NOW));
    effect.begin(sale.tip());
    effect.add(|out| out.0.extend(bytes_of(&void(Name(b"held")))));
    let applied = sale.apply_effect(effect.bytes(), &mut Tally::default());
    assert_eq!(applied, Err(Corrupt::Impossible { seq }));
    assert!(sale.is_damaged());
    assert_eq!(sale.due(NOW), Default::default());
}
