//! What a quota has used, counted afresh from the orders each time.

use super::order::{Order, State, units};
use super::rules::Quota;
use super::state::{Item, Sale};
use crate::request::ItemName;

#[derive(Clone, Copy)]
pub struct Used {
    pub held: u64,
    pub sold: u64,
}

impl Used {
    pub fn all(self) -> u64 {
        self.held + self.sold
    }
}

impl Sale {
    /// Of a shared quota, leaving one order out.
    pub(super) fn used(&self, quota: &Quota, except: Option<u64>, now: u64) -> Used {
        let covers = |name: &ItemName| quota.scope.covers(name);
        let has_trimmed = |item: &Item| covers(&item.name) && quota.scope.every.is_none();
        let mut used = Used {
            held: 0,
            sold: self.sum(|item| item.trimmed * u64::from(has_trimmed(item))),
        };
        let orders = self.orders.values().filter(|it| Some(it.number) != except);
        for order in orders.filter(|it| it.owns_stock() && self.is_current(it, quota, now)) {
            match order.is_hold() {
                true => used.held += units(&order.lines, covers),
                false => used.sold += units(&order.lines, covers),
            }
        }
        used
    }

    /// Of a `PERUSER` quota, leaving one order out.
    pub(super) fn used_by(&self, user: &str, quota: &Quota, except: Option<u64>, now: u64) -> u64 {
        (self.orders_of(user).filter(|it| Some(it.number) != except))
            .filter(|order| order.state == State::Waiting || self.is_current(order, quota, now))
            .map(|order| order.usage(self.rules.rebuy, |name| quota.scope.covers(name)))
            .sum()
    }

    pub(super) fn is_current(&self, order: &Order, quota: &Quota, now: u64) -> bool {
        quota.scope.period(now).is_none_or(|period| {
            let first = order.placed_at.map(|at| (order.past.first_event, at));
            (order.past.won_again.or(first))
                .is_some_and(|(seq, at)| seq > quota.made && period.contains(&at))
        })
    }

    pub(super) fn renews_at(&self, quota: &Quota, now: u64) -> Option<u64> {
        Some(quota.scope.period(now)?.end)
    }

    pub(super) fn shared_quotas(&self, name: &ItemName) -> impl Iterator<Item = &Quota> {
        (self.quotas.iter()).filter(move |it| !it.scope.per_user && it.scope.covers(name))
    }

    pub fn buyable(&self, item: &Item, now: u64) -> u64 {
        let room = |quota: &Quota| {
            quota
                .units
                .saturating_sub(self.used(quota, None, now).all())
        };
        (self.shared_quotas(&item.name).map(room)).fold(item.available(), u64::min)
    }

    /// How far `TRIM` gets with a cursor after event `seq`.
    pub fn trim_target(&self, seq: usize, before: u64, now: u64) -> usize {
        let periods = self.quotas.iter().filter_map(|it| it.scope.period(now));
        let before = periods.map(|period| period.start).fold(before, u64::min);
        let kept = self.log.iter().take(seq).skip(self.trimmed);
        let is_old = |event: &&super::Event| event["at"].as_u64() < Some(before);
        self.trimmed + kept.take_while(is_old).count()
    }
}
