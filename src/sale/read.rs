//! Listing orders and events.

use super::apply::Id;
use super::record::{ItemSet, Record, RulesSet};
use super::store::Position;
use super::wire::Reader;
use super::{Cursor, EventKind, Name, Number, Order, Sale, State, Target, UnixMs};

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Rules(RulesSet),
    Item(ItemSet<'a>),
    Voided {
        at: UnixMs,
        id: Name<'a>,
    },
    /// `order` is as it was just after.
    Order {
        at: UnixMs,
        from: Option<State>,
        order: Order<'a>,
    },
}

/// A reader has seen events that this copy of the sale does not have.
#[derive(Clone, Debug)]
pub struct Lost {
    /// The last event that both have.
    pub shared: Cursor,
    /// Whether this copy has nothing past that, and so may merely be behind.
    pub may_catch_up: bool,
}

impl Event<'_> {
    pub fn kind(&self) -> EventKind {
        match self {
            Self::Rules(_) => EventKind::Rules,
            Self::Item(_) => EventKind::Item,
            Self::Voided { .. } => EventKind::Voided,
            Self::Order { order, .. } => EventKind::Order(order.state),
        }
    }

    pub fn at(&self) -> UnixMs {
        match *self {
            Self::Rules(RulesSet { at, .. }) | Self::Item(ItemSet { at, .. }) => at,
            Self::Voided { at, .. } | Self::Order { at, .. } => at,
        }
    }
}

impl Sale {
    /// The orders that match all of `filter`, newest first, after the first `offset`.
    pub fn orders(&self, filter: Target, offset: usize) -> impl Iterator<Item = Order<'_>> {
        let by_id = filter.id.map(|id| match self.look_up_id(id.hashed()) {
            Id::Order(number) => Some(number).filter(|_| {
                filter
                    .user
                    .is_none_or(|user| user == self.order(number).placed.user)
            }),
            Id::Free | Id::Voided => None,
        });
        let buyer = filter.user.map(|user| self.buyer(user));
        let nth_newest = move |n: usize| match (by_id, &buyer) {
            (Some(found), _) => found.filter(|_| n == 0),
            (None, Some(buyer)) => buyer.nth_newest(n),
            (None, None) => self
                .order_count()
                .checked_sub(n + 1)
                .map(Number::from_index),
        };
        (offset..usize::MAX)
            .map_while(nth_newest)
            .map(|number| self.order(number))
    }

    /// The events after a reader's place, if all that it has seen is still this sale's history.
    pub fn events_after(&self, cursor: &Cursor) -> Result<impl Iterator<Item = Event<'_>>, Lost> {
        let (seq, shared) = (cursor.seq(), self.history.shared_with(cursor));
        if shared < seq {
            let may_catch_up = shared == self.event_count();
            return Err(Lost {
                shared: self.cursor(shared),
                may_catch_up,
            });
        }
        Ok(self
            .history
            .mark_after(seq)
            .into_iter()
            .flat_map(move |(mark, events_before)| {
                self.events_from(mark.position, mark.orders_before)
                    .skip((seq - events_before) as usize)
            }))
    }

    /// The place just after event `seq`.
    pub fn cursor(&self, seq: u64) -> Cursor {
        self.history.cursor(seq)
    }

    fn events_from(
        &self,
        position: Position,
        mut orders_before: usize,
    ) -> impl Iterator<Item = Event<'_>> {
        self.book
            .log
            .runs_from(position)
            .flat_map(records)
            .filter_map(move |record| match record {
                Record::Epoch(_) => None,
                Record::Rules(set) => Some(Event::Rules(set)),
                Record::Item(set) => Some(Event::Item(set)),
                Record::Voided { at, id } => Some(Event::Voided { at, id }),
                Record::Moved(moved) => {
                    let order = Order {
                        state: moved.to,
                        ..self.order(moved.number)
                    };
                    Some(Event::Order {
                        at: moved.at,
                        from: Some(moved.from),
                        order,
                    })
                }
                Record::Placed(placed) => {
                    let order = Order {
                        number: Number::from_index(orders_before),
                        state: State::Placed,
                        placed,
                    };
                    orders_before += 1;
                    Some(Event::Order {
                        at: placed.at,
                        from: None,
                        order,
                    })
                }
            })
    }
}

/// The records in a run of the sale's own log.
pub(super) fn records(run: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let mut input = Reader::new(run);
    std::iter::from_fn(move || Record::read(&mut input))
}
