//! `seckill relay`: copies a sale's events into a Redis Stream.
//!
//! The cursor lives in a hash beside the stream, and one script moves both. They share a cluster
//! slot, so a crash or a failover keeps or loses them together, however the stream is trimmed.

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use serde_json::json;

use crate::link::key_beside;
use crate::retry::{Step, follow};
use crate::sale::{BEGINNING, Page, Sale};
use crate::terminal::{count, progress, say, tell};

/// A script stalls other clients, here for about a millisecond or two.
const SCRIPT_EVENTS: i64 = 250;

pub fn run(sale: &mut Sale, stream: &str, once: bool) -> Result<()> {
    let cursors = key_beside(stream, "seckill-cursors");
    let mut relay = Relay {
        sale,
        stream,
        cursors,
        once,
        goal: 0,
        copied: 0,
        bar: progress("relaying", 0),
    };
    match relay.sale.try_info()? {
        Some(info) => relay.goal = info.events,
        None if relay.cursor()?.is_none() => return Err(relay.sale.missing()),
        None => {}
    }
    let kind: String = relay.sale.link.query(redis::cmd("TYPE").arg(stream))?;
    ensure!(
        kind == "stream" || kind == "none",
        "{stream:?} is a {kind}, not a stream. Name another key"
    );
    follow(once, || relay.step())?;
    relay.bar.finish_and_clear();
    Ok(say!(
        "Relayed {} to {stream:?}.",
        count(relay.copied, "event")
    )?)
}

struct Relay<'a> {
    sale: &'a mut Sale,
    stream: &'a str,
    cursors: String,
    once: bool,
    /// Where a single run may stop, since a running sale's log has no end.
    goal: i64,
    copied: usize,
    bar: ProgressBar,
}

impl Relay<'_> {
    fn cursor(&mut self) -> Result<Option<String>> {
        self.sale
            .link
            .query(redis::cmd("HGET").arg(&self.cursors).arg(&self.sale.key))
    }

    fn step(&mut self) -> Result<Step> {
        let from = self.cursor()?.unwrap_or_else(|| BEGINNING.into());
        match self.sale.events(&from, SCRIPT_EVENTS)? {
            Page::NoSale => Ok(Step::CaughtUp),
            Page::Events { cursor, events } => {
                let Some(last) = events.last() else {
                    return Ok(Step::CaughtUp);
                };
                let entries: Vec<_> = events
                    .iter()
                    .map(|event| (event.seq, &*event.kind, &*event.json))
                    .collect();
                if !self.append(&from, &cursor, &entries)? {
                    return Ok(Step::More);
                }
                self.copied += events.len();
                self.bar.set_length(self.goal.max(last.seq).unsigned_abs());
                self.bar.set_position(last.seq.unsigned_abs());
                Ok(if self.once && last.seq >= self.goal {
                    Step::CaughtUp
                } else {
                    Step::More
                })
            }
            Page::Diverged { shared, cursor } => {
                let event = json!({"seq": shared, "type": "diverged"}).to_string();
                if self.append(&from, &cursor, &[(shared, "diverged", &event)])? {
                    tell(&format!(
                        "seckill: WARNING: DIVERGED. Redis lost the events of {:?} after {shared}. \
                         An entry of type diverged tells the stream's consumers.",
                        self.sale.key
                    ));
                }
                Ok(Step::More)
            }
        }
    }

    /// False if another copy has moved the cursor.
    fn append(&mut self, from: &str, to: &str, entries: &[(i64, &str, &str)]) -> Result<bool> {
        let mut script = redis::cmd("EVAL");
        script
            .arg(include_str!("lua/relay.lua"))
            .arg(2)
            .arg(self.stream)
            .arg(&self.cursors);
        self.sale
            .link
            .query(script.arg(&self.sale.key).arg(from).arg(to).arg(entries))
    }
}
