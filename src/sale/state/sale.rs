//! A sale, and what anyone may ask of it.

use super::access::Access;
use super::accounts::Accounts;
use super::buyers::{Buyer, Buyers, Lookup};
use super::deadlines::Deadlines;
use super::demand::Demand;
use super::epochs::Epochs;
use super::flows::Flows;
use super::items::Items;
use super::journal::Journal;
use super::lists::Lists;
use super::orders::Orders;
use super::quotas::Quotas;
use crate::sale::format::Tip;
use crate::sale::limits::{EVENTS_MAX, ORDERS_MAX};
use crate::sale::store::{Index, Lazy};
use crate::sale::terms::{Hashed, Name, Number, Order, Rules, State, UnixMs};

#[derive(Clone, Debug, Default)]
pub(super) enum Health {
    #[default]
    Whole,
    /// Some chunks of its snapshot have yet to come.
    Partial(Box<Loading>),
    Damaged,
}

/// How far a snapshot has come.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Loading {
    pub tip: Tip,
    pub entries: u64,
    pub last_rank: u8,
    /// The events so far that replaced an order's body.
    pub revisions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    More,
    Done,
}

/// The epoch that this copy writes, if it has drawn one. A clone has not: it is another writer.
#[derive(Debug, Default)]
pub(super) struct OwnEpoch(pub Option<u64>);

impl Clone for OwnEpoch {
    fn clone(&self) -> Self {
        Self(None)
    }
}

/// The default is a sale that has no event yet, at version 0.
#[derive(Clone, Debug, Default)]
pub struct Sale {
    pub(super) health: Health,
    pub(super) own_epoch: OwnEpoch,
    /// Its host has frozen it, and no event says so yet. The next write logs one.
    pub(super) owes_freeze: bool,
    pub(super) version: u64,
    pub(super) rules: Rules,
    pub(super) last_number: Number,
    pub(super) buyer_count: u64,

    pub(super) accounts: Accounts,
    pub(super) orders: Orders,
    pub(super) buyers: Buyers,
    pub(super) deadlines: Deadlines,
    pub(super) access: Access,
    pub(super) flows: Lazy<Flows>,
    pub(super) demand: Lazy<Demand>,

    pub(super) journal: Journal,
    pub(super) epochs: Epochs,
    /// To the order's number.
    pub(super) order_ids: Index,
    /// To the `seq` of the `voided` or the `item` event.
    pub(super) event_ids: Index,
}

impl Sale {
    /// Whether this copy misses some of its history, and so must not sell.
    #[inline]
    pub fn is_damaged(&self) -> bool {
        !matches!(self.health, Health::Whole)
    }

    /// As against one that is damaged only until the rest of its snapshot has come.
    pub fn is_damaged_for_good(&self) -> bool {
        matches!(self.health, Health::Damaged)
    }

    pub fn mark_damaged(&mut self) {
        self.health = Health::Damaged;
    }

    /// Stops the selling at once, where the host cannot replicate a change.
    pub fn freeze(&mut self) {
        if !self.is_damaged() && !self.rules.frozen {
            (self.rules.frozen, self.owes_freeze) = (true, true);
            self.accounts.lists.end_lull();
        }
    }

    /// Undoes a [`Self::freeze`] that is not logged, for a copy that is to follow another.
    pub fn drop_owed_freeze(&mut self) {
        if std::mem::take(&mut self.owes_freeze) {
            self.rules.frozen = false;
            self.accounts.lists.end_lull();
        }
    }

    #[inline]
    pub fn owes_freeze(&self) -> bool {
        self.owes_freeze && !self.is_damaged()
    }

    /// What a reader of its events must understand.
    pub fn format(&self) -> u8 {
        2 + u8::from(self.items().have_units())
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    #[inline]
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    #[inline]
    pub fn items(&self) -> &Items {
        &self.accounts.items
    }

    #[inline]
    pub fn quotas(&self) -> &Quotas {
        &self.accounts.quotas
    }

    #[inline]
    pub fn lists(&self) -> &Lists {
        &self.accounts.lists
    }

    /// Counts work whose amount no argument shows, in steps of about one look into a tree.
    #[inline]
    pub(in crate::sale) fn spend(&self, steps: usize) {
        self.accounts.spend(steps);
    }

    #[inline]
    pub(in crate::sale) fn steps_spent(&self) -> usize {
        self.accounts.steps.get()
    }

    /// Readies a user's account for the quotas that were made after it. No answer depends on this.
    pub(in crate::sale) fn sum_quotas_for(&mut self, user: Hashed) {
        let lookup = self.look_up_user(user);
        self.buyers.sum_quotas(&self.accounts, lookup);
    }

    /// Whether there is such an item, and it has named units.
    pub fn has_units(&self, name: Option<Name>) -> bool {
        let items = self.items();
        items.have_units()
            && items
                .find(name)
                .is_some_and(|item| items.units(item).is_some())
    }

    pub fn flows(&self) -> &Flows {
        &self.flows
    }

    pub fn demand(&self) -> &Demand {
        &self.demand
    }

    #[inline]
    pub(in crate::sale) fn access(&self) -> &Access {
        &self.access
    }

    #[inline]
    pub fn order(&self, number: Number) -> Order<'_> {
        self.orders.row(number).order()
    }

    #[inline(always)]
    pub(in crate::sale) fn look_up_user(&self, user: Hashed) -> Lookup {
        self.buyers.look_up(&self.orders, user)
    }

    #[inline]
    pub(in crate::sale) fn buyer(&self, lookup: Lookup) -> Buyer<'_> {
        self.buyers.buyer(&self.orders, lookup)
    }

    pub fn buyer_count(&self) -> u64 {
        self.buyer_count
    }

    /// The highest number that was ever given.
    pub fn last_number(&self) -> Number {
        self.last_number
    }

    pub fn event_count(&self) -> u64 {
        self.journal.end()
    }

    pub fn trimmed_count(&self) -> u64 {
        self.journal.trimmed()
    }

    #[inline]
    pub fn waiting_count(&self) -> u64 {
        self.lists().count() as u64
    }

    pub fn count_in(&self, state: State) -> u64 {
        self.accounts.orders[state as usize].into()
    }

    /// The orders, events, units and listed users that it holds: a measure of the work to free it.
    pub fn kept_count(&self) -> u64 {
        let units = if self.items().have_units() {
            self.items().sum().total
        } else {
            0
        };
        (self.orders.kept() + self.access.count()) as u64 + self.kept_events() + units
    }

    /// The earliest deadline of a hold whose expiry is not recorded. It may lie in the past.
    #[inline]
    pub fn next_deadline(&self) -> Option<UnixMs> {
        self.deadlines.earliest().filter(|_| !self.is_damaged())
    }

    /// Whether it can keep this many more orders or ids.
    #[inline]
    pub(in crate::sale) fn has_room_for(&self, more: usize) -> bool {
        self.orders.kept().max(self.access.count()) + more <= ORDERS_MAX
            && self.kept_events() < EVENTS_MAX
    }

    #[inline]
    fn kept_events(&self) -> u64 {
        self.journal.end() - self.journal.trimmed()
    }

    #[inline]
    pub(in crate::sale) fn tip(&self) -> Tip {
        Tip {
            epoch: self.epochs.newest(),
            events: self.journal.end(),
        }
    }

    /// `random` is drawn when this copy first writes.
    #[inline]
    pub(in crate::sale) fn own_epoch(&mut self, random: impl FnOnce() -> u64) -> u64 {
        *self.own_epoch.0.get_or_insert_with(|| random().max(1))
    }

    pub(in crate::sale) fn demand_mut(&mut self) -> &mut Demand {
        &mut self.demand
    }

    pub fn memory_bytes(&self) -> usize {
        let parts = [
            size_of::<Self>(),
            self.accounts.heap_bytes(),
            self.orders.heap_bytes(),
            self.buyers.heap_bytes(),
            self.deadlines.heap_bytes(),
            self.access.heap_bytes(),
            self.flows.box_bytes() + self.flows.heap_bytes(),
            self.demand.box_bytes() + self.demand.heap_bytes(),
            self.journal.heap_bytes(),
            self.epochs.heap_bytes(),
            self.order_ids.heap_bytes(),
            self.event_ids.heap_bytes(),
        ];
        parts.iter().sum()
    }

    /// Stands in for billions of events.
    #[cfg(test)]
    pub fn fill_journal(&mut self) {
        self.journal.skip(EVENTS_MAX);
    }
}
