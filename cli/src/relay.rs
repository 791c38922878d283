//! `seckill relay`: copies a sale's events into a Redis Stream.
//!
//! The cursor lives in a hash beside the stream, and one script moves both. They share a cluster
//! slot, so a crash or a failover keeps or loses them together, however the stream is trimmed.
//! Where they go back together with the sale, only a running relay knows what consumers have seen.

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use serde_json::json;

use crate::link::key_beside;
use crate::model::Event;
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
        seen: None,
        bar: progress("relaying", 0),
    };
    match relay.sale.try_info()? {
        Some(info) => relay.goal = info.events,
        None if relay.stored()?.is_none() => return Err(relay.sale.missing()),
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
    /// The latest place that the stream is known to have reached, or may have.
    seen: Option<Place>,
    bar: ProgressBar,
}

/// How far a stream has come with one sale.
#[derive(Clone)]
struct Place {
    cursor: String,
    /// The id of its latest `diverged` entry, or empty. It shows a copy that another has told of a loss.
    warning: String,
}

impl Place {
    fn has_warned_since(&self, earlier: &Self) -> bool {
        let order = |id: &str| -> Vec<u64> { id.split('-').flat_map(str::parse).collect() };
        order(&self.warning) > order(&earlier.warning)
    }
}

/// Redis has lost the events after `shared`, and reading resumes at `cursor`.
struct Loss {
    shared: i64,
    cursor: String,
}

impl Relay<'_> {
    /// The sale's two fields in the hash. No key on a command line can hold a NUL.
    fn fields(&self) -> [String; 2] {
        let key = &self.sale.key;
        [key.clone(), format!("{key}\0diverged")]
    }

    fn stored(&mut self) -> Result<Option<Place>> {
        let mut read = redis::cmd("HMGET");
        read.arg(&self.cursors).arg(&self.fields());
        let (cursor, warning): (Option<_>, Option<_>) = self.sale.link.query(&read)?;
        Ok(cursor.map(|cursor| Place {
            cursor,
            warning: warning.unwrap_or_default(),
        }))
    }

    fn step(&mut self) -> Result<Step> {
        let from = self.stored()?.unwrap_or_else(|| Place {
            cursor: BEGINNING.into(),
            warning: String::new(),
        });
        if let Some(loss) = self.untold_loss(&from)? {
            return self.approach(&from, &loss);
        }
        self.seen = Some(from.clone());
        match self.sale.events(&from.cursor, SCRIPT_EVENTS)? {
            Page::NoSale => Ok(Step::CaughtUp),
            Page::Trimmed(trimmed) => Err(trimmed.into()),
            Page::Events { cursor, events } => {
                let Some(last) = events.last() else {
                    return Ok(Step::CaughtUp);
                };
                // Before the append, since consumers may read entries whose reply never comes.
                self.seen = Some(Place {
                    cursor: cursor.clone(),
                    warning: from.warning.clone(),
                });
                let is_copied = self.copy(&from, &cursor, &events)?;
                Ok(if is_copied && self.once && last.seq >= self.goal {
                    Step::CaughtUp
                } else {
                    Step::More
                })
            }
            Page::Diverged { shared, cursor } => self.warn(&from, &Loss { shared, cursor }),
        }
    }

    /// A loss that the stored cursor does not show, because it went back too.
    fn untold_loss(&mut self, stored: &Place) -> Result<Option<Loss>> {
        match &self.seen {
            Some(seen) if seen.cursor != stored.cursor && !stored.has_warned_since(seen) => {
                Ok(match self.sale.events(&seen.cursor, 1)? {
                    Page::Diverged { shared, cursor } => Some(Loss { shared, cursor }),
                    _ => None,
                })
            }
            _ => Ok(None),
        }
    }

    /// The stream may have gone back further than the sale. The events between come before the warning.
    fn approach(&mut self, from: &Place, loss: &Loss) -> Result<Step> {
        let lacking = match self.sale.events(&from.cursor, 1)? {
            Page::Events { events, .. } => {
                events.first().map_or(0, |next| loss.shared + 1 - next.seq)
            }
            Page::Diverged { shared, cursor } if shared < loss.shared => {
                return self.warn(from, &Loss { shared, cursor });
            }
            _ => 0,
        };
        if lacking <= 0 {
            return self.warn(from, loss);
        }
        let page = self.sale.events(&from.cursor, lacking.min(SCRIPT_EVENTS))?;
        if let Page::Events { cursor, events } = page {
            self.copy(from, &cursor, &events)?;
        }
        Ok(Step::More)
    }

    fn copy(&mut self, from: &Place, to: &str, events: &[Event]) -> Result<bool> {
        let entries: Vec<_> = events
            .iter()
            .map(|event| (event.seq, &*event.kind, &*event.json))
            .collect();
        let is_copied = self.append(from, to, &entries)?;
        if let (true, Some(last)) = (is_copied, events.last()) {
            self.copied += events.len();
            self.bar.set_length(self.goal.max(last.seq).unsigned_abs());
            self.bar.set_position(last.seq.unsigned_abs());
        }
        Ok(is_copied)
    }

    fn warn(&mut self, from: &Place, Loss { shared, cursor }: &Loss) -> Result<Step> {
        let event = json!({"seq": shared, "type": "diverged"}).to_string();
        if self.append(from, cursor, &[(*shared, "diverged", &event)])? {
            tell(&format!(
                "seckill: WARNING: DIVERGED. Redis lost the events of {:?} after {shared}. \
                 An entry of type diverged tells the stream's consumers.",
                self.sale.key
            ));
        }
        Ok(Step::More)
    }

    /// False if another copy has moved the stream on.
    fn append(&mut self, from: &Place, to: &str, entries: &[(i64, &str, &str)]) -> Result<bool> {
        let mut script = redis::cmd("EVAL");
        script
            .arg(include_str!("lua/relay.lua"))
            .arg(2)
            .arg(self.stream)
            .arg(&self.cursors)
            .arg(&self.fields())
            .arg(&from.cursor)
            .arg(&from.warning);
        self.sale.link.query(script.arg(to).arg(entries))
    }
}
