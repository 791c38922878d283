//! A sale as nothing but the sum of its events, and how the reads show it.
//!
//! [`Sale::apply`] is the only code that changes a sale, and it sees only what `EVENTS` shows. So
//! where the module's log and reads both equal the model's, the log alone rebuilds the sale.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Value, json};

use crate::request::{Address, Line, Page};

/// Shared between copies of a sale, so that the pointer tells an event from a later twin.
pub type Event = Rc<Value>;

#[derive(Clone, Default)]
pub struct Sale {
    pub log: Vec<Event>,
    pub version: u64,
    pub rules: Rules,
    pub items: Vec<Item>,
    pub orders: Vec<Order>,
    pub voided: BTreeSet<String>,
    /// What each `ID` of `STOCK.ADD` did: its item and delta.
    pub additions: BTreeMap<String, (Option<String>, i64)>,
    /// Positions in `orders`, kept only so that runs with thousands of orders stay quick.
    pub holds: BTreeSet<usize>,
    by_id: BTreeMap<String, usize>,
    by_user: BTreeMap<String, Vec<usize>>,
}

/// The default is an item's. An item has no use for the last two.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Rules {
    pub limit: Option<u64>,
    pub start: Option<u64>,
    pub end: Option<u64>,
    pub paused: bool,
    pub hold_ms: Option<u64>,
    pub rebuy: bool,
}

#[derive(Clone, Default)]
pub struct Item {
    pub name: Option<String>,
    pub total: u64,
    pub held: u64,
    pub sold: u64,
    pub rules: Rules,
}

#[derive(Clone)]
pub struct Order {
    pub number: usize,
    pub user: String,
    pub id: Option<String>,
    pub state: State,
    pub lines: Vec<Line>,
    pub placed_at: u64,
    pub deadline: Option<u64>,
    pub imported: bool,
    pub data: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Placed,
    Confirmed,
    Expired,
    Cancelled,
    Refunded,
}

impl Sale {
    pub fn apply(&mut self, event: Event) {
        match event["type"].as_str() {
            Some("rules") => self.rules = Rules::read(&event),
            Some("item") => self.apply_item(&event),
            Some("voided") => self.voided.extend(text(&event["id"])),
            _ => self.apply_order(Order::read(&event["order"])),
        }
        self.version = event["version"].as_u64().unwrap_or(self.version);
        self.log.push(event);
    }

    fn apply_item(&mut self, event: &Value) {
        let name = text(&event["item"]);
        if self.item(&name).is_none() {
            self.items.push(Item {
                name: name.clone(),
                ..Item::default()
            });
        }
        let item = self.item_mut(&name);
        item.total = number(&event["total"]);
        item.rules = Rules::read(event);
        if let Some(id) = text(&event["id"]) {
            let delta = event["delta"].as_i64().expect("a delta");
            self.additions.insert(id, (name, delta));
        }
    }

    fn apply_order(&mut self, order: Order) {
        let at = order.number - 1;
        self.count(&order, |units, qty| units + qty);
        if order.is_hold() {
            self.holds.insert(at);
        } else {
            self.holds.remove(&at);
        }
        if at < self.orders.len() {
            let before = std::mem::replace(&mut self.orders[at], order);
            self.count(&before, |units, qty| units - qty);
        } else {
            self.by_id.extend(order.id.clone().map(|id| (id, at)));
            self.by_user.entry(order.user.clone()).or_default().push(at);
            self.orders.push(order);
        }
    }

    fn count(&mut self, order: &Order, change: fn(u64, u64) -> u64) {
        for (name, qty) in &order.lines {
            let item = self.item_mut(name);
            if order.is_hold() {
                item.held = change(item.held, *qty);
            } else if order.is_live() {
                item.sold = change(item.sold, *qty);
            }
        }
    }

    pub fn item(&self, name: &Option<String>) -> Option<&Item> {
        self.items.iter().find(|item| item.name == *name)
    }

    fn item_mut(&mut self, name: &Option<String>) -> &mut Item {
        let item = self.items.iter_mut().find(|item| item.name == *name);
        item.expect("the log created the item first")
    }

    pub fn sum(&self, units: fn(&Item) -> u64) -> u64 {
        self.items.iter().map(units).sum()
    }

    /// A user's orders, newest first.
    pub fn orders_of(&self, user: &str) -> impl Iterator<Item = &Order> + use<'_> {
        let positions = self.by_user.get(user).into_iter().flatten();
        positions.rev().map(|&at| &self.orders[at])
    }

    pub fn named(&self, id: &str) -> Option<&Order> {
        self.by_id.get(id).map(|&at| &self.orders[at])
    }

    pub fn addressed(&self, address: &Address) -> Option<&Order> {
        match &address.id {
            Some(id) => self.named(id),
            None => (self.orders_of(address.user.as_ref()?)).find(|order| order.id.is_none()),
        }
    }

    pub fn show_info(&self, now: u64) -> Value {
        let state = match self.rules {
            rules if rules.paused => "paused",
            rules if rules.is_early(now) => "not_started",
            rules if rules.is_over(now) => "ended",
            _ => "open",
        };
        self.rules.added_to_sale(json!({
            "state": state,
            "version": self.version,
            "total": self.sum(|item| item.total),
            "available": self.sum(Item::available),
            "held": self.sum(|item| item.held),
            "sold": self.sum(|item| item.sold),
            "items": self.items.len(),
            "buyers": self.by_user.len(),
            "orders": self.orders.len(),
            "events": self.log.len(),
        }))
    }

    pub fn show_stock(&self, name: &Option<String>) -> Value {
        let units = match name {
            None => Some(self.sum(Item::available)),
            Some(_) => self.item(name).map(Item::available),
        };
        json!(units.map(|units| units.to_string()))
    }

    pub fn show_items(&self, page: Page) -> Value {
        let items = self.items.iter().skip(page.offset).take(page.count);
        items.map(Item::show).collect()
    }

    pub fn show_orders(&self, filter: &Address, page: Page, now: u64) -> Value {
        let orders = self.orders.iter().rev();
        orders
            .filter(|order| filter.id.is_none() || order.id == filter.id)
            .filter(|order| filter.user.as_ref().is_none_or(|user| order.user == *user))
            .skip(page.offset)
            .take(page.count)
            .map(|order| order.show_at(now))
            .collect()
    }
}

impl Rules {
    fn read(event: &Value) -> Self {
        Self {
            limit: event["limit"].as_u64(),
            start: event["start"].as_u64(),
            end: event["end"].as_u64(),
            paused: event["paused"] == 1,
            hold_ms: event["hold_ms"].as_u64(),
            rebuy: event["rebuy"] == 1,
        }
    }

    pub fn added_to_item(&self, mut fields: Value) -> Value {
        fields["limit"] = json!(self.limit);
        fields["start"] = json!(self.start);
        fields["end"] = json!(self.end);
        fields["paused"] = json!(u8::from(self.paused));
        fields
    }

    pub fn added_to_sale(&self, mut fields: Value) -> Value {
        fields["hold_ms"] = json!(self.hold_ms);
        fields["rebuy"] = json!(u8::from(self.rebuy));
        self.added_to_item(fields)
    }

    pub fn is_early(&self, now: u64) -> bool {
        self.start.is_some_and(|start| now < start)
    }

    pub fn is_over(&self, now: u64) -> bool {
        self.end.is_some_and(|end| now >= end)
    }
}

impl Item {
    pub fn available(&self) -> u64 {
        let left = self.total.checked_sub(self.held + self.sold);
        left.expect("the log oversells nothing")
    }

    fn show(&self) -> Value {
        self.rules.added_to_item(json!({
            "item": self.name,
            "total": self.total,
            "available": self.available(),
            "held": self.held,
            "sold": self.sold,
        }))
    }
}

impl Order {
    fn read(order: &Value) -> Self {
        let lines = order["items"].as_array().expect("lines").iter();
        let line = |line: &Value| (text(&line["item"]), number(&line["qty"]));
        let state = (State::ALL.into_iter()).find(|state| order["state"] == state.name());
        Self {
            number: number(&order["number"]) as usize,
            user: text(&order["user"]).expect("a user"),
            id: text(&order["id"]),
            state: state.expect("a state"),
            lines: lines.map(line).collect(),
            placed_at: number(&order["placed_at"]),
            deadline: order["expires_at"].as_u64(),
            imported: order["imported"] == 1,
            data: text(&order["data"]),
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.state, State::Placed | State::Confirmed)
    }

    fn is_hold(&self) -> bool {
        self.state == State::Placed && self.deadline.is_some()
    }

    pub fn is_overdue(&self, now: u64) -> bool {
        self.is_hold() && self.deadline <= Some(now)
    }

    pub fn show_at(&self, now: u64) -> Value {
        let overdue = self.is_overdue(now);
        self.show_as(if overdue { State::Expired } else { self.state })
    }

    pub fn show_as(&self, state: State) -> Value {
        let line = |(item, qty): &Line| json!({"item": item, "qty": qty});
        let has_deadline = matches!(state, State::Placed | State::Expired);
        json!({
            "number": self.number,
            "user": self.user,
            "id": self.id,
            "state": state.name(),
            "qty": self.lines.iter().map(|(_, qty)| qty).sum::<u64>(),
            "items": self.lines.iter().map(line).collect::<Value>(),
            "placed_at": self.placed_at,
            "expires_at": self.deadline.filter(|_| has_deadline),
            "imported": u8::from(self.imported),
            "data": self.data,
        })
    }
}

impl State {
    const ALL: [Self; 5] = [
        Self::Placed,
        Self::Confirmed,
        Self::Expired,
        Self::Cancelled,
        Self::Refunded,
    ];

    pub fn name(self) -> &'static str {
        ["placed", "confirmed", "expired", "cancelled", "refunded"][self as usize]
    }

    /// The answer of a command that an order in this state does not allow.
    pub fn refusal(self) -> String {
        format!("ORDER_{}", self.name().to_uppercase())
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub fn number(value: &Value) -> u64 {
    (value.as_u64()).unwrap_or_else(|| panic!("expected a number that is not negative: {value}"))
}
