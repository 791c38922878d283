//! An order, its lines and its states.

use std::num::NonZeroU32;

use arrayvec::ArrayVec;

use super::limits::LINES_MAX;
use super::wire::{self, Reader};
use super::{Answer, Data, Name, UnixMs};

/// 1, 2, 3... as the sale took its orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Number(NonZeroU32);

impl Number {
    pub(super) fn new(number: u32) -> Option<Self> {
        NonZeroU32::new(number).map(Self)
    }

    pub(super) fn from_index(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub fn get(self) -> u32 {
        self.0.get()
    }

    pub(super) fn index(self) -> usize {
        self.get() as usize - 1
    }
}

/// The values are part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Placed = 0,
    Confirmed = 1,
    Cancelled = 2,
    Expired = 3,
    Refunded = 4,
}

impl State {
    pub const ALL: [Self; 5] = [
        Self::Placed,
        Self::Confirmed,
        Self::Cancelled,
        Self::Expired,
        Self::Refunded,
    ];

    pub fn word(self) -> &'static str {
        ["placed", "confirmed", "cancelled", "expired", "refunded"][self as usize]
    }

    /// Whether an order in this state owns stock.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Placed | Self::Confirmed)
    }

    pub(super) fn leads_to(self, next: Self) -> bool {
        matches!(
            (self, next),
            (
                Self::Placed,
                Self::Confirmed | Self::Cancelled | Self::Expired
            ) | (Self::Expired, Self::Confirmed | Self::Cancelled)
                | (Self::Confirmed, Self::Refunded)
        )
    }

    /// The answer to a request that this state stands in the way of.
    pub(super) fn refusal(self) -> Answer {
        match self {
            Self::Placed => Answer::OrderPlaced,
            Self::Confirmed => Answer::OrderConfirmed,
            Self::Cancelled => Answer::OrderCancelled,
            Self::Expired => Answer::OrderExpired,
            Self::Refunded => Answer::OrderRefunded,
        }
    }
}

/// Units of one item. Items are numbered from 0 as they were created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub item: u32,
    pub qty: u32,
}

/// An order's lines as stored: varint pairs of item and quantity, by ascending item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lines<'a>(pub(super) &'a [u8]);

/// Room for the longest lines: a 32-bit varint takes up to five bytes.
pub(super) type LinesBuffer = ArrayVec<u8, { LINES_MAX * 2 * 5 }>;

impl<'a> Lines<'a> {
    /// One unit of the first item: so common that a record leaves it out.
    pub(super) const SINGLE: Lines<'static> = Lines(&[0, 1]);

    pub(super) fn pack(lines: &[Line], buffer: &'a mut LinesBuffer) -> Self {
        for line in lines {
            wire::varint(line.item.into(), |byte| buffer.push(byte));
            wire::varint(line.qty.into(), |byte| buffer.push(byte));
        }
        Self(buffer)
    }

    pub fn iter(self) -> impl Iterator<Item = Line> + Clone + 'a {
        let mut reader = Reader::new(self.0);
        std::iter::from_fn(move || {
            Some(Line {
                item: reader.varint32()?,
                qty: reader.varint32()?,
            })
        })
    }

    pub fn units(self) -> u64 {
        self.iter().map(|line| u64::from(line.qty)).sum()
    }

    pub(super) fn units_of(self, item: u32) -> u64 {
        self.iter()
            .find(|line| line.item == item)
            .map_or(0, |line| line.qty.into())
    }
}

/// What never changes about an order: its `placed` event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placed<'a> {
    pub at: UnixMs,
    /// An instant, not a duration: a log replayed tomorrow must not start the countdown again.
    pub deadline: Option<UnixMs>,
    pub user: Name<'a>,
    pub id: Option<Name<'a>>,
    pub lines: Lines<'a>,
    pub data: Option<Data<'a>>,
    pub imported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order<'a> {
    pub number: Number,
    pub state: State,
    pub placed: Placed<'a>,
}

impl Order<'_> {
    /// The deadline, while the order is a hold.
    pub(super) fn held_until(&self) -> Option<UnixMs> {
        self.placed.deadline.filter(|_| self.state == State::Placed)
    }

    pub(super) fn is_overdue(&self, now: UnixMs) -> bool {
        self.held_until().is_some_and(|deadline| deadline <= now)
    }

    /// The order as a reader sees it: expired from its deadline on, recorded or not.
    pub fn seen_at(self, now: UnixMs) -> Self {
        if self.is_overdue(now) {
            Self {
                state: State::Expired,
                ..self
            }
        } else {
            self
        }
    }

    pub fn expires_at(&self) -> Option<UnixMs> {
        self.placed
            .deadline
            .filter(|_| matches!(self.state, State::Placed | State::Expired))
    }
}
