//! Appending a record, and the lookups by name that appending feeds. Nothing here can fail: a record
//! has been decided or checked before it comes.

use super::buyers::{Buyer, Seat};
use super::history::Mark;
use super::items::Pile;
use super::record::{ItemSet, Moved, Record};
use super::store::{Address, Hash, Position};
use super::{Hashed, Name, Number, Order, Placed, Sale, State};

/// What an order id stands for in a sale.
#[derive(Clone, Copy, Debug)]
pub(super) enum Id {
    Free,
    Order(Number),
    Voided,
}

impl Sale {
    pub(super) fn buyer(&self, user: Name) -> Buyer<'_> {
        self.buyers
            .buyer(&self.book, self.buyers.seat(&self.book, user.hashed()))
    }

    pub(super) fn look_up_id(&self, Hashed { name: id, hash }: Hashed) -> Id {
        let number = |index: u32| Number::from_index(index as usize);
        if let Some(index) = self.order_ids.find(hash, |index| {
            self.order(number(index)).placed.id == Some(id)
        }) {
            return Id::Order(number(index));
        }
        let voids = |at| matches!(self.book.record(Address(at)), Record::Voided { id: other, .. } if other == id);
        self.voided_ids
            .find(hash, voids)
            .map_or(Id::Free, |_| Id::Voided)
    }

    /// The change that a `STOCK.ADD` with this id made.
    pub(super) fn look_up_restock(&self, id: Name) -> Option<ItemSet<'_>> {
        let set_at = |at| match self.book.record(Address(at)) {
            Record::Item(set) if set.restock_id == Some(id) => Some(set),
            _ => None,
        };
        self.restock_ids
            .find(Hash::of(id.bytes()), |at| set_at(at).is_some())
            .and_then(set_at)
    }

    /// Appends a record, given with its encoding.
    pub(super) fn append(&mut self, record: &Record, bytes: &[u8]) {
        match *record {
            Record::Epoch(id) => {
                self.book.log.append(bytes);
                self.history.begin_epoch(id);
            }
            Record::Rules(set) => {
                self.log_event(bytes);
                (self.version, self.rules) = (set.version, set.rules);
            }
            Record::Item(set) => {
                let position = self.log_event(bytes);
                self.version = set.version;
                self.items.set(set.name, set.total, set.gate);
                if let Some(id) = set.restock_id {
                    self.restock_ids
                        .insert(Hash::of(id.bytes()), position.address().0);
                }
            }
            Record::Voided { id, .. } => {
                let position = self.log_event(bytes);
                self.voided_ids
                    .insert(Hash::of(id.bytes()), position.address().0);
            }
            Record::Moved(moved) => {
                self.log_event(bytes);
                self.move_order(moved);
            }
            Record::Placed(ref placed) => {
                let seat = self.buyers.seat(&self.book, placed.user.hashed());
                self.append_order(
                    placed,
                    bytes,
                    seat,
                    placed.id.map(|id| Hash::of(id.bytes())),
                );
            }
        }
    }

    /// Appends an order whose user and id have been looked up already.
    pub(super) fn append_order(
        &mut self,
        placed: &Placed,
        bytes: &[u8],
        seat: Seat,
        id: Option<Hash>,
    ) -> Number {
        let address = self.log_event(bytes).address();
        let number = self.book.add(address, placed, seat.order);
        self.buyers.add(&mut self.book, seat, number);
        if let Some(hash) = id {
            self.order_ids.insert(hash, number.index() as u32);
        }
        let pile = Pile::of(&Order {
            number,
            state: State::Placed,
            placed: *placed,
        });
        self.items.shift(placed.lines, Pile::Available, pile);
        number
    }

    fn move_order(
        &mut self,
        Moved {
            number, from, to, ..
        }: Moved,
    ) {
        let before = self.book.order(number);
        debug_assert!(before.state == from && from.leads_to(to));
        let after = Order {
            state: to,
            ..before
        };
        self.items
            .shift(before.placed.lines, Pile::of(&before), Pile::of(&after));
        self.buyers.follow(self.book.link(number), &after, from);
        self.book.set_state(number, to, before.held_until());
    }

    fn log_event(&mut self, bytes: &[u8]) -> Position {
        let position = self.book.log.append(bytes);
        self.history.add_event(Mark {
            position,
            orders_before: self.book.count(),
        });
        position
    }
}
