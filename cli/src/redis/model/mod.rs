//! What the module's replies hold. A field that only a later module has is ignored.

pub mod arguments;
mod event;

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use event::*;

/// The latest `format` of a sale whose events this tool can read.
pub const FORMAT: i64 = 3;
/// The cursor before the first event.
pub const BEGINNING: &str = "0";

/// The module takes no time before this, so that seconds are not mistaken for milliseconds.
pub const EARLIEST_TIME: i64 = 100_000_000_000;

/// Every transition leads to a later variant, so of two histories' states the greater is the
/// further one. A payment outranks a cancellation: it must not drop out of sight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// What someone else wrote into the database.
    #[default]
    Unknown,
    Waiting,
    Placed,
    Expired,
    Cancelled,
    Confirmed,
    Refunded,
}

impl State {
    pub const ALL: [Self; 6] = [
        Self::Waiting,
        Self::Placed,
        Self::Expired,
        Self::Cancelled,
        Self::Confirmed,
        Self::Refunded,
    ];

    pub fn parse(word: &str) -> Self {
        let known = Self::ALL.into_iter().find(|state| state.word() == word);
        known.unwrap_or(Self::Unknown)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Unknown => "in an unknown state",
            Self::Waiting => "waiting",
            Self::Placed => "placed",
            Self::Expired => "expired",
            Self::Cancelled => "cancelled",
            Self::Confirmed => "confirmed",
            Self::Refunded => "refunded",
        }
    }

    /// Whether an order in this state owns stock.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Placed | Self::Confirmed)
    }

    /// Whether an order in this state has been paid for, refunded since or not.
    pub fn is_paid(self) -> bool {
        self >= Self::Confirmed
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}

/// The JSON of a line without named units has only `item` and `qty`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Line {
    pub item: Option<String>,
    pub qty: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<String>,
    /// 1 if its secrets could be seen before the order ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent: Option<i64>,
}

/// A named unit: its item, and its name there.
pub type Unit = (Option<String>, String);

/// The named units of these lines.
pub fn units_of(lines: &[Line]) -> BTreeSet<Unit> {
    let mut units = BTreeSet::new();
    for line in lines {
        let names = line.units.iter().flatten();
        units.extend(names.map(|name| (line.item.clone(), name.clone())));
    }
    units
}

/// By their items and quantities, as the module compares a resent order. The order of lines follows
/// the order in which items were created, which two histories need not share.
pub fn same_lines(ours: &[Line], theirs: &[Line]) -> bool {
    let has = |line: &Line| (theirs.iter()).any(|it| (&it.item, it.qty) == (&line.item, line.qty));
    ours.len() == theirs.len() && ours.iter().all(has)
}

/// By their named units too.
pub fn same_goods(ours: &[Line], theirs: &[Line]) -> bool {
    same_lines(ours, theirs) && units_of(ours) == units_of(theirs)
}

/// A refund of some lines, under its own id.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Refund {
    pub id: String,
    pub items: Vec<Line>,
    #[serde(default = "yes")]
    pub restocked: i64,
    /// 1 if it took the order's last units.
    #[serde(default)]
    pub last: i64,
}

fn yes() -> i64 {
    1
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Order {
    pub number: i64,
    pub user: String,
    pub id: Option<String>,
    pub state: State,
    pub qty: i64,
    pub items: Vec<Line>,
    /// `None` if it has never had stock.
    pub placed_at: Option<i64>,
    pub expires_at: Option<i64>,
    pub imported: i64,
    pub data: Option<String>,
    pub revision: i64,
    pub refunds: Vec<Refund>,
    /// The provider's id of the payment that paid for it.
    pub payment: Option<String>,
    /// Why the module cancelled it.
    pub reason: Option<String>,
    /// How often its lines have changed since it was paid for, other than by refunds.
    #[serde(default)]
    pub exchanges: i64,
}

impl Order {
    pub fn label(&self) -> String {
        order_label(&self.user, self.id.as_deref())
    }

    /// The revision that a payment is for. Once an order is paid, only refunds and exchanges raise its own.
    pub fn paid_revision(&self) -> i64 {
        let refunds = self.refunds.iter().filter(|it| it.last == 0).count();
        self.revision - refunds as i64 - self.exchanges
    }

    pub fn has_another_payment(&self, payment: &Option<String>) -> bool {
        self.payment.is_some() && payment.is_some() && self.payment != *payment
    }
}

/// Names an order in a message.
pub fn order_label(user: &str, id: Option<&str>) -> String {
    match id {
        Some(id) => format!("order {id:?} of user {user:?}"),
        None => format!("the unnamed order of user {user:?}"),
    }
}

pub fn item_label(item: Option<&str>) -> String {
    item.map_or_else(
        || "the unnamed item".into(),
        |item| format!("item {item:?}"),
    )
}

pub fn unit_label(item: Option<&str>, name: &str) -> String {
    format!("unit {name:?} of {}", item_label(item))
}

/// The rules that a sale and an item both have.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Gate {
    pub limit: Option<i64>,
    pub start: Option<i64>,
    pub end: Option<i64>,
    pub paused: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Rules {
    #[serde(flatten)]
    pub gate: Gate,
    pub hold_ms: Option<i64>,
    pub rebuy: i64,
    pub frozen: i64,
    pub durable: i64,
    pub invited: i64,
    pub invited_until: Option<i64>,
    pub queue: Option<i64>,
    pub offer_ms: Option<i64>,
    pub draw_at: Option<i64>,
    pub seed: Option<String>,
    pub part: Option<i64>,
    pub parts: Option<i64>,
}

impl Rules {
    pub const OF_A_NEW_SALE: Self = Self {
        gate: Gate {
            limit: Some(1),
            start: None,
            end: None,
            paused: 0,
        },
        hold_ms: None,
        rebuy: 1,
        frozen: 0,
        durable: 1,
        invited: 0,
        invited_until: None,
        queue: None,
        offer_ms: None,
        draw_at: None,
        seed: None,
        part: None,
        parts: None,
    };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Stock {
    pub total: i64,
    pub available: i64,
    pub held: i64,
    pub sold: i64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Info {
    #[serde(skip_serializing)]
    pub state: String,
    pub version: i64,
    #[serde(flatten)]
    pub stock: Stock,
    pub items: i64,
    pub buyers: i64,
    pub orders: i64,
    pub events: i64,
    #[serde(flatten)]
    pub rules: Rules,
    #[serde(skip_serializing)]
    pub format: i64,
    #[serde(skip_serializing)]
    pub damaged: i64,
    /// Events dropped.
    pub trimmed: i64,
    pub waiting: i64,
    #[serde(flatten, skip_serializing)]
    pub kept: KeptOrders,
}

/// How many of the orders that are not trimmed are in each state.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct KeptOrders {
    pub placed: i64,
    pub confirmed: i64,
    pub cancelled: i64,
    pub expired: i64,
    pub refunded: i64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Item {
    pub item: Option<String>,
    #[serde(flatten)]
    pub stock: Stock,
    #[serde(flatten)]
    pub gate: Gate,
    /// Sold units whose orders are forgotten.
    pub trimmed: i64,
    pub waiting: i64,
    /// How far `STOCK.ADD` and `NORESTOCK` have moved the total since it was set.
    pub adjusted: i64,
}

#[derive(Deserialize)]
pub struct ListedUnit {
    pub name: String,
    pub row: Option<String>,
    pub state: String,
}

/// RFC 3339 in UTC, to the millisecond.
pub fn show_time(unix_ms: i64) -> String {
    chrono::DateTime::from_timestamp_millis(unix_ms).map_or_else(
        || unix_ms.to_string(),
        |time| time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true),
    )
}
