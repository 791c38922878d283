//! What the orders hold against items, users and quotas.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::order::Order;
use crate::{Lines, text};

#[derive(Clone, Copy, Debug, Default)]
pub struct Stock {
    pub total: i64,
    pub held: i64,
    pub sold: i64,
}

impl Stock {
    pub fn available(self) -> i64 {
        self.total - self.held - self.sold
    }
}

/// A quota, or the sale's `LIMIT`, which is a quota for each user over all items.
pub struct Cap<'a> {
    pub units: i64,
    /// The `quota` event, or nil.
    definition: &'a Value,
    /// How many events came before it.
    since: usize,
    /// By user and period, each where it matters.
    used: HashMap<(&'a str, u64), i64>,
}

impl<'a> Cap<'a> {
    pub fn new(units: i64, definition: &'a Value, since: usize) -> Self {
        Self {
            units,
            definition,
            since,
            used: HashMap::new(),
        }
    }

    pub fn is_per_user(&self) -> bool {
        self.definition["peruser"] != 0
    }

    /// What a shared quota with no period has counted.
    pub fn used_by_all(&self) -> i64 {
        self.used.get(&("", 0)).copied().unwrap_or(0)
    }

    pub fn covered(&self, lines: &Lines) -> i64 {
        let items = self.definition["items"].as_array();
        let covers = |item: &str| items.is_none_or(|all| all.iter().any(|it| text(it) == item));
        let lines = lines.iter().filter(|(item, _)| covers(item));
        lines.map(|(_, units)| units.cast_signed()).sum()
    }

    /// Where the order counts, if it does.
    fn account(&self, order: &Order<'a>) -> Option<(&'a str, u64)> {
        let is_waiting = order.state() == "waiting";
        if !(order.is_live() || is_waiting && self.is_per_user()) {
            return None;
        }
        let period = match self.definition["every_ms"].as_u64() {
            None => 0,
            Some(every_ms) => {
                let win = order
                    .win
                    .filter(|win| win["seq"].as_u64() > Some(self.since as u64))?;
                let from = crate::number(&self.definition["from"]);
                crate::number(&win["at"]).checked_sub(from)? / every_ms
            }
        };
        Some((if self.is_per_user() { order.user() } else { "" }, period))
    }

    pub fn post(&mut self, order: &Order<'a>, sign: i64) {
        if let Some(account) = self.account(order) {
            let units = sign * self.covered(&order.lines);
            *self.used.entry(account).or_default() += units;
        }
    }

    pub fn is_exceeded_by(&self, order: &Order<'a>) -> bool {
        let used = self.account(order).map(|account| self.used[&account]);
        self.covered(&order.lines) > 0 && used > Some(self.units)
    }
}

#[derive(Default)]
pub struct Accounts<'a> {
    pub stock: BTreeMap<String, Stock>,
    /// By name; the `LIMIT` has the empty one.
    pub caps: BTreeMap<&'a str, Cap<'a>>,
}

impl<'a> Accounts<'a> {
    /// Adds what the order holds in its present state, or with a `sign` of -1 takes it away.
    pub fn post(&mut self, order: &Order<'a>, sign: i64) {
        self.caps.values_mut().for_each(|cap| cap.post(order, sign));
        for (item, units) in order.lines.iter().filter(|_| order.is_live()) {
            let stock = self.stock.entry(item.clone()).or_default();
            let counter = if order.is_held() {
                &mut stock.held
            } else {
                &mut stock.sold
            };
            *counter += sign * units.cast_signed();
        }
    }

    pub fn of_item(&self, item: &str) -> Stock {
        self.stock.get(item).copied().unwrap_or_default()
    }

    /// Whether a waiting order could have these lines now. The crowd's list has no period.
    pub fn has_room_for(&self, lines: &Lines) -> bool {
        let mut shared = self.caps.values().filter(|cap| !cap.is_per_user());
        shared.all(|cap| cap.used_by_all() + cap.covered(lines) <= cap.units)
            && lines
                .iter()
                .all(|(item, units)| units.cast_signed() <= self.of_item(item).available())
    }
}
