//! Which history a sale has lived, and the cursors that vouch for it.
//!
//! An epoch is a run of events from one writer. A copy of a sale that was created, loaded, copied
//! or fed by a primary starts a new, random one with its first event of its own. So two histories
//! that both contain an epoch agree on everything up to where the shorter leaves it.

use std::fmt;

use arrayvec::ArrayVec;

use super::limits::CURSOR_EPOCHS_MAX;
use super::store::{Paged, Position};

/// Events between two places where reading can start.
const MARK_EVENTS: u64 = 64;

/// The end of a history. An effect or a chunk names the one that it continues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tip {
    pub epoch: u64,
    pub events: u64,
}

#[derive(Clone, Copy, Debug)]
struct Epoch {
    id: u64,
    events_before: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub position: Position,
    pub orders_before: usize,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    tip: Tip,
    epochs: Vec<Epoch>,
    marks: Paged<Mark>,
}

/// A reader's place: `epoch-seq` for where it left each of its last few epochs, newest first, and
/// the sale's first, joined by dots. The older ones tell how much is shared when the newest is lost.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor(ArrayVec<Tip, CURSOR_EPOCHS_MAX>);

impl History {
    pub fn tip(&self) -> Tip {
        self.tip
    }

    pub fn has_epoch(&self) -> bool {
        !self.epochs.is_empty()
    }

    pub fn begin_epoch(&mut self, id: u64) {
        self.epochs
            .pop_if(|epoch| epoch.events_before == self.tip.events);
        self.epochs.push(Epoch {
            id,
            events_before: self.tip.events,
        });
        self.tip.epoch = id;
    }

    pub fn add_event(&mut self, mark: Mark) {
        if self.tip.events.is_multiple_of(MARK_EVENTS) {
            self.marks.push(mark);
        }
        self.tip.events += 1;
    }

    /// Where to start reading for the event after `seq`, and how many events lie before that place.
    pub fn mark_after(&self, seq: u64) -> Option<(Mark, u64)> {
        let index = seq / MARK_EVENTS;
        (seq < self.tip.events).then(|| (self.marks[index as usize], index * MARK_EVENTS))
    }

    pub fn cursor(&self, seq: u64) -> Cursor {
        let begun = self
            .epochs
            .partition_point(|epoch| epoch.events_before < seq);
        let newest = (1..begun).rev().take(CURSOR_EPOCHS_MAX - 1);
        let left = |index: usize| Tip {
            epoch: self.epochs[index].id,
            events: self.end_of(index).min(seq),
        };
        Cursor(newest.chain((begun > 0).then_some(0)).map(left).collect())
    }

    /// The last event that this history is known to share with a reader's.
    pub fn shared_with(&self, cursor: &Cursor) -> u64 {
        let shared = cursor.0.iter().find_map(|theirs| {
            let begun = self
                .epochs
                .partition_point(|epoch| epoch.events_before < theirs.events);
            let index = self.epochs[..begun]
                .iter()
                .rposition(|epoch| epoch.id == theirs.epoch)?;
            Some(self.end_of(index).min(theirs.events))
        });
        shared.unwrap_or(0)
    }

    fn end_of(&self, epoch: usize) -> u64 {
        self.epochs
            .get(epoch + 1)
            .map_or(self.tip.events, |next| next.events_before)
    }

    pub fn heap_bytes(&self) -> usize {
        self.epochs.capacity() * size_of::<Epoch>() + self.marks.heap_bytes()
    }
}

impl Cursor {
    /// Takes exactly the text that `Display` gives.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        let mut cursor = Self::default();
        for part in text.split('.').filter(|_| text != "0") {
            let (epoch, seq) = part.split_once('-')?;
            let tip = Tip {
                epoch: u64::from_str_radix(epoch, 16).ok()?,
                events: seq.parse().ok()?,
            };
            let bound = cursor.0.last().map_or(u64::MAX, |newer| newer.events);
            cursor
                .0
                .try_push(tip)
                .ok()
                .filter(|()| (1..bound).contains(&tip.events))?;
        }
        (cursor.to_string() == text).then_some(cursor)
    }

    /// The last event that the reader has seen.
    pub fn seq(&self) -> u64 {
        self.0.first().map_or(0, |tip| tip.events)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("0");
        }
        self.0.iter().enumerate().try_for_each(|(index, tip)| {
            write!(
                f,
                "{}{:016x}-{}",
                if index == 0 { "" } else { "." },
                tip.epoch,
                tip.events
            )
        })
    }
}
