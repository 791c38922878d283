//! `seckill audit`: checks a sale's counters, and the database, against its log.
//!
//! Each thing is compared with the log as of the event at which it was read, so the sale may run on.

mod counters;
mod database;
mod log;
mod report;
mod split;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::redis::model::Info;
use crate::redis::sale::{Page, Sale, frozen};
use crate::redis::{parts, scan};
use crate::sql::{Access, Database, URL_HELP};
use crate::terminal::{Verdict, count, say, tell};
use log::Log;
use report::Report;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  seckill audit sale:1111 --against sqlite:orders.db")]
pub struct Options {
    /// The sale, or the name of a sale in parts
    pub key: String,
    /// Take KEY as a glob, and check every sale that matches it
    #[arg(long = "match")]
    is_glob: bool,
    #[arg(long, value_name = "URL", help = URL_HELP, env = "SECKILL_DATABASE_URL", hide_env_values = true)]
    against: Option<String>,
    /// How long a database that is behind may stand still before that is a difference
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    wait: u64,
}

pub fn run(mut sale: Sale, options: &Options) -> Result<Verdict> {
    let (key, is_glob) = (options.key.as_str(), options.is_glob);
    let keys = match is_glob {
        true => scan::matching(&mut sale.link, key)?,
        false => parts::keys_for(&mut sale)?,
    };
    ensure!(
        !keys.is_empty(),
        "no sale matches {key:?}. `seckill list` shows the sales"
    );
    let mut report = Report::default();
    if keys == [key] && !is_glob {
        audit_key(&mut sale, options, &mut report)?;
    } else {
        audit_keys(&mut sale, &keys, options, &mut report)?;
    }
    Ok(match report.differences {
        0 => Verdict::Good,
        _ => Verdict::NeedsAttention,
    })
}

/// One that fails does not stop the others.
fn audit_keys(
    sale: &mut Sale,
    keys: &[String],
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let (mut wholes, mut failures) = (BTreeMap::new(), 0);
    let mut fail = |key: &str, error: anyhow::Error| {
        if error.is::<std::io::Error>() {
            return Err(error);
        }
        tell(&format!("seckill: {key:?}: {error:#}"));
        failures += 1;
        Ok(())
    };
    for key in keys {
        (sale.key, report.prefix) = (key.clone(), format!("{key}: "));
        match audit_key(sale, options, report) {
            Ok(info) => wholes.extend(info.and_then(|info| parts::whole_of(key, &info))),
            Err(error) => fail(key, error)?,
        }
    }
    for (name, parts) in wholes {
        report.prefix = format!("{name}: ");
        split::compare(sale, name, parts, report).or_else(|error| fail(name, error))?;
    }
    ensure!(
        failures == 0,
        "{} could not be finished",
        count(failures, "check")
    );
    match report.differences {
        0 => say!("Clean: {}.", count(keys.len(), "key"))?,
        found => say!(
            "{} in {}.",
            count(found, "difference"),
            count(keys.len(), "key")
        )?,
    }
    Ok(())
}

/// Gives the sale's `INFO`, unless only the database has it.
fn audit_key(sale: &mut Sale, options: &Options, report: &mut Report) -> Result<Option<Info>> {
    let open = |sale: &Sale| {
        (options.against.as_deref()).map(|url| Database::open(url, &sale.key, Access::Read))
    };
    let Some(info) = sale.try_info()? else {
        let place = open(sale).map(|database| database?.place()).transpose()?;
        ensure!(place.flatten().is_some(), sale.missing());
        report.add(&format!(
            "the sale {:?}: in the database, but not in Redis. Run `seckill restore`; \
             making it anew would sell its stock again",
            sale.key
        ))?;
        report.say("1 difference between Redis and the database.")?;
        return Ok(None);
    };
    let database = open(sale).transpose()?;
    let earlier = report.differences;
    if info.damaged != 0 {
        report.add(
            "the sale is damaged: this copy misses part of its history, and takes no writes. \
             Replace it from a sound copy, or with `seckill restore`",
        )?;
    }
    if info.rules.frozen != 0 {
        report.say(&format!("Note: {}.", frozen(&sale.key)))?;
    }
    let mut log = Log::read(sale, report)?;
    counters::compare(&mut log, &info)?;
    let sides = match database {
        Some(mut database) => {
            check_database(&mut log, &mut database, Duration::from_secs(options.wait))?;
            "the log, INFO, ITEMS and the database"
        }
        None => "the log, INFO and ITEMS",
    };

    let replay = log.finish();
    let orders = count(replay.orders.all().len(), "order");
    let mut events = count(replay.seq - replay.trimmed, "event");
    if !replay.is_whole() {
        events += &format!(", after {} that are trimmed", replay.trimmed);
    }
    if report.differences == earlier && !replay.units.is_empty() {
        report.say(match replay.units.have_secrets() {
            true => "No unit was sold twice, and no secret that could be seen was sold again.",
            false => "No unit was sold twice.",
        })?;
    }
    report.say(&match report.differences - earlier {
        0 => format!("Clean: {sides} agree on {orders} ({events})."),
        found => format!(
            "{} between {sides}, over {orders} ({events}).",
            count(found, "difference")
        ),
    })?;
    Ok(Some(info))
}

fn check_database(log: &mut Log, database: &mut Database, wait: Duration) -> Result<()> {
    wait_for_sync(database, log.replay.seq, wait)?;
    let place = database.snapshot()?.unwrap_or_default();
    if let Page::Diverged { shared, .. } = log.sale.await_events(&place.cursor, 1)? {
        log.report.add(&format!(
            "the database has events up to {}, but Redis shares only the first {shared} (DIVERGED). \
             Run `seckill restore`",
            place.seq
        ))?;
    } else if place.seq < log.replay.seq {
        let lag = count(log.replay.seq - place.seq, "event");
        log.report.add(&format!(
            "the database is {lag} behind and is not catching up. Run `seckill sync`"
        ))?;
    } else {
        log.replay_to(place.seq)?;
    }
    log.bar.finish_and_clear();
    database::compare(database, &place, &log.replay, log.report)
}

/// A running `sync` is always a little behind. It is given time for as long as it moves.
fn wait_for_sync(database: &mut Database, seq: i64, wait: Duration) -> Result<()> {
    let (mut last, mut moved) = (None, Instant::now());
    loop {
        let place = database.place()?.unwrap_or_default();
        if place.seq >= seq {
            return Ok(());
        }
        if last.replace(place.seq) != Some(place.seq) {
            moved = Instant::now();
        }
        if moved.elapsed() >= wait {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
