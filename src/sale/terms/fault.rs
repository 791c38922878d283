//! What goes wrong: requests that a sale cannot take, and bytes that it cannot take in.

use thiserror::Error;

use super::time::UnixMs;
use crate::sale::limits::{
    ITEM_QUOTAS_MAX, ITEM_UNITS_MAX, ITEMS_MAX, LISTED_ITEMS_MAX, NAMESAKES_MAX, ORDER_UNITS_MAX,
    PICK_LOOKUPS_MAX, QUOTAS_MAX, REFUNDED_LINES_MAX, REFUNDS_MAX, UNITS_MAX,
};

/// A well-formed request that this sale cannot take. Each shows as its error reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
pub enum Fault {
    #[error(
        "ERR sale is damaged: this copy misses some of its history, so it sells nothing until a \
         full sync or RESTORE replaces it"
    )]
    Damaged,
    #[error("ERR sale is full: it keeps no more orders or ids; trim it, or go on in a new sale")]
    Full,
    #[error("OOM command not allowed when used memory > 'maxmemory'.")]
    OutOfMemory,
    #[error(
        "NOPERM this is a write, and this user has -@write; list what it may run, without +@all"
    )]
    NoRightToWrite,
    #[error(
        "NOREPLICAS {in_step} of the {needed} replicas needed are in step, so a failover could undo \
         this write; bring the others back, or go on without them by CONFIG SET \
         seckill.min-replicas auto"
    )]
    NoReplicas { in_step: u16, needed: u16 },
    #[error(
        "ERR this answer must wait for the replicas, which it cannot in MULTI or a script; send \
         the command by itself, or give the sale the rule DURABLE NO and send WAIT yourself"
    )]
    CannotWait,
    #[error(
        "ERR this answer must wait for the replicas, which it cannot in MULTI or a script; send \
         the command by itself"
    )]
    MustWait,
    #[error(
        "ERR a restart would drop this MULTI or script from the AOF, which is replayed as the default \
         user; send the command by itself, or leave that user its rights: user default off ~* +@all"
    )]
    DroppedOnReplay,
    #[error(
        "ERR maxmemory-policy lets the server evict this sale with all its orders; CONFIG SET \
         maxmemory-policy noeviction"
    )]
    Evictable,
    #[error(
        "MISCONF seckill cannot write its state file, so a restart could not tell whether orders \
         were lost; make the server's dir writable, and see its log"
    )]
    NoStateFile,
    #[error("TRYAGAIN the sale is paused or frozen; send the late payment again")]
    Stopped,
    #[error("TRYAGAIN the stock for this late payment is not settled yet; send it again")]
    Unsettled,

    #[error("ERR total {total} is below the {taken} units already held or sold")]
    TotalBelowTaken { total: i64, taken: u64 },
    #[error("ERR the totals of a sale add up to {UNITS_MAX} at most, got {sum}")]
    TotalsTooLarge { sum: u64 },
    #[error("ERR END must be after START, got END {} and START {}", end.0, start.0)]
    EndNotAfterStart { start: UnixMs, end: UnixMs },
    #[error(
        "ERR an item's LIMIT {item} is above the sale's LIMIT {sale}; raise the sale's first, \
         with SECKILL.CREATE or SECKILL.CONFIG"
    )]
    ItemLimitAboveSale { item: u64, sale: u64 },
    #[error("ERR this sale has named items and cannot mix in an unnamed one; give ITEM")]
    ItemsAreNamed,
    #[error("ERR this sale has an unnamed item and cannot mix in named ones; leave out ITEM")]
    ItemIsUnnamed,
    #[error("ERR a sale takes {ITEMS_MAX} items at most, and this ITEM is one more")]
    TooManyItems,

    #[error(
        "ERR the order has changed, and is at revision {0}; give IFREVISION with the revision that \
         was charged for"
    )]
    NeedsRevision(u64),
    #[error("ERR IFREVISION {given} is past the order's revision, {reached}")]
    RevisionNotReached { given: u64, reached: u64 },
    #[error(
        "ERR USER alone could mean an earlier order of this user; add NUMBER with the order's \
         number, or name your orders"
    )]
    AmbiguousUser,
    #[error("ERR UNTIL {} has passed; give a later time, or CANCEL the order", .0.0)]
    UntilHasPassed(UnixMs),
    #[error(
        "ERR an order takes {REFUNDS_MAX} refunds by ID at most, with {REFUNDED_LINES_MAX} lines \
         in all; REFUND the rest without lines"
    )]
    TooManyRefunds,
    #[error(
        "ERR {NAMESAKES_MAX} unnamed orders of this user have this number already; give each \
         order its own number, or an id"
    )]
    TooManyNamesakes,
    #[error("ERR a sale takes {QUOTAS_MAX} quotas at most, and this is one more")]
    TooManyQuotas,
    #[error("ERR the quotas of a sale list {LISTED_ITEMS_MAX} items at most, and these are more")]
    TooManyListedItems,
    #[error("ERR an item takes {ITEM_QUOTAS_MAX} quotas at most, and this is one more")]
    TooManyQuotasOverItem,

    #[error("ERR this item counts its stock, so it cannot have units; use another item")]
    ItemIsCounted,
    #[error("ERR this item has units, and its total follows them; use SECKILL.UNIT")]
    ItemHasUnits,
    #[error("ERR the units of one item all have secrets, or none has; use another item")]
    MixedSecrets,
    #[error("ERR an item takes {ITEM_UNITS_MAX} units at most, and these are more")]
    TooManyUnits,
    #[error("ERR an order takes {ORDER_UNITS_MAX} named units at most, and as many in its refunds")]
    TooManyUnitsInOrder,
    #[error(
        "ERR the number of UNIT names times the number of lines can be {PICK_LOOKUPS_MAX} at most"
    )]
    TooManyPicks,
    #[error("ERR UNIT, TOGETHER and SAME need a line of an item that has units")]
    NoLineWithUnits,
    #[error("ERR a line of {qty} needs as many different UNIT names, got {named}")]
    UnitsMiscounted { qty: u32, named: usize },
    #[error("ERR SAME needs an equal quantity of each item that has units")]
    SameNeedsEqualLines,
    #[error("ERR units with secrets cannot be picked; leave out UNIT")]
    SecretsArePicked,
    #[error("ERR only a unit with a secret can be SPENT; DROP the others")]
    NoSecrets,
    #[error("ERR this item has units, so each that TRIMMED adds needs its UNIT name")]
    TrimmedNeedsUnits,
    #[error("ERR a secret that its buyer could see is never sold again; add a new unit")]
    SecretIsSpent,
    #[error("ERR the order's secrets may have been seen, so it cannot be exchanged; refund it")]
    SecretsAreExchanged,
    #[error(
        "ERR a replica cannot know that a payment is final; send SECKILL.REVEAL to the primary"
    )]
    RevealOnReplica,
    #[error("ERR a waiting order takes one line or DATA, and no UNTIL, UNIT, TOGETHER or SAME")]
    NotWhileWaiting,

    #[error("ERR DRAW needs a QUEUE for as long as the sale lasts")]
    DrawNeedsQueue,
    #[error("ERR END must be after DRAW, got END {} and DRAW {}", end.0, draw.0)]
    EndNotAfterDraw { draw: UnixMs, end: UnixMs },
    #[error("ERR DRAW can be given only before the sale's first order")]
    DrawAfterOrders,
    #[error("ERR DRAW can be moved but not lifted, and not changed once its time has passed")]
    DrawIsFixed,
    #[error("ERR this sale has no DRAW rule; give it one before its first order")]
    NoDraw,

    #[error("ERR {0} cannot be used in a part, which sees only its own users and stock")]
    NotInPart(&'static str),
    #[error("ERR this sale is no part; make it with SECKILL.CREATE and PART and PARTS")]
    NoPart,
    #[error("ERR order ids are unique only within a part; give USER too")]
    PartNeedsUser,
    #[error("ERR peer takes the number of another of the {parts} parts, got {peer}")]
    NoPeer { peer: u16, parts: u16 },
}

/// Why stored or replicated bytes were refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
pub enum Corrupt {
    #[error("format {0} needs a newer module")]
    UnknownFormat(u8),
    #[error("the data is cut short or malformed")]
    Malformed,
    #[error("the data does not match its checksum")]
    Checksum,
    #[error("the data continues another history, of {needs} events; this copy has {has}")]
    Gap { has: u64, needs: u64 },
    #[error("event {seq} cannot follow the ones before it")]
    Impossible { seq: u64 },
    #[error("the data continues another history: a chunk is missing, repeated or another sale's")]
    WrongChunk,
    #[error("entry {entry} of the snapshot cannot follow the ones before it")]
    Inconsistent { entry: u64 },
    #[error("it was damaged before")]
    AlreadyDamaged,
}
