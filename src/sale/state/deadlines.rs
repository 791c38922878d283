//! When holds fall due. Deadlines come in no order, and a tree of them all would cost too much
//! memory, so this keeps only the earliest of each block of numbers.

use std::ops::ControlFlow;

use super::orders::Orders;
use crate::sale::store::RankTree;
use crate::sale::terms::{Number, Order, State, UnixMs};

const BLOCK_ORDERS: u64 = 32;

/// A placed order with a deadline. Holds sort by when they fall due.
pub type Hold = (UnixMs, Number);

#[derive(Clone, Debug, Default)]
pub struct Deadlines {
    by_block: RankTree<u64>,
    earliest: Option<UnixMs>,
    /// A block and its entry, which most new holds leave as it is.
    recent: Option<(u64, UnixMs)>,
}

impl Deadlines {
    #[inline]
    pub fn earliest(&self) -> Option<UnixMs> {
        self.earliest
    }

    /// Visits the overdue holds by ascending number.
    pub fn visit_overdue<'a>(
        &self,
        orders: &'a Orders,
        now: UnixMs,
        mut visit: impl FnMut(Order<'a>) -> ControlFlow<()>,
    ) {
        self.by_block.visit_light(now.0, |block| {
            (placed_in(orders, block).filter(|order| order.is_overdue(now)))
                .try_for_each(&mut visit)
        });
    }

    #[inline]
    pub(super) fn add(&mut self, (deadline, number): Hold) {
        let block = number.0 / BLOCK_ORDERS;
        if (self.recent).is_none_or(|recent| recent.0 != block || deadline < recent.1) {
            let before = self.by_block.get(block).map_or(deadline, UnixMs);
            self.set(block, Some(before.min(deadline)));
        }
    }

    /// Follows `orders`, where the hold has already ended or changed.
    pub(super) fn remove(&mut self, orders: &Orders, (gone, number): Hold) {
        let block = number.0 / BLOCK_ORDERS;
        if self.by_block.get(block) != Some(gone.0) {
            return;
        }
        let mut earliest = None;
        for deadline in placed_in(orders, block).filter_map(|order| order.held_until()) {
            if deadline == gone {
                return;
            }
            earliest = Some(deadline.min(earliest.unwrap_or(deadline)));
        }
        self.set(block, earliest);
    }

    fn set(&mut self, block: u64, earliest: Option<UnixMs>) {
        self.by_block.set(block, earliest.map(|time| time.0));
        self.earliest = self.by_block.least_weight().map(UnixMs);
        self.recent = earliest.map(|time| (block, time));
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.by_block.heap_bytes()
    }
}

fn placed_in(orders: &Orders, block: u64) -> impl Iterator<Item = Order<'_>> {
    (orders.rows_from(Number(block * BLOCK_ORDERS)))
        .take_while(move |row| row.number.0 / BLOCK_ORDERS == block)
        .filter(|row| row.head.state == State::Placed)
        .map(|row| row.order())
}
