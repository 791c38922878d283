//! `BUY`, `CHECK`, `IMPORT`, `CONFIRM`, `CANCEL` and `REFUND`, row by row.

use serde_json::{Value, json};

use super::state::{Item, Order, Rules, Sale, State};
use crate::request::{Address, Import, Line, Purchase, Request, Verb};

#[derive(Default)]
pub struct Outcome {
    status: String,
    replayed: bool,
    available: Option<u64>,
    retry_at: Option<u64>,
    reason: Option<&'static str>,
    order: Option<Value>,
}

impl Outcome {
    pub fn of(status: &str) -> Self {
        Self {
            status: status.into(),
            ..Self::default()
        }
    }

    fn replay(self) -> Self {
        Self {
            replayed: true,
            ..self
        }
    }

    pub fn show(self) -> Value {
        json!({
            "status": self.status,
            "replayed": u8::from(self.replayed),
            "available": self.available,
            "retry_at": self.retry_at,
            "reason": self.reason,
            "order": self.order,
        })
    }
}

impl Sale {
    pub(super) fn check(&self, purchase: &Purchase, now: u64) -> Outcome {
        let mut imagined = self.clone();
        imagined.record_overdue(&Request::Buy(purchase.clone()), now);
        let mut outcome = imagined.buy(purchase, None, now);
        if imagined.orders.len() > self.orders.len() {
            let taken: u64 = purchase.lines.iter().map(|(_, qty)| qty).sum();
            outcome.available = outcome.available.map(|left| left + taken);
            outcome.order = None;
        }
        if outcome.status == "ALL_HELD" {
            outcome.retry_at = self.next_deadline();
        }
        outcome
    }

    pub(super) fn buy(&mut self, purchase: &Purchase, import: Option<Import>, now: u64) -> Outcome {
        if let Some(outcome) = self.buy_again(purchase, import, now) {
            return outcome;
        }
        let Some(lines) = self.added_up(&purchase.lines) else {
            return Outcome::of("NO_ITEM");
        };
        let order = Order {
            number: self.orders.len() + 1,
            user: purchase.user.clone(),
            id: purchase.id.clone(),
            state: State::Placed,
            lines,
            placed_at: now,
            deadline: match import {
                None => self.rules.hold_ms.map(|hold_ms| now + hold_ms),
                Some(Import::Until(time)) => time,
                Some(Import::Confirmed) => None,
            },
            imported: import.is_some(),
            data: purchase.data.clone(),
        };
        let refusal = match import {
            None => self.refusal(&order, Some(now)),
            Some(_) if self.is_second_unnamed(&order) => Some("DUPLICATE"),
            Some(_) if order.is_overdue(now) => Some("ORDER_EXPIRED"),
            Some(_) => self.stock_refusal(&order),
        };
        if let Some(status) = refusal {
            return self.refused(status, &order, now);
        }
        let shown = order.show_as(State::Placed);
        self.record("placed", now, json!({"from": null, "order": shown}));
        if import == Some(Import::Confirmed) {
            self.move_order(order.number, State::Confirmed, now);
        }
        self.about("OK", order.number, now)
    }

    /// The rows for an `ORDER` id that the sale knows.
    fn buy_again(&mut self, ask: &Purchase, import: Option<Import>, now: u64) -> Option<Outcome> {
        let id = ask.id.as_ref()?;
        if self.voided.contains(id) {
            return Some(Outcome::of("ORDER_CANCELLED"));
        }
        let order = self.named(id)?.clone();
        if order.user != ask.user || self.added_up(&ask.lines).as_ref() != Some(&order.lines) {
            return Some(Outcome::of("CONFLICT"));
        }
        let confirms = import == Some(Import::Confirmed);
        Some(match order.state {
            State::Expired if confirms => match self.stock_refusal(&order) {
                None => self.moved(&order, State::Confirmed, now),
                Some(status) => Outcome {
                    order: Some(order.show_at(now)),
                    ..self.refused(status, &order, now)
                },
            },
            State::Placed if confirms => self.moved(&order, State::Confirmed, now),
            State::Placed | State::Confirmed => self.about("OK", order.number, now).replay(),
            ended => self.about(&ended.refusal(), order.number, now),
        })
    }

    pub(super) fn settle(&mut self, verb: Verb, address: &Address, now: u64) -> Outcome {
        use {State::*, Verb::*};
        let Some(order) = self.addressed(address).cloned() else {
            return self.settle_unknown(verb, address, now);
        };
        if (address.user.as_ref()).is_some_and(|user| *user != order.user) {
            return Outcome::of("CONFLICT");
        }
        match (order.state, verb) {
            (Placed, Confirm | ConfirmLate) => self.moved(&order, Confirmed, now),
            (Placed | Expired, Cancel) => self.moved(&order, Cancelled, now),
            (Confirmed, Refund) => self.moved(&order, Refunded, now),
            (Confirmed, Confirm | ConfirmLate) | (Cancelled, Cancel) | (Refunded, Refund) => {
                self.about("OK", order.number, now).replay()
            }
            (Expired, ConfirmLate) => match self.refusal(&order, None) {
                None => self.moved(&order, Confirmed, now),
                reason => Outcome {
                    status: Cancelled.refusal(),
                    reason,
                    ..self.moved(&order, Cancelled, now)
                },
            },
            (state, _) => self.about(&state.refusal(), order.number, now),
        }
    }

    fn settle_unknown(&mut self, verb: Verb, address: &Address, now: u64) -> Outcome {
        let Some(id) = &address.id else {
            return Outcome::of("NO_ORDER");
        };
        match (self.voided.contains(id), verb) {
            (true, Verb::Cancel) => Outcome::of("OK").replay(),
            (true, _) => Outcome::of("ORDER_CANCELLED"),
            (false, Verb::Cancel) => {
                self.record("voided", now, json!({"id": id}));
                Outcome::of("OK")
            }
            (false, _) => Outcome::of("NO_ORDER"),
        }
    }

    /// The rows from `DUPLICATE` down. Without a time the window is ignored.
    fn refusal(&self, order: &Order, now: Option<u64>) -> Option<&'static str> {
        let allowances = self.allowances(order);
        let used_up = |allowance: &Allowance| allowance.left == 0 && allowance.owns_some;
        let any_rule = |test: &dyn Fn(Rules) -> bool| self.rules_over(order).any(test);
        if self.is_second_unnamed(order) || allowances.iter().any(used_up) {
            Some("DUPLICATE")
        } else if any_rule(&|rules| rules.paused) {
            Some("PAUSED")
        } else if any_rule(&|rules| now.is_some_and(|now| rules.is_early(now))) {
            Some("NOT_STARTED")
        } else if any_rule(&|rules| now.is_some_and(|now| rules.is_over(now))) {
            Some("ENDED")
        } else if allowances.iter().any(|each| each.asked > each.left) {
            Some("OVER_LIMIT")
        } else {
            self.stock_refusal(order)
        }
    }

    fn stock_refusal(&self, order: &Order) -> Option<&'static str> {
        let any_line = |test: fn(&Item, u64) -> bool| {
            (self.items_in(order)).any(|(item, qty)| test(item, qty))
        };
        if any_line(|item, _| item.available() + item.held == 0) {
            Some("SOLD_OUT")
        } else if any_line(|item, qty| qty > item.available() + item.held) {
            Some("NOT_ENOUGH")
        } else if any_line(|item, qty| qty > item.available()) {
            Some("ALL_HELD")
        } else {
            None
        }
    }

    fn is_second_unnamed(&self, order: &Order) -> bool {
        let mut earlier = self.orders_of(&order.user);
        order.id.is_none() && earlier.any(|other| other.id.is_none() && other.is_live())
    }

    /// One for each `LIMIT` that the order must pass. The order never counts against itself.
    fn allowances(&self, order: &Order) -> Vec<Allowance> {
        let under = |limit: Option<u64>, covers: &dyn Fn(&Line) -> bool| {
            let units = |order: &Order| -> u64 {
                let lines = order.lines.iter().filter(|line| covers(line));
                lines.map(|(_, qty)| qty).sum()
            };
            let others = || (self.orders_of(&order.user)).filter(|it| it.number != order.number);
            let counted = others().filter(|other| other.is_live() || !self.rules.rebuy);
            Some(Allowance {
                left: limit?.saturating_sub(counted.map(units).sum()),
                asked: units(order),
                owns_some: others().any(|other| other.is_live() && units(other) > 0),
            })
        };
        let of_items = (self.items_in(order))
            .filter_map(|(item, _)| under(item.rules.limit, &|(name, _)| *name == item.name));
        of_items.chain(under(self.rules.limit, &|_| true)).collect()
    }

    /// One line for each item, in the sale's order; none if some item is unknown.
    fn added_up(&self, lines: &[Line]) -> Option<Vec<Line>> {
        let line_of = |item: &Item| {
            let own = lines.iter().filter(|(name, _)| *name == item.name);
            let qty = own.map(|(_, qty)| qty).sum();
            (qty > 0).then(|| (item.name.clone(), qty))
        };
        let known = lines.iter().all(|(name, _)| self.item(name).is_some());
        known.then(|| self.items.iter().filter_map(line_of).collect())
    }

    fn items_in<'a>(&'a self, order: &'a Order) -> impl Iterator<Item = (&'a Item, u64)> {
        let lines = order.lines.iter();
        lines.map(|(name, qty)| (self.item(name).expect("a known item"), *qty))
    }

    fn rules_over<'a>(&'a self, order: &'a Order) -> impl Iterator<Item = Rules> {
        let of_items = self.items_in(order).map(|(item, _)| item.rules);
        of_items.chain([self.rules])
    }

    pub(super) fn move_order(&mut self, number: usize, to: State, at: u64) {
        let order = &self.orders[number - 1];
        let fields = json!({"from": order.state.name(), "order": order.show_as(to)});
        self.record(to.name(), at, fields);
    }

    fn moved(&mut self, order: &Order, to: State, now: u64) -> Outcome {
        self.move_order(order.number, to, now);
        self.about("OK", order.number, now)
    }

    fn about(&self, status: &str, number: usize, now: u64) -> Outcome {
        let order = &self.orders[number - 1];
        Outcome {
            available: Some(self.available_for(order)),
            order: Some(order.show_at(now)),
            ..Outcome::of(status)
        }
    }

    fn refused(&self, status: &str, order: &Order, now: u64) -> Outcome {
        let mut outcome = Outcome::of(status);
        outcome.available = Some(self.available_for(order));
        match status {
            "DUPLICATE" => {
                let newest = self.orders_of(&order.user).find(|other| other.is_live());
                outcome.order = newest.map(|order| order.show_at(now));
            }
            "NOT_STARTED" => {
                outcome.retry_at = self.rules_over(order).filter_map(|rules| rules.start).max();
            }
            "ALL_HELD" => outcome.retry_at = self.next_deadline(),
            _ => {}
        }
        outcome
    }

    fn available_for(&self, order: &Order) -> u64 {
        self.items_in(order).map(|(item, _)| item.available()).sum()
    }
}

struct Allowance {
    left: u64,
    asked: u64,
    /// Whether the user has a live order with units under this limit.
    owns_some: bool,
}
