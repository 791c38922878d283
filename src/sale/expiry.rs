//! Recording that holds have run out, a bounded batch at a time.

use std::ops::ControlFlow;

use arrayvec::ArrayVec;

use super::book::Hold;
use super::limits::{SWEEP_BATCH_MAX, WRITE_BATCH_MAX};
use super::record::{Moved, Record};
use super::settle::Addressed;
use super::{Change, Sale, State, Target, UnixMs};

/// The addressed order, a batch of its user's holds and a batch of others.
pub(super) type WriteBatch = ArrayVec<Hold, { 1 + 2 * WRITE_BATCH_MAX }>;

impl Sale {
    pub(super) fn has_overdue(&self, now: UnixMs) -> bool {
        self.book
            .next_deadline()
            .is_some_and(|deadline| deadline <= now)
    }

    /// The holds that a write for `target` records before it decides.
    pub(super) fn overdue_for(&self, target: Target, now: UnixMs) -> WriteBatch {
        let mut batch = WriteBatch::new();
        let addressed = match self.address(target) {
            Addressed::Order(number) => Some(self.order(number)),
            Addressed::Voided | Addressed::Nothing => None,
        };
        if let Some(order) = addressed.filter(|order| order.is_overdue(now)) {
            batch.extend(order.held_until().zip(Some(order.number)));
        }
        if let Some(user) = target.user.or(addressed.map(|order| order.placed.user)) {
            let buyer = self.buyer(user);
            batch.extend(buyer.overdue(now, addressed.map(|order| order.number)));
        }
        let others = self.overdue::<WRITE_BATCH_MAX>(now, &batch);
        batch.extend(others);
        batch
    }

    fn overdue<const N: usize>(&self, now: UnixMs, except: &[Hold]) -> ArrayVec<Hold, N> {
        let mut batch = ArrayVec::new();
        self.book.visit_overdue(now, |hold| {
            if !except.contains(&hold) {
                batch.push(hold);
            }
            if batch.is_full() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        batch.sort_unstable();
        batch
    }
}

impl Change<'_> {
    pub fn sweep(&mut self) {
        self.expire(&self.sale.overdue::<SWEEP_BATCH_MAX>(self.now, &[]));
    }

    /// What every write does before it decides.
    pub(super) fn catch_up(&mut self, target: Target) {
        if self.sale.has_overdue(self.now) {
            self.expire(&self.sale.overdue_for(target, self.now));
        }
    }

    fn expire(&mut self, holds: &[Hold]) {
        for &(at, number) in holds {
            self.commit(Record::Moved(Moved {
                at,
                number,
                from: State::Placed,
                to: State::Expired,
            }));
        }
    }
}
