//! Applies an event to its order's row.
//!
//! Without a loss the row simply follows. After one it may know more than Redis does. It then
//! follows only an order that has all that it has, and records any other beside its own.

use std::collections::BTreeSet;

use crate::redis::model::{Body, Event, Line, Order, State, same_goods, same_lines, units_of};
use crate::sql::{InRedis, OrderRow, Win};

pub fn new_row(row_no: i64, order: &Order, seq: i64) -> OrderRow {
    OrderRow {
        row_no,
        order: order.clone(),
        win: Win::first(order, seq),
        redis: InRedis {
            state: Some(order.state),
            ..InRedis::default()
        },
        lost_units: BTreeSet::new(),
        lost_payments: BTreeSet::new(),
        stored_units: BTreeSet::new(),
    }
}

pub fn follow(row: &mut OrderRow, event: &Event, order: &Order) {
    let is_in_step = row.is_in_step();
    keep_second_payment(row, &order.payment);
    // A restore wins nothing, and neither does an event that is read again.
    if let Some(at) = won_at(event, order).filter(|_| is_in_step || !event.adopted) {
        let event = (event.at, event.seq);
        if event > row.win.event {
            row.win = Win { at, event };
        }
    }
    let (own, is_amendment) = (&row.order, event.kind == "amended");
    let is_newer = is_amendment
        && !event.adopted
        && own.state == order.state
        && !own.state.is_paid()
        && order.revision >= own.revision;
    if is_in_step || is_newer || includes(order, own) {
        let mut new = order.clone();
        // `ADOPT` replaces all of an order. One that was bought again keeps its first time and data.
        let is_replaced = event.adopted && own.placed_at == row.redis.placed_at;
        if !is_replaced && own.placed_at.is_some() {
            (new.placed_at, new.imported) = (own.placed_at, own.imported);
        }
        if !is_in_step {
            row.note_lost_units(order);
        }
        if !is_replaced && !is_amendment {
            new.data = row.order.data.take().or(new.data);
        }
        new.payment = row.order.payment.take().or(new.payment);
        (row.order, row.redis.state, row.redis.order) = (new, Some(order.state), None);
    } else {
        if is_amendment && !event.adopted {
            row.order.data.clone_from(&order.data);
        }
        row.redis.state = Some(order.state).filter(|state| *state != row.order.state);
        row.redis.order = Some(Box::new(order.clone()));
    }
    (row.redis.number, row.redis.placed_at) = (Some(order.number), order.placed_at);
    row.redis.seq = event.seq;
}

/// For a row whose record of Redis's form of the order is about to be replaced.
fn keep_second_payment(row: &mut OrderRow, present: &Option<String>) {
    let theirs = row.redis.order.as_ref().and_then(|it| it.payment.clone());
    if row.order.has_another_payment(&theirs) {
        row.lost_payments.extend(theirs);
    }
    (row.lost_payments).retain(|payment| Some(payment) != present.as_ref());
}

/// To Redis, a lost order whose id is voided is a cancelled one.
pub fn void(row: &mut OrderRow, seq: i64) {
    keep_second_payment(row, &None);
    row.redis = InRedis {
        state: Some(State::Cancelled),
        placed_seq: seq,
        seq,
        ..InRedis::default()
    };
    (row.order.state, row.order.expires_at) = (row.order.state.max(State::Cancelled), None);
}

/// Whether one form of an order has come as far as another, so that it can stand for both.
pub fn includes(new: &Order, old: &Order) -> bool {
    let has_same_goods = || same_goods(&new.items, &old.items);
    if old.state.is_paid() {
        let has_refund = |id: &String| new.refunds.iter().any(|refund| refund.id == *id);
        return new.state >= old.state
            && !new.has_another_payment(&old.payment)
            && old.refunds.iter().map(|it| &it.id).all(has_refund)
            && new.paid_revision() >= old.paid_revision()
            && new.exchanges >= old.exchanges
            // A purchase or a late payment that is sent again may get other units.
            && (new.revision > old.revision
                || has_same_goods()
                || old.exchanges == 0 && same_lines(&new.items, &old.items));
    }
    match (old.state, new.state) {
        // What is paid for or cancelled in the end counts, whatever amendment was lost.
        (_, State::Cancelled | State::Confirmed | State::Refunded) => true,
        _ if new.revision < old.revision => false,
        (State::Expired, State::Placed) => {
            (new.expires_at).is_none_or(|deadline| Some(deadline) > old.expires_at)
        }
        (State::Placed, State::Placed) => {
            new.revision > old.revision
                || new.placed_at != old.placed_at
                || has_same_goods() && (new.expires_at, &new.data) == (old.expires_at, &old.data)
        }
        (old, new) => new >= old,
    }
}

/// To win is to be bought, served from the waiting list, confirmed late, or amended to more or other units.
fn won_at(event: &Event, order: &Order) -> Option<i64> {
    let Body::Order { from, was, .. } = &event.body else {
        return None;
    };
    let has_grown = |was: &Vec<Line>| {
        let had = |line: &Line| (was.iter()).any(|it| it.item == line.item && it.qty >= line.qty);
        !order.items.iter().all(had) || !units_of(&order.items).is_subset(&units_of(was))
    };
    match from {
        None | Some(State::Waiting) => order.placed_at,
        Some(State::Expired) => order.state.is_live().then_some(event.at),
        _ => (!event.adopted && was.as_ref().is_some_and(has_grown)).then_some(event.at),
    }
}
