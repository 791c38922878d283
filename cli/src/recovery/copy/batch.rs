//! Turns events into rows.

use std::collections::BTreeMap;

use anyhow::Result;

use super::follow::{follow, new_row, void};
use super::lost_rows::LostRows;
use super::steps;
use crate::redis::model::{Body, Event};
use crate::sql::{Database, OrderRow, Place, Search, Step};

/// Writes the events' rows and moves `place.seq`, inside the caller's transaction. Gives the
/// steps for the shop's statements, for which it may look at the events that come `next`.
pub fn store(
    database: &mut Database,
    place: &mut Place,
    events: &[Event],
    next: &[Event],
) -> Result<Vec<Step>> {
    let mut rows = kept_rows(database, events)?;
    let mut lost = match place.divergences {
        0 => LostRows::default(),
        _ => LostRows::load(database, events)?,
    };
    let (mut done, mut voided_ids, mut changes) = (Vec::new(), BTreeMap::new(), Vec::new());
    let mut steps = Vec::new();
    for (at, event) in events.iter().enumerate() {
        let has_steps = place.statements_after.is_some_and(|seq| event.seq > seq);
        match &event.body {
            Body::Order { order, .. } => {
                let last_row = place.order_rows;
                // A later event finds no row if someone has deleted that, or the first event was
                // trimmed. Every event holds the whole order.
                let row = rows.entry(order.number).or_insert_with(|| {
                    let mut row = lost.take(event, order).unwrap_or_else(|| {
                        place.order_rows += 1;
                        new_row(place.order_rows, order, event.seq)
                    });
                    (row.redis.absence, row.redis.placed_seq) = (None, event.seq);
                    row
                });
                let old = (has_steps && row.row_no <= last_row).then(|| row.order.clone());
                follow(row, event, order);
                if has_steps {
                    let events = (event, events[at + 1..].iter().chain(next));
                    steps.extend(steps::of_event(
                        events,
                        old.as_ref(),
                        row,
                        place.divergences > 0,
                    ));
                }
            }
            Body::Voided(id) => {
                for mut row in lost.take_with_id(id) {
                    let old = row.order.clone();
                    void(&mut row, event.seq);
                    if has_steps {
                        steps.extend(steps::between(Some(&old), &row, event.at));
                    }
                    done.push(row);
                }
                voided_ids.insert(id.as_str(), event.seq);
            }
            Body::Unknown => {}
            _ => {
                place.change_rows += 1;
                changes.push((place.change_rows, event));
            }
        }
        place.seq = event.seq;
    }
    done.extend(rows.into_values());
    done.sort_unstable_by_key(|row| row.row_no);
    database.put_orders(done.into_iter())?;
    database.put_voided_ids(&Vec::from_iter(voided_ids))?;
    database.put_changes(&changes)?;
    Ok(steps)
}

/// The rows of the orders that are older than the events, by number.
fn kept_rows(database: &mut Database, events: &[Event]) -> Result<BTreeMap<i64, OrderRow>> {
    let (mut numbers, mut first_new) = (Vec::new(), i64::MAX);
    for event in events {
        match &event.body {
            Body::Order {
                from: None, order, ..
            } => first_new = first_new.min(order.number),
            Body::Order { order, .. } if order.number < first_new => {
                numbers.push(order.number.into());
            }
            _ => {}
        }
    }
    let rows = database.find(Search::KeptByNumber, numbers)?.into_iter();
    Ok(rows.map(|row| (row.order.number, row)).collect())
}
