//! The replies of the reads, and the details of an answer.

use serde_json::{Value, json};

use super::order::{Order, State};
use super::rules::Quota;
use super::state::{Item, Sale};
use crate::request::{Address, ItemName, Line, Page};

/// An answer. What it shows of the stock and the order is read when the command has done all its work.
#[derive(Clone, Default)]
pub struct Outcome {
    pub status: String,
    pub replayed: bool,
    /// Whose items `available` adds up.
    pub lines: Option<Vec<Line>>,
    pub retry_at: Option<u64>,
    pub reason: Option<String>,
    pub order: Option<u64>,
    pub item: ItemName,
    pub quota: Option<String>,
}

impl Outcome {
    pub fn of(status: &str) -> Self {
        Self {
            status: status.into(),
            ..Self::default()
        }
    }

    pub fn about(self, order: &Order) -> Self {
        Self {
            lines: Some(order.lines.clone()),
            order: Some(order.number),
            ..self
        }
    }

    pub fn replay(status: &str, order: &Order) -> Self {
        Self {
            replayed: true,
            ..Self::of(status).about(order)
        }
    }

    pub fn lacks_stock(&self) -> bool {
        ["SOLD_OUT", "NOT_ENOUGH", "PART_EMPTY", "ALL_HELD"].contains(&self.status.as_str())
    }

    /// The order's state does not allow the command.
    pub fn by_state(order: &Order) -> Self {
        Self::of(&order.state.refusal()).about(order)
    }
}

impl Sale {
    pub(super) fn show_outcome(&self, outcome: &Outcome, now: u64) -> Value {
        let order = outcome.order.map(|number| &self.orders[&number]);
        let available = |lines: &Vec<Line>| -> u64 {
            let items = lines.iter().map(|(name, _)| self.known_item(name));
            items.map(Item::available).sum()
        };
        let mut details = json!({
            "status": outcome.status,
            "replayed": u8::from(outcome.replayed),
            "available": outcome.lines.as_ref().map(available),
            "retry_at": outcome.retry_at,
            "reason": outcome.reason,
            "item": outcome.item.as_ref().filter(|_| outcome.status != "DUPLICATE"),
            "quota": outcome.quota,
            "position": order.and_then(|order| self.position(order)),
        });
        details["order"] = order.map(|order| order.show_at(now)).into();
        details
    }

    fn position(&self, order: &Order) -> Option<usize> {
        if order.state != State::Waiting || self.is_drawing() {
            return None;
        }
        let mut rivals = self.waiting_for(&order.lines[0].0);
        Some(rivals.position(|it| it.number == order.number)? + 1)
    }

    pub(super) fn show_info(&self, now: u64) -> Value {
        let state = match self.rules {
            rules if rules.frozen => "frozen",
            rules if rules.is_paused() => "paused",
            rules if rules.is_early(now) => "not_started",
            rules if rules.is_over(now) => "ended",
            _ => "open",
        };
        let count = |state| self.orders.values().filter(|it| it.state == state).count();
        let fields = json!({
            "state": state,
            "version": self.version,
            "total": self.sum(|item| item.total),
            "available": self.sum(Item::available),
            "held": self.sum(|item| item.held),
            "sold": self.sum(|item| item.sold),
            "items": self.items.len(),
            "buyers": self.buyers,
            "orders": self.last_number,
            "events": self.log.len(),
            "format": if self.items.iter().any(Item::has_units) { 3 } else { 2 },
            "damaged": 0,
            "trimmed": self.trimmed,
            "waiting": self.waiting().len(),
            "placed": count(State::Placed),
            "confirmed": count(State::Confirmed),
            "cancelled": count(State::Cancelled),
            "expired": count(State::Expired),
            "refunded": count(State::Refunded),
        });
        self.rules.added_to_sale(&self.seed, fields)
    }

    pub(super) fn show_stock(&self, name: &ItemName, now: u64) -> Value {
        let units = match self.item(name) {
            Some(item) => Some(self.buyable(item, now)),
            None => name.is_none().then(|| self.sum(Item::available)),
        };
        json!(units.map(|units| units.to_string()))
    }

    pub(super) fn show_items(&self, page: Page, now: u64) -> Value {
        let show = |item: &Item| {
            item.rules.added_to_item(json!({
                "item": item.name,
                "total": item.total,
                "available": item.available(),
                "held": item.held,
                "sold": item.sold,
                "trimmed": item.trimmed,
                "adjusted": item.adjusted(),
                "buyable": self.buyable(item, now),
                "waiting": self.waiting_for(&item.name).count(),
            }))
        };
        paged(self.items.iter(), page).map(show).collect()
    }

    pub(super) fn show_flows(&self, page: Page, now: u64) -> Value {
        let peer = |(peer, (given, taken)): (&u64, &(u64, u64))| json!({"peer": peer, "given": given, "taken": taken});
        let show = |item: &Item| {
            json!({
                "item": item.name,
                "total": item.total,
                "available": item.available(),
                "held": item.held,
                "allotment": item.allotment(),
                "alone": u8::from(item.is_alone),
                "refused": self.recent_demand(&item.name, now).count(),
                "wanted": self.recent_demand(&item.name, now).max().unwrap_or(0),
                "peers": item.peers.iter().map(peer).collect::<Value>(),
                "baskets": self.show_baskets(&item.name, now),
            })
        };
        paged(self.items.iter(), page).map(show).collect()
    }

    pub(super) fn show_orders(&self, filter: &Address, page: Page, now: u64) -> Value {
        let orders = (self.orders.values().rev())
            .filter(|order| filter.id.is_none() || order.id == filter.id)
            .filter(|order| filter.user.as_ref().is_none_or(|user| order.user == *user));
        paged(orders, page).map(|it| it.show_at(now)).collect()
    }

    pub(super) fn show_quotas(&self, user: &Option<String>, page: Page, now: u64) -> Value {
        let show = |quota: &Quota| {
            let used = match quota.scope.per_user {
                true => (user.as_ref()).map(|user| self.used_by(user, quota, None, now)),
                false => Some(self.used(quota, None, now).all()),
            };
            quota.scope.added_to(json!({
                "quota": quota.name,
                "units": quota.units,
                "used": used,
                "renews_at": self.renews_at(quota, now),
            }))
        };
        paged(self.quotas.iter(), page).map(show).collect()
    }
}

fn paged<T>(all: impl Iterator<Item = T>, page: Page) -> impl Iterator<Item = T> {
    all.skip(page.offset).take(page.count)
}
