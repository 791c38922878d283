//! What a trial did, in numbers.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use crate::{Record, text};

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub faults: u64,
    /// Of a primary, with `kill -9`.
    pub kills: u64,
    pub failovers: u64,
    pub freezes: u64,
    pub migrations: u64,
    pub balancer_kills: u64,
    /// Acknowledged ones, as are the lost.
    pub orders: u64,
    pub lost: u64,
    pub resends: u64,
    pub divergences: u64,
    pub trimmed: u64,
    /// By type.
    pub events: BTreeMap<String, u64>,
}

impl Report {
    pub(crate) fn count(&mut self, record: &Record) {
        self.orders += record.history.iter().filter(|it| it.is_order()).count() as u64;
        for sale in &record.sales {
            self.trimmed += sale.trimmed() as u64;
            for event in &sale.events {
                *self
                    .events
                    .entry(text(&event["type"]).to_owned())
                    .or_default() += 1;
            }
        }
    }
}

impl AddAssign for Report {
    fn add_assign(&mut self, other: Self) {
        self.faults += other.faults;
        self.kills += other.kills;
        self.failovers += other.failovers;
        self.freezes += other.freezes;
        self.migrations += other.migrations;
        self.balancer_kills += other.balancer_kills;
        self.orders += other.orders;
        self.lost += other.lost;
        self.resends += other.resends;
        self.divergences += other.divergences;
        self.trimmed += other.trimmed;
        for (kind, count) in other.events {
            *self.events.entry(kind).or_default() += count;
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            faults,
            kills,
            failovers,
            freezes,
            migrations,
            balancer_kills,
            orders,
            lost,
            resends,
            divergences,
            trimmed,
            events,
        } = self;
        write!(
            f,
            "{faults} faults ({kills} kills, {failovers} failovers, {migrations} migrations, \
             {balancer_kills} balancers killed), {orders} orders acknowledged, {lost} lost, \
             {freezes} freezes, {resends} resends, {divergences} DIVERGED; events: {trimmed} trimmed"
        )?;
        events
            .iter()
            .try_for_each(|(kind, count)| write!(f, ", {count} {kind}"))
    }
}
