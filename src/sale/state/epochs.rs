//! Which history a sale has lived, and the cursors that prove it.
//!
//! An epoch is a run of events from one writer. A copy of a sale that was created, loaded, copied
//! or fed by a primary starts a new, random one with its first event of its own. So two histories
//! that both contain an epoch agree on everything up to where the shorter leaves it.

use crate::sale::format::{Cursor, Tip};
use crate::sale::limits::CURSOR_EPOCHS_MAX;

#[derive(Clone, Copy, Debug)]
pub struct Epoch {
    pub id: u64,
    pub events_before: u64,
}

/// Trimming keeps them all, so that even a very old cursor can be told what became of it.
#[derive(Clone, Debug, Default)]
pub struct Epochs(pub Vec<Epoch>);

impl Epochs {
    #[inline]
    pub fn newest(&self) -> u64 {
        self.0.last().map_or(0, |epoch| epoch.id)
    }

    pub fn begin(&mut self, id: u64, events_before: u64) {
        self.0.pop_if(|epoch| epoch.events_before == events_before);
        self.0.reserve_exact(self.0.is_empty().into());
        self.0.push(Epoch { id, events_before });
    }

    pub fn cursor(&self, seq: u64) -> Cursor {
        let begun = self.begun_before(seq);
        let newest = (1..begun).rev().take(CURSOR_EPOCHS_MAX - 1);
        let left = |index: usize| Tip {
            epoch: self.0[index].id,
            events: self.end_of(index).min(seq),
        };
        Cursor(newest.chain((begun > 0).then_some(0)).map(left).collect())
    }

    /// The last event that a history of `events` is known to share with a reader's.
    pub fn shared_with(&self, cursor: &Cursor, events: u64) -> u64 {
        let shared = cursor.0.iter().find_map(|theirs| {
            let begun = &self.0[..self.begun_before(theirs.events)];
            let index = begun.iter().rposition(|epoch| epoch.id == theirs.epoch)?;
            Some(self.end_of(index).min(theirs.events))
        });
        shared.unwrap_or(0).min(events)
    }

    fn begun_before(&self, seq: u64) -> usize {
        self.0.partition_point(|epoch| epoch.events_before < seq)
    }

    fn end_of(&self, epoch: usize) -> u64 {
        self.0
            .get(epoch + 1)
            .map_or(u64::MAX, |next| next.events_before)
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<Epoch>()
    }
}
