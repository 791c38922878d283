//! How much of one sale the replicas have.

use super::tracker::Round;
use crate::server::api::Global;

/// The tracker's rounds, where a command can read them without its lock.
pub(super) static OPEN: Global<Round> = Global::new(1);
/// The greatest there is while nothing is waited for.
pub(super) static ACKNOWLEDGED: Global<Round> = Global::new(Round::MAX);
/// The last round in which any sale changed.
pub(super) static CHANGED: Global<Round> = Global::new(0);

/// The sale had this many events at the end of a round.
#[derive(Clone, Copy, Default)]
struct Mark {
    round: Round,
    events: u64,
}

/// The sale's newest change, and the oldest one that may still be unacknowledged. So a reader gets
/// on with each acknowledgement, however busy the sale is.
#[derive(Default)]
pub struct Marks {
    events_before: u64,
    oldest: Mark,
    newest: Mark,
}

impl Marks {
    #[inline]
    pub fn note_change(&mut self, events: u64) {
        if self.newest.round != OPEN.0.get() {
            self.enter_round();
        }
        self.newest.events = events;
    }

    fn enter_round(&mut self) {
        if self.oldest.round <= ACKNOWLEDGED.0.get() {
            (self.events_before, self.oldest) = (self.oldest.events, self.newest);
        }
        self.newest.round = OPEN.0.get();
        CHANGED.0.set(self.newest.round);
    }

    /// The round that a reply about the sale must wait for, if any.
    #[inline]
    pub fn awaited(&self) -> Option<Round> {
        Some(self.newest.round).filter(|&round| round > ACKNOWLEDGED.0.get())
    }

    pub fn acknowledged_events(&self) -> u64 {
        let mut marks = [self.newest, self.oldest].into_iter();
        let mark = marks.find(|mark| mark.round <= ACKNOWLEDGED.0.get());
        mark.map_or(self.events_before, |mark| mark.events)
    }
}
