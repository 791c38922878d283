//! Every bound on input and on work.

pub const NAME_BYTES_MAX: usize = 256;
pub const DATA_BYTES_MAX: usize = 1024;
pub const QUANTITY_MAX: u64 = 1_000_000_000;
/// Bounds a limit and the sum of a sale's totals. Below 2^53, so JSON readers keep every digit.
pub const UNITS_MAX: u64 = 1_000_000_000_000_000;
pub const LINES_MAX: usize = 100;
pub const ITEMS_MAX: usize = 100_000;
pub const REFUNDS_MAX: usize = 100;
/// Over all of an order's refunds. Stored orders may have more.
pub const REFUNDED_LINES_MAX: usize = 1000;
/// Above what any command takes.
pub const ARGUMENTS_MAX: usize = 20_000;
/// Purchases in one `MBUY`, users in one `ACCESS`, orders in one `ADOPT`, items in one `STOCK.SET`.
pub const BATCH_MAX: usize = 1000;
/// A batch fetches what this many of its entries will look up in one go. Fetches that stand side by
/// side overlap, while one amid other work waits for its page to be found.
pub const PREFETCH_GROUP: usize = 32;
/// Above the longest order that `ORDERS` can give.
pub const ORDER_JSON_BYTES_MAX: usize = 2 << 20;

/// Unit tests have a smaller item, so that they can fill it.
pub const ITEM_UNITS_MAX: usize = if cfg!(test) { 10_000 } else { 1_000_000 };
/// In an order, over all its refunds, and in one `UNIT` command.
pub const ORDER_UNITS_MAX: usize = 1000;
pub const SECRET_BYTES_MAX: usize = 1024;
/// The names that a command gives by `UNIT`, times its lines, since each line looks each name up.
pub const PICK_LOOKUPS_MAX: usize = 20_000;
/// Names that `SAME` compares before it answers `NO_FIT`, in items that are not loaded alike.
pub const SAME_NAMES_MAX: usize = 50_000;

pub const QUOTAS_MAX: usize = 1000;
pub const QUOTA_ITEMS_MAX: usize = 1000;
/// Over all of a sale's quotas. Stored sales may list more.
pub const LISTED_ITEMS_MAX: usize = 20_000;
pub const ITEM_QUOTAS_MAX: usize = 16;
/// Items that have orders waiting.
pub const LISTS_MAX: usize = 1000;
pub const PARTS_MAX: u64 = 256;
/// Over all the refused baskets that a part remembers.
pub const BASKET_LINES_MAX: usize = 1000;
/// How long it remembers one: a little longer than the ten seconds that a buyer may take to ask again.
pub const BASKET_MS: u64 = 12_000;

/// Of what a sale keeps. Both leave room in the 32 bits that an index holds. Unit tests have
/// a smaller sale, so that they can fill it.
pub const ORDERS_MAX: usize = if cfg!(test) { 100_000 } else { (1 << 28) - 1 };
pub const EVENTS_MAX: u64 = 1 << 31;
/// The highest revision that `ADOPT` takes, and the highest number or count that it raises a sale's to.
pub const ADOPTED_MAX: u64 = 100_000_000_000;
/// One user's unnamed orders that may be adopted with one number, at different times.
pub const NAMESAKES_MAX: usize = 64;
/// What a stored counter may be, so that counting on never overflows.
pub const COUNTER_MAX: u64 = 1 << 53;

/// March 1973. Anything smaller is far more likely to be a time in seconds.
pub const TIME_MS_MIN: u64 = 100_000_000_000;
/// The last millisecond of the year 9999.
pub const TIME_MS_MAX: u64 = 253_402_300_799_999;
pub const HOLD_MS_MAX: u64 = 365 * 24 * 60 * 60 * 1000;

pub const PAGE_COUNT_DEFAULT: usize = 100;
pub const PAGE_COUNT_MAX: usize = 1000;
pub const PAGE_BYTES_MAX: usize = 256 * 1024;
pub const QUOTAS_BYTES_MAX: usize = 1024 * 1024;
/// Of the orders in the details of one batch.
pub const BATCH_ORDER_BYTES_MAX: usize = 1536 * 1024;
pub const SCAN_BYTES_MAX: usize = 128 * 1024;
/// What a buffer keeps from one command to the next.
pub const SPARE_BYTES_MAX: usize = 512 * 1024;
pub const CHUNK_BYTES: usize = 64 * 1024;

/// Overdue holds that a write records before it decides: this many of its user's, this many others.
/// It serves as many waiting orders.
pub const WRITE_BATCH_MAX: usize = 32;
/// The same for `SWEEP`, and for the holds of others in a whole `MBUY`.
pub const SWEEP_BATCH_MAX: usize = 256;
/// Work is counted in lines too: this many of them weigh as much as one order or event.
pub const LINES_PER_STEP: usize = 4;
/// The work of an `ADOPT` of many orders, counted in the bytes of JSON that take as long to read.
pub const ADOPT_BYTES_MAX: usize = 128 * 1024;
/// A batch decides no more purchases once it has spent this many of the steps that a sale counts.
pub const BATCH_STEPS_MAX: usize = 250_000;
/// A user's other unnamed orders that `USER` alone looks through.
pub const UNNAMED_ORDERS_MAX: usize = 30;
pub const UNITS_PER_LINE: usize = 16;
pub const TRIM_STEPS_MAX: usize = 256;
pub const SCAN_STEPS_MAX: usize = 4096;
pub const RANK_STEPS_MAX: usize = 1024;

/// A user with more orders than this, or more lines than they weigh, gets an account, so that no command walks them.
pub const CHAIN_STEPS_MAX: usize = 31;
/// Epochs that a cursor names. Six keep it within 191 bytes, which any SQL index takes.
pub const CURSOR_EPOCHS_MAX: usize = 6;
