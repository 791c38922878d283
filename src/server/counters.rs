//! The running counts behind `INFO seckill`.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::sale::{Answer, EventKind, Sale, Tally};

static ANSWERS: [AtomicU64; Answer::ALL.len()] = [const { AtomicU64::new(0) }; _];
static EVENTS: [AtomicU64; EventKind::ALL.len()] = [const { AtomicU64::new(0) }; _];
static SALES: AtomicU64 = AtomicU64::new(0);
static DAMAGED_SALES: AtomicU64 = AtomicU64::new(0);
static WAITING_ORDERS: AtomicU64 = AtomicU64::new(0);

/// Only commands count, and they run one at a time, so this needs no locked instruction.
fn add(counter: &AtomicU64, count: u64) {
    let sum = counter.load(Ordering::Relaxed).wrapping_add(count);
    counter.store(sum, Ordering::Relaxed);
}

pub fn count_answers(answers: &[Answer]) {
    for &answer in answers {
        add(&ANSWERS[answer as usize], 1);
    }
}

pub fn count_events(tally: &Tally) {
    for (kind, count) in tally.iter() {
        add(&EVENTS[kind.index()], count.into());
    }
}

pub fn answers(answer: Answer) -> u64 {
    ANSWERS[answer as usize].load(Ordering::Relaxed)
}

pub fn events(kind: EventKind) -> u64 {
    EVENTS[kind.index()].load(Ordering::Relaxed)
}

/// What is in memory now: in one sale, or in all of them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Census {
    pub sales: u64,
    pub damaged_sales: u64,
    pub waiting_orders: u64,
}

impl Census {
    pub fn of(sale: &Sale) -> Self {
        Self {
            sales: 1,
            damaged_sales: sale.is_damaged().into(),
            waiting_orders: sale.waiting_count(),
        }
    }

    pub fn of_all() -> Self {
        Self {
            sales: SALES.load(Ordering::Relaxed),
            damaged_sales: DAMAGED_SALES.load(Ordering::Relaxed),
            waiting_orders: WAITING_ORDERS.load(Ordering::Relaxed),
        }
    }

    /// Replaces one sale's share of the whole. Any thread may do that.
    #[inline]
    pub fn update(&mut self, new: Self) {
        if *self != new {
            for (whole, old, new) in [
                (&SALES, self.sales, new.sales),
                (&DAMAGED_SALES, self.damaged_sales, new.damaged_sales),
                (&WAITING_ORDERS, self.waiting_orders, new.waiting_orders),
            ] {
                whole.fetch_add(new.wrapping_sub(old), Ordering::Relaxed);
            }
            *self = new;
        }
    }
}
