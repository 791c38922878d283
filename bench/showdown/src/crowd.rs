//! Threads that all start clicking at the same moment. `Crowd.java` is the twin of this file.
//!
//! Clicks are numbered user by user and dealt to the threads like cards, so the two clicks of one
//! user race each other on different connections.

use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::Result;

use crate::scenario::Scenario;
use crate::tally::Click;

/// Makes every user's name 12 bytes long.
const FIRST_USER: u64 = 100_000_000_000;

pub fn name(user: u64) -> String {
    (FIRST_USER + user).to_string()
}

/// A buyer says whether the user got a unit. All are connected before the first click.
pub fn rush<Buyer>(scenario: &Scenario, connect: impl Fn() -> Result<Buyer>) -> Result<Vec<Click>>
where
    Buyer: FnMut(&str) -> Result<bool> + Send,
{
    let buyers = (0..scenario.threads).map(|_| connect());
    let mut buyers = buyers.collect::<Result<Vec<_>>>()?;
    let ready = &Barrier::new(buyers.len());
    let epoch = Instant::now();
    thread::scope(|scope| {
        let start = |(first, buyer)| {
            scope.spawn(move || {
                ready.wait();
                click(scenario, buyer, first, epoch)
            })
        };
        let threads: Vec<_> = (0..).zip(&mut buyers).map(start).collect();
        let mut clicks = Vec::new();
        for thread in threads {
            clicks.extend(thread.join().expect("a buyer does not panic")?);
        }
        Ok(clicks)
    })
}

fn click(
    scenario: &Scenario,
    buy: &mut impl FnMut(&str) -> Result<bool>,
    first: u64,
    epoch: Instant,
) -> Result<Vec<Click>> {
    let mut clicks = Vec::new();
    let closes = epoch.elapsed() + scenario.time_limit();
    let all = scenario.buyers * scenario.clicks_each;
    for number in (first..all).step_by(scenario.threads as usize) {
        let user = number / scenario.clicks_each;
        let name = name(user);
        let sent = epoch.elapsed();
        let won = buy(&name)?;
        let answered = epoch.elapsed();
        clicks.push(Click {
            user,
            won,
            sent,
            answered,
        });
        if answered >= closes {
            break;
        }
    }
    Ok(clicks)
}
