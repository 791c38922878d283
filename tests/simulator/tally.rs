//! How often each answer and situation came up.

use std::cell::RefCell;
use std::collections::BTreeMap;

/// What a run chose to do next: one request, a rush of them, a jump of the clock, a failover.
pub const STEPS: &str = "steps";
pub const COMMANDS: &str = "replies compared with the model";

thread_local! {
    static TALLY: RefCell<BTreeMap<String, u64>> = RefCell::default();
}

pub fn note(what: &str) {
    TALLY.with_borrow_mut(|tally| match tally.get_mut(what) {
        Some(times) => *times += 1,
        None => drop(tally.insert(what.into(), 1)),
    });
}

/// What this thread has noted since the last time.
pub fn take() -> BTreeMap<String, u64> {
    TALLY.take()
}
