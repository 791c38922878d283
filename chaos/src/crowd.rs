//! Buyers who pay, cancel or walk away, and write down every answer.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Instant;

use fastrand::Rng;
use testkit::{Answer, PATIENCE};

use crate::link::Link;
use crate::sales::{HOLD_MS, ITEMS};
use crate::{
    Ack, Action, Exchange, Purchase, Reply, Request, SALES, Sale, Trade, sleep_ms, text, wait_until,
};

const BUYERS: usize = 6;
/// Between a buyer's orders. It bounds the load: 300 orders a second from the whole crowd.
const THINK_MS: u64 = 20;

#[derive(Default)]
struct Notes {
    /// In the order of asking.
    history: Vec<Exchange>,
    wins: u64,
    /// Attempts that had to be sent again, by error code.
    setbacks: BTreeMap<String, u64>,
}

#[derive(Default)]
struct Shared {
    notes: Mutex<Notes>,
    labels: AtomicU64,
    leaving: AtomicBool,
}

impl Shared {
    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().expect("no buyer panics while it writes")
    }
}

pub struct Crowd {
    shared: Arc<Shared>,
    organiser: Caller,
    buyers: Vec<JoinHandle<()>>,
}

impl Crowd {
    /// Opens the sales and starts buying.
    pub fn gather(ports: &[u16], ack: Ack, rng: &mut Rng) -> Self {
        let shared = Arc::<Shared>::default();
        let caller = || Caller {
            link: Link::new(ports.to_vec(), ack),
            shared: shared.clone(),
        };
        let mut organiser = caller();
        for sale in SALES {
            let answers = organiser.insist(sale, &sale.opening());
            assert!(
                answers.iter().flatten().all(Result::is_ok),
                "{} did not open: {answers:?}",
                sale.key
            );
        }
        let start = |_| {
            let buyer = Buyer {
                caller: caller(),
                rng: rng.fork(),
                unpaid: None,
            };
            std::thread::spawn(|| buyer.shop())
        };
        let buyers = (0..BUYERS).map(start).collect();
        Self {
            shared,
            organiser,
            buyers,
        }
    }

    /// Imports orders into `sale` with these deadlines and this much `DATA`, cancelling them if asked.
    pub(crate) fn import(
        &mut self,
        sale: Sale,
        deadlines: &[u64],
        data_bytes: usize,
        cancel: bool,
    ) {
        let item = if sale.trade == Trade::Held {
            ITEMS[0]
        } else {
            ""
        };
        let mut requests = Vec::new();
        for &until in deadlines {
            let label = format!("i{}", self.organiser.serial());
            let lines = [(item.to_owned(), 1)].into();
            let purchase = Purchase {
                user: label.clone(),
                lines,
                data: format!("{label:.<data_bytes$}"),
            };
            requests.push(Request {
                sale,
                label: label.clone(),
                action: Action::Import { purchase, until },
            });
            requests.extend(cancel.then_some(Request {
                sale,
                label,
                action: Action::Cancel,
            }));
        }
        self.organiser.ask(sale, requests);
    }

    pub fn history(&self) -> Vec<Exchange> {
        self.shared.notes().history.clone()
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

struct Caller {
    link: Link,
    shared: Arc<Shared>,
}

impl Caller {
    fn serial(&self) -> u64 {
        self.shared.labels.fetch_add(1, Relaxed)
    }

    /// Resends until the answers are acknowledged, or the crowd leaves.
    fn insist(&mut self, sale: Sale, commands: &[String]) -> Option<Vec<Answer>> {
        let started = Instant::now();
        loop {
            let code = match self.link.attempt(sale.key, commands) {
                Ok(answers) => return Some(answers),
                Err(code) => code,
            };
            assert!(
                started.elapsed() < PATIENCE,
                "{} still meets {code}",
                commands[0]
            );
            *self.shared.notes().setbacks.entry(code).or_default() += 1;
            if self.shared.leaving.load(Relaxed) {
                return None;
            }
            sleep_ms(THINK_MS);
        }
    }

    /// Records the exchanges and gives the last one's word.
    fn ask(&mut self, sale: Sale, requests: Vec<Request>) -> String {
        let commands: Vec<_> = requests.iter().map(Request::command).collect();
        let first = {
            let history = &mut self.shared.notes().history;
            history.extend(requests.into_iter().map(|request| Exchange {
                request,
                reply: None,
            }));
            history.len() - commands.len()
        };
        let answers = self.insist(sale, &commands).unwrap_or_default();
        let Notes { history, wins, .. } = &mut *self.shared.notes();
        let mut word = String::new();
        for (exchange, answer) in history[first..].iter_mut().zip(answers) {
            word.clone_from(&exchange.reply.insert(to_reply(answer)).word);
            *wins +=
                u64::from(exchange.is_ok() && matches!(exchange.request.action, Action::Buy(_)));
        }
        word
    }
}

fn to_reply(answer: Answer) -> Reply {
    match answer.map(crate::details) {
        Ok(details) => Reply {
            word: text(details.get("status").unwrap_or(&details)).to_owned(),
            number: details["order"]["number"].as_u64(),
        },
        Err(word) => Reply { word, number: None },
    }
}

struct Buyer {
    caller: Caller,
    rng: Rng,
    /// An order to be paid at about its deadline, and when.
    unpaid: Option<(Sale, String, u64)>,
}

impl Buyer {
    fn shop(mut self) {
        let sales: Vec<_> = SALES
            .into_iter()
            .filter(|sale| sale.trade != Trade::Quiet)
            .collect();
        while !self.caller.shared.leaving.load(Relaxed) {
            let sale = sales[self.rng.usize(..sales.len())];
            self.visit(sale);
            if let Some((sale, label, _)) =
                self.unpaid.take_if(|(.., due)| *due <= testkit::now_ms())
            {
                let late = self.rng.bool();
                self.ask(sale, &label, Action::Confirm { late });
            }
            sleep_ms(THINK_MS);
        }
    }

    fn visit(&mut self, sale: Sale) {
        let serial = self.caller.serial();
        let label = format!("o{serial}");
        let purchase = self.choose(sale, serial, &label);
        let items: Vec<_> = purchase.lines.keys().cloned().collect();
        if sale.trade == Trade::Held && self.rng.u8(..30) == 0 {
            // The cancellation overtakes its purchase.
            self.ask(sale, &label, Action::Cancel);
        }
        match self.ask(sale, &label, Action::Buy(purchase)).as_str() {
            "OK" => self.settle(sale, label),
            "SOLD_OUT" | "ALL_HELD" | "NOT_ENOUGH" => {
                let item = items[self.rng.usize(..items.len())].clone();
                self.ask(
                    sale,
                    &format!("r{serial}"),
                    Action::Restock { item, units: 3 },
                );
            }
            _ => {}
        }
    }

    fn choose(&mut self, sale: Sale, serial: u64, label: &str) -> Purchase {
        let data = format!("cart-{serial}");
        if sale.trade == Trade::Plain {
            return Purchase {
                user: label.to_owned(),
                lines: [(String::new(), 1)].into(),
                data,
            };
        }
        // A few users at a time, shared by all buyers, so that they race each other to the limit.
        let user = format!("u{}", serial / 8 + self.rng.u64(..3));
        let line = |_| {
            (
                ITEMS[self.rng.usize(..ITEMS.len())].to_owned(),
                self.rng.u64(1..=2),
            )
        };
        Purchase {
            user,
            lines: (0..2).map(line).collect(),
            data,
        }
    }

    fn settle(&mut self, sale: Sale, label: String) {
        let confirm = Action::Confirm { late: false };
        let steps = match self.rng.u8(..10) {
            0..3 => vec![confirm],
            3 => vec![confirm, Action::Refund],
            4 => vec![Action::Cancel],
            5..7 => {
                let due = testkit::now_ms() + self.rng.u64(HOLD_MS - 30..HOLD_MS + 30);
                self.unpaid.get_or_insert((sale, label, due));
                return;
            }
            _ => return,
        };
        for step in steps {
            self.ask(sale, &label, step);
        }
    }

    fn ask(&mut self, sale: Sale, label: &str, action: Action) -> String {
        self.caller.ask(
            sale,
            vec![Request {
                sale,
                label: label.to_owned(),
                action,
            }],
        )
    }
}
