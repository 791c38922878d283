//! What the module's replies hold. Fields and event types of later versions are ignored.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Every transition leads to a later variant, so of two histories' states the greater is the
/// further one. A payment outranks a cancellation: it must not drop out of sight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// What someone else wrote into the database.
    Unknown,
    Placed,
    Expired,
    Cancelled,
    Confirmed,
    Refunded,
}

impl State {
    const ALL: [Self; 5] = [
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
            Self::Placed => "placed",
            Self::Expired => "expired",
            Self::Cancelled => "cancelled",
            Self::Confirmed => "confirmed",
            Self::Refunded => "refunded",
        }
    }

    pub fn is_live(self) -> bool {
        matches!(self, Self::Placed | Self::Confirmed)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Line {
    pub item: Option<String>,
    pub qty: i64,
}

/// The order of lines follows the order in which items were created, which two histories need not share.
pub fn same_lines(ours: &[Line], theirs: &[Line]) -> bool {
    ours.len() == theirs.len() && ours.iter().all(|line| theirs.contains(line))
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Order {
    pub number: i64,
    pub user: String,
    pub id: Option<String>,
    pub state: State,
    pub qty: i64,
    pub items: Vec<Line>,
    pub placed_at: i64,
    pub expires_at: Option<i64>,
    pub imported: i64,
    pub data: Option<String>,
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
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Item {
    pub item: Option<String>,
    #[serde(flatten)]
    pub stock: Stock,
    #[serde(flatten)]
    pub gate: Gate,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ItemChange {
    pub item: Option<String>,
    pub total: i64,
    pub delta: i64,
    /// The `ID` of a `STOCK.ADD`.
    pub id: Option<String>,
    #[serde(flatten)]
    pub gate: Gate,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub seq: i64,
    pub at: i64,
    pub kind: String,
    pub body: Body,
    /// As the module gave it, with any fields that this version does not know.
    pub json: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Rules { version: i64, rules: Rules },
    Item { version: i64, change: ItemChange },
    Placed(Order),
    Moved { from: State, order: Order },
    Voided(String),
    Unknown,
}

impl Event {
    pub fn parse(json: &str) -> anyhow::Result<Self> {
        // Flat, because a tagged enum would buffer every event before it parses it.
        #[derive(Deserialize)]
        struct Fields {
            seq: i64,
            at: i64,
            #[serde(rename = "type")]
            kind: String,
            version: Option<i64>,
            from: Option<State>,
            order: Option<Order>,
            id: Option<String>,
        }
        let fields = serde_json::from_str(json).or_else(|_| {
            // A type of a later version may give these names other meanings.
            let mut event: serde_json::Map<_, _> = serde_json::from_str(json)?;
            event.retain(|name, _| ["seq", "at", "type"].contains(&name.as_str()));
            serde_json::from_value::<Fields>(event.into())
        })?;
        let incomplete = || anyhow::anyhow!("event {} lacks a field", fields.seq);
        let body = match fields.kind.as_str() {
            "rules" => Body::Rules {
                version: fields.version.ok_or_else(incomplete)?,
                rules: serde_json::from_str(json)?,
            },
            "item" => Body::Item {
                version: fields.version.ok_or_else(incomplete)?,
                change: serde_json::from_str(json)?,
            },
            "placed" => Body::Placed(fields.order.ok_or_else(incomplete)?),
            "confirmed" | "cancelled" | "expired" | "refunded" => Body::Moved {
                from: fields.from.ok_or_else(incomplete)?,
                order: fields.order.ok_or_else(incomplete)?,
            },
            "voided" => Body::Voided(fields.id.ok_or_else(incomplete)?),
            _ => Body::Unknown,
        };
        Ok(Self {
            seq: fields.seq,
            at: fields.at,
            kind: fields.kind,
            body,
            json: json.to_owned(),
        })
    }
}

/// RFC 3339 in UTC, to the millisecond.
pub fn show_time(unix_ms: i64) -> String {
    chrono::DateTime::from_timestamp_millis(unix_ms).map_or_else(
        || unix_ms.to_string(),
        |time| time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true),
    )
}
