//! Knows a forgotten order when it comes back.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::db::{Cell, Database, OrderRow, Search};
use crate::model::{Body, Event, Order, State, same_lines};
use crate::restore::BRIEF_HOLD_MAX_MS;
use crate::sale::Sale;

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

/// The rows that Redis has forgotten and that a batch of events may bring back.
#[derive(Default)]
pub struct Forgotten {
    /// Oldest first.
    rows: HashMap<Name, Vec<OrderRow>>,
    /// Rows whose own event is still to come, in a log that is being read again.
    awaited: HashSet<i64>,
}

impl Forgotten {
    pub fn load(sale: &mut Sale, database: &mut Database, events: &[Event]) -> Result<Self> {
        let (mut ids, mut unnamed) = (Vec::<Cell>::new(), Vec::new());
        for event in events {
            match &event.body {
                Body::Order {
                    from: None,
                    order: Order { id: Some(id), .. },
                    ..
                }
                | Body::Voided(id) => ids.push(id.as_str().into()),
                Body::Order {
                    from: None, order, ..
                } => unnamed.push(order),
                _ => {}
            }
        }
        let users = unnamed.iter().map(|order| order.user.as_str().into());
        let mut rows = database.find(Search::ForgottenById, ids)?;
        rows.extend(database.find(Search::ForgottenUnnamedByUser, users.collect())?);
        rows.sort_by_key(|row| row.row_no);
        let mut forgotten = Self::default();
        for row in rows {
            let name = Name::of(&row.user, row.id.as_deref());
            forgotten.rows.entry(name).or_default().push(row);
        }
        for order in unnamed {
            let rows = forgotten.rows.get(&Name::of(&order.user, None));
            let rows = rows.map_or(&[][..], Vec::as_slice);
            if rows.iter().any(|row| is_repeat(row, order)) {
                continue;
            }
            // Clocks differ between servers, so only Redis can tell whether it has such a row.
            let is_later = |row: &&OrderRow| row.redis.placed_at >= order.placed_at;
            for row in rows.iter().filter(is_later) {
                let orders = sale.orders_of(&row.user)?;
                if orders.iter().any(|order| is_repeat(row, order)) {
                    forgotten.awaited.insert(row.row_no);
                }
            }
        }
        Ok(forgotten)
    }

    pub fn take_with_id(&mut self, id: &str) -> Vec<OrderRow> {
        self.rows.remove(&Name::Id(id.into())).unwrap_or_default()
    }

    pub fn take(&mut self, order: &Order) -> Option<OrderRow> {
        if self.rows.is_empty() {
            return None;
        }
        let rows = self
            .rows
            .get_mut(&Name::of(&order.user, order.id.as_deref()))?;
        let (_, at) = (rows.iter().zip(0..))
            .filter_map(|(row, at)| Some((likeness(row, order)?, at)))
            .filter(|&(likeness, at)| {
                likeness == Likeness::Repeat || !self.awaited.contains(&rows[at].row_no)
            })
            .min()?;
        Some(rows.remove(at))
    }
}

/// Why a new order is taken for a forgotten one, the surest reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Repeat,
    SameId,
    SameDeadline,
    RestoredPaid,
    RestoredOrResent,
}

/// A user has one live unnamed order at most, so while a forgotten one waits for its payment, the
/// same purchase is a resend. Once it is paid, a `BUY` may be paid again and needs its own row.
fn likeness(row: &OrderRow, order: &Order) -> Option<Likeness> {
    if row.user != order.user || !same_lines(&row.items, &order.items) {
        return None;
    } else if is_repeat(row, order) {
        return Some(Likeness::Repeat);
    } else if order.id.is_some() {
        return Some(Likeness::SameId);
    } else if row.data != order.data {
        return None;
    }
    let is_paid = row.state == State::Confirmed;
    let is_open = row.state == State::Placed
        && (row.expires_at).is_none_or(|deadline| Some(deadline) > order.placed_at);
    let is_back = if order.imported == 0 {
        is_open && order.placed_at >= row.placed_at
    } else if is_open && row.expires_at.is_some() && row.expires_at == order.expires_at {
        return Some(Likeness::SameDeadline);
    } else if is_back_only_to_end(order) {
        !is_open && !is_paid
    } else if is_paid {
        return Some(Likeness::RestoredPaid);
    } else {
        is_open
    };
    is_back.then_some(Likeness::RestoredOrResent)
}

/// The very event that was read before: `DIVERGED` may name a point before the true fork.
pub fn is_repeat(row: &OrderRow, order: &Order) -> bool {
    (row.redis.number, row.redis.placed_at) == (Some(order.number), order.placed_at)
}

/// How `restore` puts back an order that has ended.
pub fn is_back_only_to_end(order: &Order) -> bool {
    order.imported == 1
        && order
            .expires_at
            .is_some_and(|deadline| deadline - order.placed_at.unwrap_or(0) <= BRIEF_HOLD_MAX_MS)
}
