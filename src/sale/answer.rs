//! What a command can come to.

use std::fmt;

use super::limits::{ITEMS_MAX, UNITS_MAX};
use super::{Number, UnixMs};

macro_rules! answers {
    ($($variant:ident $word:literal,)*) => {
        /// A business outcome. Those of a purchase come first, in their order of precedence.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Answer { $($variant,)* }

        impl Answer {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }
    };
}

answers! {
    NoSale "NO_SALE",
    Conflict "CONFLICT",
    OrderCancelled "ORDER_CANCELLED",
    OrderExpired "ORDER_EXPIRED",
    OrderRefunded "ORDER_REFUNDED",
    NoItem "NO_ITEM",
    Duplicate "DUPLICATE",
    Paused "PAUSED",
    NotStarted "NOT_STARTED",
    Ended "ENDED",
    OverLimit "OVER_LIMIT",
    SoldOut "SOLD_OUT",
    NotEnough "NOT_ENOUGH",
    AllHeld "ALL_HELD",
    Ok "OK",
    Exists "EXISTS",
    NoOrder "NO_ORDER",
    OrderPlaced "ORDER_PLACED",
    OrderConfirmed "ORDER_CONFIRMED",
}

/// An answer about an order, with the details that `FORMAT` shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub answer: Answer,
    pub replayed: bool,
    pub available: Option<u64>,
    pub retry_at: Option<UnixMs>,
    pub reason: Option<Answer>,
    pub order: Option<Number>,
}

impl From<Answer> for Outcome {
    fn from(answer: Answer) -> Self {
        Self {
            answer,
            replayed: false,
            available: None,
            retry_at: None,
            reason: None,
            order: None,
        }
    }
}

/// A well-formed request that this sale cannot take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Damaged,
    Full,
    OutOfMemory,
    TotalBelowTaken { total: u64, taken: u64 },
    TotalsTooLarge { sum: u64 },
    EndNotAfterStart { start: UnixMs, end: UnixMs },
    ItemLimitAboveSale { item: u64, sale: u64 },
    ItemsAreNamed,
    ItemIsUnnamed,
    TooManyItems,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Damaged => f.write_str(
                "ERR sale is damaged: this copy misses some of its history, so it sells nothing \
                 until a full sync or RESTORE replaces it",
            ),
            Self::Full => f.write_str(
                "ERR sale is full: its log holds no more orders or ids; go on in a new sale",
            ),
            Self::OutOfMemory => {
                f.write_str("OOM command not allowed when used memory > 'maxmemory'.")
            }
            Self::TotalBelowTaken { total, taken } => {
                write!(
                    f,
                    "ERR total {total} is below the {taken} units already held or sold"
                )
            }
            Self::TotalsTooLarge { sum } => {
                write!(
                    f,
                    "ERR the totals of a sale add up to {UNITS_MAX} at most, got {sum}"
                )
            }
            Self::EndNotAfterStart { start, end } => {
                write!(
                    f,
                    "ERR END must be after START, got END {} and START {}",
                    end.0, start.0
                )
            }
            Self::ItemLimitAboveSale { item, sale } => write!(
                f,
                "ERR an item's LIMIT {item} is above the sale's LIMIT {sale}; \
                 raise the sale's first, with SECKILL.CREATE or SECKILL.CONFIG"
            ),
            Self::ItemsAreNamed => f.write_str(
                "ERR this sale has named items and cannot mix in an unnamed one; give ITEM",
            ),
            Self::ItemIsUnnamed => f.write_str(
                "ERR this sale has an unnamed item and cannot mix in named ones; leave out ITEM",
            ),
            Self::TooManyItems => {
                write!(
                    f,
                    "ERR a sale takes {ITEMS_MAX} items at most, and this ITEM is one more"
                )
            }
        }
    }
}
