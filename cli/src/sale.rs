//! Reads one sale.

use anyhow::{Context, Result, anyhow};
use redis::Cmd;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::link::Link;
use crate::model::{Event, Info, Item, Order};

/// The cursor before the first event.
pub const BEGINNING: &str = "0";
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
    NoSale,
}

#[derive(Clone, Copy)]
pub enum Listing {
    /// The items after this many.
    Items(i64),
    /// The orders from this number down.
    Orders(i64),
}

impl Sale {
    pub fn command(&self, name: &str) -> Cmd {
        let mut command = redis::cmd(name);
        command.arg(&self.key);
        command
    }

    /// A script whose one key is the sale.
    pub fn script(&self, eval: &str, source: &str) -> Cmd {
        let mut command = redis::cmd(eval);
        command.arg(source).arg(1).arg(&self.key);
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
        json.as_deref().map(parse).transpose()
    }

    pub fn info(&mut self) -> Result<Info> {
        self.try_info()?.ok_or_else(|| self.missing())
    }

    /// `INFO` and a page of a listing, as they stood at one instant.
    pub fn snapshot<T: DeserializeOwned>(
        &mut self,
        listing: Listing,
        count: i64,
    ) -> Result<(Info, Vec<T>)> {
        let (name, from) = match listing {
            Listing::Items(offset) => ("SECKILL.ITEMS", offset),
            Listing::Orders(number) => ("SECKILL.ORDERS", number),
        };
        let mut command = self.script("EVAL_RO", include_str!("lua/snapshot.lua"));
        let reply: Option<(String, String)> =
            self.link.query(command.arg(name).arg(from).arg(count))?;
        let (info, page) = reply.ok_or_else(|| self.missing())?;
        Ok((parse(&info)?, parse(&page)?))
    }

    pub fn order(&mut self, id: &str) -> Result<Option<Order>> {
        let mut command = self.command("SECKILL.ORDERS");
        command.arg(&["ORDER", id, "FORMAT", "JSON"]);
        let json: Option<String> = self.link.query(&command)?;
        Ok(parse::<Vec<_>>(json.as_deref().unwrap_or("[]"))?.pop())
    }

    /// The user's orders, newest first; none if there is no sale.
    pub fn orders_of(&mut self, user: &str) -> Result<Vec<Order>> {
        let mut orders = Vec::new();
        loop {
            let mut command = self.command("SECKILL.ORDERS");
            command.arg(&["USER", user, "FORMAT", "JSON", "OFFSET"]);
            let json: Option<String> = self.link.query(command.arg(orders.len()))?;
            let page: Vec<Order> = parse(json.as_deref().unwrap_or("[]"))?;
            if page.is_empty() {
                return Ok(orders);
            }
            orders.extend(page);
        }
    }

    /// Every item; none if there is no sale.
    pub fn items(&mut self) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        loop {
            let mut command = self.command("SECKILL.ITEMS");
            command
                .arg("OFFSET")
                .arg(items.len())
                .arg("COUNT")
                .arg(PAGE_MAX)
                .arg("FORMAT")
                .arg("JSON");
            let json: Option<String> = self.link.query(&command)?;
            let page: Vec<Item> = parse(json.as_deref().unwrap_or("[]"))?;
            if page.is_empty() {
                return Ok(items);
            }
            items.extend(page);
        }
    }

    pub fn events(&mut self, cursor: &str, count: i64) -> Result<Page> {
        #[derive(Deserialize)]
        struct Reply<'a> {
            cursor: String,
            #[serde(borrow)]
            events: Vec<&'a RawValue>,
        }
        let mut command = self.command("SECKILL.EVENTS");
        command
            .arg(cursor)
            .arg("COUNT")
            .arg(count)
            .arg("FORMAT")
            .arg("JSON");
        match self.link.try_query::<Option<String>>(&command) {
            Ok(None) => Ok(Page::NoSale),
            Ok(Some(json)) => {
                let Reply { cursor, events } = parse(&json)?;
                let events = events.iter().map(|event| Event::parse(event.get()));
                Ok(Page::Events {
                    cursor,
                    events: events.collect::<Result<_>>().context(UNREADABLE)?,
                })
            }
            Err(error) if error.code() == Some("DIVERGED") => {
                let mut words = error.detail().unwrap_or_default().split(' ');
                let shared = words
                    .next()
                    .and_then(|n| n.parse().ok())
                    .context(UNREADABLE)?;
                Ok(Page::Diverged {
                    shared,
                    cursor: words.next().context(UNREADABLE)?.to_owned(),
                })
            }
            Err(error) => Err(self.link.explain(&error)),
        }
    }
}

const UNREADABLE: &str = "cannot read the module's reply; use a tool as new as the module";

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).context(UNREADABLE)
}
