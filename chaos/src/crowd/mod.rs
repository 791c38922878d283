//! Buyers who write down every answer, and the organiser who opens the sales for them.

mod buyer;
mod caller;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use fastrand::Rng;

use crate::link::IMPATIENCE;
use crate::{
    Action, Directory, Exchange, Method, Picks, Purchase, Request, SALES, Sale, wait_until,
};
use buyer::Buyer;
pub(crate) use caller::Lot;
use caller::{Caller, Shared};

const BUYERS: usize = 6;

pub struct Crowd {
    directory: Arc<Directory>,
    shared: Arc<Shared>,
    organiser: Caller,
    buyers: Vec<JoinHandle<()>>,
}

impl Crowd {
    /// Opens the sales. Where a crash can lose orders, the buyers must leave `FROZEN` to the module.
    pub fn gather(directory: &Arc<Directory>, may_stop: bool) -> Self {
        let shared = Arc::new(Shared {
            may_stop,
            ..Shared::default()
        });
        let mut crowd = Self {
            organiser: Caller::new(directory, &shared),
            directory: directory.clone(),
            shared,
            buyers: Vec::new(),
        };
        for sale in SALES {
            (sale.opening().into_iter()).for_each(|command| crowd.set_up(sale, command));
        }
        crowd
    }

    pub fn start_buying(&mut self, rng: &mut Rng) {
        for number in 0..BUYERS {
            let mut caller = Caller::new(&self.directory, &self.shared);
            if number % 2 == 1 {
                caller.link.timeout = IMPATIENCE;
            }
            let buyer = Buyer::new(number, caller, rng.fork());
            self.buyers.push(std::thread::spawn(|| buyer.shop()));
        }
    }

    pub(crate) fn set_up(&mut self, sale: Sale, command: String) {
        let (answers, resent) = self.organiser.insist(sale, std::slice::from_ref(&command));
        assert!(
            answers == [Ok("OK".into())] || resent && answers == [Ok("EXISTS".into())],
            "{command} gave {answers:?}"
        );
    }

    /// Lifts a freeze of the module's, and writes that one down as if it had been asked for.
    pub(crate) fn thaw(&mut self, sale: Sale) {
        self.shared.notes().history.push(Exchange {
            request: Request::new(sale, "", Action::Freeze(true)),
            reply: None,
        });
        (self.organiser).ask(vec![Request::new(sale, "", Action::Freeze(false))]);
    }

    /// A plain crowd has no named units, stops no sale, bans nobody and trims nothing. It gives no `PAYMENT`, `NUMBER` or
    /// `ONTIME`, and leaves nothing about a payment to a default.
    pub fn set_plain(&self, is_plain: bool) {
        self.shared.is_plain.store(is_plain, Relaxed);
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.shared.is_plain.load(Relaxed)
    }

    /// From now on, a buyer who finds the raffle full closes its entries and draws.
    pub fn allow_draw(&self) {
        self.shared.may_draw.store(true, Relaxed);
    }

    /// Lets the buyers trim a sale up to this cursor, which stands for the event `seq`.
    pub(crate) fn allow_trim(&self, sale: Sale, cursor: &str, seq: usize) {
        let archived = &mut self.shared.notes().archived;
        archived.insert(sale.key, (cursor.to_owned(), seq));
    }

    pub(crate) fn offer(&self, lot: Lot) {
        self.shared.notes().lot = Some(lot);
    }

    /// Brings in orders for one unit of `item` each, with this much `DATA`. It takes several
    /// connections, since each answer waits for the replicas.
    pub(crate) fn bring_in(&self, orders: &[(Sale, Method)], item: &str, data_bytes: usize) {
        let send = |orders: &[(Sale, Method)]| {
            let mut caller = Caller::new(&self.directory, &self.shared);
            for &(sale, method) in orders {
                let label = format!("i{}", caller.serial());
                let purchase = Purchase {
                    user: label.clone(),
                    lines: [(item.to_owned(), 1)].into(),
                    picks: Picks::First,
                    data: format!("{label:.<data_bytes$}"),
                };
                caller.ask(vec![Request::new(
                    sale,
                    &label,
                    Action::Place(method, purchase),
                )]);
            }
        };
        std::thread::scope(|scope| {
            for share in orders.chunks(6) {
                scope.spawn(|| send(share));
            }
        });
    }

    pub fn history(&self) -> Vec<Exchange> {
        self.shared.notes().history.clone()
    }

    /// How many exchanges so far are of a kind.
    pub fn count(&self, is_it: impl Fn(&Exchange) -> bool) -> usize {
        let history = &self.shared.notes().history;
        history.iter().filter(|exchange| is_it(exchange)).count()
    }

    /// Every request so far, with only the replies of an earlier history: what to hold against a
    /// copy of the data that was taken in between.
    pub fn history_as_of(&self, earlier: &[Exchange]) -> Vec<Exchange> {
        let later = self.history().into_iter().skip(earlier.len());
        let unanswered = later.map(|exchange| Exchange {
            reply: None,
            ..exchange
        });
        earlier.iter().cloned().chain(unanswered).collect()
    }

    pub fn setbacks(&self) -> BTreeMap<String, u64> {
        self.shared.notes().setbacks.clone()
    }

    /// Waits until this many more purchases are acknowledged.
    pub fn wait_for_wins(&self, count: u64) {
        let goal = self.shared.notes().wins + count;
        wait_until("the crowd wins orders", || self.shared.notes().wins >= goal);
    }

    /// Waits until the crowd has had to resend because of `code`, once more than so far.
    pub(crate) fn wait_for_setback(&self, code: &str) {
        let count = || self.shared.notes().setbacks.get(code).copied();
        let before = count();
        wait_until(&format!("the crowd meets {code}"), || count() > before);
    }

    /// Returns when the last buyer has left.
    pub fn disperse(&mut self) {
        self.shared.leaving.store(true, Relaxed);
        let failures = self
            .buyers
            .drain(..)
            .filter_map(|buyer| buyer.join().err())
            .count();
        assert!(
            failures == 0 || std::thread::panicking(),
            "{failures} buyers gave up"
        );
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        self.disperse();
    }
}
