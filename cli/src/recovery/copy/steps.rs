//! Says what the shop's tables must be told when an order's row changes.
//!
//! The steps come from the row and not from the event. A row outlasts a loss and keeps its `row_no`,
//! so an event that comes again, by a resend or a restore, changes nothing and makes no step.

use std::collections::{BTreeMap, BTreeSet};

use crate::redis::model::{Body, Event, Order, State, same_goods};
use crate::sql::{Change, OrderRow, Step};

/// However far the row has jumped, `placed` comes first and `confirmed` before any refund.
pub fn between(old: Option<&Order>, row: &OrderRow, at: i64) -> Vec<Step> {
    let (new, mut steps) = (&row.order, Vec::new());
    let mut tell = |kind: &str, state, refund: Option<&String>| {
        let order = new.clone();
        steps.push(Step {
            row_no: None,
            error: None,
            order_row: row.row_no,
            kind: kind.into(),
            at,
            order: Order { state, ..order },
            refund: refund.cloned(),
            taken: Vec::new(),
            may_exist: false,
        });
    };
    if new.placed_at.is_none() {
        if old.is_none() {
            tell("waiting", State::Waiting, None);
        }
        if new.state != State::Waiting && old.is_none_or(|it| it.state == State::Waiting) {
            tell("left", new.state, None);
        }
        return steps;
    }
    let old = old.filter(|it| it.placed_at.is_some());
    let is_known = |id: &String| old.is_some_and(|it| it.refunds.iter().any(|it| it.id == *id));
    let refunds = Vec::from_iter(new.refunds.iter().filter(|it| !is_known(&it.id)));
    let mut state = old.map_or(State::Placed, |it| it.state);
    match old {
        None => tell("placed", state, None),
        Some(old) if refunds.is_empty() && is_amended(old, new) => {
            // A loss can take back an expiry.
            state = Some(new.state)
                .filter(|it| *it == State::Placed)
                .unwrap_or(state);
            tell("amended", state, None);
        }
        Some(_) => {}
    }
    if new.state.is_paid() && !state.is_paid() {
        state = State::Confirmed;
        tell("confirmed", state, None);
    }
    for refund in refunds.iter().filter(|it| it.last == 0) {
        tell("returned", state, Some(&refund.id));
    }
    if new.state != state {
        let last = refunds.iter().find(|it| it.last == 1);
        tell(new.state.word(), new.state, last.map(|it| &it.id));
    }
    if let Some(last) = steps.last_mut() {
        let mut taken = BTreeMap::new();
        for (order, sign) in [(Some(new), 1), (old, -1)] {
            let live = order.into_iter().filter(|it| it.state.is_live());
            for line in live.flat_map(|it| &it.items) {
                *taken.entry(line.item.clone()).or_default() += sign * line.qty;
            }
        }
        last.taken = taken.into_iter().filter(|it| it.1 != 0).collect();
    }
    steps
}

fn is_amended(old: &Order, new: &Order) -> bool {
    let is_same_state = new.state == old.state;
    new.state.is_live() && (!same_goods(&old.items, &new.items) || old.data != new.data)
        || new.state == State::Placed && (!is_same_state || old.expires_at != new.expires_at)
        || new.state == State::Confirmed && is_same_state && old.payment != new.payment
}

/// `later` are the events that follow it.
pub fn of_event<'a>(
    (event, later): (&Event, impl Iterator<Item = &'a Event>),
    old: Option<&Order>,
    row: &OrderRow,
    has_diverged: bool,
) -> Vec<Step> {
    let mut steps = between(old, row, event.at);
    let is_import = row.order.imported == 1 && row.order.placed_at == Some(event.at);
    let is_first = matches!(event.body, Body::Order { from: None, .. });
    // After a loss, an adopted event of a known order is the work of `restore`.
    let may_exist = match old {
        None => event.adopted || row.order.imported == 1 || !is_first,
        Some(_) => event.adopted && !has_diverged || is_import && event.kind == "confirmed",
    };
    steps.iter_mut().for_each(|it| it.may_exist = may_exist);
    // Units that a refund takes off sale, as `NORESTOCK` does, do not come back to the stock.
    if let Some(step) = steps.last_mut().filter(|_| is_refund(event)) {
        for next in later.take_while(|it| it.at == event.at && is_of_stock(it)) {
            if let Body::Item { change, .. } = &next.body
                && change.id.is_none()
            {
                (step.taken).retain(|it| (&it.0, it.1) != (&change.item, change.delta));
            }
        }
    }
    steps
}

fn is_refund(event: &Event) -> bool {
    matches!(event.kind.as_str(), "returned" | "refunded")
}

fn is_of_stock(event: &Event) -> bool {
    matches!(event.body, Body::Item { .. } | Body::Units(_))
}

/// Whether the events after these may be part of their last refund.
pub fn end_in_a_refund(events: &[Event]) -> bool {
    (events.iter().rfind(|it| !is_of_stock(it))).is_some_and(is_refund)
}

/// What a sync without statements has stored of the units that refunds took off sale.
#[derive(Default)]
pub struct Past {
    /// Each event of stock by its `seq`, with the item and `delta` if a refund may have caused it.
    changes: BTreeMap<i64, Option<(Option<String>, i64)>>,
    with_secrets: BTreeSet<Option<String>>,
}

impl Past {
    pub fn note(
        &mut self,
        Change {
            event, forgotten, ..
        }: Change,
    ) {
        let drop = match event.body {
            Body::Item { change, .. } => change.id.is_none().then_some((change.item, change.delta)),
            Body::Units(change) => {
                (self.with_secrets).extend((change.secrets == 1).then_some(change.item));
                None
            }
            _ => return,
        };
        self.changes
            .extend((!forgotten).then_some((event.seq, drop)));
    }

    /// All the steps of an order. The units that it took off sale stay taken.
    pub fn steps(&self, row: &OrderRow) -> Vec<Step> {
        let (order, mut kept) = (&row.order, Vec::new());
        for refund in &order.refunds {
            let lines = refund.items.iter();
            kept.extend(
                lines.filter(|it| refund.restocked == 0 || self.with_secrets.contains(&it.item)),
            );
        }
        // A refund without an id shows it only by the events that follow.
        if order.state == State::Refunded && order.refunds.iter().all(|it| it.last == 0) {
            let next = (row.redis.seq + 1..).map_while(|seq| self.changes.get(&seq));
            let drops = Vec::from_iter(next.take(2 * order.items.len()).flatten().cloned());
            kept.extend(
                (order.items.iter()).filter(|it| drops.contains(&(it.item.clone(), -it.qty))),
            );
        }
        let mut steps = between(None, row, row.win.at);
        if let Some(last) = steps.last_mut() {
            (last.taken).extend(kept.iter().map(|line| (line.item.clone(), line.qty)));
        }
        steps
    }
}
