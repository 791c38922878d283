//! Compares the database's rows with the log.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use serde_json::{Value, json};

use super::Report;
use super::replay::Replay;
use crate::db::{Change, Database, OrderRow, Place};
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
    let newest_unnamed = LazyCell::new(|| {
        let unnamed = replay.orders.iter().filter(|order| order.id.is_none());
        HashMap::<_, _>::from_iter(unnamed.map(|order| (&order.user, order.number)))
    });
    // No command reaches an unnamed order once its user has a newer one, so it stays expired.
    let has_ended_for_good = |row: &OrderRow, order: &Order| {
        matches!(row.state, State::Cancelled | State::Refunded)
            && (order.state, &order.id) == (State::Expired, &None)
            && newest_unnamed[&order.user] != order.number
    };
    database.each_order(false, |row| {
        bar.inc(1);
        match order_of(&row, replay) {
            Some(index) if std::mem::replace(&mut has_row[index], true) => {
                report.add(&format!("{}: in the database twice", row.label()))
            }
            Some(index) => {
                let order = &replay.orders[index];
                let agree = states_agree(row.state, order.state) || has_ended_for_good(&row, order);
                compare_order(&row, order, agree, place, report)
            }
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
            (&order.id, &order.user, order.placed_at) == (&None, &row.user, row.redis.placed_at)
        }
    };
    is_same.then_some(index)
}

fn compare_order(
    row: &OrderRow,
    order: &Order,
    states_agree: bool,
    place: &Place,
    report: &mut Report,
) -> Result<()> {
    let label = order_label(&order.user, order.id.as_deref());
    if !states_agree {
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
    // It also keeps its first data, whatever its id was sent with again.
    let is_resent = place.divergences > 0 && row.id.is_some() && row.placed_at != order.placed_at;
    let data = if is_resent { &row.data } else { &order.data };
    let is_same = (&row.user, row.qty, &row.data) == (&order.user, order.qty, data);
    if is_same && same_lines(&row.items, &order.items) {
        return Ok(());
    }
    let fields = |user: &str, qty: i64, items: &[Line], data: &Option<String>| -> Value {
        let mut items = items.to_vec();
        items.sort();
        json!({"user_id": user, "qty": qty, "items": items, "data": data})
    };
    let logged = fields(&order.user, order.qty, &order.items, data);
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
    let mut logged: BTreeMap<_, _> = (replay.changes.iter())
        .map(|event| ((event.seq, event.at), &event.body))
        .collect();
    for Change { row_no, event, .. } in known {
        let fault = match logged.remove(&(event.seq, event.at)) {
            Some(body) if *body == event.body => continue,
            Some(_) => "differs from",
            None => "is not",
        };
        report.add(&format!(
            "row_no {row_no} of seckill_changes {fault} event {} of the log",
            event.seq
        ))?;
    }
    for (seq, _) in logged.keys() {
        report.add(&format!(
            "event {seq}: this change of stock or rules is not in the database"
        ))?;
    }
    for subject in LostSettings::among(&changes).subjects() {
        report.add(&format!(
            "{subject}: Redis forgot a change that the database has"
        ))?;
    }
    Ok(())
}
