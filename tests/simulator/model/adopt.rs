//! `ADOPT`, of an order and of a trimmed sale's counters.

use serde_json::{Value, json};

use super::judge::Claim;
use super::order::{Order, State};
use super::state::{Sale, Step};
use super::views::Outcome;
use crate::request::ItemName;

impl Sale {
    pub(super) fn adopt(&mut self, shown: &Value, keep_number: bool, now: u64) -> Outcome {
        let mut order = Order::read(shown);
        let origin = shown["number"].as_u64();
        let known = self.twin_of(&order, origin).cloned();
        if order.id.as_ref().is_some_and(|id| self.voided.contains(id)) {
            return Outcome::of("ORDER_CANCELLED");
        }
        if known.as_ref().is_some_and(|known| known.user != order.user) {
            return Outcome::of("CONFLICT");
        }
        let refunds = order.refunds.iter_mut().map(|refund| &mut refund.lines);
        for lines in refunds.chain([&mut order.lines]) {
            match self.added_up(lines) {
                Some(in_order) => *lines = in_order,
                None => return Outcome::of("NO_ITEM"),
            }
        }
        order.state = order.state_at(now);
        if shown.get("placed_at").is_none() && order.state != State::Waiting {
            order.placed_at = (known.as_ref().and_then(|known| known.placed_at)).or(Some(now));
        }
        order.number = match (&known, origin) {
            (Some(known), _) => known.number,
            (None, Some(origin)) if keep_number => origin.max(self.last_number + 1),
            (None, _) => self.last_number + 1,
        };
        if let Some(known) = known.as_ref().filter(|known| !is_forward(known, &order)) {
            return match (known.state, known.revision) == (order.state, order.revision) {
                true => Outcome::replay("OK", known),
                false => Outcome::by_state(known),
            };
        }
        if let Some(refusal) = self.refusal(&order, Claim::Adoption, now) {
            return refusal;
        }
        if known.is_some() {
            return self.log_order_as(&order, true, now);
        }
        let first = match order.placed_at {
            Some(_) => State::Placed,
            None => State::Waiting,
        };
        if first != order.state {
            self.log_order_as(&order.in_state(first), true, now);
        }
        let outcome = self.log_order_as(&order, true, now);
        if let Some(origin) = origin {
            self.take_step(Step::Origin(order.number, origin));
        }
        outcome
    }

    /// The sale's own copy of an order that is offered to it.
    fn twin_of(&self, order: &Order, origin: Option<u64>) -> Option<&Order> {
        let Some(origin) = origin.filter(|_| order.id.is_none()) else {
            return self.addressed(&order.address());
        };
        self.orders_of(&order.user).find(|own| {
            let times = own.placed_at.zip(order.placed_at);
            own.id.is_none()
                && (own.number == origin || own.past.origin == Some(origin))
                && times.is_none_or(|(own, offered)| own == offered)
        })
    }

    pub(super) fn carry(
        &mut self,
        name: &ItemName,
        [units, orders, buyers]: [u64; 3],
        now: u64,
    ) -> &'static str {
        let Some(item) = self.item(name) else {
            return "NO_ITEM";
        };
        if units > item.trimmed + item.available() {
            return "NOT_ENOUGH";
        }
        if units > item.trimmed || orders > self.last_number || buyers > self.buyers {
            let fields = json!({
                "item": name,
                "trimmed": units.max(item.trimmed),
                "orders": orders.max(self.last_number),
                "buyers": buyers.max(self.buyers),
            });
            self.record("carried", now, fields);
        }
        "OK"
    }
}

fn is_forward(from: &Order, to: &Order) -> bool {
    let lasts = |order: &Order| order.deadline.unwrap_or(u64::MAX);
    match (from.state, to.state) {
        _ if to.revision < from.revision => false,
        (State::Placed, State::Placed) => to.revision > from.revision || lasts(to) > lasts(from),
        (was, is) if was == is => to.revision > from.revision,
        (State::Confirmed | State::Refunded, State::Cancelled) => false,
        (was, is) => (was as u8) < is as u8,
    }
}
