//! What a write does besides its own work: it records overdue holds and works the waiting list.
//!
//! The contract promises only that this work is bounded. The sizes and the order here are the
//! module's choice; they must be known to predict a reply.

use serde_json::json;

use super::order::{Order, State};
use super::state::{Sale, Step};
use super::{Error, Word};
use crate::request::{Address, ItemName};

pub const WRITE_BATCH: usize = 32;
pub const SWEEP_BATCH: usize = 256;
const LINES_FOR_AN_ORDER: usize = 4;
const RANK_BATCH: usize = 2048;

/// What is left to one command.
pub struct Budget {
    /// Overdue holds of other users.
    holds: usize,
    /// Waiting orders to serve or cancel.
    turns: usize,
}

impl Budget {
    pub fn new() -> Self {
        Self {
            holds: SWEEP_BATCH,
            turns: WRITE_BATCH,
        }
    }
}

impl Sale {
    pub(super) fn catch_up(&mut self, address: &Address, budget: &mut Budget, now: u64) {
        let before = self.log.len();
        let addressed = self.addressed(address).cloned();
        self.expire(overdue(addressed.iter(), now).map(hold).collect());

        if let Some(user) = address.user.clone().or(addressed.map(|order| order.user)) {
            let mut own: Vec<_> = overdue(self.orders_of(&user), now).collect();
            own.sort_by_key(|order| hold(order));
            self.expire(batch(own.into_iter(), WRITE_BATCH));
        }

        let others = batch(overdue(self.holds(), now), WRITE_BATCH.min(budget.holds));
        budget.holds -= others.len();
        self.expire(others);
        if self.log.len() > before {
            self.work_list(budget, now);
        }
    }

    pub(super) fn sweep(&mut self, now: u64) {
        self.rank_a_slice();
        self.expire(batch(overdue(self.holds(), now), SWEEP_BATCH));
        let mut budget = Budget::new();
        budget.turns = SWEEP_BATCH;
        self.work_list(&mut budget, now);
    }

    fn expire(&mut self, mut holds: Vec<(u64, u64)>) {
        holds.sort();
        for (deadline, number) in holds {
            self.log_order(&self.orders[&number].in_state(State::Expired), deadline);
        }
    }

    pub(super) fn work_list(&mut self, budget: &mut Budget, now: u64) {
        while budget.turns > 0 {
            let next = match (self.first_too_late(now), self.servable(now).next()) {
                (Some(order), _) => order.in_state(State::Cancelled),
                (_, Some(order)) if self.is_banned(&order.user) => order.in_state(State::Cancelled),
                (_, Some(order)) => Order {
                    placed_at: Some(now),
                    deadline: (self.rules.offer_ms.or(self.rules.hold_ms)).map(|ms| now + ms),
                    ..order.in_state(State::Placed)
                },
                (None, None) => return,
            };
            self.log_order(&next, now);
            budget.turns -= 1;
        }
    }

    /// The first waiting order of the oldest item that has ended.
    pub(super) fn first_too_late(&self, now: u64) -> Option<&Order> {
        (self.items.iter())
            .filter(|item| self.rules.is_over(now) || item.rules.is_over(now))
            .find_map(|item| self.waiting_for(&item.name).next())
    }

    /// The waiting orders that could each be served now, from the head of the list.
    pub fn servable(&self, now: u64) -> impl Iterator<Item = &Order> {
        let is_serving = self.waiting().len() > 0 && self.rules.is_open(now) && !self.is_drawing();
        let free: Vec<_> = (self.items.iter())
            .filter(|item| is_serving && item.rules.is_open(now))
            .map(|item| (&item.name, self.buyable(item, now)))
            .collect();
        let waiting = self.waiting().take_while(move |_| is_serving);
        waiting.filter(move |order| {
            let (name, qty) = &order.lines[0];
            free.iter().any(|(item, free)| *item == name && qty <= free)
        })
    }

    pub(super) fn waiting_for<'a>(&'a self, item: &ItemName) -> impl Iterator<Item = &'a Order> {
        self.waiting().filter(move |it| it.lines[0].0 == *item)
    }

    pub(super) fn draw(&mut self, seed: &str, now: u64) -> Word {
        if now < self.rules.draw_at.ok_or(Error::Misuse)? && self.seed.is_none() {
            return Ok("NOT_STARTED");
        }
        match &self.seed {
            Some(drawn) if drawn != seed => return Ok("CONFLICT"),
            Some(_) => {}
            None => {
                let entries = self.waiting().len();
                self.record("drawn", now, json!({"seed": seed, "entries": entries}));
            }
        }
        self.rank_a_slice();
        Ok("OK")
    }

    fn rank_a_slice(&mut self) {
        if !self.unranked.is_empty() {
            self.take_step(Step::Rank(RANK_BATCH));
        }
    }

    pub fn is_drawing(&self) -> bool {
        self.rules.draw_at.is_some() && (self.seed.is_none() || !self.unranked.is_empty())
    }

    pub(super) fn is_banned(&self, user: &str) -> bool {
        self.access.get(user).is_some_and(|it| it == "banned")
    }

    pub fn next_deadline(&self) -> Option<u64> {
        self.holds().filter_map(|order| order.deadline).min()
    }

    pub fn backlog(&self, now: u64) -> usize {
        overdue(self.holds(), now).count()
    }

    /// The times at which some answer may change.
    pub fn edges(&self, now: u64) -> Vec<u64> {
        let all_rules = self.items.iter().map(|item| item.rules).chain([self.rules]);
        (all_rules.flat_map(|it| [it.start, it.end, it.draw_at, it.invited_until]))
            .chain(self.quotas.iter().map(|quota| self.renews_at(quota, now)))
            .chain([self.next_deadline()])
            .flatten()
            .collect()
    }

    /// Whether a `SWEEP` would change anything.
    pub fn has_work(&self, now: u64) -> bool {
        self.backlog(now) > 0
            || !self.unranked.is_empty()
            || self.first_too_late(now).is_some()
            || self.servable(now).next().is_some()
    }
}

fn overdue<'a>(
    orders: impl Iterator<Item = &'a Order>,
    now: u64,
) -> impl Iterator<Item = &'a Order> {
    orders.filter(move |order| order.is_overdue(now))
}

/// The first holds, until there are `most` or they have too many lines.
fn batch<'a>(orders: impl Iterator<Item = &'a Order>, most: usize) -> Vec<(u64, u64)> {
    let mut lines = 0;
    let has_room = |order: &&Order| {
        let before = lines;
        lines += order.lines.len();
        before < most * LINES_FOR_AN_ORDER
    };
    orders.take(most).take_while(has_room).map(hold).collect()
}

fn hold(order: &Order) -> (u64, u64) {
    (order.deadline.expect("a hold has one"), order.number)
}
