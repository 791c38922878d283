//! Taking in records that were decided elsewhere. They are trusted for nothing: whatever bytes come,
//! the sale keeps its invariants.
//!
//! Limits, windows and pauses are not judged again. They were the writer's to judge, by its clock.

use std::fmt;

use super::apply::Id;
use super::change::read_header;
use super::history::Tip;
use super::limits::{
    HOLD_MS_MAX, LINES_MAX, ORDERS_MAX, QUANTITY_MAX, TIME_MS_MAX, TIME_MS_MIN, UNITS_MAX,
};
use super::order::LinesBuffer;
use super::record::{ItemSet, Moved, Record};
use super::wire::Reader;
use super::{Data, Gate, Line, Lines, Name, OwnEpoch, Placed, Sale, State, Tally};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Corrupt {
    UnknownFormat(u8),
    Malformed,
    Checksum,
    Gap { has: u64, needs: u64 },
    Impossible { seq: u64 },
    AlreadyDamaged,
}

impl fmt::Display for Corrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownFormat(version) => write!(f, "format {version} needs a newer module"),
            Self::Malformed => f.write_str("the data is cut short or malformed"),
            Self::Checksum => f.write_str("the data does not match its checksum"),
            Self::Gap { has, needs } => {
                write!(
                    f,
                    "the data continues another history, of {needs} events; this copy has {has}"
                )
            }
            Self::Impossible { seq } => write!(f, "event {seq} cannot follow the ones before it"),
            Self::AlreadyDamaged => f.write_str("it was damaged before"),
        }
    }
}

impl Sale {
    /// Applies an effect from the primary or the AOF. If that fails, the sale is damaged.
    pub fn apply_effect(&mut self, effect: &[u8], tally: &mut Tally) -> Result<(), Corrupt> {
        if self.is_damaged() {
            self.mark_damaged();
            return Err(Corrupt::AlreadyDamaged);
        }
        let mut input = Reader::new(effect);
        let result = read_header(&mut input).and_then(|tip| self.replay(tip, input, tally));
        result
            .and_then(|()| self.check_exists())
            .inspect_err(|_| self.mark_damaged())
    }

    pub(super) fn check_exists(&self) -> Result<(), Corrupt> {
        if self.version == 0 {
            Err(Corrupt::Malformed)
        } else {
            Ok(())
        }
    }

    pub(super) fn replay(
        &mut self,
        tip: Tip,
        mut input: Reader,
        tally: &mut Tally,
    ) -> Result<(), Corrupt> {
        if tip != self.history.tip() {
            return Err(Corrupt::Gap {
                has: self.event_count(),
                needs: tip.events,
            });
        }
        self.own_epoch = OwnEpoch(None);
        while let before @ [_, ..] = input.rest() {
            let record = Record::read(&mut input).ok_or(Corrupt::Malformed)?;
            if !self.admits(&record) {
                return Err(Corrupt::Impossible {
                    seq: self.event_count() + 1,
                });
            }
            self.append(&record, &before[..before.len() - input.rest().len()]);
            tally.count(&record);
        }
        Ok(())
    }

    fn admits(&self, record: &Record) -> bool {
        match record {
            Record::Epoch(_) => true,
            Record::Rules(set) => {
                self.history.has_epoch()
                    && set.version == self.version + 1
                    && is_gate(&set.rules.gate)
                    && set
                        .rules
                        .hold_ms
                        .is_none_or(|hold_ms| hold_ms <= HOLD_MS_MAX)
            }
            _ if self.version == 0 => false,
            Record::Item(set) => self.admits_item(set),
            Record::Voided { id, .. } => self.admits_id(*id),
            Record::Moved(moved) => self.admits_move(moved),
            Record::Placed(placed) => self.admits_order(placed),
        }
    }

    fn admits_item(&self, set: &ItemSet) -> bool {
        let is_new = |id| is_name(id) && self.has_address() && self.look_up_restock(id).is_none();
        (self.version..=self.version + 1).contains(&set.version)
            && set.name.is_none_or(is_name)
            && is_gate(&set.gate)
            && self.items.check_total(set.name, set.total) == Ok(set.delta)
            && set.restock_id.is_none_or(is_new)
    }

    fn admits_id(&self, id: Name) -> bool {
        is_name(id) && self.has_address() && matches!(self.look_up_id(id.hashed()), Id::Free)
    }

    fn admits_order(&self, placed: &Placed) -> bool {
        let is_new = match placed.id {
            Some(id) => self.admits_id(id),
            None => self
                .buyer(placed.user)
                .newest_unnamed()
                .is_none_or(|older| !self.book.state(older).is_live()),
        };
        is_new
            && self.has_address()
            && self.order_count() < ORDERS_MAX as usize
            && is_name(placed.user)
            && placed
                .data
                .is_none_or(|data| Data::new(data.bytes()).is_ok())
            && self.are_lines(placed.lines)
            && self.items.can_supply(placed.lines)
    }

    fn admits_move(&self, moved: &Moved) -> bool {
        if moved.number.index() >= self.order_count() {
            return false;
        }
        let order = self.order(moved.number);
        let can_revive = || {
            self.items.can_supply(order.placed.lines)
                && (order.placed.id.is_some()
                    || self.buyer(order.placed.user).newest_unnamed() == Some(order.number))
        };
        order.state == moved.from
            && moved.from.leads_to(moved.to)
            && (moved.to != State::Expired || order.placed.deadline == Some(moved.at))
            && (moved.from.is_live() || !moved.to.is_live() || can_revive())
    }

    /// Lines must be exactly as `pack` writes them, because a resend is compared byte for byte.
    fn are_lines(&self, stored: Lines) -> bool {
        let lines: arrayvec::ArrayVec<Line, LINES_MAX> = stored.iter().take(LINES_MAX).collect();
        let is_line = |line: &Line| {
            (line.item as usize) < self.items.count()
                && (1..=QUANTITY_MAX).contains(&line.qty.into())
        };
        !lines.is_empty()
            && lines.iter().all(is_line)
            && lines.is_sorted_by(|a, b| a.item < b.item)
            && Lines::pack(&lines, &mut LinesBuffer::new()) == stored
    }

    fn has_address(&self) -> bool {
        self.book.log.has_room_for(1)
    }
}

fn is_name(name: Name) -> bool {
    Name::new(name.bytes()).is_ok()
}

fn is_gate(gate: &Gate) -> bool {
    gate.limit.is_none_or(|limit| limit <= UNITS_MAX)
        && [gate.start, gate.end]
            .iter()
            .flatten()
            .all(|time| (TIME_MS_MIN..=TIME_MS_MAX).contains(&time.0))
        && gate.check_window().is_ok()
}
