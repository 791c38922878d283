//! The running counts behind `INFO seckill`.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::sale::{Answer, EventKind, Sale, Tally};

/// Only the server's own thread counts, so this needs no locked instruction.
pub struct Counter(AtomicU64);

static ANSWERS: [Counter; Answer::ALL.len()] = [const { Counter::new() }; _];
static EVENTS: [Counter; EventKind::ALL.len()] = [const { Counter::new() }; _];
pub static NOREPLICAS: Counter = Counter::new();
pub static UNSURE: Counter = Counter::new();
static CENSUS: [AtomicU64; 5] = [const { AtomicU64::new(0) }; _];

impl Counter {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn add(&self, count: u64) {
        self.0
            .store(self.get().wrapping_add(count), Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

pub fn count_answers(answers: &[Answer]) {
    for &answer in answers {
        ANSWERS[answer as usize].add(1);
    }
}

pub fn count_events(tally: &Tally) {
    for (kind, count) in tally.iter() {
        EVENTS[kind.index()].add(count.into());
    }
}

pub fn answers(answer: Answer) -> u64 {
    ANSWERS[answer as usize].get()
}

pub fn events(kind: EventKind) -> u64 {
    EVENTS[kind.index()].get()
}

/// What is in memory now: in one sale, or in all of them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Census {
    pub sales: u64,
    pub damaged_sales: u64,
    pub frozen_sales: u64,
    pub unlogged_freezes: u64,
    pub waiting_orders: u64,
}

impl Census {
    pub fn of(sale: &Sale) -> Self {
        Self {
            sales: 1,
            damaged_sales: sale.is_damaged().into(),
            frozen_sales: sale.rules().frozen.into(),
            unlogged_freezes: sale.owes_freeze().into(),
            waiting_orders: sale.waiting_count(),
        }
    }

    pub fn of_all() -> Self {
        let [
            sales,
            damaged_sales,
            frozen_sales,
            unlogged_freezes,
            waiting_orders,
        ] = CENSUS.each_ref().map(|count| count.load(Ordering::Relaxed));
        Self {
            sales,
            damaged_sales,
            frozen_sales,
            unlogged_freezes,
            waiting_orders,
        }
    }

    fn counts(self) -> [u64; 5] {
        [
            self.sales,
            self.damaged_sales,
            self.frozen_sales,
            self.unlogged_freezes,
            self.waiting_orders,
        ]
    }

    /// Replaces one sale's share of the whole. Any thread may do that.
    #[inline]
    pub fn update(&mut self, new: Self) {
        if *self != new {
            for ((whole, old), new) in CENSUS.iter().zip(self.counts()).zip(new.counts()) {
                if new != old {
                    whole.fetch_add(new.wrapping_sub(old), Ordering::Relaxed);
                }
            }
            *self = new;
        }
    }
}
