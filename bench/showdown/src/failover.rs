//! A rush whose primary is cut off from its replica and then dies. The crowd goes on at the replica.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use figures::{grouped, row, table};
use redis::{Connection, cmd};
use testkit::{Client, PATIENCE, Proxy, Server};

use crate::contenders::{self, Contender, Driver, MODULE};
use crate::on_redis::{BUYERS, STOCK, Store, Technique};
use crate::report::bold_if;
use crate::scenario::Scenario;
use crate::{crowd, techniques};

/// Sentinel or a cluster takes seconds to replace a primary, so this flatters those that lose orders.
const CUT_OFF_FOR: Duration = Duration::from_millis(100);

struct Losses {
    acknowledged: u64,
    lost: u64,
    sold_twice: u64,
}

pub fn race(smoke: bool) -> Result<()> {
    let (units, threads) = if smoke { (200, 10) } else { (10_000, 50) };
    // Enough buyers to empty both servers.
    let rush = Scenario {
        threads,
        ..Scenario::rush(units, 3 * units, 1)
    };
    let mut rows = Vec::new();
    for (contender, waits) in contenders::failover() {
        let name = contender.name;
        eprintln!("A failover under {name}");
        let losses = run(&contender, waits, &rush).with_context(|| format!("{name} failed"))?;
        let (lost, twice) = (losses.lost, losses.sold_twice);
        ensure!(
            name != MODULE || (lost, twice) == (0, 0),
            "{name} lost {lost} orders and sold {twice} units twice"
        );
        rows.push((name, losses));
    }
    let software = figures::server_version(&Server::start());
    figures::block("failover", || report(&rows, &rush, &software));
    Ok(())
}

fn report(rows: &[(&str, Losses)], rush: &Scenario, software: &str) {
    println!(
        "\nOne round on {}, with {software}.\n{} units, {} buyers at a time. After {} wins the link \
         to the replica is cut, and {CUT_OFF_FOR:?} later the primary is killed.",
        figures::hardware(),
        grouped(rush.units),
        rush.threads,
        grouped(cut_after(rush)),
    );
    let headings = [
        "Contender",
        "Wins told by the old primary",
        "Of those, lost",
        "Units sold twice",
    ];
    table(1, &headings);
    let fault = |count| bold_if(count > 0, grouped(count));
    for &(name, ref losses) in rows {
        let cells = [
            grouped(losses.acknowledged),
            fault(losses.lost),
            fault(losses.sold_twice),
        ];
        row(&bold_if(name == MODULE, name.into()), cells);
    }
}

fn cut_after(rush: &Scenario) -> u64 {
    rush.units / 10
}

/// A primary and its replica.
struct Pair<'a> {
    primary: Mutex<Server>,
    link: Proxy,
    replica: Server,
    store: &'a Store,
    left_at_promotion: OnceLock<Result<i64>>,
}

impl Pair<'_> {
    /// The first caller does it, and the others wait until it is done. Gives the units then left.
    fn fail_over(&self) -> Result<i64> {
        let left = self.left_at_promotion.get_or_init(|| {
            self.link.cut();
            thread::sleep(CUT_OFF_FOR);
            self.primary.lock().expect("no buyer panics").kill();
            let mut admin = self.replica.client();
            admin.ok("REPLICAOF NO ONE");
            // As if its time had run out: whoever holds it will never release it here.
            admin.ok(&format!("DEL {}", techniques::LOCK));
            Ok(self.store.ledger(&mut admin)?.left)
        });
        left.as_ref().copied().map_err(|error| anyhow!("{error:#}"))
    }
}

fn run(contender: &Contender, waits: bool, rush: &Scenario) -> Result<Losses> {
    let Driver::Rust(Technique { store, buy }) = &contender.driver else {
        unreachable!("only the Rust crowd follows a failover");
    };
    let primary = Server::start();
    let (port, link) = (primary.port(), Proxy::to(primary.port()));
    let replica = primary.replica_through(&link, &[]);
    store.open(&mut primary.client().connection, rush.units)?;
    replica.catch_up_with(&primary);
    let pair = &Pair {
        primary: Mutex::new(primary),
        link,
        replica,
        store,
        left_at_promotion: OnceLock::new(),
    };

    let wins = &AtomicU64::new(0);
    let clicks = crowd::rush(rush, || {
        let mut old = Some(Client::resp2(port)?.connection);
        let mut new = Client::resp2(pair.replica.port())?.connection;
        Ok(move |user: &str| {
            if let Some(redis) = &mut old {
                let won = buy(redis, user).and_then(|won| Ok(won && (!waits || wait(redis)?)));
                if matches!(won, Ok(true)) {
                    if wins.fetch_add(1, Relaxed) + 1 == cut_after(rush) {
                        pair.fail_over()?;
                    }
                    return Ok(true);
                }
                let is_due = wins.load(Relaxed) >= cut_after(rush);
                if !is_due {
                    won?;
                }
                // Refused or cut off, the buyer asks the new primary.
                pair.fail_over()?;
                old = None;
            }
            buy(&mut new, user)
        })
    })?;

    let acknowledged = wins.load(Relaxed);
    let winners = clicks.iter().filter(|click| click.won);
    let winners: Vec<_> = winners.map(|click| crowd::name(click.user)).collect();
    let mut survivor = pair.replica.client();
    let left = store.ledger(&mut survivor)?.left;
    ensure!(left <= 0, "the crowd left {left} units");
    let lost = if contender.promise.checks_repeats() {
        unknown(store, &mut survivor, &winners)?
    } else {
        // It keeps no names, so all that shows is stock which should have gone.
        let taken = rush.units as i64 - pair.fail_over()?;
        acknowledged.saturating_sub(taken.try_into()?)
    };
    Ok(Losses {
        acknowledged,
        lost,
        sold_twice: (winners.len() as u64).saturating_sub(rush.units),
    })
}

fn wait(redis: &mut Connection) -> Result<bool> {
    let timeout = PATIENCE.as_millis() as u64;
    Ok(cmd("WAIT").arg(1).arg(timeout).query(redis)?)
}

/// How many of these winners the server has no record of.
fn unknown(store: &Store, server: &mut Client, winners: &[String]) -> Result<u64> {
    let known: Vec<bool> = if matches!(store, Store::Sale | Store::SaleWithHold) {
        let look = |user| format!("SECKILL.ORDERS {STOCK} USER {user}");
        let orders = server.pipeline(winners.iter().map(look)).into_iter();
        let known = orders.map(|orders| orders.map(|orders| orders[0].is_object()));
        known.collect::<Result<_, _>>().map_err(|e| anyhow!(e))?
    } else {
        (cmd("SMISMEMBER").arg(BUYERS).arg(winners)).query(&mut server.connection)?
    };
    Ok(known.iter().filter(|known| !**known).count() as u64)
}
