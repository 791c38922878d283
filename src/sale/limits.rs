//! Every bound on input and on work.

pub const NAME_BYTES_MAX: usize = 256;
pub const DATA_BYTES_MAX: usize = 1024;
pub const QUANTITY_MAX: u64 = 1_000_000_000;
/// Bounds a limit and the sum of a sale's totals. Below 2^53, so JSON readers keep every digit.
pub const UNITS_MAX: u64 = 1_000_000_000_000_000;
pub const LINES_MAX: usize = 100;
pub const ITEMS_MAX: usize = 100_000;
/// An order's number shares a 32-bit word with its state.
pub const ORDERS_MAX: u32 = (1 << 28) - 1;

/// March 1973. Anything smaller is far more likely to be a time in seconds.
pub const TIME_MS_MIN: u64 = 100_000_000_000;
/// The last millisecond of the year 9999.
pub const TIME_MS_MAX: u64 = 253_402_300_799_999;
pub const HOLD_MS_MAX: u64 = 365 * 24 * 60 * 60 * 1000;

pub const PAGE_COUNT_DEFAULT: usize = 100;
pub const PAGE_COUNT_MAX: usize = 1000;
pub const PAGE_BYTES_MAX: usize = 256 * 1024;

/// Overdue holds that a write records before it decides: this many of its user's, this many others.
pub const WRITE_BATCH_MAX: usize = 32;
pub const SWEEP_BATCH_MAX: usize = 256;

/// A user with more orders than this gets a ledger, so that no command walks them.
pub const CHAIN_ORDERS_MAX: usize = 8;
/// Epochs that a cursor names. Six keep it within 191 bytes, which any SQL index takes.
pub const CURSOR_EPOCHS_MAX: usize = 6;
