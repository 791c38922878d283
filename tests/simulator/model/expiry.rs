//! Which overdue holds a write records before it decides.
//!
//! The contract promises only the addressed order and a bounded batch, the user's first. The sizes
//! and the order here are the module's choice; they must be known to predict a reply.

use super::state::{Order, Sale, State};
use crate::request::Request;

const WRITE_BATCH: usize = 32;
const SWEEP_BATCH: usize = 256;

impl Sale {
    pub(super) fn record_overdue(&mut self, request: &Request, now: u64) {
        let address = request.address();
        let addressed = self.addressed(&address).cloned();
        self.expire(overdue(addressed.iter(), now).collect());

        if let Some(user) = address.user.or(addressed.map(|order| order.user)) {
            let mut own: Vec<_> = overdue(self.orders_of(&user), now).collect();
            own.sort();
            own.truncate(WRITE_BATCH);
            self.expire(own);
        }

        let batch = match request {
            Request::Sweep => SWEEP_BATCH,
            _ => WRITE_BATCH,
        };
        let mut others: Vec<_> = overdue(self.held_orders(), now).take(batch).collect();
        others.sort();
        self.expire(others);
    }

    fn expire(&mut self, holds: Vec<(u64, usize)>) {
        for (deadline, number) in holds {
            self.move_order(number, State::Expired, deadline);
        }
    }

    fn held_orders(&self) -> impl Iterator<Item = &Order> {
        self.holds.iter().map(|&at| &self.orders[at])
    }

    pub fn next_deadline(&self) -> Option<u64> {
        self.held_orders().filter_map(|order| order.deadline).min()
    }

    pub fn backlog(&self, now: u64) -> usize {
        overdue(self.held_orders(), now).count()
    }
}

/// The deadline and number of each overdue order.
fn overdue<'a>(
    orders: impl Iterator<Item = &'a Order>,
    now: u64,
) -> impl Iterator<Item = (u64, usize)> {
    let due = orders.filter(move |order| order.is_overdue(now));
    due.filter_map(|order| Some((order.deadline?, order.number)))
}
