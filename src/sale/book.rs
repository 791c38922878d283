//! The log, and the way from an order's number to its record, its state and its deadline.

use std::ops::ControlFlow;

use super::limits::ORDERS_MAX;
use super::record::{Record, read_placed};
use super::store::{Address, Log, MinTree, Paged};
use super::wire::Reader;
use super::{Number, Order, Placed, State, UnixMs};

/// Orders that share one leaf of the deadline tree.
const BLOCK_ORDERS: usize = 32;

/// How an order leads to the other orders of its user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Previous(Option<Number>),
    Ledger(u32),
}

/// Eight bytes an order. `word` is `state:3 | is_ledger:1 | link:28`, from the top bit down.
#[derive(Clone, Copy, Debug)]
struct Entry {
    address: Address,
    word: u32,
}

const STATE_SHIFT: u32 = 29;
const IS_LEDGER: u32 = ORDERS_MAX + 1;

impl Entry {
    fn new(address: Address, state: State, link: Link) -> Self {
        let link = match link {
            Link::Previous(order) => order.map_or(0, Number::get),
            Link::Ledger(ledger) => IS_LEDGER | ledger,
        };
        Self {
            address,
            word: (state as u32) << STATE_SHIFT | link,
        }
    }

    fn state(self) -> State {
        State::ALL[(self.word >> STATE_SHIFT) as usize]
    }

    fn link(self) -> Link {
        let link = self.word & ORDERS_MAX;
        if self.word & IS_LEDGER == 0 {
            Link::Previous(Number::new(link))
        } else {
            Link::Ledger(link)
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Book {
    pub log: Log,
    entries: Paged<Entry>,
    /// The earliest deadline among the holds of each block. Deadlines come in no order.
    deadlines: MinTree,
}

impl Book {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn has_room(&self) -> bool {
        self.log.has_room() && self.count() < ORDERS_MAX as usize
    }

    pub fn record(&self, address: Address) -> Record<'_> {
        Record::read(&mut Reader::new(self.log.at(address.into()))).expect("the log holds records")
    }

    #[inline]
    pub fn order(&self, number: Number) -> Order<'_> {
        let entry = self.entries[number.index()];
        let mut record = Reader::new(self.log.at(entry.address.into()));
        let placed = record.byte().and_then(|tag| read_placed(tag, &mut record));
        Order {
            number,
            state: entry.state(),
            placed: placed.expect("an entry points to its order"),
        }
    }

    pub fn state(&self, number: Number) -> State {
        self.entries[number.index()].state()
    }

    pub fn link(&self, number: Number) -> Link {
        self.entries[number.index()].link()
    }

    pub fn set_link(&mut self, number: Number, link: Link) {
        let entry = &mut self.entries[number.index()];
        *entry = Entry::new(entry.address, entry.state(), link);
    }

    pub fn add(&mut self, address: Address, placed: &Placed, previous: Option<Number>) -> Number {
        let index = self.count();
        self.entries
            .push(Entry::new(address, State::Placed, Link::Previous(previous)));
        if index.is_multiple_of(BLOCK_ORDERS) {
            self.deadlines.push_empty();
        }
        if let Some(deadline) = placed.deadline {
            self.deadlines.lower(index / BLOCK_ORDERS, deadline.0);
        }
        Number::from_index(index)
    }

    /// `held_until` is the deadline that the order had, if it was a hold until now.
    pub fn set_state(&mut self, number: Number, state: State, held_until: Option<UnixMs>) {
        let entry = &mut self.entries[number.index()];
        *entry = Entry::new(entry.address, state, entry.link());

        let block = number.index() / BLOCK_ORDERS;
        let Some(gone) = held_until.filter(|gone| self.deadlines.leaf(block) == Some(gone.0))
        else {
            return;
        };
        let mut earliest = None;
        for (deadline, _) in self.holds_in(block) {
            if deadline == gone {
                return;
            }
            earliest = Some(deadline.0.min(earliest.unwrap_or(u64::MAX)));
        }
        self.deadlines.set(block, earliest);
    }

    pub fn next_deadline(&self) -> Option<UnixMs> {
        self.deadlines.min().map(UnixMs)
    }

    /// Visits the overdue holds by ascending number.
    pub fn visit_overdue(&self, now: UnixMs, mut visit: impl FnMut(Hold) -> ControlFlow<()>) {
        self.deadlines.visit_up_to(now.0, &mut |block| {
            self.holds_in(block)
                .filter(|&(deadline, _)| deadline <= now)
                .try_for_each(&mut visit)
        });
    }

    fn holds_in(&self, block: usize) -> impl Iterator<Item = Hold> {
        let indexes = block * BLOCK_ORDERS..self.count().min((block + 1) * BLOCK_ORDERS);
        let placed = indexes
            .map(Number::from_index)
            .filter(|&number| self.state(number) == State::Placed);
        placed.filter_map(|number| Some((self.order(number).placed.deadline?, number)))
    }

    pub fn heap_bytes(&self) -> usize {
        self.log.heap_bytes() + self.entries.heap_bytes() + self.deadlines.heap_bytes()
    }
}

/// A placed order with a deadline. Holds sort by when they fall due.
pub type Hold = (UnixMs, Number);
