//! What each user has ordered.
//!
//! Most users have one order or a few, which cost no more than the link from each to the one
//! before. Past [`CHAIN_ORDERS_MAX`] a user gets a ledger that answers without walking.

use std::collections::{BTreeMap, BTreeSet};

use arrayvec::ArrayVec;

use super::book::{Book, Hold, Link};
use super::limits::{CHAIN_ORDERS_MAX, WRITE_BATCH_MAX};
use super::store::{Hash, Index, Paged};
use super::{Hashed, Number, Order, State, UnixMs};

/// Units in a user's live orders, and in all that they ever placed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Units {
    pub live: u64,
    pub ever: u64,
}

impl Units {
    /// Counts units of an order that comes from one state, or is new, into another.
    fn count(&mut self, units: u64, from: Option<State>, to: State) {
        match from {
            None => self.ever += units,
            Some(state) if state.is_live() => self.live -= units,
            Some(_) => {}
        }
        if to.is_live() {
            self.live += units;
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    orders: Paged<Number>,
    live: BTreeSet<Number>,
    holds: BTreeSet<Hold>,
    units: Units,
    units_by_item: BTreeMap<u32, Units>,
    newest_unnamed: Option<Number>,
}

impl Ledger {
    fn enter(&mut self, order: &Order, from: Option<State>) {
        if from.is_none() {
            self.orders.push(order.number);
            if order.placed.id.is_none() {
                self.newest_unnamed = Some(order.number);
            }
        }
        for line in order.placed.lines.iter() {
            self.units.count(line.qty.into(), from, order.state);
            self.units_by_item.entry(line.item).or_default().count(
                line.qty.into(),
                from,
                order.state,
            );
        }
        if order.state.is_live() {
            self.live.insert(order.number);
        } else {
            self.live.remove(&order.number);
        }
        match order.placed.deadline {
            Some(deadline) if order.state == State::Placed => {
                self.holds.insert((deadline, order.number))
            }
            Some(deadline) => self.holds.remove(&(deadline, order.number)),
            None => false,
        };
    }

    /// B-tree nodes are taken to be half full, which is what ascending keys leave.
    fn heap_bytes(&self) -> usize {
        let tree = |len: usize, entry: usize| len.div_ceil(6) * (11 * entry + 24);
        self.orders.heap_bytes()
            + tree(self.live.len(), size_of::<Number>())
            + tree(self.holds.len(), size_of::<Hold>())
            + tree(
                self.units_by_item.len(),
                size_of::<u32>() + size_of::<Units>(),
            )
    }
}

/// The result of looking a user up, kept so that placing their order need not look again.
#[derive(Clone, Copy, Debug)]
pub struct Seat {
    hash: Hash,
    /// The user's newest order, or any of them once they have a ledger.
    pub order: Option<Number>,
}

#[derive(Clone, Debug, Default)]
pub struct Buyers {
    by_name: Index,
    ledgers: Paged<Ledger>,
    count: usize,
}

impl Buyers {
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn prefetch(&self, user: Hashed) {
        self.by_name.prefetch(user.hash);
    }

    #[inline]
    pub fn seat(&self, book: &Book, Hashed { name: user, hash }: Hashed) -> Seat {
        let is_theirs =
            |index: u32| book.order(Number::from_index(index as usize)).placed.user == user;
        Seat {
            hash,
            order: self
                .by_name
                .find(hash, is_theirs)
                .map(|index| Number::from_index(index as usize)),
        }
    }

    #[inline]
    pub fn buyer<'a>(&'a self, book: &'a Book, seat: Seat) -> Buyer<'a> {
        let mut chain = ArrayVec::new();
        let mut next = seat.order;
        while let Some(number) = next {
            match book.link(number) {
                Link::Previous(previous) => next = previous,
                Link::Ledger(ledger) => return Buyer::Regular(&self.ledgers[ledger as usize]),
            }
            chain.push(number);
        }
        Buyer::Casual(book, chain)
    }

    /// Takes in the order that `book` has just linked to `seat`'s.
    pub fn add(&mut self, book: &mut Book, seat: Seat, number: Number) {
        let Some(previous) = seat.order else {
            self.count += 1;
            return self.by_name.insert(seat.hash, number.index() as u32);
        };
        let ledger = match (book.link(previous), self.buyer(book, seat)) {
            (Link::Ledger(ledger), _) => ledger,
            (_, Buyer::Casual(_, chain)) if chain.is_full() => self.open_ledger(book, &chain),
            _ => {
                return self.by_name.replace(
                    seat.hash,
                    previous.index() as u32,
                    number.index() as u32,
                );
            }
        };
        self.move_to_ledger(book, number, ledger);
    }

    fn open_ledger(&mut self, book: &mut Book, newest_first: &[Number]) -> u32 {
        let ledger = self.ledgers.len() as u32;
        self.ledgers.push(Ledger::default());
        newest_first
            .iter()
            .rev()
            .for_each(|&number| self.move_to_ledger(book, number, ledger));
        ledger
    }

    fn move_to_ledger(&mut self, book: &mut Book, number: Number, ledger: u32) {
        book.set_link(number, Link::Ledger(ledger));
        self.ledgers[ledger as usize].enter(&book.order(number), None);
    }

    /// Follows an order into the state that it shows now.
    pub fn follow(&mut self, link: Link, order: &Order, from: State) {
        if let Link::Ledger(ledger) = link {
            self.ledgers[ledger as usize].enter(order, Some(from));
        }
    }

    pub fn heap_bytes(&self) -> usize {
        let ledgers: usize = self.ledgers.iter().map(Ledger::heap_bytes).sum();
        self.by_name.heap_bytes() + self.ledgers.heap_bytes() + ledgers
    }
}

/// One user's orders. A user who has none is a casual buyer with an empty chain.
pub enum Buyer<'a> {
    /// Their orders, newest first.
    Casual(&'a Book, ArrayVec<Number, CHAIN_ORDERS_MAX>),
    Regular(&'a Ledger),
}

impl Buyer<'_> {
    /// Their units of one item, or of all.
    #[inline]
    pub fn units(&self, item: Option<u32>) -> Units {
        match (self, item) {
            (Self::Regular(ledger), None) => ledger.units,
            (Self::Regular(ledger), Some(item)) => {
                ledger.units_by_item.get(&item).copied().unwrap_or_default()
            }
            (Self::Casual(book, chain), _) => {
                let mut units = Units::default();
                for &number in chain {
                    let Order { state, placed, .. } = book.order(number);
                    let count = item
                        .map_or_else(|| placed.lines.units(), |item| placed.lines.units_of(item));
                    units.count(count, None, state);
                }
                units
            }
        }
    }

    pub fn newest_live(&self, except: &[Hold]) -> Option<Number> {
        let counts = |number: &Number| except.iter().all(|(_, other)| other != number);
        match self {
            Self::Casual(book, chain) => chain
                .iter()
                .copied()
                .filter(counts)
                .find(|&n| book.state(n).is_live()),
            Self::Regular(ledger) => ledger.live.iter().rev().copied().find(counts),
        }
    }

    /// No older unnamed order can be live: only this one can be addressed.
    pub fn newest_unnamed(&self) -> Option<Number> {
        match self {
            Self::Casual(book, chain) => chain
                .iter()
                .copied()
                .find(|&n| book.order(n).placed.id.is_none()),
            Self::Regular(ledger) => ledger.newest_unnamed,
        }
    }

    pub fn nth_newest(&self, n: usize) -> Option<Number> {
        match self {
            Self::Casual(_, chain) => chain.get(n).copied(),
            Self::Regular(ledger) => Some(ledger.orders[(ledger.orders.len() - 1).checked_sub(n)?]),
        }
    }

    /// One batch of their overdue holds, the earliest first.
    pub fn overdue(&self, now: UnixMs, except: Option<Number>) -> ArrayVec<Hold, WRITE_BATCH_MAX> {
        let wanted = |&(_, number): &Hold| Some(number) != except;
        match self {
            Self::Casual(book, chain) => {
                let holds = chain
                    .iter()
                    .filter_map(|&n| Some((book.order(n).held_until()?, n)));
                let mut overdue: ArrayVec<_, _> =
                    holds.filter(|hold| hold.0 <= now).filter(wanted).collect();
                overdue.sort_unstable();
                overdue
            }
            Self::Regular(ledger) => {
                let overdue = ledger
                    .holds
                    .iter()
                    .copied()
                    .take_while(|hold| hold.0 <= now);
                overdue.filter(wanted).take(WRITE_BATCH_MAX).collect()
            }
        }
    }
}
