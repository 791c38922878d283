//! The sale's own accounts. Every change of an order takes its old postings off and puts its new
//! ones on, so no kind of change has arithmetic of its own.

use std::cell::Cell;

use super::items::Items;
use super::lists::Lists;
use super::quotas::{Quota, Quotas};
use super::units::{Side, Units, postings};
use crate::sale::store::Lazy;
use crate::sale::terms::{Order, State, UnitState, UnixMs};

#[derive(Clone, Debug, Default)]
pub struct Accounts {
    pub items: Items,
    pub quotas: Lazy<Quotas>,
    pub lists: Lists,
    /// How many of the kept orders are in each state.
    pub orders: [u32; State::ALL.len()],
    /// A running count of work, by which a batch knows when to stop.
    pub steps: Cell<usize>,
}

impl Accounts {
    #[inline]
    pub fn spend(&self, steps: usize) {
        self.steps.set(self.steps.get().wrapping_add(steps));
    }

    #[inline(always)]
    pub fn post(&mut self, order: &Order, side: Side) {
        match side {
            Side::On => self.orders[order.state as usize] += 1,
            Side::Off => self.orders[order.state as usize] -= 1,
        }
        if order.state == State::Waiting {
            self.lists.post(order, side);
        } else if order.state.owns_stock() {
            postings(
                order,
                #[inline(always)]
                |item, units| self.post_units(Some(order), item, side, units),
            );
            if !order.body.places.is_empty() {
                self.post_places(order, side);
            }
        }
    }

    fn post_places(&mut self, order: &Order, side: Side) {
        let state = match (side, order.held_until()) {
            (Side::Off, _) => UnitState::Free,
            (Side::On, Some(_)) => UnitState::Held,
            (Side::On, None) => UnitState::Sold,
        };
        self.items.set_states(order.body.places, state);
        self.spend(order.body.places.count());
    }

    /// Counts units as sold, though no order stands for them.
    pub fn add_trimmed(&mut self, item: u32, sold: u64) {
        self.items.add_trimmed(item, sold);
        self.post_units(
            None,
            item,
            Side::On,
            Units {
                sold,
                ..Units::default()
            },
        );
    }

    #[inline(always)]
    fn post_units(&mut self, order: Option<&Order>, item: u32, side: Side, units: Units) {
        self.items.post(item, side, units);
        if side == Side::Off && self.lists.count() > 0 {
            self.lists.stir(item);
        }
        if !self.quotas.is_empty() {
            self.post_to_quotas(order, item, side, units);
        }
    }

    fn post_to_quotas(&mut self, order: Option<&Order>, item: u32, side: Side, units: Units) {
        let mut lull = self.lists.lull_mut();
        let count = self.quotas.post(order, item, side, units, |quota, period| {
            if let Some(lull) = lull
                .as_mut()
                .filter(|lull| quota.period(lull.from) == period)
            {
                lull.note_use(quota.key(), side, units.owned());
            }
        });
        self.spend(3 * count);
    }

    pub fn heap_bytes(&self) -> usize {
        self.items.heap_bytes()
            + self.quotas.box_bytes()
            + self.quotas.heap_bytes()
            + self.lists.heap_bytes()
    }
}

/// The postings that a rule counts.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    All,
    Item(u32),
    /// With the start of a period, only what won in it, and what is still waiting to.
    Quota(&'a Quota, Option<UnixMs>),
}

impl<'a> Scope<'a> {
    #[inline]
    pub fn of(quota: &'a Quota, now: UnixMs) -> Self {
        Self::Quota(quota, quota.period(now))
    }

    /// Whether it counts what an order has of an item that it covers.
    #[inline]
    pub fn is_open_to(self, order: &Order, item: u32) -> bool {
        match self {
            Self::Quota(quota, period @ Some(_)) => {
                order.state == State::Waiting || quota.period_of(order, item) == period
            }
            _ => true,
        }
    }

    pub fn units_in(self, order: &Order) -> Units {
        let mut sum = Units::default();
        postings(order, |item, units| {
            let counts = match self {
                Self::All => true,
                Self::Item(wanted) => item == wanted,
                Self::Quota(quota, _) => quota.covers(item),
            };
            if counts && self.is_open_to(order, item) {
                sum = sum + units;
            }
        });
        sum
    }
}
