//! Places in a sale's history.

use std::fmt;

use arrayvec::ArrayVec;

use crate::sale::limits::CURSOR_EPOCHS_MAX;

/// The end of a history. An effect names the one that it continues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tip {
    pub epoch: u64,
    pub events: u64,
}

/// A reader's place: `epoch-seq` for where it left each of its last few epochs, newest first, and
/// the sale's first, joined by dots. The older ones tell how much is shared when the newest is lost.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor(pub(in crate::sale) ArrayVec<Tip, CURSOR_EPOCHS_MAX>);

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
