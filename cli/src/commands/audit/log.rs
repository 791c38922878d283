//! Feeds the replay from Redis.

use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use serde::de::DeserializeOwned;

use super::report::Report;
use crate::redis::model::{BEGINNING, Info, Item, Order, State};
use crate::redis::sale::{PAGE_MAX, Page, Sale, parse, read_info};
use crate::replay::Replay;
use crate::terminal::progress;

/// How often a start is tried that a `TRIM` has spoilt.
const STARTS_MAX: usize = 50;
/// Several ticks of the module's timer.
const EXPIRY_PAUSE: Duration = Duration::from_millis(200);

pub struct Log<'a> {
    pub sale: &'a mut Sale,
    pub report: &'a mut Report,
    pub replay: Replay,
    pub bar: ProgressBar,
    cursor: String,
}

/// Every page of a listing, each with the `INFO` of its instant. The last is empty.
pub fn pages<T: DeserializeOwned>(sale: &mut Sale, listing: &str) -> Result<Vec<(Info, Vec<T>)>> {
    let (mut pages, mut offset) = (Vec::new(), 0);
    loop {
        let arguments = [
            "OFFSET",
            &offset.to_string(),
            "COUNT",
            &PAGE_MAX.to_string(),
        ];
        let (info, page) = with_info::<T>(sale, listing, &arguments)?;
        offset += page.len();
        let is_last = page.is_empty();
        pages.push((info, page));
        if is_last {
            return Ok(pages);
        }
    }
}

fn with_info<T: DeserializeOwned>(
    sale: &mut Sale,
    listing: &str,
    arguments: &[&str],
) -> Result<(Info, Vec<T>)> {
    let commands = [("SECKILL.INFO", &[][..]), (listing, arguments)];
    let commands = commands.map(|(name, arguments)| {
        let mut command = sale.command(name);
        command.arg(arguments).arg(&["FORMAT", "JSON"]);
        command
    });
    let mut replies = sale.link.transaction(&commands)?;
    let mut next = || {
        let json: Option<String> = sale.link.read(replies.remove(0))?;
        json.ok_or_else(|| sale.missing())
    };
    Ok((read_info(&sale.key, &next()?)?, parse(&next()?)?))
}

impl<'a> Log<'a> {
    /// Replays all that the sale has now.
    pub fn read(sale: &'a mut Sale, report: &'a mut Report) -> Result<Self> {
        let (replay, cursor, info) = start(sale)?;
        let mut log = Self {
            bar: progress("reading the log", info.events),
            sale,
            report,
            replay,
            cursor,
        };
        log.replay_to(info.events)?;
        for fault in log.replay.pause() {
            log.report
                .add(&format!("event {}: {}", info.events, fault.text))?;
        }
        if !log.replay.is_whole() {
            log.replay.last_number = log.replay.last_number.max(info.orders);
            log.add_older_orders()?;
        }
        Ok(log)
    }

    pub fn finish(self) -> Replay {
        self.replay
    }

    pub fn replay_to(&mut self, seq: i64) -> Result<()> {
        while self.replay.seq < seq {
            let count = (seq - self.replay.seq).min(PAGE_MAX);
            match self.sale.await_events(&self.cursor, count)? {
                Page::Events { cursor, events } if !events.is_empty() => {
                    self.cursor = cursor;
                    for event in events {
                        for fault in self.replay.apply(&event) {
                            self.report
                                .add(&format!("event {}: {}", event.seq, fault.text))?;
                        }
                    }
                }
                Page::Trimmed(_) => bail!("a TRIM has overtaken the audit. Run it again"),
                _ => bail!(
                    "the sale lost events during the audit, by a failover or a deletion. Run it again"
                ),
            }
            self.bar.set_position(self.replay.seq.unsigned_abs());
        }
        Ok(())
    }

    fn catch_up(&mut self) -> Result<()> {
        let info = self.sale.info()?;
        self.replay_to(info.events)
    }

    /// The orders that have outlived all their events. One that changes meanwhile comes by its event.
    fn add_older_orders(&mut self) -> Result<()> {
        let (mut older, mut cursor) = (Vec::new(), BEGINNING.to_owned());
        loop {
            let page: Vec<Order>;
            (cursor, page) = self.sale.scan(&cursor, &[])?;
            self.catch_up()?;
            for order in page {
                if self.replay.orders.by_number(order.number).is_none() {
                    older.push(self.replay.orders.pack(&order));
                }
            }
            if cursor == BEGINNING {
                break;
            }
        }
        // SCAN shows a hold as expired before that is recorded, so the timer is given its time.
        let expired = older.iter().filter(|order| order.state == State::Expired);
        let deadline = expired.filter_map(|order| order.expires_at()).max();
        let mut seen = None;
        while let Some(deadline) = deadline
            && seen.is_none_or(|(at, _)| at <= deadline)
            && seen.replace(self.replay.last_expiry) != Some(self.replay.last_expiry)
        {
            std::thread::sleep(EXPIRY_PAUSE);
            self.catch_up()?;
        }
        for order in older {
            if self.replay.orders.by_number(order.number).is_none() {
                self.replay.add_older(order);
            }
        }
        let mut faults = self.replay.oversold();
        faults.try_for_each(|fault| self.report.add(&fault))
    }
}

/// The replay and the cursor just before the oldest event, and the latest `INFO`.
fn start(sale: &mut Sale) -> Result<(Replay, String, Info)> {
    for _ in 0..STARTS_MAX {
        let info = sale.info()?;
        if info.trimmed == 0 {
            return Ok((Replay::default(), BEGINNING.into(), info));
        }
        let flows = match info.rules.part {
            Some(_) => pages(sale, "SECKILL.FLOWS")?,
            None => Vec::new(),
        };
        let flows: Vec<_> = flows.into_iter().flat_map(|(_, page)| page).collect();
        let items = pages::<Item>(sale, "SECKILL.ITEMS")?;
        let items = items.into_iter().flat_map(|(_, page)| page).collect();
        if let Page::Trimmed(trimmed) = sale.events(BEGINNING, 1)?
            && trimmed.gone == info.trimmed
        {
            let replay = Replay::after_trim(info, items, &flows);
            return Ok((replay, trimmed.cursor, sale.info()?));
        }
    }
    bail!("the sale is trimmed without a pause. Run the audit again")
}
