//! Reads one sale.

use anyhow::{Context, Result, anyhow, bail, ensure};
use redis::{Cmd, InfoDict, Value};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::redis::link::Link;
use crate::redis::model::{BEGINNING, Event, FORMAT, Info, Item, ListedUnit, Order};
use crate::retry::{Backlog, until_sure};
use crate::terminal::tell;

pub const PAGE_MAX: i64 = 1000;

pub struct Sale {
    pub link: Link,
    pub key: String,
}

pub enum Page {
    Events {
        cursor: String,
        events: Vec<Event>,
    },
    /// Redis has lost events that the cursor had passed. Reading resumes after event `shared`.
    Diverged {
        shared: i64,
        cursor: String,
    },
    /// The events after the cursor have been dropped.
    Trimmed(Trimmed),
    NoSale,
}

/// As an error, for a reader that cannot go on without the events.
#[derive(Debug, thiserror::Error)]
#[error(
    "TRIMMED: Redis has dropped {gone} events of the sale, and not all had been read. \
     To go on without them, run `sync` or `relay` once with --skip-trimmed. \
     `seckill export` gives the orders that Redis still keeps"
)]
pub struct Trimmed {
    pub gone: i64,
    /// Reads on from the oldest event that is kept.
    pub cursor: String,
}

impl Sale {
    pub fn command(&self, name: &str) -> Cmd {
        let mut command = redis::cmd(name);
        command.arg(&self.key);
        command
    }

    pub fn missing(&self) -> anyhow::Error {
        anyhow!(
            "no such sale: {:?}. `seckill list` shows the sales; SECKILL.STOCK.SET or `seckill load` makes one",
            self.key
        )
    }

    pub fn try_info(&mut self) -> Result<Option<Info>> {
        let json: Option<String> = self
            .link
            .query(self.command("SECKILL.INFO").arg("FORMAT").arg("JSON"))?;
        json.map(|json| read_info(&self.key, &json)).transpose()
    }

    pub fn info(&mut self) -> Result<Info> {
        self.try_info()?.ok_or_else(|| self.missing())
    }

    /// `INFO` and the first items, as they stood at one instant.
    pub fn snapshot(&mut self, count: i64) -> Result<(Info, Vec<Item>)> {
        let mut commands = ["SECKILL.INFO", "SECKILL.ITEMS"].map(|name| self.command(name));
        commands[0].arg(("FORMAT", "JSON"));
        commands[1].arg(("COUNT", count, "FORMAT", "JSON"));
        let replies = self.link.transaction(&commands)?;
        let (info, items): (Option<String>, Option<String>) =
            self.link.read(Value::Array(replies))?;
        let (info, items) = info.zip(items).ok_or_else(|| self.missing())?;
        Ok((read_info(&self.key, &info)?, parse(&items)?))
    }

    pub fn order(&mut self, id: &str) -> Result<Option<Order>> {
        let mut command = self.command("SECKILL.ORDERS");
        command.arg(&["ORDER", id, "FORMAT", "JSON"]);
        let json: Option<String> = self.link.query(&command)?;
        Ok(parse::<Vec<_>>(json.as_deref().unwrap_or("[]"))?.pop())
    }

    /// Every item; none if there is no sale.
    pub fn items(&mut self) -> Result<Vec<Item>> {
        self.listed("SECKILL.ITEMS")
    }

    /// All the pages of a command that takes `OFFSET`.
    pub fn listed<T: DeserializeOwned>(&mut self, name: &str) -> Result<Vec<T>> {
        self.pages(&self.command(name))
    }

    pub fn units(&mut self, item: Option<&str>) -> Result<Vec<ListedUnit>> {
        let mut command = self.command("SECKILL.UNITS");
        self.pages(command.arg(item.map(|item| ("ITEM", item))))
    }

    pub fn pages<T: DeserializeOwned>(&mut self, head: &Cmd) -> Result<Vec<T>> {
        let mut all = Vec::new();
        loop {
            let mut command = head.clone();
            command.arg(("OFFSET", all.len(), "COUNT", PAGE_MAX, "FORMAT", "JSON"));
            let json: Option<String> = self.link.query(&command)?;
            let page: Vec<T> = parse(json.as_deref().unwrap_or("[]"))?;
            if page.is_empty() {
                return Ok(all);
            }
            all.extend(page);
        }
    }

    /// Gives `visit` the orders, oldest first, for as long as it asks for more. A cursor of `SCAN`
    /// fits any sale, so one of `EVENTS` makes sure that the key holds the same throughout.
    pub fn each_page(
        &mut self,
        mut visit: impl FnMut(Vec<Box<RawValue>>) -> Result<bool>,
    ) -> Result<()> {
        let (mut witness, mut cursor) = (BEGINNING.to_owned(), BEGINNING.to_owned());
        let (mut page, mut events) = (None, 0);
        loop {
            let before = std::mem::replace(&mut events, self.info()?.events);
            witness = match self.await_events(&witness, 1)? {
                Page::Events { cursor, .. } | Page::Trimmed(Trimmed { cursor, .. })
                    if events >= before =>
                {
                    cursor
                }
                _ => bail!(
                    "{:?} lost orders or was replaced while it was being read. Run this again",
                    self.key
                ),
            };
            if let Some(page) = page.take()
                && (!visit(page)? || cursor == BEGINNING)
            {
                return Ok(());
            }
            let (next, orders) = self.scan(&cursor, &[])?;
            (cursor, page) = (next, Some(orders));
        }
    }

    /// A page of `SECKILL.SCAN`: the next cursor, and the orders that fit the filters.
    pub fn scan<T: DeserializeOwned>(
        &mut self,
        cursor: &str,
        filters: &[(&str, &str)],
    ) -> Result<(String, Vec<T>)> {
        #[derive(Deserialize)]
        struct Reply<T> {
            cursor: String,
            orders: Vec<T>,
        }
        let mut command = self.command("SECKILL.SCAN");
        command.arg((cursor, "COUNT", PAGE_MAX, filters));
        let json: Option<String> = self.link.query(command.arg(&["FORMAT", "JSON"]))?;
        let Reply { cursor, orders } = parse(&json.ok_or_else(|| self.missing())?)?;
        Ok((cursor, orders))
    }

    /// A page may be short because the replicas lack what follows. The next is then a fault.
    pub fn events(&mut self, cursor: &str, count: i64) -> Result<Page> {
        let command = self.events_command(cursor, count);
        let reply = self.link.pipeline(&[command])?.remove(0);
        self.read_page(reply)
    }

    /// For a reader that has no loop of its own to wait in.
    pub fn await_events(&mut self, cursor: &str, count: i64) -> Result<Page> {
        until_sure(|| self.events(cursor, count))
    }

    /// For a reader that passes events on: only a primary knows which no failover can take back.
    pub fn final_events(&mut self, cursor: &str, count: i64) -> Result<Page> {
        let reply = self.link.ask_primary(&self.events_command(cursor, count))?;
        self.read_page(reply)
    }

    fn events_command(&self, cursor: &str, count: i64) -> Cmd {
        let mut command = self.command("SECKILL.EVENTS");
        command.arg((cursor, "COUNT", count, "FORMAT", "JSON"));
        command
    }

    fn read_page(&mut self, reply: Value) -> Result<Page> {
        #[derive(Deserialize)]
        struct Reply<'a> {
            cursor: String,
            #[serde(borrow)]
            events: Vec<&'a RawValue>,
        }
        if let Value::ServerError(error) = &reply
            && matches!(error.code(), "DIVERGED" | "TRIMMED")
        {
            let mut words = error.details().unwrap_or_default().split(' ');
            let n = words.next().and_then(|n| n.parse().ok());
            let (n, cursor) = n.zip(words.next().map(String::from)).context(UNREADABLE)?;
            return Ok(match error.code() {
                "DIVERGED" => Page::Diverged { shared: n, cursor },
                _ => Page::Trimmed(Trimmed { gone: n, cursor }),
            });
        }
        let Some(json) = self.link.read::<Option<String>>(reply)? else {
            return Ok(Page::NoSale);
        };
        let Reply { cursor, events } = parse(&json)?;
        if !events.is_empty() {
            // Afterwards, since any of these events may have raised the format.
            self.try_info()?;
        }
        let events = events.iter().map(|event| Event::parse(event.get()));
        Ok(Page::Events {
            cursor,
            events: events.collect::<Result<_>>().context(UNREADABLE)?,
        })
    }

    /// Where the events that are kept begin.
    pub fn oldest(&mut self) -> Result<Trimmed> {
        Ok(match self.events(BEGINNING, 1)? {
            Page::Trimmed(trimmed) => trimmed,
            _ => Trimmed {
                gone: 0,
                cursor: BEGINNING.into(),
            },
        })
    }

    /// Where a reader that has met [`Page::Trimmed`] goes on, if it may.
    pub fn skip(&mut self, trimmed: Trimmed, is_allowed: bool) -> Result<Trimmed> {
        ensure!(is_allowed, trimmed);
        tell(&format!(
            "seckill: WARNING: skipping the trimmed events of {:?}, up to event {}.",
            self.key, trimmed.gone
        ));
        Ok(trimmed)
    }

    /// A cursor that the sale no longer vouches for trims nothing.
    pub fn trim(&mut self, cursor: &str, before: i64) -> Result<Backlog> {
        let mut command = self.command("SECKILL.TRIM");
        command.arg((cursor, "BEFORE", before));
        match self.link.try_query::<String>(&command) {
            Ok(answer) if answer == "MORE" => Ok(Backlog::More),
            Err(error) if error.code() != Some("DIVERGED") => Err(self.link.explain(&error)),
            _ => Ok(Backlog::CaughtUp),
        }
    }

    /// It needs no replica, so a failover may take it back until its event has been read.
    pub fn freeze(&mut self) -> Result<()> {
        let mut command = self.command("SECKILL.CONFIG");
        self.link.query(command.arg(("FROZEN", "YES")))
    }

    /// What `INFO seckill` on the sale's server has to say about this subject.
    pub fn warning(&mut self, subject: &str) -> Result<Option<String>> {
        let info = redis::cmd("INFO").arg("seckill").clone();
        let mut replies = self.link.pipeline(&[self.command("SECKILL.INFO"), info])?;
        let info: InfoDict = self.link.read(replies.remove(1))?;
        Ok(info.get(&format!("seckill_warning_{subject}")))
    }

    /// The time by the clock of the sale's server.
    pub fn server_time(&mut self) -> Result<i64> {
        let mut replies = self
            .link
            .pipeline(&[self.command("EXISTS"), redis::cmd("TIME")])?;
        let (seconds, micros): (i64, i64) = self.link.read(replies.remove(1))?;
        Ok(seconds * 1000 + micros / 1000)
    }
}

pub fn frozen(key: &str) -> String {
    format!(
        "the sale is frozen, and takes no new order until you run: seckill resume {key:?} --thaw"
    )
}

/// Refuses a sale whose events this tool would misread.
pub fn read_info(key: &str, json: &str) -> Result<Info> {
    let info: Info = parse(json)?;
    ensure!(
        info.format <= FORMAT,
        "the sale {key:?} has format {}, and this seckill knows only up to {FORMAT}. Upgrade the tool",
        info.format
    );
    Ok(info)
}

const UNREADABLE: &str =
    "cannot read the module's reply; use the module and the tool of one release";

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).context(UNREADABLE)
}
