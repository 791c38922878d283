//! One write to a sale, and the effect that tells replicas and the AOF what it did.
//!
//! ```text
//! effect   format:1 tip record*
//! tip      epoch:8 events:varint      the history that the records continue
//! ```

use super::buyers::Seat;
use super::history::Tip;
use super::record::{Moved, Record};
use super::store::Hash;
use super::wire::{Reader, Writer};
use super::{Corrupt, Fault, Number, Placed, Sale, State, UnixMs};

/// The version of records, effects and snapshots. A new one must go on reading all the old.
pub const FORMAT_VERSION: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Rules,
    Item,
    Voided,
    Order(State),
}

impl EventKind {
    pub const ALL: [Self; 8] = [
        Self::Rules,
        Self::Item,
        Self::Order(State::Placed),
        Self::Order(State::Confirmed),
        Self::Order(State::Cancelled),
        Self::Order(State::Expired),
        Self::Order(State::Refunded),
        Self::Voided,
    ];

    pub fn word(self) -> &'static str {
        match self {
            Self::Rules => "rules",
            Self::Item => "item",
            Self::Voided => "voided",
            Self::Order(state) => state.word(),
        }
    }

    /// Its place in [`Self::ALL`].
    pub fn index(self) -> usize {
        match self {
            Self::Rules => 0,
            Self::Item => 1,
            Self::Order(state) => 2 + state as usize,
            Self::Voided => 7,
        }
    }
}

/// How many events of each kind a command logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// A bit for each kind that has a count.
    kinds: u8,
    counts: [u32; EventKind::ALL.len()],
}

impl Tally {
    pub fn is_empty(&self) -> bool {
        self.kinds == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = (EventKind, u32)> {
        let mut kinds = self.kinds;
        std::iter::from_fn(move || {
            let index = kinds.trailing_zeros() as usize;
            kinds &= kinds.checked_sub(1)?;
            Some((EventKind::ALL[index], self.counts[index]))
        })
    }

    pub(super) fn count(&mut self, record: &Record) {
        let kind = match record {
            Record::Epoch(_) => return,
            Record::Rules(_) => EventKind::Rules,
            Record::Item(_) => EventKind::Item,
            Record::Voided { .. } => EventKind::Voided,
            Record::Moved(moved) => EventKind::Order(moved.to),
            Record::Placed(_) => EventKind::Order(State::Placed),
        };
        self.kinds |= 1 << kind.index();
        self.counts[kind.index()] += 1;
    }
}

/// Kept from one command to the next, so that writing one allocates nothing.
#[derive(Debug, Default)]
pub struct Effect {
    bytes: Vec<u8>,
    pub tally: Tally,
}

impl Effect {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.tally = Tally::default();
    }

    /// Empty if there is nothing to replicate.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Adds a record and gives its encoding.
    fn add(&mut self, record: &Record) -> &[u8] {
        let start = self.bytes.len();
        record.write(&mut Writer(&mut self.bytes));
        self.tally.count(record);
        &self.bytes[start..]
    }
}

pub(super) fn write_header(tip: Tip, out: &mut Writer) {
    out.byte(FORMAT_VERSION);
    out.fixed(tip.epoch);
    out.varint(tip.events);
}

pub(super) fn read_header(input: &mut Reader) -> Result<Tip, Corrupt> {
    match input.byte() {
        Some(FORMAT_VERSION) => {
            let tip = input.fixed().zip(input.varint());
            tip.map(|(epoch, events)| Tip { epoch, events })
                .ok_or(Corrupt::Malformed)
        }
        Some(version) => Err(Corrupt::UnknownFormat(version)),
        None => Err(Corrupt::Malformed),
    }
}

/// A write in progress, at one instant.
pub struct Change<'a> {
    pub(super) sale: &'a mut Sale,
    pub(super) now: UnixMs,
    effect: &'a mut Effect,
    epoch: u64,
}

impl Sale {
    /// Begins a write into a cleared `effect`. `random` is drawn when this copy first writes.
    pub fn change<'a>(
        &'a mut self,
        effect: &'a mut Effect,
        now: UnixMs,
        random: impl FnOnce() -> u64,
    ) -> Result<Change<'a>, Fault> {
        if self.is_damaged() {
            return Err(Fault::Damaged);
        }
        let epoch = *self.own_epoch.0.get_or_insert_with(|| random().max(1));
        Ok(Change {
            sale: self,
            now,
            effect,
            epoch,
        })
    }
}

impl Change<'_> {
    pub fn now(&self) -> UnixMs {
        self.now
    }

    /// Makes sure that there is an effect, though it may stay empty. A `WAIT` that follows then
    /// covers the earlier write that a repeated answer vouches for.
    pub(super) fn vouch(&mut self) {
        if self.effect.bytes.is_empty() {
            write_header(self.sale.history.tip(), &mut Writer(&mut self.effect.bytes));
        }
    }

    fn begin_event(&mut self) {
        self.vouch();
        if self.sale.history.tip().epoch != self.epoch {
            let epoch = Record::Epoch(self.epoch);
            self.sale.append(&epoch, self.effect.add(&epoch));
        }
    }

    pub(super) fn commit(&mut self, record: Record) {
        self.begin_event();
        self.sale.append(&record, self.effect.add(&record));
    }

    pub(super) fn commit_order(&mut self, placed: &Placed, seat: Seat, id: Option<Hash>) -> Number {
        self.begin_event();
        self.sale
            .append_order(placed, self.effect.add(&Record::Placed(*placed)), seat, id)
    }

    pub(super) fn commit_move(&mut self, number: Number, to: State) {
        let from = self.sale.book.state(number);
        self.commit(Record::Moved(Moved {
            at: self.now,
            number,
            from,
            to,
        }));
    }
}
