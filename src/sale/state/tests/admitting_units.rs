//! No stored bytes give a unit two owners, or an item other units than it counts.

use super::admitting::{Flaw, admits_only, put};
use super::{BAD_NAME, HALL, NOW, sale_after};
use crate::sale::limits::UNITS_MAX;
use crate::sale::store::Writer;
use crate::sale::terms::*;

/// The run of just this place.
const fn run(place: u8) -> u8 {
    place << 2 | 1
}

const HELD: u8 = run(0);
const FREE: u8 = run(1);
const DROPPED: u8 = run(3);
const UNKNOWN: u8 = run(4);

#[test]
fn new_units_have_new_names_and_are_of_their_item_s_kind() {
    let sale = sale_after(HALL);
    let added = NewUnits {
        at: NOW,
        version: sale.version + 1,
        item: Some(Name(b"seat")),
        row: None,
        packed: b"\x01e\0\x01f\0",
    };
    let flaws: &[Flaw<NewUnits>] = &[
        |it| it.version += 1,
        |it| it.item = Some(BAD_NAME),
        |it| it.item = Some(Name(b"mug")),
        |it| it.item = Some(Name(b"code")),
        |it| it.row = Some(BAD_NAME),
        |it| it.packed = b"",
        |it| it.packed = b"\x01a\0",
        |it| it.packed = b"\x01\n\0",
        |it| it.packed = b"\x01e\0\x01e\0",
        |it| it.packed = b"\x01e\0\x01f\x01x",
        |it| it.packed = b"\x01e\0\x01",
    ];
    admits_only(&sale, Record::NewUnits, added, flaws);
}

#[test]
fn only_a_free_unit_is_dropped_and_one_returns_only_within_the_total() {
    let mut sale = sale_after(HALL);
    let dropped = UnitChange {
        at: NOW,
        version: sale.version + 1,
        item: 0,
        step: UnitStep::Dropped,
        places: Runs(&[FREE]),
    };
    let flaws: &[Flaw<UnitChange>] = &[
        |it| it.version += 1,
        |it| it.item = 2,
        |it| it.step = UnitStep::Returned,
        |it| it.places = Runs(&[HELD]),
        |it| it.places = Runs(&[UNKNOWN]),
        |it| it.places = Runs(&[]),
    ];
    admits_only(&sale, Record::Units, dropped, flaws);

    let returned = Record::Units(UnitChange {
        step: UnitStep::Returned,
        places: Runs(&[DROPPED]),
        ..dropped
    });
    for room in [1, 0] {
        sale.accounts.items.set_total(2, UNITS_MAX - 5 - room);
        assert_eq!(sale.admits(&returned), room == 1);
    }
}

#[test]
fn an_item_s_total_changes_only_with_its_units() {
    let sale = sale_after(HALL);
    let same = ItemSet {
        at: NOW,
        version: sale.version + 1,
        name: Some(Name(b"seat")),
        total: 3,
        delta: 0,
        adjusted: 0,
        restock_id: None,
        gate: Gate::default(),
    };
    let flaws: &[Flaw<ItemSet>] = &[|it| (it.total, it.delta) = (4, 1), |it| it.adjusted = 1];
    admits_only(&sale, Record::Item, same, flaws);
}

#[test]
fn only_free_units_are_carried() {
    let carried = Carried {
        places: Runs(&[FREE]),
        at: NOW,
        item: 0,
        trimmed: 1,
        orders: 1,
        buyers: 1,
    };
    let flaws: &[Flaw<Carried>] = &[
        |it| it.item = 2,
        |it| it.trimmed = 2,
        |it| it.places = Runs(&[]),
        |it| it.places = Runs(&[HELD]),
        |it| it.places = Runs(&[UNKNOWN]),
    ];
    admits_only(&sale_after(HALL), Record::Carried, carried, flaws);
}

fn order_of_a_seat(state: State) -> Order<'static> {
    let body = Body {
        places: Places(&[0, FREE]),
        ..Body::new(NOW, Name(b"bob"), Lines::SINGLE)
    };
    let number = Number(2);
    Order {
        number,
        state,
        body,
    }
}

#[test]
fn a_live_order_has_a_free_unit_for_each_that_it_counts() {
    let flaws: &[Flaw<Order>] = &[
        |it| it.body.places = Places(&[]),
        |it| it.body.places = Places(&[0, HELD]),
        |it| it.body.places = Places(&[0, DROPPED]),
        |it| (it.state, it.body.has_had_stock) = (State::Waiting, false),
    ];
    admits_only(
        &sale_after(HALL),
        put,
        order_of_a_seat(State::Placed),
        flaws,
    );
}

#[test]
fn the_units_of_an_ended_order_fit_its_lines() {
    let flaws: &[Flaw<Order>] = &[
        |it| it.body.places = Places(&[0, UNKNOWN]),
        |it| it.body.places = Places(&[1 << 4, FREE]),
        |it| it.body.places = Places(&[0, FREE, 0]),
        |it| it.body.lines = Lines(&[0, 2]),
        // 1,001 seats.
        |it| (it.body.lines, it.body.places) = (Lines(&[0, 0xe9, 7]), Places(&[])),
    ];
    admits_only(
        &sale_after(HALL),
        put,
        order_of_a_seat(State::Cancelled),
        flaws,
    );
}

#[test]
fn the_units_of_a_refund_fit_its_lines() {
    let admits = |script, places, exchanges| {
        let mut refunds = Vec::new();
        let refund = Refund {
            id: Name(b"r"),
            lines: Lines::SINGLE,
            places: Places(places),
            restocked: true,
            is_last: false,
        };
        refund.write(&mut Writer(&mut refunds));
        let mut order = order_of_a_seat(State::Refunded);
        (order.body.places, order.body.refunds) = (Places(&[]), Refunds(&refunds));
        (order.body.revision, order.body.exchanges) = (2, exchanges);
        sale_after(script).admits(&put(order))
    };
    assert!(admits(HALL, &[0, HELD], 0) && admits("STOCK.SET 1", &[], 0));
    assert!(!admits(HALL, &[0, UNKNOWN], 0));
    assert!(!admits("STOCK.SET 1", &[0, HELD], 0));
    assert!(!admits(HALL, &[0, HELD], 2));
}
