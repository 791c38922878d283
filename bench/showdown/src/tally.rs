//! Counts what the buyers were told, and holds that against the store and the contender's claims.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::promise::Promise;
use crate::scenario::Scenario;

pub struct Click {
    pub user: u64,
    pub won: bool,
    pub sent: Duration,
    pub answered: Duration,
}

/// What the store holds once the crowd has gone.
pub struct Ledger {
    /// Below zero after overselling.
    pub left: i64,
    /// The winners on record; none where the contender keeps no record.
    pub buyers: u64,
}

#[derive(Debug, PartialEq)]
pub struct Tally {
    pub sold: u64,
    pub oversold: u64,
    pub unsold: u64,
    pub double_winners: u64,
    pub per_second: u64,
    pub p99: Duration,
}

impl Tally {
    /// Fails if the store disagrees with the answers, or the contender broke its promise.
    pub fn judge(
        scenario: &Scenario,
        promise: Promise,
        clicks: &[Click],
        ledger: &Ledger,
    ) -> Result<Self> {
        let mut wins = HashMap::<u64, u64>::new();
        for click in clicks.iter().filter(|click| click.won) {
            *wins.entry(click.user).or_default() += 1;
        }
        let (sold, winners) = (wins.values().sum::<u64>(), wins.len() as u64);
        ensure!(sold > 0, "nothing was sold");
        let mut waits: Vec<_> = clicks.iter().map(|c| c.answered - c.sent).collect();
        waits.sort_unstable();
        let tally = Self {
            sold,
            oversold: sold.saturating_sub(scenario.units),
            unsold: scenario.units.saturating_sub(sold),
            double_winners: wins.values().filter(|&&count| count > 1).count() as u64,
            per_second: per_second(scenario, clicks),
            p99: waits[(waits.len() * 99).div_ceil(100) - 1],
        };

        let Ledger { left, buyers } = *ledger;
        ensure!(
            left == scenario.units as i64 - sold as i64,
            "{sold} of {} units were won, but the store has {left} left",
            scenario.units
        );
        if promise.guards_stock() {
            ensure!(tally.oversold == 0, "{} oversold", tally.oversold);
        }
        if promise.checks_repeats() {
            let twice = tally.double_winners;
            ensure!(twice == 0, "{twice} won twice");
            ensure!(
                buyers == winners,
                "{winners} won, but the store has {buyers} buyers"
            );
        }
        // Stock may outlast the closing time, but not a buyer who was turned away with nothing.
        let turned_away = clicks.iter().any(|click| !wins.contains_key(&click.user));
        ensure!(
            tally.unsold == 0 || !turned_away,
            "buyers were refused with {} units left",
            tally.unsold
        );
        Ok(tally)
    }

    /// Each figure's median over the rounds.
    pub fn median(rounds: &[Self]) -> Self {
        fn of<T: Ord>(rounds: &[Tally], figure: fn(&Tally) -> T) -> T {
            let mut figures: Vec<_> = rounds.iter().map(figure).collect();
            figures.sort_unstable();
            figures.swap_remove(rounds.len() / 2)
        }
        Self {
            sold: of(rounds, |round| round.sold),
            oversold: of(rounds, |round| round.oversold),
            unsold: of(rounds, |round| round.unsold),
            double_winners: of(rounds, |round| round.double_winners),
            per_second: of(rounds, |round| round.per_second),
            p99: of(rounds, |round| round.p99),
        }
    }
}

/// From the first click to the last win. Wins after closing time are left out: the few buyers who
/// are still backing off by then would drag the rate down.
fn per_second(scenario: &Scenario, clicks: &[Click]) -> u64 {
    let opened = clicks.iter().map(|c| c.sent).min().unwrap_or_default();
    let wins = clicks.iter().filter(|click| click.won);
    let in_time: Vec<_> = wins
        .map(|click| click.answered - opened)
        .filter(|&at| at <= scenario.time_limit())
        .collect();
    let rate = |last: &Duration| (in_time.len() as f64 / last.as_secs_f64()).round() as u64;
    in_time.iter().max().map_or(0, rate)
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    /// Everybody clicks at once, and the answers come 100 ms apart.
    fn clicks(answers: &[(u64, bool)]) -> Vec<Click> {
        let click = |(&(user, won), place)| Click {
            user,
            won,
            sent: ms(7),
            answered: ms(7 + 100 * place),
        };
        answers.iter().zip(1_u64..).map(click).collect()
    }

    fn two_units(
        promise: Promise,
        answers: &[(u64, bool)],
        left: i64,
        buyers: u64,
    ) -> Result<Tally> {
        let ledger = Ledger { left, buyers };
        Tally::judge(&Scenario::rush(2, 3, 2), promise, &clicks(answers), &ledger)
    }

    #[test]
    fn counts_the_faults_of_a_contender_that_promises_nothing() {
        let answers = [(1, true), (1, true), (2, true), (3, false)];
        let expected = Tally {
            sold: 3,
            oversold: 1,
            unsold: 0,
            double_winners: 1,
            per_second: 10,
            p99: ms(400),
        };
        assert_eq!(
            two_units(Promise::Nothing, &answers, -1, 0).unwrap(),
            expected
        );
    }

    #[test]
    fn a_broken_promise_or_a_store_that_disagrees_fails_the_run() {
        let fault = |promise, answers: &[_], left, buyers| {
            two_units(promise, answers, left, buyers)
                .unwrap_err()
                .to_string()
        };
        let three = [(1, true), (2, true), (3, true)];
        assert_eq!(fault(Promise::Stock, &three, -1, 0), "1 oversold");
        assert_eq!(fault(Promise::Both, &three, -1, 3), "1 oversold");
        assert_eq!(
            fault(Promise::Both, &[(1, true), (1, true)], 0, 1),
            "1 won twice"
        );
        assert_eq!(
            fault(Promise::Nothing, &three, 0, 0),
            "3 of 2 units were won, but the store has 0 left"
        );
        assert_eq!(
            fault(Promise::Both, &three[..2], 0, 1),
            "2 won, but the store has 1 buyers"
        );
        assert_eq!(
            fault(Promise::Both, &[(1, true), (2, false)], 1, 1),
            "buyers were refused with 1 units left"
        );
        assert_eq!(fault(Promise::Both, &[], 2, 0), "nothing was sold");
    }

    #[test]
    fn a_win_after_closing_time_is_sold_but_not_in_the_rate() {
        let mut clicks = clicks(&[(1, true), (2, true), (3, true)]);
        clicks[2].answered = ms(5000);
        let ledger = Ledger { left: 7, buyers: 3 };
        let sale = Scenario::long(10, 3, ms(250));
        let tally = Tally::judge(&sale, Promise::Both, &clicks, &ledger).unwrap();
        assert_eq!((tally.sold, tally.unsold, tally.per_second), (3, 7, 10));
    }
}
