//! One run: a primary, two replicas, an unreliable network and an unsteady clock.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use serde_json::Value;

use crate::audit;
use crate::model::Sale;
use crate::node::{Change, Node, Snapshot};
use crate::reader::Reader;
use crate::request::{Request, Verb};
use crate::workload::{Shape, Workload};

const KEYS: [&str; 2] = ["sale", "copy"];
const START_MS: u64 = 1_800_000_000_000;

/// How often each answer and situation came up.
pub type Tally = BTreeMap<String, u64>;

pub struct World<'a> {
    rng: Rng,
    workload: Workload,
    primary: Node,
    /// Gets each change at once.
    mirror: Node,
    /// Gets changes late, and is the one that a failover promotes.
    laggard: Node,
    lag: VecDeque<Change>,
    /// Requests that will arrive late, or for a second time.
    in_flight: Vec<Request>,
    backup: Option<Box<Snapshot>>,
    /// One for each key, at the end of its log after every step.
    auditors: [Reader; 2],
    /// Old cursors, which are tried on any key of any server.
    stragglers: [Reader; 4],
    tally: &'a mut Tally,
}

impl<'a> World<'a> {
    pub fn new(seed: u64, tally: &'a mut Tally) -> Self {
        let mut rng = Rng::with_seed(seed);
        let shape = Shape::of(seed, &mut rng);
        let mut primary = Node::new(&mut rng, START_MS);
        Self {
            workload: Workload::new(shape, rng.fork()),
            rng,
            mirror: primary.reloaded(true),
            laggard: primary.reloaded(true),
            primary,
            lag: VecDeque::new(),
            in_flight: Vec::new(),
            backup: None,
            auditors: std::array::from_fn(|_| Reader::new()),
            stragglers: std::array::from_fn(|_| Reader::new()),
            tally,
        }
    }

    pub fn run(mut self) {
        self.open(KEYS[0]);
        self.rush(KEYS[0]);
        let orders = self.primary.model.sales.values().map(|s| s.orders.len());
        if orders.max() > Some(3200) {
            self.note("thousands of orders");
        }
        for _ in 0..self.workload.shape.steps {
            let key = KEYS[usize::from(self.rng.u8(..12) == 0)];
            self.step(key);
            self.audit(key);
        }
        for key in KEYS {
            self.audit(key);
            audit::orders_match_the_log(&mut self.primary, key);
        }
    }

    fn step(&mut self, key: &'static str) {
        if !self.primary.model.sales.contains_key(key) && self.rng.u8(..4) == 0 {
            return self.open(key);
        }
        match self.rng.u8(..100) {
            0..53 => self.send(key),
            53..58 => self.squeeze(key),
            58..66 if !self.in_flight.is_empty() => {
                let late = self.rng.usize(..self.in_flight.len());
                let request = self.in_flight.swap_remove(late);
                self.deliver_and_check_limits(key, &request);
            }
            58..68 => self.rush(key),
            68..78 => self.move_clock(key),
            78..84 => self.read_old_cursor(),
            84..89 => self.read_replica(key),
            89..95 => {
                let arrived = self.rng.usize(..=self.lag.len());
                let changes = self.lag.drain(..arrived);
                changes.for_each(|change| self.laggard.follow(&change));
            }
            _ => self.upset(key),
        }
    }

    fn audit(&mut self, key: &'static str) {
        audit::stock_is_conserved(&mut self.primary, key);
        let same = self.mirror.module.save(key) == self.primary.module.save(key);
        assert!(same, "the replica's {key} is not the primary's");
        self.auditors[usize::from(key != KEYS[0])].catch_up(&mut self.primary, key);
    }

    fn open(&mut self, key: &'static str) {
        for request in self.workload.opening() {
            self.deliver(key, &request);
        }
    }

    /// Many buyers at nearly one time, whose holds will fall due together.
    fn rush(&mut self, key: &'static str) {
        let most = self.workload.shape.rush_max;
        let orders = self.primary.model.sales.get(key).map(|s| s.orders.len());
        let buyers = match orders {
            Some(0) => most,
            _ => self.rng.usize(..=most.min(150)),
        };
        for _ in 0..buyers {
            self.primary.module.now_ms += u64::from(self.rng.usize(..most) < 3);
            let request = self.workload.newcomer(self.primary.module.now_ms);
            self.deliver(key, &request);
        }
    }

    fn squeeze(&mut self, key: &'static str) {
        let request = self.workload.newcomer(self.primary.module.now_ms);
        self.deliver(key, &request);
        let sale = self.primary.model.sales.get(key);
        let Some((rules, walk)) = sale.and_then(|sale| self.workload.squeeze(sale)) else {
            return;
        };
        for request in rules {
            self.deliver(key, &request);
        }
        self.primary.module.now_ms += self.workload.shape.hold_ms * self.rng.u64(..3);
        for request in walk {
            self.deliver_and_check_limits(key, &request);
        }
    }

    fn send(&mut self, key: &'static str) {
        let missing = Sale::default();
        let sale = self.primary.model.sales.get(key).unwrap_or(&missing);
        let request = self.workload.request(sale, self.primary.module.now_ms);
        let (is_delayed, is_resent) = (self.rng.u8(..15) == 0, self.rng.u8(..8) == 0);
        if !is_delayed {
            self.deliver_and_check_limits(key, &request);
        }
        if is_delayed || is_resent {
            self.in_flight.push(request);
        }
    }

    fn deliver_and_check_limits(&mut self, key: &'static str, request: &Request) {
        let before = self.primary.model.log(key).len();
        let reply = self.deliver(key, request);
        let last = self.primary.model.log(key)[before..].last();
        let took_stock = last.is_some_and(|event| match request {
            Request::Buy(_) => event["type"] == "placed",
            Request::Settle(Verb::ConfirmLate, _) => {
                event["type"] == "confirmed" && event["from"] == "expired"
            }
            _ => false,
        });
        if took_stock {
            audit::limits_hold(&mut self.primary, key, &reply["order"]);
        }
    }

    fn deliver(&mut self, key: &'static str, request: &Request) -> Value {
        let before = self.primary.model.log(key).len();
        let reply = self.primary.ask(key, request);
        let events = self.primary.model.log(key)[before..].to_vec();
        let effects = self.primary.module.take_replicated();
        audit::replicates_as_promised(request, &reply, !events.is_empty(), !effects.is_empty());

        if request.is_write() {
            self.note(audit::word(&reply));
            let (now, sales) = (self.primary.module.now_ms, &self.primary.model.sales);
            if events.len() >= 32 && sales[key].backlog(now) > 0 {
                self.note("overdue holds left over");
            }
        }
        self.replicate(Change::Write {
            key,
            effects,
            events,
        });
        reply.unwrap_or_default()
    }

    fn replicate(&mut self, change: Change) {
        // An effect that read the replica's own clock would show.
        self.mirror.module.now_ms = START_MS + self.rng.u64(..1 << 32);
        self.mirror.follow(&change);
        self.lag.push_back(change);
    }

    /// Forwards, backwards, or to within a millisecond of a time that matters.
    fn move_clock(&mut self, key: &str) {
        let (now, span) = (self.primary.module.now_ms, self.workload.shape.hold_ms);
        let edge = self.primary.model.sales.get(key).and_then(|sale| {
            let of_items = sale.items.iter().map(|item| item.rules);
            let windows = (of_items.chain([sale.rules])).flat_map(|rules| [rules.start, rules.end]);
            let edges: Vec<_> = windows.chain([sale.next_deadline()]).flatten().collect();
            self.rng.choice(edges)
        });
        self.primary.module.now_ms = match (self.rng.u8(..10), edge) {
            (0..4, Some(edge)) => edge - self.rng.u64(..2),
            (4, _) => now - self.rng.u64(..=span),
            (5..7, _) => now + self.rng.u64(..=span / 4),
            _ => now + self.rng.u64(span..=span * 2),
        };
    }

    fn read_old_cursor(&mut self) {
        let straggler = &mut self.stragglers[self.rng.usize(..4)];
        if self.rng.u8(..3) == 0 {
            *straggler = self.auditors[0].clone();
        }
        let node = match self.rng.u8(..5) {
            0 => &mut self.mirror,
            1 | 2 => &mut self.laggard,
            _ => &mut self.primary,
        };
        let key = KEYS[usize::from(self.rng.u8(..5) == 0)];
        let outcome = straggler.read(node, key, self.rng.usize(1..80));
        self.note(outcome);
    }

    fn read_replica(&mut self, key: &'static str) {
        let skew = self.rng.u64(..=self.workload.shape.hold_ms) * self.rng.u64(..2);
        self.laggard.module.now_ms = self.primary.module.now_ms + skew;
        let missing = Sale::default();
        let sale = self.laggard.model.sales.get(key).unwrap_or(&missing);
        let request = self.workload.read(sale);
        let reply = self.laggard.ask(key, &request);
        reply.expect("a replica answers reads");
        audit::stock_is_conserved(&mut self.laggard, key);
    }

    /// What operators and failing machines do to a sale.
    fn upset(&mut self, key: &'static str) {
        let other = KEYS[usize::from(key == KEYS[0])];
        let has = |key| self.primary.model.sales.contains_key(key);
        let change = match self.rng.u8(..20) {
            0..5 => return self.fail_over(),
            5..7 if has(key) => Some(Change::Copy {
                from: key,
                to: other,
            }),
            7 if has(other) => Some(Change::Copy {
                from: other,
                to: key,
            }),
            8 => Some(Change::Delete(key)),
            9..11 => self.backup.take().map(Change::Restore),
            11..14 => return self.backup = self.primary.snapshot(key),
            14 => return self.mirror = self.mirror.reloaded(true),
            15 => return self.laggard = self.laggard.reloaded(true),
            _ => return self.primary = self.primary.reloaded(false),
        };
        if let Some(change) = change {
            self.primary.follow(&change);
            self.replicate(change);
            KEYS.into_iter().for_each(|key| self.audit(key));
        }
    }

    fn fail_over(&mut self) {
        let lost = self.rng.usize(..=self.lag.len().min(30));
        self.lag.truncate(self.lag.len() - lost);
        let changes = self.lag.drain(..);
        changes.for_each(|change| self.laggard.follow(&change));

        self.stragglers[self.rng.usize(..4)] = self.auditors[0].clone();
        self.laggard.module.now_ms = self.primary.module.now_ms;
        self.laggard.module.is_replica = false;
        self.mirror = self.laggard.reloaded(true);
        let successor = self.laggard.reloaded(true);
        self.primary = std::mem::replace(&mut self.laggard, successor);
        self.note("failover");
        KEYS.into_iter().for_each(|key| self.audit(key));
    }

    fn note(&mut self, what: &str) {
        *self.tally.entry(what.into()).or_default() += 1;
    }
}
