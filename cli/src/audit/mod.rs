//! `seckill audit`: checks a sale's counters, and the database, against its log.
//!
//! Each thing is compared with the log as of the event at which it was read, so the sale may run on.

mod database;
mod replay;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use serde::Serialize;

use crate::db::{Access, Database};
use crate::model::{Info, Item, item_label};
use crate::sale::{BEGINNING, Listing, PAGE_MAX, Page, Sale};
use crate::terminal::{Verdict, count, progress, say};
use replay::Replay;

pub fn run(sale: &mut Sale, against: Option<&str>, wait: Duration) -> Result<Verdict> {
    if let Some(url) = against
        && sale.try_info()?.is_none()
        && Database::open(url, &sale.key, Access::Read)?
            .place()?
            .is_some()
    {
        say!(
            "the sale {:?}: in the database, but not in Redis. Run `seckill restore`; \
             making it anew would sell its stock again",
            sale.key
        )?;
        say!("1 difference between Redis and the database.")?;
        return Ok(Verdict::NeedsAttention);
    }
    let readings = read_counters(sale)?;
    let database = against
        .map(|url| Database::open(url, &sale.key, Access::Read))
        .transpose()?;
    let mut audit = Audit {
        bar: progress(
            "reading the log",
            readings.last().map_or(0, |(info, _)| info.events),
        ),
        sale,
        replay: Replay::default(),
        cursor: BEGINNING.into(),
        report: Report::default(),
    };
    let mut offset = 0;
    for (info, items) in &readings {
        audit.replay_to(info.events)?;
        if offset == 0 {
            audit
                .report
                .compare("the sale", "INFO", &audit.replay.info(), info)?;
        }
        for (index, item) in (offset..).zip(items) {
            let label = item_label(item.item.as_deref());
            match audit.replay.items.get(index) {
                Some(logged) => audit.report.compare(&label, "ITEMS", logged, item)?,
                None => audit
                    .report
                    .add(&format!("{label}: in ITEMS, but not in the log"))?,
            }
        }
        offset += items.len();
    }
    if let Some(mut database) = database {
        audit.check_database(&mut database, wait)?;
    }

    let (events, orders) = (
        count(audit.replay.seq, "event"),
        count(audit.replay.orders.len(), "order"),
    );
    let sides = if against.is_some() {
        "the log, INFO, ITEMS and the database"
    } else {
        "the log, INFO and ITEMS"
    };
    if audit.report.differences == 0 {
        say!("Clean: {sides} agree on {orders} ({events}).")?;
        return Ok(Verdict::Good);
    }
    say!(
        "{} between {sides}, over {orders} ({events}).",
        count(audit.report.differences, "difference")
    )?;
    Ok(Verdict::NeedsAttention)
}

/// Every page of items, each with the `INFO` of its instant.
fn read_counters(sale: &mut Sale) -> Result<Vec<(Info, Vec<Item>)>> {
    let (mut readings, mut offset) = (Vec::new(), 0);
    // Asked plainly first, so that a missing module or sale gets its own message.
    sale.info()?;
    loop {
        let (info, items) = sale.snapshot::<Item>(Listing::Items(offset), PAGE_MAX)?;
        offset += items.len() as i64;
        let is_last = items.is_empty() || offset >= info.items;
        readings.push((info, items));
        if is_last {
            return Ok(readings);
        }
    }
}

struct Audit<'a> {
    sale: &'a mut Sale,
    replay: Replay,
    cursor: String,
    report: Report,
    bar: ProgressBar,
}

impl Audit<'_> {
    fn replay_to(&mut self, seq: i64) -> Result<()> {
        while self.replay.seq < seq {
            match self
                .sale
                .events(&self.cursor, (seq - self.replay.seq).min(PAGE_MAX))?
            {
                Page::Events { cursor, events } if !events.is_empty() => {
                    self.cursor = cursor;
                    for event in events {
                        for fault in self.replay.apply(event) {
                            self.report
                                .add(&format!("event {}: {fault}", self.replay.seq))?;
                        }
                    }
                }
                _ => bail!(
                    "the sale lost events during the audit, by a failover or a deletion. Run it again"
                ),
            }
            self.bar.set_position(self.replay.seq.unsigned_abs());
        }
        Ok(())
    }

    fn check_database(&mut self, database: &mut Database, wait: Duration) -> Result<()> {
        self.wait_for_sync(database, wait)?;
        let place = database.snapshot()?.unwrap_or_default();
        if let Page::Diverged { shared, .. } = self.sale.events(&place.cursor, 1)? {
            self.report.add(&format!(
                "the database has events up to {}, but Redis shares only the first {shared} (DIVERGED). \
                 Run `seckill restore`",
                place.seq
            ))?;
        } else if place.seq < self.replay.seq {
            let lag = count(self.replay.seq - place.seq, "event");
            self.report.add(&format!(
                "the database is {lag} behind and is not catching up. Run `seckill sync`"
            ))?;
        } else {
            self.replay_to(place.seq)?;
        }
        self.bar.finish_and_clear();
        database::compare(database, &place, &self.replay, &mut self.report)
    }

    /// A running `sync` is always a little behind. It is given time for as long as it moves.
    fn wait_for_sync(&mut self, database: &mut Database, wait: Duration) -> Result<()> {
        let (mut last, mut moved) = (None, Instant::now());
        loop {
            let place = database.place()?.unwrap_or_default();
            if place.seq >= self.replay.seq {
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
}

#[derive(Default)]
struct Report {
    differences: usize,
}

impl Report {
    fn add(&mut self, difference: &str) -> Result<()> {
        self.differences += 1;
        Ok(say!("{difference}")?)
    }

    /// Lists each field in which `source` differs from the log.
    fn compare<T: Serialize>(
        &mut self,
        subject: &str,
        source: &str,
        logged: &T,
        read: &T,
    ) -> Result<()> {
        let (logged, read) = (serde_json::to_value(logged)?, serde_json::to_value(read)?);
        for (field, value) in logged.as_object().into_iter().flatten() {
            if read[field] != *value {
                self.add(&format!(
                    "{subject}: {field} is {} in {source}, but {value} by the log",
                    read[field]
                ))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_counter_and_rule_that_differs_from_the_log_is_counted() {
        let (logged, mut read) = (Info::default(), Info::default());
        let mut report = Report::default();
        read.state = "open".into();
        report.compare("the sale", "INFO", &logged, &read).unwrap();
        assert_eq!(
            report.differences, 0,
            "the state depends on the clock, not on the log"
        );
        (read.stock.sold, read.buyers, read.rules.gate.limit) = (1, 1, Some(2));
        report.compare("the sale", "INFO", &logged, &read).unwrap();
        assert_eq!(report.differences, 3);
    }
}
