//! Where a part is turning people away. This is a hint for the balancer and no part of the sale:
//! it is neither replicated nor saved, and no answer depends on it.

use std::collections::BTreeMap;

use crate::sale::store::map_bytes;
use crate::sale::terms::{Line, UnixMs};

#[derive(Clone, Copy, Debug, Default)]
pub struct Refusals {
    pub count: u64,
    /// The most units that one of them asked for.
    pub wanted: u32,
}

/// An item's refusals in one second, and in the second before.
#[derive(Clone, Copy, Debug, Default)]
struct Window {
    second: u64,
    refusals: [Refusals; 2],
}

impl Window {
    fn moved_to(self, now: UnixMs) -> Self {
        let second = now.0 / 1000;
        let refusals = match second.checked_sub(self.second) {
            Some(0) => self.refusals,
            Some(1) => [Refusals::default(), self.refusals[0]],
            _ => Default::default(),
        };
        Self { second, refusals }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Demand(BTreeMap<u32, Window>);

impl Demand {
    pub fn recent(&self, item: u32, now: UnixMs) -> Refusals {
        let [a, b] = self
            .0
            .get(&item)
            .copied()
            .unwrap_or_default()
            .moved_to(now)
            .refusals;
        Refusals {
            count: a.count + b.count,
            wanted: a.wanted.max(b.wanted),
        }
    }

    pub(super) fn note(&mut self, refused: Line, now: UnixMs) {
        let window = self.0.entry(refused.item).or_default();
        *window = window.moved_to(now);
        let current = &mut window.refusals[0];
        (current.count, current.wanted) = (current.count + 1, current.wanted.max(refused.qty));
    }

    pub(super) fn heap_bytes(&self) -> usize {
        map_bytes(&self.0)
    }
}
