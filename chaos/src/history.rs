//! What was asked of a sale, and what it answered.

use std::collections::BTreeMap;

use crate::{Sale, Trade};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Purchase {
    pub user: String,
    /// Units by item. The unnamed item is the empty name.
    pub lines: BTreeMap<String, u64>,
    pub data: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Buy(Purchase),
    Import { purchase: Purchase, until: u64 },
    Confirm { late: bool },
    Cancel,
    Refund,
    Restock { item: String, units: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub sale: Sale,
    /// The id of the order or restock; for an unnamed order, its user. Never used for a second one.
    pub label: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    /// The answer, or the whole line of an error that no fault explains.
    pub word: String,
    /// The number of the order that came with it.
    pub number: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exchange {
    pub request: Request,
    /// The acknowledged reply. Without one, the request may or may not have taken effect.
    pub reply: Option<Reply>,
}

impl Action {
    pub fn purchase(&self) -> Option<&Purchase> {
        match self {
            Self::Buy(purchase) | Self::Import { purchase, .. } => Some(purchase),
            _ => None,
        }
    }
}

impl Request {
    pub(crate) fn command(&self) -> String {
        let Self {
            sale,
            label,
            action,
        } = self;
        let key = sale.key;
        let by = if sale.trade == Trade::Plain {
            "USER"
        } else {
            "ORDER"
        };
        let settle = |verb: &str| format!("SECKILL.{verb} {key} {by} {label} FORMAT JSON");
        match action {
            Action::Buy(purchase) => self.place("BUY", purchase),
            Action::Import { purchase, until } => {
                format!("{} UNTIL {until}", self.place("IMPORT", purchase))
            }
            Action::Confirm { late: false } => settle("CONFIRM"),
            Action::Confirm { late: true } => settle("CONFIRM") + " LATE",
            Action::Cancel => settle("CANCEL"),
            Action::Refund => settle("REFUND"),
            Action::Restock { item, units } if item.is_empty() => {
                format!("SECKILL.STOCK.ADD {key} {units} ID {label}")
            }
            Action::Restock { item, units } => {
                format!("SECKILL.STOCK.ADD {key} {units} ID {label} ITEM {item}")
            }
        }
    }

    fn place(&self, verb: &str, purchase: &Purchase) -> String {
        let Purchase { user, lines, data } = purchase;
        let mut command = format!(
            "SECKILL.{verb} {} {user} DATA {data} FORMAT JSON",
            self.sale.key
        );
        if self.sale.trade != Trade::Plain {
            command += &format!(" ORDER {}", self.label);
        }
        for (item, units) in lines {
            command += &match item.as_str() {
                "" => format!(" QTY {units}"),
                item => format!(" ITEM {item} {units}"),
            };
        }
        command
    }
}

impl Exchange {
    pub fn is_ok(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.word == "OK")
    }
}
