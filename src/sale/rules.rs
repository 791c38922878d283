//! The rules of a sale and of its items.

use super::{Answer, Fault, UnixMs};

/// The rules that a sale and each of its items have. An order must pass all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gate {
    pub limit: Option<u64>,
    pub start: Option<UnixMs>,
    pub end: Option<UnixMs>,
    pub paused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    pub gate: Gate,
    pub hold_ms: Option<u64>,
    pub rebuy: bool,
}

/// The rules that one command names. The outer `None` leaves a rule as it is; the inner is `NONE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amendment {
    pub limit: Option<Option<u64>>,
    pub start: Option<Option<UnixMs>>,
    pub end: Option<Option<UnixMs>>,
    pub paused: Option<bool>,
    pub hold_ms: Option<Option<u64>>,
    pub rebuy: Option<bool>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            gate: Gate {
                limit: Some(1),
                ..Gate::default()
            },
            hold_ms: None,
            rebuy: true,
        }
    }
}

impl Gate {
    /// Why no order passes at `now`, if none does.
    pub fn closed(&self, now: UnixMs) -> Option<Answer> {
        if self.paused {
            Some(Answer::Paused)
        } else if self.start.is_some_and(|start| now < start) {
            Some(Answer::NotStarted)
        } else if self.end.is_some_and(|end| now >= end) {
            Some(Answer::Ended)
        } else {
            None
        }
    }

    pub(super) fn amended(&self, by: &Amendment) -> Result<Self, Fault> {
        let gate = Self {
            limit: by.limit.unwrap_or(self.limit),
            start: by.start.unwrap_or(self.start),
            end: by.end.unwrap_or(self.end),
            paused: by.paused.unwrap_or(self.paused),
        };
        gate.check_window().map(|()| gate)
    }

    pub(super) fn check_window(&self) -> Result<(), Fault> {
        match (self.start, self.end) {
            (Some(start), Some(end)) if end <= start => Err(Fault::EndNotAfterStart { start, end }),
            _ => Ok(()),
        }
    }
}

impl Rules {
    pub(super) fn amended(&self, by: &Amendment) -> Result<Self, Fault> {
        Ok(Self {
            gate: self.gate.amended(by)?,
            hold_ms: by.hold_ms.unwrap_or(self.hold_ms),
            rebuy: by.rebuy.unwrap_or(self.rebuy),
        })
    }

    /// The rules of an item after an amendment, held against these.
    pub(super) fn amended_item(&self, gate: &Gate, by: &Amendment) -> Result<Gate, Fault> {
        match (by.limit.flatten(), self.gate.limit) {
            (Some(item), Some(sale)) if item > sale => {
                Err(Fault::ItemLimitAboveSale { item, sale })
            }
            _ => gate.amended(by),
        }
    }
}
