//! The command reference, written out as plainly as possible. It shares no code with the module.

mod expiry;
mod orders;
mod state;
mod stock;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::request::{Address, Request};
use orders::Outcome;
pub use state::{Event, Order, Sale, number};

/// The contract fixes when there is an `ERR`, but not its words.
#[derive(Debug, PartialEq)]
pub struct Misuse;

#[derive(Clone, Default)]
pub struct Model {
    pub sales: BTreeMap<&'static str, Sale>,
}

impl Model {
    /// Runs a command and gives its reply, as under `FORMAT MAP` where it takes that.
    pub fn run(&mut self, key: &'static str, request: &Request, now: u64) -> Result<Value, Misuse> {
        if let Some(sale) = self.sales.get_mut(key) {
            return sale.run(request, now);
        }
        match request {
            Request::Set(_) | Request::Create(_) => {
                let mut sale = Sale::unborn();
                let reply = sale.run(request, now);
                if !sale.log.is_empty() {
                    self.sales.insert(key, sale);
                }
                reply
            }
            _ if request.has_details() => Ok(Outcome::of("NO_SALE").show()),
            _ if request.is_write() => Ok("NO_SALE".into()),
            _ => Ok(Value::Null),
        }
    }

    pub fn log(&self, key: &str) -> &[Event] {
        self.sales.get(key).map_or(&[], |sale| &sale.log)
    }
}

impl Sale {
    fn run(&mut self, request: &Request, now: u64) -> Result<Value, Misuse> {
        if request.is_write() {
            self.record_overdue(request, now);
        }
        Ok(match request {
            Request::Set(set) => self.set_stock(set, now)?.into(),
            Request::Add { delta, item, id } => self.add_stock(*delta, item, id, now)?.into(),
            Request::Create(rules) => self.create(rules, now)?.into(),
            Request::Config {
                item,
                if_version,
                rules,
            } => self.config(item, *if_version, rules, now)?.into(),
            Request::Buy(purchase) => self.buy(purchase, None, now).show(),
            Request::Import(purchase, how) => self.buy(purchase, Some(*how), now).show(),
            Request::Check(purchase) => self.check(purchase, now).show(),
            Request::Settle(verb, address) => self.settle(*verb, address, now).show(),
            Request::Sweep => "OK".into(),
            Request::Get(item) => self.show_stock(item),
            Request::Info => self.show_info(now),
            Request::Items(page) => self.show_items(*page),
            Request::Orders(filter, page) => self.show_orders(filter, *page, now),
        })
    }

    fn record(&mut self, kind: &str, at: u64, mut fields: Value) {
        fields["seq"] = json!(self.log.len() + 1);
        fields["at"] = json!(at);
        fields["type"] = json!(kind);
        self.apply(Event::new(fields));
    }
}

impl Request {
    /// The order and user that a write is about.
    pub fn address(&self) -> Address {
        match self {
            Self::Buy(purchase) | Self::Import(purchase, _) => Address {
                id: purchase.id.clone(),
                user: Some(purchase.user.clone()),
            },
            Self::Settle(_, address) => address.clone(),
            _ => Address::default(),
        }
    }
}
