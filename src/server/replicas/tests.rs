use std::time::{Duration, Instant};

use super::tracker::{Round, Tracker};

const SECOND: Duration = Duration::from_secs(1);
const MOMENT: Duration = Duration::from_millis(1);

/// A primary whose rounds each end at the offset of the same number.
struct Primary {
    tracker: Tracker,
    now: Instant,
    may_ask: bool,
}

impl Primary {
    fn with_in_step(addresses: &[&str]) -> Self {
        let mut primary = Self {
            tracker: Tracker::new(),
            now: Instant::now(),
            may_ask: true,
        };
        primary.keep_up(addresses, 2);
        assert_eq!(usize::from(primary.tracker.in_step()), addresses.len());
        primary
    }

    fn close(&mut self) -> Round {
        self.tracker.close_round(self.tracker.open, self.now);
        self.tracker.closed
    }

    fn see(&mut self, online: &[(&str, u64)]) {
        let online = Vec::from_iter(online.iter().map(|&(at, offset)| (at.into(), offset)));
        self.tracker.observe(&online, self.now, self.may_ask);
    }

    fn keep_up(&mut self, addresses: &[&str], rounds: usize) {
        let at = |offset| Vec::from_iter(addresses.iter().map(|&address| (address, offset)));
        self.see(&at(self.tracker.closed));
        for _ in 0..rounds {
            let round = self.close();
            self.see(&at(round));
        }
    }

    fn in_step_of_needed(&self) -> (u16, u16) {
        (self.tracker.in_step(), self.tracker.needed())
    }
}

#[test]
fn a_primary_that_never_had_a_replica_waits_only_if_it_is_told_to() {
    let mut tracker = Tracker::new();
    assert!(!tracker.awaits_replicas() && !tracker.has_replicas() && tracker.counts_all());
    tracker.settle_if_alone();
    assert_eq!((tracker.acknowledged, tracker.open), (1, 2));

    tracker.minimum = Some(1);
    tracker.settle_if_alone();
    assert!(tracker.awaits_replicas());
    assert_eq!((tracker.acknowledged, tracker.open), (1, 2));
}

#[test]
fn a_replica_is_in_step_once_it_has_a_round_that_waited_for_it() {
    let mut primary = Primary::with_in_step(&[]);
    primary.see(&[("a", 2)]);
    assert!(primary.tracker.has_replicas() && primary.tracker.is_probing());
    let first = primary.close();
    primary.see(&[("a", first - 1)]);
    assert!(!primary.tracker.awaits_replicas() && !primary.tracker.is_probing());

    let unawaited = primary.close();
    primary.see(&[("a", first)]);
    assert!(primary.tracker.awaits_replicas() && primary.tracker.is_probing());
    let awaited = primary.close();
    primary.see(&[("a", unawaited)]);
    assert_eq!(primary.in_step_of_needed(), (0, 0));
    assert!(!primary.tracker.counts_all());

    primary.see(&[("a", awaited)]);
    assert_eq!(primary.in_step_of_needed(), (1, 1));
    assert!(primary.tracker.counts_all() && primary.tracker.is_settled());
}

#[test]
fn a_round_waits_for_every_replica_in_step_however_few_are_needed() {
    let mut primary = Primary::with_in_step(&["a", "b"]);
    primary.tracker.minimum = Some(1);
    let (first, second) = (primary.close(), primary.close());
    for of_b in [first - 1, first, second] {
        assert!(!primary.tracker.is_settled());
        primary.see(&[("a", second), ("b", of_b)]);
        assert_eq!(primary.tracker.acknowledged, of_b);
    }
    assert!(primary.tracker.is_settled());
}

#[test]
fn a_replica_that_is_a_second_late_falls_behind_and_is_still_needed() {
    let mut primary = Primary::with_in_step(&["a", "b"]);
    let round = primary.close();
    let online = [("a", round), ("b", round - 1)];
    primary.now += SECOND - MOMENT;
    primary.see(&online);
    assert_eq!(primary.in_step_of_needed(), (2, 2));

    primary.now += MOMENT;
    primary.see(&online);
    assert_eq!(primary.in_step_of_needed(), (1, 2));
    assert_eq!(primary.tracker.acknowledged, round - 1);

    primary.tracker.minimum = Some(1);
    primary.see(&online);
    assert_eq!(primary.tracker.acknowledged, round);

    primary.keep_up(&["a", "b"], 0);
    assert_eq!(primary.tracker.in_step(), 1);
    primary.keep_up(&["a", "b"], 1);
    assert_eq!(primary.tracker.in_step(), 2);
}

#[test]
fn no_replica_falls_behind_while_it_cannot_be_asked() {
    let mut primary = Primary::with_in_step(&["a"]);
    let round = primary.close();
    primary.now += SECOND;
    for (may_ask, in_step) in [(false, 1), (true, 0)] {
        primary.may_ask = may_ask;
        primary.see(&[("a", round - 1)]);
        assert_eq!(primary.in_step_of_needed(), (in_step, 1));
        assert_eq!(primary.tracker.acknowledged, round - 1);
    }
}

#[test]
fn a_replica_that_disconnects_must_come_in_step_anew() {
    let mut primary = Primary::with_in_step(&["a", "b"]);
    let before = primary.tracker.acknowledged;
    primary.keep_up(&["a"], 1);
    primary.keep_up(&["a", "b"], 1);
    assert_eq!(primary.in_step_of_needed(), (1, 2));
    assert_eq!(primary.tracker.acknowledged, before);

    primary.keep_up(&["a", "b"], 1);
    assert_eq!(primary.tracker.acknowledged, primary.tracker.closed);
}

#[test]
fn a_replica_that_is_back_under_another_address_does_not_count_twice() {
    let mut primary = Primary::with_in_step(&["old"]);
    let last = primary.tracker.closed;
    primary.see(&[("old", last), ("new", last)]);
    for _ in 0..2 {
        let round = primary.close();
        primary.see(&[("old", last), ("new", round)]);
    }
    assert_eq!(primary.in_step_of_needed(), (2, 1));
    assert!(!primary.tracker.counts_all());

    primary.keep_up(&["new"], 0);
    assert_eq!(primary.tracker.acknowledged, primary.tracker.closed);
    assert!(primary.tracker.counts_all());
}

#[test]
fn replicas_that_share_an_address_are_each_waited_for() {
    let mut primary = Primary::with_in_step(&["a", "a"]);
    assert_eq!(primary.in_step_of_needed(), (2, 2));
    let round = primary.close();
    primary.see(&[("a", round - 1), ("a", round)]);
    assert_eq!(primary.tracker.acknowledged, round - 1);

    primary.see(&[("a", round)]);
    assert_eq!(primary.in_step_of_needed(), (1, 2));
}

#[test]
fn a_dead_connection_with_a_replica_s_address_holds_nothing_up() {
    let mut primary = Primary::with_in_step(&["a"]);
    let round = primary.close();
    primary.see(&[("a", round - 1), ("a", round)]);
    assert_eq!(primary.tracker.acknowledged, round);
    assert!(primary.tracker.counts_all());
}

#[test]
fn a_new_replica_is_watched_closely_for_a_second() {
    let mut primary = Primary::with_in_step(&["a"]);
    let round = primary.close();
    assert!(!primary.tracker.expects_a_replica(primary.now));

    primary.see(&[("a", round), ("b", 0)]);
    assert!(primary.tracker.expects_a_replica(primary.now + SECOND));
    primary.close();
    let expects_after = |time| primary.tracker.expects_a_replica(primary.now + time);
    assert!(expects_after(SECOND - MOMENT));
    assert!(!expects_after(SECOND) && !expects_after(SECOND + MOMENT));
}

#[test]
fn a_demoted_primary_forgets_its_replicas_but_not_how_many_it_needs() {
    let mut primary = Primary::with_in_step(&["a"]);
    primary.close();
    primary.tracker.forget_replicas();
    assert_eq!(primary.in_step_of_needed(), (0, 1));
    assert!(primary.tracker.is_settled() && !primary.tracker.has_replicas());
}
