//! The table of orders, by number. A row is a head of five bytes, then the order's body.
//!
//! ```text
//! head     (depth << 27 | link):4 marks:1
//! marks    is_closed << 4 | is_addressable << 3 | state
//! ```

use crate::sale::format::{names_in, read_body};
use crate::sale::limits::CHAIN_STEPS_MAX;
use crate::sale::store::{Reader, Table, widen};
use crate::sale::terms::{Name, Number, Order, State};

const HEAD_BYTES: usize = 5;
const LINK_BITS: u32 = 27;
pub const LINK_MAX: u32 = (1 << LINK_BITS) - 1;
const _: () = assert!(CHAIN_STEPS_MAX < 1 << (u32::BITS - LINK_BITS));

const STATE: u8 = 0x07;
const ADDRESSABLE: u8 = 0x08;
const CLOSED: u8 = 0x10;

/// How an order leads to the other orders of its user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// A walk from here takes `depth` steps of work. The one before, if any, is `back` numbers below.
    Chain {
        depth: u32,
        back: u32,
    },
    Account(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub link: Link,
    pub state: State,
    /// It is the unnamed order that its user's name stands for.
    pub is_addressable: bool,
    /// While a snapshot loads: its last event has come.
    pub is_closed: bool,
}

impl Head {
    #[inline(always)]
    fn pack(self) -> [u8; HEAD_BYTES] {
        let [a, b, c, d] = u32::to_le_bytes(match self.link {
            Link::Chain { depth, back } => depth << LINK_BITS | back,
            Link::Account(account) => account,
        });
        let marks =
            (u8::from(self.is_addressable) * ADDRESSABLE) | (u8::from(self.is_closed) * CLOSED);
        [a, b, c, d, marks | self.state as u8]
    }

    #[inline]
    fn unpack([a, b, c, d, marks]: [u8; HEAD_BYTES]) -> Self {
        let word = u32::from_le_bytes([a, b, c, d]);
        Self {
            link: match (word >> LINK_BITS, word & LINK_MAX) {
                (0, account) => Link::Account(account),
                (depth, back) => Link::Chain { depth, back },
            },
            state: State::ALL[usize::from(marks & STATE)],
            is_addressable: marks & ADDRESSABLE != 0,
            is_closed: marks & CLOSED != 0,
        }
    }
}

/// An order that has been found but not read.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub number: Number,
    pub head: Head,
    pub body: &'a [u8],
}

impl<'a> Row<'a> {
    #[inline]
    fn new((number, bytes): (u64, &'a [u8])) -> Self {
        let (head, body) = bytes.split_first_chunk().expect("every row has a head");
        Self {
            number: Number(number),
            head: Head::unpack(*head),
            body,
        }
    }

    #[inline]
    pub fn order(&self) -> Order<'a> {
        Order {
            number: self.number,
            state: self.head.state,
            body: read_body(&mut Reader::new(self.body)).expect("a row holds a body"),
        }
    }

    /// Its user and its id.
    #[inline]
    pub fn names(&self) -> (Name<'a>, Option<Name<'a>>) {
        names_in(self.body).expect("a row holds a body")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Orders {
    table: Table,
    highest: Number,
}

impl Orders {
    #[inline]
    pub fn kept(&self) -> usize {
        self.table.len()
    }

    pub fn highest(&self) -> Number {
        self.highest
    }

    #[inline]
    pub fn find(&self, number: Number) -> Option<Row<'_>> {
        Some(Row::new((number.0, self.table.get(number.0)?)))
    }

    #[inline]
    pub fn row(&self, number: Number) -> Row<'_> {
        self.find(number).expect("the order is kept")
    }

    /// The order that a value in an index stands for. It skips the gaps between kept orders, so that
    /// a high number costs nothing.
    #[inline(never)]
    pub fn resolve(&self, low: u32, is_it: impl Fn(&Row) -> bool) -> Option<Row<'_>> {
        let mut last = self.highest.0;
        loop {
            let number = widen(low, 1..=last).next()?;
            if let Some(row) = self.find(Number(number)).filter(&is_it) {
                return Some(row);
            }
            last = self.table.reach_below(number)?;
        }
    }

    pub fn rows_from(&self, first: Number) -> impl Iterator<Item = Row<'_>> {
        self.table.rows_from(first.0).map(Row::new)
    }

    pub fn rows_back(&self, skipped: usize) -> impl Iterator<Item = Row<'_>> {
        self.table.rows_back(skipped).map(Row::new)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, number: Number, head: Head, body: &[u8]) {
        self.table.push(number.0, head.pack(), body);
        self.highest = number;
    }

    #[inline]
    pub(super) fn change_head(&mut self, number: Number, change: impl FnOnce(&mut Head)) {
        let bytes = self.table.head_mut(number.0);
        let mut head = Head::unpack(*bytes);
        change(&mut head);
        *bytes = head.pack();
    }

    pub(super) fn replace(&mut self, number: Number, head: Head, body: &[u8]) {
        self.table.replace(number.0, head.pack(), body);
    }

    pub(super) fn remove(&mut self, number: Number) {
        self.table.remove(number.0);
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.table.heap_bytes()
    }
}
