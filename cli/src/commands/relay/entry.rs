//! What goes into the stream.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::redis::model::{Body, Event, State};

pub const DIVERGED: &str = "diverged";
/// The type of every event that puts back the past, so that no consumer takes it for news.
pub const ADOPTED: &str = "adopted";

/// `seq`, `type`, `event` and `dedup`.
pub type Entry = (i64, String, String, String);

pub fn of_event(sale: &str, event: &Event) -> Entry {
    let dedup = digest(&(sale, kind(event), fact(event)));
    (event.seq, type_of(event).into(), event.json.clone(), dedup)
}

pub fn type_of(event: &Event) -> &str {
    if event.adopted { ADOPTED } else { &event.kind }
}

/// `lost` is the cursor that had been reached, since two losses may start at one event.
pub fn of_loss(sale: &str, shared: i64, lost: &str) -> Entry {
    let event = json!({"seq": shared, "type": DIVERGED}).to_string();
    let dedup = digest(&(sale, DIVERGED, shared, lost));
    (shared, DIVERGED.into(), event, dedup)
}

/// A refund with an id is one fact, though a loss may change whether it takes the last units.
fn kind(event: &Event) -> &str {
    match &event.body {
        Body::Order { order, .. }
            if event.kind == "refunded" && order.refunds.last().is_some_and(|it| it.last == 1) =>
        {
            "returned"
        }
        _ => &event.kind,
    }
}

/// What an event says, without what a loss would change: its `seq` and time, and an order's number.
/// Consumers store the digests, so this must never change.
fn fact(event: &Event) -> Value {
    match &event.body {
        Body::Order { order, was, .. } => {
            let name = (order.id.as_deref()).map_or_else(|| order.placed_at.into(), Value::from);
            // An order reaches each state once, but may be amended or partly refunded many times.
            let which = match kind(event) {
                "amended" if was.as_ref() != Some(&order.items) => {
                    let mut lines = order.items.clone();
                    lines.sort();
                    json!([order.revision, lines])
                }
                "amended" if order.state == State::Placed => {
                    json!([order.revision, order.expires_at, order.data])
                }
                "amended" => json!([order.revision, order.state, order.data]),
                "returned" => json!(order.refunds.last().map(|refund| &refund.id)),
                _ => Value::Null,
            };
            Value::Array(vec![order.user.as_str().into(), name, which])
        }
        Body::Voided(id) => json!(id),
        Body::Item { change, .. } if change.id.is_some() => {
            json!([change.id, change.item, change.delta])
        }
        _ => json!([event.seq, event.at]),
    }
}

/// 128 bits, in hexadecimal.
fn digest(fact: &impl serde::Serialize) -> String {
    let hash = Sha256::digest(serde_json::to_vec(fact).expect("it is plain data"));
    let half = hash.first_chunk().expect("it has 32 bytes");
    format!("{:032x}", u128::from_be_bytes(*half))
}
