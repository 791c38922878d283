//! Compares the database's rows with the log.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::Report;
use super::replay::Replay;
use crate::db::{Database, OrderRow, Place};
use crate::model::{Line, Order, State, order_label, same_lines};
use crate::restore::LostSettings;
use crate::terminal::progress;

pub fn compare(
    database: &mut Database,
    place: &Place,
    replay: &Replay,
    report: &mut Report,
) -> Result<()> {
    let mut has_row = vec![false; replay.orders.len()];
    let bar = progress("reading the database", replay.orders.len() as i64);
    database.each_order(false, |row| {
        bar.inc(1);
        match order_of(&row, replay) {
            Some(index) if std::mem::replace(&mut has_row[index], true) => {
                report.add(&format!("{}: in the database twice", row.label()))
            }
            Some(index) => compare_order(&row, &replay.orders[index], place, report),
            None => {
                explain_absence(&row, replay).map_or(Ok(()), |difference| report.add(&difference))
            }
        }
    })?;
    for (order, _) in replay
        .orders
        .iter()
        .zip(has_row)
        .filter(|(_, has_row)| !has_row)
    {
        let label = order_label(&order.user, order.id.as_deref());
        report.add(&format!(
            "{label}: {} in Redis, but not in the database",
            order.state
        ))?;
    }
    compare_voided_ids(database, replay, report)?;
    compare_settings(database, replay, report)
}

fn order_of(row: &OrderRow, replay: &Replay) -> Option<usize> {
    let index = match &row.id {
        Some(id) => *replay.ids.get(id)?,
        None => usize::try_from(row.redis.number? - 1).ok()?,
    };
    let order = replay.orders.get(index)?;
    let is_same = match (&row.id, row.redis.state) {
        (Some(_), Some(_)) => true,
        (Some(_), None) => row.user == order.user && same_lines(&row.items, &order.items),
        // A number is given out again after a divergence.
        (None, _) => {
            (&order.id, &order.user, Some(order.placed_at))
                == (&None, &row.user, row.redis.placed_at)
        }
    };
    is_same.then_some(index)
}

fn compare_order(row: &OrderRow, order: &Order, place: &Place, report: &mut Report) -> Result<()> {
    let label = order_label(&order.user, order.id.as_deref());
    if !states_agree(row.state, order.state) {
        report.add(&format!(
            "{label}: {} in the database, but {} in Redis",
            row.state, order.state
        ))?;
    } else if row.redis.state != Some(order.state) {
        report.add(&format!(
            "{label}: the database's redis_state is not {}",
            order.state
        ))?;
    }
    // An order that has come back after a loss keeps its first times in the database.
    let times = [
        (order.placed_at, order.expires_at, order.imported),
        (row.placed_at, row.expires_at, row.imported),
    ];
    if place.divergences == 0 && row.state == order.state && times[0] != times[1] {
        let [logged, stored] = times.map(|(placed_at, expires_at, imported)| {
            json!({"placed_at": placed_at, "expires_at": expires_at, "imported": imported})
        });
        report.compare(&label, "the database", &logged, &stored)?;
    }
    let is_same = (&row.user, row.qty, &row.data) == (&order.user, order.qty, &order.data);
    if is_same && same_lines(&row.items, &order.items) {
        return Ok(());
    }
    let fields = |user: &str, qty: i64, items: &[Line], data: &Option<String>| -> Value {
        let mut items = items.to_vec();
        items.sort();
        json!({"user_id": user, "qty": qty, "items": items, "data": data})
    };
    let logged = fields(&order.user, order.qty, &order.items, &order.data);
    report.compare(
        &label,
        "the database",
        &logged,
        &fields(&row.user, row.qty, &row.items, &row.data),
    )
}

/// A refund whose payment Redis forgot leaves it only a cancellation to record.
fn states_agree(database: State, redis: State) -> bool {
    database == redis || (database, redis) == (State::Refunded, State::Cancelled)
}

/// `None` where an order that Redis lacks owns no stock and leaves no id free to buy again.
fn explain_absence(row: &OrderRow, replay: &Replay) -> Option<String> {
    let (label, state) = (row.label(), row.state);
    let is_settled = !state.is_live() && row.redis.state.is_none();
    match &row.id {
        Some(id) if replay.voided_ids.contains(id) => (!states_agree(state, State::Cancelled))
            .then(|| format!("{label}: {state} in the database, but its id is voided in Redis")),
        Some(id) if replay.ids.contains_key(id) => (!is_settled).then(|| {
            format!("{label}: {state} in the database, but in Redis another order has its id")
        }),
        None if is_settled => None,
        _ => Some(format!(
            "{label}: {state} in the database, but not in Redis"
        )),
    }
}

fn compare_voided_ids(database: &mut Database, replay: &Replay, report: &mut Report) -> Result<()> {
    let rows = database.voided_ids()?;
    for id in rows
        .iter()
        .map(|row| &row.id)
        .filter(|&id| !replay.voided_ids.contains(id))
    {
        // An order that took the id and has since been paid or cancelled is past voiding.
        if replay
            .ids
            .get(id)
            .is_none_or(|&index| replay.orders[index].state <= State::Expired)
        {
            report.add(&format!(
                "id {id:?}: voided in the database, but not in Redis"
            ))?;
        }
    }
    let stored: HashSet<_> = rows.iter().map(|row| &row.id).collect();
    let mut missing: Vec<_> = replay
        .voided_ids
        .iter()
        .filter(|id| !stored.contains(id))
        .collect();
    missing.sort();
    missing.iter().try_for_each(|id| {
        report.add(&format!(
            "id {id:?}: voided in Redis, but not in the database"
        ))
    })
}

fn compare_settings(database: &mut Database, replay: &Replay, report: &mut Report) -> Result<()> {
    let changes = database.changes()?;
    let known = changes.iter().filter(|change| !change.forgotten);
    let stored: HashSet<_> = known
        .map(|change| (change.event.seq, change.event.at))
        .collect();
    for event in replay
        .changes
        .iter()
        .filter(|event| !stored.contains(&(event.seq, event.at)))
    {
        report.add(&format!(
            "event {}: this change of stock or rules is not in the database",
            event.seq
        ))?;
    }
    for subject in LostSettings::among(&changes).subjects() {
        report.add(&format!(
            "{subject}: Redis forgot a change that the database has"
        ))?;
    }
    Ok(())
}
