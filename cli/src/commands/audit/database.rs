//! Compares the database's rows with the log.

use std::cell::LazyCell;
use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde_json::{Value, json};

use super::report::Report;
use crate::recovery::lost::LostSettings;
use crate::redis::model::{Line, State, item_label, same_goods, same_lines, unit_label, units_of};
use crate::replay::orders::{Orders, PackedOrder, digest, refunds_digest, short_digest};
use crate::replay::{Replay, fingerprint};
use crate::sql::{Absence, Change, Database, OrderRow, Place};
use crate::terminal::{count, progress};

pub fn compare(
    database: &mut Database,
    place: &Place,
    replay: &Replay,
    report: &mut Report,
) -> Result<()> {
    let orders = &replay.orders;
    let mut has_row = vec![false; orders.all().len()];
    let bar = progress("reading the database", orders.all().len() as i64);
    let newest_unnamed = LazyCell::new(|| {
        let mut newest = HashMap::new();
        for order in orders.all().iter().filter(|order| order.id.is_none()) {
            let number = newest.entry(order.user).or_default();
            *number = order.number.max(*number);
        }
        newest
    });
    // No command reaches an unnamed order once its user has a newer one, so it stays expired.
    let has_ended_for_good = |row: &OrderRow, order: &PackedOrder| {
        matches!(row.order.state, State::Cancelled | State::Refunded)
            && (order.state, order.id) == (State::Expired, None)
            && newest_unnamed[&order.user] != order.number
    };
    let (mut trimmed, mut trimmed_units) = (HashMap::new(), HashSet::new());
    let mut compare_row = |row: OrderRow| {
        bar.inc(1);
        match order_of(&row, orders) {
            _ if is_trimmed(&row, replay) => {
                let lines = if row.order.state.is_live() {
                    row.order.items
                } else {
                    Vec::new()
                };
                for unit in units_of(&lines) {
                    // The log sells a carried row's units itself.
                    let is_resold = row.redis.absence.is_none() && replay.has_sold(&unit);
                    if is_resold || !trimmed_units.insert(unit.clone()) {
                        let label = unit_label(unit.0.as_deref(), &unit.1);
                        report.add(&format!("{label} was sold twice, once to a trimmed order"))?;
                    }
                }
                for line in lines {
                    *trimmed.entry(line.item).or_default() += line.qty;
                }
                Ok(())
            }
            Some(index) if std::mem::replace(&mut has_row[index], true) => {
                report.add(&format!("{}: in the database twice", row.order.label()))
            }
            Some(index) => {
                let order = &orders.all()[index];
                let agree =
                    states_agree(row.order.state, order.state) || has_ended_for_good(&row, order);
                compare_order(&row, orders, order, agree, place, report)
            }
            None => {
                explain_absence(&row, replay).map_or(Ok(()), |difference| report.add(&difference))
            }
        }
    };
    database.each_page_of_orders("TRUE", |_, rows| {
        rows.into_iter().try_for_each(&mut compare_row)
    })?;
    for (order, _) in orders
        .all()
        .iter()
        .zip(has_row)
        .filter(|(_, has_row)| !has_row)
    {
        let label = orders.label(order);
        report.add(&format!(
            "{label}: {} in Redis, but not in the database",
            order.state
        ))?;
    }
    if place.skipped == 0 && place.seq == replay.seq {
        compare_trimmed(&trimmed, replay, report)?;
    }
    compare_voided_ids(database, replay, report)?;
    compare_settings(database, place, replay, report)
}

/// Whether Redis has dropped the order, in the state that the row has, along with its events.
fn is_trimmed(row: &OrderRow, replay: &Replay) -> bool {
    let orders = &replay.orders;
    let kept = row.redis.number.and_then(|number| orders.by_number(number));
    let is_it = |index: usize| {
        let order = &orders.all()[index];
        let id = order.id.map(|id| orders.ids.get(id));
        (orders.users.get(order.user), id) == (&row.order.user, row.order.id.as_deref())
            && (id.is_some() || order.placed_at() == row.redis.placed_at)
    };
    (row.redis.seq <= replay.trimmed || row.redis.absence == Some(Absence::Carried))
        && row
            .redis
            .state
            .is_some_and(|state| states_agree(row.order.state, state))
        && !kept.is_some_and(is_it)
}

fn compare_trimmed(
    rows: &HashMap<Option<String>, i64>,
    replay: &Replay,
    report: &mut Report,
) -> Result<()> {
    for item in replay.ledger.accounts.iter().map(|account| &account.item) {
        let stored = rows.get(&item.item).copied().unwrap_or(0);
        let line = || {
            format!(
                "{}: trimmed orders own {} in Redis, and {stored} in the database",
                item_label(item.item.as_deref()),
                count(item.trimmed, "unit"),
            )
        };
        match stored.cmp(&item.trimmed) {
            Ordering::Equal => {}
            Ordering::Greater => report.add(&line())?,
            // Old rows may have been archived.
            Ordering::Less => report.say(&format!("note: {}", line()))?,
        }
    }
    Ok(())
}

fn order_of(row: &OrderRow, orders: &Orders) -> Option<usize> {
    let index = match &row.order.id {
        Some(id) => orders.by_id(id)?,
        None => orders.by_number(row.redis.number?)?,
    };
    let order = &orders.all()[index];
    let is_users = orders.users.get(order.user) == row.order.user;
    let is_same = match (&row.order.id, row.redis.absence) {
        (Some(_), None) => true,
        (Some(_), Some(_)) => {
            is_users
                && row.order.revision == orders.shape(order).revision
                && same_lines(&row.order.items, &orders.lines(order))
        }
        // A number is given out again after a divergence.
        (None, _) => is_users && (order.id, order.placed_at()) == (None, row.redis.placed_at),
    };
    is_same.then_some(index)
}

fn compare_order(
    row: &OrderRow,
    orders: &Orders,
    order: &PackedOrder,
    states_agree: bool,
    place: &Place,
    report: &mut Report,
) -> Result<()> {
    let label = orders.label(order);
    if !states_agree {
        report.add(&format!(
            "{label}: {} in the database, but {} in Redis",
            row.order.state, order.state
        ))?;
    } else if row.redis.state.is_none() && row.redis.absence.is_none() {
        let lack = "Redis lacks an amendment or a refund that the database has";
        let difference = payment_difference(row, order, place).unwrap_or(lack.into());
        return report.add(&format!("{label}: {difference}"));
    } else if row.redis.state != Some(order.state) {
        report.add(&format!(
            "{label}: the database's redis_state is not {}",
            order.state
        ))?;
    }
    let shape = orders.shape(order);
    if row.order.state == order.state
        && (
            row.order.revision,
            row.order.exchanges,
            refunds_digest(&row.order.refunds),
        ) != (shape.revision, shape.exchanges, shape.refunds)
    {
        report.add(&format!(
            "{label}: its revision or refunds in the database are not the log's"
        ))?;
    }
    if row.order.state == order.state {
        let differences = [
            payment_difference(row, order, place),
            reason_difference(row, &shape.reason),
        ];
        for difference in differences.into_iter().flatten() {
            report.add(&format!("{label}: {difference}"))?;
        }
    }
    // An order that has come back after a loss keeps its first times in the database.
    let times = [
        (order.placed_at(), order.expires_at(), order.imported.into()),
        (
            row.order.placed_at,
            row.order.expires_at,
            row.order.imported,
        ),
    ];
    if place.divergences == 0 && row.order.state == order.state && times[0] != times[1] {
        let [logged, stored] = times.map(|(placed_at, expires_at, imported)| {
            json!({"placed_at": placed_at, "expires_at": expires_at, "imported": imported})
        });
        report.compare(&label, "the database", &logged, &stored)?;
    }
    // It also keeps its first data, whatever its id was sent with again.
    let is_resent =
        place.divergences > 0 && row.order.id.is_some() && row.order.placed_at != order.placed_at();
    if !is_resent && row.order.data.as_ref().map(digest) != order.data {
        let logged = order.data.map_or("null", |_| "other text");
        let stored = json!(row.order.data);
        report.add(&format!(
            "{label}: data is {stored} in the database, but {logged} by the log"
        ))?;
    }
    let (user, lines) = (orders.users.get(order.user), orders.lines(order));
    let qty = lines.iter().map(|line| line.qty).sum();
    if (row.order.user.as_str(), row.order.qty) == (user, qty)
        && same_goods(&row.order.items, &lines)
    {
        return Ok(());
    }
    let fields = |user: &str, qty: i64, items: &[Line]| -> Value {
        let mut items = items.to_vec();
        items.sort();
        for line in &mut items {
            (line.choice, line.spent) = (None, None);
            line.units.iter_mut().for_each(|names| names.sort());
        }
        json!({"user_id": user, "qty": qty, "items": items})
    };
    let stored = fields(&row.order.user, row.order.qty, &row.order.items);
    report.compare(&label, "the database", &fields(user, qty, &lines), &stored)
}

fn payment_difference(row: &OrderRow, order: &PackedOrder, place: &Place) -> Option<String> {
    let logged = match (&row.order.payment, order.payment, place.divergences > 0) {
        (stored, logged, _) if stored.as_ref().map(short_digest) == logged => return None,
        // It has been confirmed again without `PAYMENT`, and nothing can add one now.
        (_, None, true) => return None,
        (_, None, false) => "null by the log",
        (Some(_), _, true) => "another by the log, so it was paid twice",
        _ => "another by the log",
    };
    let stored = json!(row.order.payment);
    Some(format!(
        "payment_id is {stored} in the database, but {logged}"
    ))
}

/// A row that was copied before the tables had the column has no reason.
fn reason_difference(row: &OrderRow, logged: &Option<String>) -> Option<String> {
    (row.order.reason.is_some() && row.order.reason != *logged).then(|| {
        let (stored, logged) = (json!(row.order.reason), json!(logged));
        format!("reason is {stored} in the database, but {logged} by the log")
    })
}

/// A refund whose payment Redis forgot leaves it only a cancellation to record.
fn states_agree(database: State, redis: State) -> bool {
    database == redis || (database, redis) == (State::Refunded, State::Cancelled)
}

/// `None` where an order that Redis lacks owns no stock and leaves no id free to buy again.
fn explain_absence(row: &OrderRow, replay: &Replay) -> Option<String> {
    let (label, state) = (row.order.label(), row.order.state);
    let is_settled = !state.is_live() && state != State::Waiting && row.redis.absence.is_some();
    match &row.order.id {
        Some(id) if replay.voided_ids.contains(id) => (!states_agree(state, State::Cancelled))
            .then(|| format!("{label}: {state} in the database, but its id is voided in Redis")),
        Some(id) if replay.orders.by_id(id).is_some() => (!is_settled).then(|| {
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
        .filter(|row| row.absence == Some(Absence::Lost) || row.seq > Some(replay.trimmed))
        .map(|row| &row.id)
        .filter(|&id| !replay.voided_ids.contains(id))
    {
        // An order that took the id and has since been paid or cancelled is past voiding.
        if replay
            .orders
            .by_id(id)
            .is_none_or(|index| replay.orders.all()[index].state <= State::Expired)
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

fn compare_settings(
    database: &mut Database,
    place: &Place,
    replay: &Replay,
    report: &mut Report,
) -> Result<()> {
    let mut logged = replay.changes.clone();
    database.each_change(
        |Change {
             row_no,
             event,
             forgotten,
             ..
         }| {
            let fault = match logged.get(&(event.seq, event.at)) {
                _ if forgotten || event.seq <= replay.trimmed => return Ok(()),
                Some(&body) if body == fingerprint(&event) => None,
                Some(_) => Some("differs from"),
                None => Some("is not"),
            };
            logged.remove(&(event.seq, event.at));
            fault.map_or(Ok(()), |fault| {
                let seq = event.seq;
                report.add(&format!(
                    "row_no {row_no} of seckill_changes {fault} event {seq} of the log"
                ))
            })
        },
    )?;
    for (seq, _) in logged.keys() {
        report.add(&format!(
            "event {seq}: this change of stock or rules is not in the database"
        ))?;
    }
    for subject in LostSettings::read(database, place)?.subjects() {
        report.add(&format!(
            "{subject}: Redis forgot a change that the database has"
        ))?;
    }
    Ok(())
}
