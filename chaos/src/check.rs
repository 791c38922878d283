//! Holds what the crowd was told, the event log and the final state against each other.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::replay::{Replay, Stock};
use crate::{Action, Evidence, Exchange, Reply, Request, Trade, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// An acknowledged purchase is not in the log.
    LostOrder,
    /// Nor is some other acknowledged change: a payment, a cancellation, an expiry, a restock.
    LostChange,
    /// The log has something that nobody asked for in that form, or that was refused.
    Unasked,
    /// One id took effect twice.
    Doubled,
    Oversold,
    OverLimit,
    /// An order moved in a way, or at a time, that its state or deadline forbids.
    WrongStep,
    /// The log's own numbering or sums are off.
    BrokenLog,
    /// `INFO`, `ITEMS` or `ORDERS` differ from what the log adds up to.
    StateDiffers,
    /// A reader that followed the log ended with another one.
    ReaderDiffers,
    /// An answer or error that this request can never deserve.
    StrangeAnswer,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub breach: Breach,
    pub detail: String,
}

/// Everything that is wrong with one sale. `history` may hold other sales' exchanges too.
pub fn check(history: &[Exchange], evidence: &Evidence) -> Vec<Violation> {
    let history: Vec<_> = history
        .iter()
        .filter(|exchange| exchange.request.sale == evidence.sale)
        .collect();
    let log = Replay::of(&evidence.events);
    let mut found = log.violations.clone();
    let mut report = |breach, detail| found.push(Violation { breach, detail });

    for exchange @ Exchange { request, reply } in &history {
        if let Some(breach) = reply.as_ref().and_then(|reply| judge(request, reply, &log)) {
            report(breach, format!("{exchange:?}"));
        }
    }
    for label in unasked(&history, &log) {
        report(Breach::Unasked, format!("no request explains {label}"));
    }
    for (shown, rebuilt) in differences(evidence, &log) {
        report(
            Breach::StateDiffers,
            format!("the server shows {shown}, the log gives {rebuilt}"),
        );
    }
    if let Some(followed) = evidence
        .followed
        .as_ref()
        .filter(|followed| **followed != evidence.events)
    {
        let shared = followed
            .iter()
            .zip(&evidence.events)
            .take_while(|(ours, theirs)| ours == theirs);
        report(
            Breach::ReaderDiffers,
            format!("from seq {}", shared.count() + 1),
        );
    }
    for violation in &mut found {
        violation
            .detail
            .insert_str(0, &format!("{}: ", evidence.sale.key));
    }
    found
}

/// Whether the log bears out one acknowledged reply.
fn judge(request: &Request, reply: &Reply, log: &Replay) -> Option<Breach> {
    let label = request.label.as_str();
    let order = log.order(label);
    let unless = |holds: bool, breach| (!holds).then_some(breach);
    let reached = |state: &str| {
        let is_voided = state == "cancelled" && log.voided.contains(label);
        unless(
            is_voided || order.is_some_and(|order| order.states.contains(&state)),
            Breach::LostChange,
        )
    };
    let word = reply.word.as_str();
    match &request.action {
        Action::Buy(_) | Action::Import { .. } => match word {
            "OK" => unless(
                order.is_some_and(|order| order.shown["number"].as_u64() == reply.number),
                Breach::LostOrder,
            ),
            // These can answer a resend whose first attempt won, and they vouch for nothing.
            "ORDER_EXPIRED" | "ORDER_CANCELLED" => None,
            "DUPLICATE" if request.sale.trade == Trade::Plain => None,
            "DUPLICATE" | "OVER_LIMIT" | "SOLD_OUT" | "NOT_ENOUGH" | "ALL_HELD" => {
                unless(order.is_none(), Breach::Unasked)
            }
            _ => Some(Breach::StrangeAnswer),
        },
        Action::Restock { .. } if word == "OK" => {
            unless(log.restocks.contains_key(label), Breach::LostChange)
        }
        Action::Restock { .. } => Some(Breach::StrangeAnswer),
        settlement => match (settlement, word) {
            (Action::Confirm { .. }, "OK") => reached("confirmed"),
            (Action::Refund, "OK") => reached("refunded"),
            (Action::Cancel, "OK") | (_, "ORDER_CANCELLED") => reached("cancelled"),
            (_, "ORDER_EXPIRED") => reached("expired"),
            (_, "ORDER_PLACED") => reached("placed"),
            // Right only for an order that was lost, which its purchase reports.
            (_, "NO_ORDER") => unless(order.is_none(), Breach::StrangeAnswer),
            _ => Some(Breach::StrangeAnswer),
        },
    }
}

/// The labels under which the log has a change that no request asked for.
fn unasked<'a>(history: &[&Exchange], log: &Replay<'a>) -> Vec<&'a str> {
    let mut actions = HashMap::<&str, Vec<&Action>>::new();
    for Exchange { request, .. } in history {
        actions
            .entry(&request.label)
            .or_default()
            .push(&request.action);
    }
    let asked = |label: &str, fits: &dyn Fn(&Action) -> bool| {
        actions
            .get(label)
            .is_some_and(|all| all.iter().any(|action| fits(action)))
    };

    let orders = log.by_label.iter().filter(|&(label, &index)| {
        let order = &log.orders[index];
        !order.states.iter().all(|&state| {
            asked(label, &|action| match state {
                "confirmed" => matches!(action, Action::Confirm { .. }),
                "cancelled" => matches!(action, Action::Cancel | Action::Confirm { late: true }),
                "refunded" => *action == Action::Refund,
                _ => action.purchase() == Some(&order.purchase),
            })
        })
    });
    let restocks = log.restocks.iter().filter(|&(label, &(item, units))| {
        !asked(label, &|action| {
            *action
                == Action::Restock {
                    item: item.to_owned(),
                    units,
                }
        })
    });
    let voided = log
        .voided
        .iter()
        .filter(|label| !asked(label, &|action| *action == Action::Cancel));
    let labels = orders
        .map(|(label, _)| label)
        .chain(restocks.map(|(label, _)| label));
    labels.chain(voided).copied().collect()
}

/// Pairs of what the server shows and what the log gives, where they differ.
fn differences(evidence: &Evidence, log: &Replay) -> Vec<(Value, Value)> {
    let shown = |of: &Value| json!([of["total"], of["available"], of["held"], of["sold"]]);
    let rebuilt = |Stock { total, held, sold }| json!([total, total - held - sold, held, sold]);
    let whole = log
        .stock
        .values()
        .fold(Stock::default(), |sum, stock| Stock {
            total: sum.total + stock.total,
            held: sum.held + stock.held,
            sold: sum.sold + stock.sold,
        });
    let Evidence {
        info,
        items,
        orders,
        events,
        ..
    } = evidence;
    let mut pairs = vec![
        (shown(info), rebuilt(whole)),
        (
            json!([
                info["items"],
                items.len(),
                info["orders"],
                orders.len(),
                info["events"]
            ]),
            json!([
                log.stock.len(),
                log.stock.len(),
                log.orders.len(),
                log.orders.len(),
                events.len()
            ]),
        ),
    ];
    for item in items {
        let stock = log
            .stock
            .get(text(&item["item"]))
            .copied()
            .unwrap_or_default();
        pairs.push((shown(item), rebuilt(stock)));
    }
    for (listed, order) in orders
        .iter()
        .zip(&log.orders)
        .filter(|(listed, order)| *listed != order.shown)
    {
        // A read shows an overdue hold as expired before the log does.
        let mut overdue = order.shown.clone();
        if !overdue["expires_at"].is_null() {
            overdue["state"] = "expired".into();
        }
        pairs.push((listed.clone(), overdue));
    }
    pairs.retain(|(shown, rebuilt)| shown != rebuilt);
    pairs
}
