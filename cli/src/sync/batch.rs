//! Turns events into rows, and knows a forgotten order when it comes back.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::db::{Cell, Database, InRedis, OrderRow, Place, Search};
use crate::model::{Body, Event, Order, State, same_lines};
use crate::restore::BRIEF_HOLD_MAX_MS;

/// Writes the events' rows and moves `place.seq`, inside the caller's transaction.
pub fn store(database: &mut Database, place: &mut Place, events: &[Event]) -> Result<()> {
    let mut batch = Batch::load(database, place, events)?;
    let (mut voided_ids, mut changes) = (Vec::new(), Vec::new());
    for event in events {
        match &event.body {
            Body::Placed(order) => batch.place(order, event.seq),
            Body::Moved { order, .. } => batch.advance(order, event.seq),
            Body::Voided(id) => {
                batch.void(id, event.seq);
                voided_ids.push((id.as_str(), event.seq));
            }
            Body::Rules { .. } | Body::Item { .. } => {
                place.change_rows += 1;
                changes.push((place.change_rows, event));
            }
            Body::Unknown => {}
        }
        place.seq = event.seq;
    }
    place.order_rows = batch.order_rows;
    database.put_orders(batch.changed.into_values())?;
    database.put_voided_ids(&voided_ids)?;
    database.put_changes(&changes)
}

/// An order's id or, for want of one, its user.
#[derive(PartialEq, Eq, Hash)]
enum Name {
    Id(String),
    User(String),
}

impl Name {
    fn of(user: &str, id: Option<&str>) -> Self {
        id.map_or_else(|| Self::User(user.into()), |id| Self::Id(id.into()))
    }
}

#[derive(Default)]
struct Batch {
    order_rows: i64,
    changed: BTreeMap<i64, OrderRow>,
    row_no_by_number: HashMap<i64, i64>,
    /// Rows that Redis has forgotten and that these events may bring back, oldest first.
    forgotten: HashMap<Name, Vec<OrderRow>>,
}

impl Batch {
    fn load(database: &mut Database, place: &Place, events: &[Event]) -> Result<Self> {
        let (mut numbers, mut ids, mut users) =
            (Vec::new(), Vec::<Cell>::new(), Vec::<Cell>::new());
        let mut first_new = i64::MAX;
        for event in events {
            match &event.body {
                Body::Placed(order) => first_new = first_new.min(order.number),
                Body::Moved { order, .. } if order.number < first_new => {
                    numbers.push(order.number.into())
                }
                _ => {}
            }
            match &event.body {
                _ if place.divergences == 0 => {}
                Body::Placed(Order { id: Some(id), .. }) | Body::Voided(id) => {
                    ids.push(id.as_str().into())
                }
                Body::Placed(order) => users.push(order.user.as_str().into()),
                _ => {}
            }
        }
        let mut batch = Self {
            order_rows: place.order_rows,
            ..Self::default()
        };
        for row in database.find(Search::KnownByNumber, numbers)? {
            batch.keep(row);
        }
        let mut forgotten = database.find(Search::ForgottenById, ids)?;
        forgotten.extend(database.find(Search::ForgottenUnnamedByUser, users)?);
        forgotten.sort_by_key(|row| row.row_no);
        for row in forgotten {
            batch
                .forgotten
                .entry(Name::of(&row.user, row.id.as_deref()))
                .or_default()
                .push(row);
        }
        Ok(batch)
    }

    fn keep(&mut self, row: OrderRow) {
        if let Some(number) = row.redis.number {
            self.row_no_by_number.insert(number, row.row_no);
        }
        self.changed.insert(row.row_no, row);
    }

    fn place(&mut self, order: &Order, seq: i64) {
        let mut row = self.take_forgotten(order).unwrap_or_else(|| {
            self.order_rows += 1;
            OrderRow::new(self.order_rows, order)
        });
        // An order that is placed afresh has a new deadline, so its old one no longer counts.
        if row.state <= State::Expired && !is_repeat(&row, order) && !is_back_only_to_end(order) {
            row.state = order.state;
            row.expires_at = order.expires_at;
        }
        row.data.clone_from(&order.data);
        row.redis = InRedis {
            number: Some(order.number),
            placed_at: Some(order.placed_at),
            placed_seq: seq,
            ..InRedis::default()
        };
        record(&mut row, order.state, seq);
        self.keep(row);
    }

    fn advance(&mut self, order: &Order, seq: i64) {
        let row_no = self.row_no_by_number.get(&order.number);
        match row_no.and_then(|row_no| self.changed.get_mut(row_no)) {
            Some(row) => record(row, order.state, seq),
            // Someone deleted the row. The event holds the whole order.
            None => self.place(order, seq),
        }
    }

    /// To Redis, a forgotten order whose id is voided is a cancelled one.
    fn void(&mut self, id: &str, seq: i64) {
        for mut row in self
            .forgotten
            .remove(&Name::Id(id.into()))
            .unwrap_or_default()
        {
            row.redis = InRedis {
                placed_seq: seq,
                ..InRedis::default()
            };
            record(&mut row, State::Cancelled, seq);
            self.keep(row);
        }
    }

    fn take_forgotten(&mut self, order: &Order) -> Option<OrderRow> {
        if self.forgotten.is_empty() {
            return None;
        }
        let rows = self
            .forgotten
            .get_mut(&Name::of(&order.user, order.id.as_deref()))?;
        let alike = |row: &OrderRow| row.user == order.user && same_lines(&row.items, &order.items);
        let repeat = rows
            .iter()
            .position(|row| alike(row) && is_repeat(row, order));
        let at = repeat.or_else(|| {
            rows.iter()
                .position(|row| alike(row) && stands_for(row, order))
        })?;
        Some(rows.remove(at))
    }
}

fn record(row: &mut OrderRow, state: State, seq: i64) {
    row.state = row.state.max(state);
    if row.state > State::Expired {
        row.expires_at = None;
    }
    row.redis.state = Some(state);
    row.redis.seq = seq;
    match state {
        State::Expired => row.redis.expired_seq = Some(seq),
        State::Confirmed => row.redis.confirmed_seq = Some(seq),
        _ => {}
    }
}

/// The very event that was read before: `DIVERGED` may name a point before the true fork.
fn is_repeat(row: &OrderRow, order: &Order) -> bool {
    (row.redis.number, row.redis.placed_at) == (Some(order.number), Some(order.placed_at))
}

/// How `restore` puts back an order that has ended.
fn is_back_only_to_end(order: &Order) -> bool {
    order.imported == 1
        && order
            .expires_at
            .is_some_and(|deadline| deadline - order.placed_at <= BRIEF_HOLD_MAX_MS)
}

/// Whether a new order is a forgotten one with the same user and lines, resent or restored.
///
/// An id settles it. Without one: a user has one live unnamed order at most, so while the forgotten
/// order lives this is that order, and after its end this is a second purchase.
fn stands_for(row: &OrderRow, order: &Order) -> bool {
    let is_live = row.state.is_live()
        && (order.imported == 1 || order.placed_at >= row.placed_at)
        && row
            .expires_at
            .is_none_or(|deadline| deadline > order.placed_at);
    order.id.is_some() || is_live || is_back_only_to_end(order)
}
