//! What defines a quota.

use super::text::Name;
use super::time::UnixMs;
use crate::sale::limits::{HOLD_MS_MAX, QUOTA_ITEMS_MAX};
use crate::sale::store::{Reader, Writer};

/// Periods of one length, on both sides of an instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Every {
    pub length_ms: u64,
    pub from: UnixMs,
}

impl Every {
    /// The start of the period that a time lies in.
    pub fn start(self, time: UnixMs) -> UnixMs {
        let since = time.0.cast_signed() - self.from.0.cast_signed();
        let into = since.rem_euclid(self.length_ms.cast_signed());
        UnixMs(time.0.saturating_sub(into.cast_unsigned()))
    }

    pub fn renewal(self, now: UnixMs) -> UnixMs {
        self.start(now).after(self.length_ms)
    }
}

/// Items as ascending varints. None at all stands for every item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ItemList<'a>(pub(in crate::sale) &'a [u8]);

impl<'a> ItemList<'a> {
    pub fn pack(items: &[u32], buffer: &'a mut Vec<u8>) -> Self {
        items
            .iter()
            .for_each(|&item| Writer(buffer).varint(item.into()));
        Self(buffer)
    }

    pub fn iter(self) -> impl Iterator<Item = u32> + Clone + 'a {
        let mut input = Reader::new(self.0);
        std::iter::from_fn(move || input.varint32())
    }
}

/// All of a quota but its units. Its items can become more, and the rest is fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuotaTerms<'a> {
    pub name: Name<'a>,
    pub items: ItemList<'a>,
    pub per_user: bool,
    pub every: Option<Every>,
}

impl QuotaTerms<'_> {
    /// For terms that were read from stored bytes.
    pub(in crate::sale) fn are_valid(&self, items: usize) -> bool {
        let listed: Vec<u32> = self.items.iter().take(QUOTA_ITEMS_MAX).collect();
        let is_period = |every: Every| every.length_ms <= HOLD_MS_MAX && every.from.is_plausible();
        self.name.is_valid()
            && self.every.is_none_or(is_period)
            && listed.is_sorted_by(|a, b| a < b)
            && listed.last().is_none_or(|&last| (last as usize) < items)
            && ItemList::pack(&listed, &mut Vec::new()) == self.items
    }
}
