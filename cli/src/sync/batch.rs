//! Turns events into rows.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::returning::{Forgotten, is_back_only_to_end, is_repeat};
use crate::db::{Database, InRedis, OrderRow, Place, Search};
use crate::model::{Body, Event, Order, State};
use crate::sale::Sale;

/// Writes the events' rows and moves `place.seq`, inside the caller's transaction.
pub fn store(
    sale: &mut Sale,
    database: &mut Database,
    place: &mut Place,
    events: &[Event],
) -> Result<()> {
    let mut batch = Batch::load(sale, database, place, events)?;
    let (mut voided_ids, mut changes) = (Vec::new(), Vec::new());
    for event in events {
        match &event.body {
            Body::Order {
                from: None, order, ..
            } => batch.place(order, event.seq),
            Body::Order { order, .. } => batch.advance(order, event.seq),
            Body::Voided(id) => {
                batch.void(id, event.seq);
                voided_ids.push((id.as_str(), event.seq));
            }
            Body::Unknown => {}
            _ => {
                place.change_rows += 1;
                changes.push((place.change_rows, event));
            }
        }
        place.seq = event.seq;
    }
    place.order_rows = batch.order_rows;
    database.put_orders(batch.changed.into_values())?;
    database.put_voided_ids(&voided_ids)?;
    database.put_changes(&changes)
}

#[derive(Default)]
struct Batch {
    order_rows: i64,
    changed: BTreeMap<i64, OrderRow>,
    row_no_by_number: HashMap<i64, i64>,
    forgotten: Forgotten,
}

impl Batch {
    fn load(
        sale: &mut Sale,
        database: &mut Database,
        place: &Place,
        events: &[Event],
    ) -> Result<Self> {
        let mut numbers = Vec::new();
        let mut first_new = i64::MAX;
        for event in events {
            match &event.body {
                Body::Order {
                    from: None, order, ..
                } => first_new = first_new.min(order.number),
                Body::Order { order, .. } if order.number < first_new => {
                    numbers.push(order.number.into())
                }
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
        if place.divergences > 0 {
            batch.forgotten = Forgotten::load(sale, database, events)?;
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
        let mut row = self.forgotten.take(order).unwrap_or_else(|| {
            self.order_rows += 1;
            OrderRow::new(self.order_rows, order)
        });
        // An order that is placed afresh has a new deadline, so its old one no longer counts.
        if row.state <= State::Expired && !is_repeat(&row, order) && !is_back_only_to_end(order) {
            row.state = order.state;
            row.expires_at = order.expires_at;
        }
        // As with any resend, the first data stays.
        row.data = row.data.or_else(|| order.data.clone());
        row.redis = InRedis {
            number: Some(order.number),
            placed_at: order.placed_at,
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
        for mut row in self.forgotten.take_with_id(id) {
            row.redis = InRedis {
                placed_seq: seq,
                ..InRedis::default()
            };
            record(&mut row, State::Cancelled, seq);
            self.keep(row);
        }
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
