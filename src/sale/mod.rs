//! The rules of a sale. No server, no clock and no randomness: callers pass those in.
//!
//! A write *decides* on `&Sale`, then commits [`Record`](record::Record)s. Appending a record is the
//! only way in which a sale changes, whether it was decided here, sent by a primary or loaded.

mod answer;
mod apply;
mod book;
mod buy;
mod buyers;
mod change;
mod expiry;
mod history;
mod items;
mod judge;
pub mod limits;
mod order;
mod read;
mod record;
mod replay;
mod rules;
mod settle;
mod snapshot;
mod stock;
mod store;
mod text;
mod wire;

pub use answer::{Answer, Fault, Outcome};
pub use buy::{Purchase, Terms, Want};
pub use change::{Change, Effect, EventKind, FORMAT_VERSION, Tally};
pub use history::Cursor;
pub use items::{Item, Items, Stock};
pub use order::{Line, Lines, Number, Order, Placed, State};
pub use read::{Event, Lost};
pub use replay::Corrupt;
pub use rules::{Amendment, Gate, Rules};
pub use settle::{Settlement, Target};
pub use snapshot::Progress;
pub use stock::Guard;
pub use text::{Data, Hashed, Name, TextFault};

use book::Book;
use buyers::Buyers;
use history::History;
use store::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnixMs(pub u64);

/// When `SWEEP` next has each kind of work. The times may lie in the past.
pub struct Due {
    pub expiry: Option<UnixMs>,
    pub queue: Option<UnixMs>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Health {
    #[default]
    Whole,
    /// Some chunks of its snapshot have yet to come.
    Partial,
    Damaged,
}

/// The epoch that this copy writes, if it has drawn one. A clone has not: it is another writer.
#[derive(Debug, Default)]
struct OwnEpoch(Option<u64>);

impl Clone for OwnEpoch {
    fn clone(&self) -> Self {
        Self(None)
    }
}

/// The default is a sale that has no event yet, at version 0.
#[derive(Clone, Debug, Default)]
pub struct Sale {
    health: Health,
    own_epoch: OwnEpoch,
    version: u64,
    rules: Rules,
    items: Items,
    book: Book,
    buyers: Buyers,
    history: History,
    /// To the order's place in `book`.
    order_ids: Index,
    /// To the address of the `voided` record.
    voided_ids: Index,
    /// To the address of the `item` record.
    restock_ids: Index,
}

impl Sale {
    /// Whether this copy misses some of its history, and so must not sell.
    pub fn is_damaged(&self) -> bool {
        self.health != Health::Whole
    }

    pub fn mark_damaged(&mut self) {
        self.health = Health::Damaged;
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn items(&self) -> &Items {
        &self.items
    }

    pub fn order(&self, number: Number) -> Order<'_> {
        self.book.order(number)
    }

    pub fn buyer_count(&self) -> usize {
        self.buyers.count()
    }

    pub fn order_count(&self) -> usize {
        self.book.count()
    }

    pub fn event_count(&self) -> u64 {
        self.history.tip().events
    }

    pub fn due(&self, _now: UnixMs) -> Due {
        Due {
            expiry: self.book.next_deadline().filter(|_| !self.is_damaged()),
            queue: None,
        }
    }

    pub fn waiting_count(&self) -> u64 {
        0
    }

    pub fn kept_count(&self) -> u64 {
        self.event_count()
    }

    #[cfg(test)]
    pub fn use_up_addresses(&mut self) {
        self.book.log.use_up_addresses();
    }

    pub fn memory_bytes(&self) -> usize {
        let ids = [&self.order_ids, &self.voided_ids, &self.restock_ids].map(Index::heap_bytes);
        size_of::<Self>()
            + self.items.heap_bytes()
            + self.book.heap_bytes()
            + self.buyers.heap_bytes()
            + self.history.heap_bytes()
            + ids.iter().sum::<usize>()
    }
}
