//! The sales that every contender has to run.

use std::fmt;
use std::time::Duration;

use figures::grouped;
use testkit::PATIENCE;

#[derive(Clone, Copy, PartialEq)]
pub enum Replica {
    OnLoopback,
    /// A round trip takes a millisecond more.
    Away,
    /// On loopback, and both servers wait for their disk.
    Synced,
}

impl fmt::Display for Replica {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::OnLoopback => "on loopback",
            Self::Away => "1 ms away",
            Self::Synced => "under `appendfsync always`",
        })
    }
}

#[derive(Clone, Copy)]
pub struct Scenario {
    pub units: u64,
    pub buyers: u64,
    pub clicks_each: u64,
    /// How many clicks are under way at once.
    pub threads: u64,
    /// Contenders differ a hundredfold in speed, so a long sale needs a closing time as well.
    pub closes_after: Option<Duration>,
    /// The module waits for it by itself, and the Java and Go drivers send `WAIT` after the script.
    pub replica: Option<Replica>,
}

impl Scenario {
    pub fn rush(units: u64, buyers: u64, clicks_each: u64) -> Self {
        Self {
            units,
            buyers,
            clicks_each,
            threads: buyers,
            closes_after: None,
            replica: None,
        }
    }

    pub fn long(units: u64, threads: u64, closes_after: Duration) -> Self {
        Self {
            units,
            // Some to spare, so that a thread that runs ahead does not run out of buyers first.
            buyers: units + units / 5,
            clicks_each: 1,
            threads,
            closes_after: Some(closes_after),
            replica: None,
        }
    }

    /// When a thread sends no more clicks.
    pub fn time_limit(&self) -> Duration {
        self.closes_after.unwrap_or(PATIENCE)
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} units, ", grouped(self.units))?;
        match (self.closes_after, self.clicks_each) {
            (Some(limit), _) => write!(
                f,
                "{} buyers at a time, closing after {limit:?}",
                self.threads
            ),
            (None, 1) => write!(f, "{} buyers at once", self.buyers),
            (None, 2) => write!(f, "{} buyers who click twice", self.buyers),
            (None, clicks) => write!(f, "{} buyers who click {clicks} times", self.buyers),
        }
    }
}

pub struct Plan {
    pub rounds: usize,
    /// Judged like the others, but not reported: it lets the JVMs compile their hot paths.
    pub warm_up: Option<Scenario>,
    pub scenarios: Vec<Scenario>,
}

impl Plan {
    /// A rush, then the long sale.
    pub fn alternatives(smoke: bool) -> Self {
        if smoke {
            let long_sale = Scenario::long(1000, 10, Duration::from_millis(200));
            return Self::once(vec![Scenario::rush(10, 30, 2), long_sale]);
        }
        let long_sale = Scenario::long(200_000, 50, Duration::from_secs(1));
        Self {
            rounds: 3,
            warm_up: Some(long_sale),
            scenarios: vec![Scenario::rush(100, 500, 2), long_sale],
        }
    }

    /// Sales that close before they sell out, with more and more buyers at a time.
    pub fn batchers(smoke: bool) -> Self {
        let replicated = |sale| {
            [Replica::OnLoopback, Replica::Away, Replica::Synced].map(|replica| Scenario {
                replica: Some(replica),
                ..sale
            })
        };
        if smoke {
            let long_sale = Scenario::long(1000, 10, Duration::from_millis(200));
            return Self::once([&[Scenario::rush(10, 30, 2)], &replicated(long_sale)[..]].concat());
        }
        let sale = |threads| Scenario::long(2_000_000, threads, Duration::from_secs(1));
        Self {
            rounds: 3,
            warm_up: Some(sale(50)),
            scenarios: [[1, 50, 500].map(sale), replicated(sale(500))].concat(),
        }
    }

    fn once(scenarios: Vec<Scenario>) -> Self {
        Self {
            rounds: 1,
            warm_up: None,
            scenarios,
        }
    }
}
