//! When a sale next needs the timer, and a register of the sales that the timer cannot find.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::api::lock;
use crate::sale::{Sale, UnixMs};

const NEVER: UnixMs = UnixMs(u64::MAX);

/// When `SWEEP` next has each kind of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agenda {
    /// Holds to record as expired.
    pub expiry: UnixMs,
    /// Waiting orders to rank, serve or cancel, or a freeze to log.
    pub queue: UnixMs,
}

impl Agenda {
    pub const EMPTY: Self = Self {
        expiry: NEVER,
        queue: NEVER,
    };

    #[inline]
    pub fn of(sale: &Sale, now: UnixMs) -> Self {
        let due = sale.due(now);
        Self {
            expiry: due.expiry.unwrap_or(NEVER),
            queue: due.queue.unwrap_or(NEVER),
        }
    }

    pub fn first(self) -> UnixMs {
        self.expiry.min(self.queue)
    }

    /// The earlier time for each kind of work.
    pub fn merged(self, other: Self) -> Self {
        Self {
            expiry: self.expiry.min(other.expiry),
            queue: self.queue.min(other.queue),
        }
    }
}

static UNLOCATED: Mutex<BTreeMap<u64, Agenda>> = Mutex::new(BTreeMap::new());

/// Kept in a sale that has work ahead for as long as nobody knows under which name it is.
pub struct Unlocated(u64);

impl Unlocated {
    pub fn new(agenda: Agenda) -> Self {
        let mut all = lock(&UNLOCATED);
        let id = all.last_key_value().map_or(0, |(id, _)| id + 1);
        all.insert(id, agenda);
        Self(id)
    }

    pub fn any() -> bool {
        !lock(&UNLOCATED).is_empty()
    }

    pub fn agendas() -> Vec<Agenda> {
        lock(&UNLOCATED).values().copied().collect()
    }
}

impl Drop for Unlocated {
    fn drop(&mut self) {
        lock(&UNLOCATED).remove(&self.0);
    }
}
