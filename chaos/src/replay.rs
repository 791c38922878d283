//! A sale rebuilt from its event log alone, with no code from the module.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::{Breach, Purchase, Violation, number, text};

const STEPS: [(&str, &str); 6] = [
    ("placed", "confirmed"),
    ("placed", "cancelled"),
    ("placed", "expired"),
    ("confirmed", "refunded"),
    ("expired", "confirmed"),
    ("expired", "cancelled"),
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Stock {
    pub total: i64,
    pub held: i64,
    pub sold: i64,
}

pub struct Order<'a> {
    /// As its latest event shows it.
    pub shown: &'a Value,
    pub purchase: Purchase,
    pub states: Vec<&'a str>,
}

#[derive(Default)]
pub struct Replay<'a> {
    pub stock: BTreeMap<String, Stock>,
    pub orders: Vec<Order<'a>>,
    pub by_label: HashMap<&'a str, usize>,
    pub voided: HashSet<&'a str>,
    /// Item and units, by id.
    pub restocks: HashMap<&'a str, (&'a str, u64)>,
    pub violations: Vec<Violation>,
    limit: Option<i64>,
    usage: HashMap<String, i64>,
}

impl<'a> Replay<'a> {
    pub fn of(events: &'a [Value]) -> Self {
        let mut replay = Self::default();
        for (seq, event) in (1..).zip(events) {
            if event["seq"] != seq {
                replay.report(Breach::BrokenLog, &format!("expected seq {seq}"), event);
            }
            match text(&event["type"]) {
                "rules" => replay.limit = event["limit"].as_i64(),
                "item" => replay.set_item(event),
                "voided" => replay.void(event),
                "placed" => replay.place(event),
                _ => replay.step(event),
            }
            if replay
                .stock
                .values()
                .any(|stock| stock.held + stock.sold > stock.total)
            {
                replay.report(Breach::Oversold, "more is owned than was offered", event);
            }
        }
        replay
    }

    pub fn order(&self, label: &str) -> Option<&Order<'a>> {
        self.by_label.get(label).map(|&index| &self.orders[index])
    }

    fn report(&mut self, breach: Breach, what: &str, event: &Value) {
        self.violations.push(Violation {
            breach,
            detail: format!("{what}: {event}"),
        });
    }

    fn set_item(&mut self, event: &'a Value) {
        let (item, delta) = (text(&event["item"]), number(&event["delta"]));
        let stock = self.stock.entry(item.to_owned()).or_default();
        stock.total += delta.cast_signed();
        if event["total"] != stock.total {
            self.report(
                Breach::BrokenLog,
                "the total is not the sum of its changes",
                event,
            );
        }
        if let Some(id) = event["id"].as_str()
            && self.restocks.insert(id, (item, delta)).is_some()
        {
            self.report(Breach::Doubled, "restocked again", event);
        }
    }

    fn void(&mut self, event: &'a Value) {
        let id = text(&event["id"]);
        if self.by_label.contains_key(id) || !self.voided.insert(id) {
            self.report(Breach::Doubled, "voided an id that was in use", event);
        }
    }

    fn place(&mut self, event: &'a Value) {
        let shown = &event["order"];
        let label = shown["id"].as_str().unwrap_or(text(&shown["user"]));
        if self.by_label.insert(label, self.orders.len()).is_some() || self.voided.contains(label) {
            self.report(Breach::Doubled, "placed under an id that was in use", event);
        }
        if shown["number"] != self.orders.len() + 1 {
            self.report(Breach::BrokenLog, "numbered out of turn", event);
        }
        let lines = shown["items"].as_array().into_iter().flatten();
        let purchase = Purchase {
            user: text(&shown["user"]).to_owned(),
            lines: lines
                .map(|line| (text(&line["item"]).to_owned(), number(&line["qty"])))
                .collect(),
            data: text(&shown["data"]).to_owned(),
        };
        self.orders.push(Order {
            shown,
            purchase,
            states: vec!["placed"],
        });
        self.count(self.orders.len() - 1, 1, event);
    }

    fn step(&mut self, event: &'a Value) {
        let index = (number(&event["order"]["number"]) as usize).wrapping_sub(1);
        let step @ (from, to) = (text(&event["from"]), text(&event["type"]));
        let order = self.orders.get(index);
        let Some(order) =
            order.filter(|order| order.states.last() == Some(&from) && STEPS.contains(&step))
        else {
            return self.report(Breach::WrongStep, "the order cannot take this step", event);
        };
        let (at, deadline) = (number(&event["at"]), order.shown["expires_at"].as_u64());
        let is_timely = match step {
            (_, "expired") => deadline == Some(at),
            ("placed", _) => deadline.is_none_or(|deadline| at < deadline),
            _ => true,
        };
        if !is_timely {
            self.report(
                Breach::WrongStep,
                &format!("the deadline was {deadline:?}"),
                event,
            );
        }
        self.count(index, -1, event);
        self.orders[index].shown = &event["order"];
        self.orders[index].states.push(to);
        self.count(index, 1, event);
    }

    /// Adds what the order owns in its present state, or with a `sign` of -1 takes it away.
    fn count(&mut self, index: usize, sign: i64, event: &Value) {
        let Order {
            shown,
            purchase,
            states,
        } = &self.orders[index];
        if !matches!(states.last(), Some(&("placed" | "confirmed"))) {
            return;
        }
        let usage = self.usage.entry(purchase.user.clone()).or_default();
        for (item, units) in &purchase.lines {
            let stock = self.stock.entry(item.clone()).or_default();
            let counter = if shown["expires_at"].is_null() {
                &mut stock.sold
            } else {
                &mut stock.held
            };
            *counter += sign * units.cast_signed();
            *usage += sign * units.cast_signed();
        }
        if sign > 0 && shown["imported"] == 0 && self.limit.is_some_and(|limit| *usage > limit) {
            self.report(
                Breach::OverLimit,
                "the user owns more than the limit",
                event,
            );
        }
    }
}
