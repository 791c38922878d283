//! Seeded random runs of the module's rules against a plain model of the command reference.
//!
//! The model predicts every whole reply. After every step stock is conserved, limits hold, a
//! replica fed by effects is identical, and the log rebuilds the sale. `cargo test` runs fixed
//! seeds; `make simulate SECONDS=600` runs new ones, and `make simulate SEED=n` repeats one.

mod audit;
mod model;
mod node;
mod reader;
mod request;
mod workload;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use world::{Tally, World};

const FIXED_SEEDS: std::ops::Range<u64> = 0..8;

/// What the fixed seeds must reach, so that a change to the workload cannot hollow them out.
const MUST_REACH: &str = "OK; ERR; NO_SALE; NO_ITEM; NO_ORDER; EXISTS; CONFLICT; DUPLICATE; \
    PAUSED; NOT_STARTED; ENDED; OVER_LIMIT; SOLD_OUT; NOT_ENOUGH; ALL_HELD; ORDER_PLACED; \
    ORDER_CONFIRMED; ORDER_CANCELLED; ORDER_EXPIRED; ORDER_REFUNDED; DIVERGED 0; DIVERGED n; \
    TRYAGAIN; failover; overdue holds left over; thousands of orders";

#[test]
fn the_module_agrees_with_the_model() {
    let mut tally = Tally::new();
    match (setting("SIMULATE_SEED"), setting("SIMULATE_SECONDS")) {
        (None, None) => {
            FIXED_SEEDS.for_each(|seed| run(seed, &mut tally));
            for what in MUST_REACH.split("; ") {
                assert!(tally.contains_key(what), "no run reached {what}");
            }
        }
        (seed, seconds) => {
            let first = seed.unwrap_or_else(|| fastrand::u32(..).into());
            println!("starting from seed {first}");
            let (started, mut runs) = (Instant::now(), 0);
            while runs == 0 || started.elapsed().as_secs() < seconds.unwrap_or(0) {
                run(first.wrapping_add(runs), &mut tally);
                runs += 1;
            }
            println!("{runs} runs agreed with the model");
        }
    }
    for (what, times) in tally {
        println!("{times:>10}  {what}");
    }
}

fn run(seed: u64, tally: &mut Tally) {
    let outcome = catch_unwind(AssertUnwindSafe(|| World::new(seed, tally).run()));
    assert!(
        outcome.is_ok(),
        "seed {seed} failed; to repeat it: make simulate SEED={seed}"
    );
}

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    let complain = |_| panic!("{name} takes a whole number, got '{text}'");
    Some(text.parse().unwrap_or_else(complain))
}
