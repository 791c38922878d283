//! A sale rebuilt from nothing but its log.

use std::collections::{HashMap, HashSet};

use crate::model::{
    Body, Event, Info, Item, ItemChange, Order, Rules, State, Stock, item_label, order_label,
};

#[derive(Default)]
pub struct Replay {
    pub seq: i64,
    pub items: Vec<Item>,
    /// By number, each as its last event left it.
    pub orders: Vec<Order>,
    /// Each id's order, as an index into `orders`.
    pub ids: HashMap<String, usize>,
    pub voided_ids: HashSet<String>,
    /// The `rules` and `item` events.
    pub changes: Vec<Event>,
    version: i64,
    rules: Rules,
    item_index: HashMap<Option<String>, usize>,
    /// Whether each buyer has a live unnamed order.
    buyers: HashMap<String, bool>,
}

impl Replay {
    /// Gives what is impossible about the event.
    pub fn apply(&mut self, event: Event) -> Vec<String> {
        let mut faults = Vec::new();
        if event.seq != self.seq + 1 {
            faults.push(format!("it follows event {}", self.seq));
        }
        self.seq = event.seq;
        match event.body {
            Body::Rules { version, ref rules } => {
                (self.version, self.rules) = (version, rules.clone());
                self.changes.push(event);
            }
            Body::Item {
                version,
                ref change,
            } => {
                self.version = version;
                self.change_item(change, &mut faults);
                self.changes.push(event);
            }
            Body::Order {
                from: None, order, ..
            } => self.place(order, &mut faults),
            Body::Order {
                from: Some(from),
                order,
                ..
            } => self.advance(from, order, &mut faults),
            Body::Voided(id) => {
                if self.ids.contains_key(&id) || !self.voided_ids.insert(id.clone()) {
                    faults.push(format!("it voids the id {id:?}, which is in use"));
                }
            }
            _ => {}
        }
        faults
    }

    /// What `INFO` should say.
    pub fn info(&self) -> Info {
        let sum = |part: fn(&Stock) -> i64| self.items.iter().map(|item| part(&item.stock)).sum();
        Info {
            state: String::new(),
            version: self.version,
            stock: Stock {
                total: sum(|stock| stock.total),
                available: sum(|stock| stock.available),
                held: sum(|stock| stock.held),
                sold: sum(|stock| stock.sold),
            },
            items: self.items.len() as i64,
            buyers: self.buyers.len() as i64,
            orders: self.orders.len() as i64,
            events: self.seq,
            rules: self.rules.clone(),
            ..Info::default()
        }
    }

    fn change_item(&mut self, change: &ItemChange, faults: &mut Vec<String>) {
        let index = *self
            .item_index
            .entry(change.item.clone())
            .or_insert(self.items.len());
        if index == self.items.len() {
            self.items.push(Item {
                item: change.item.clone(),
                ..Item::default()
            });
        }
        let item = &mut self.items[index];
        if item.stock.total + change.delta != change.total {
            faults.push(format!(
                "a total of {} and a delta of {} do not make {}",
                item.stock.total, change.delta, change.total
            ));
        }
        item.stock.available += change.total - item.stock.total;
        (item.stock.total, item.gate) = (change.total, change.gate.clone());
        faults.extend(oversold(item));
    }

    fn place(&mut self, order: Order, faults: &mut Vec<String>) {
        if order.number != self.orders.len() as i64 + 1 {
            faults.push(format!(
                "order number {} follows number {}",
                order.number,
                self.orders.len()
            ));
        }
        if order.qty != order.items.iter().map(|line| line.qty).sum::<i64>() {
            faults.push(format!(
                "the lines of order number {} do not add up to its qty",
                order.number
            ));
        }
        if let Some(id) = &order.id
            && (self.ids.insert(id.clone(), self.orders.len()).is_some()
                || self.voided_ids.contains(id))
        {
            faults.push(format!("the id {id:?} buys a second time"));
        }
        self.count(&order, 1, faults);
        self.orders.push(order);
    }

    fn advance(&mut self, from: State, order: Order, faults: &mut Vec<String>) {
        use State::{Cancelled, Confirmed, Expired, Placed, Refunded};
        let label = || order_label(&order.user, order.id.as_deref());
        let index = usize::try_from(order.number - 1).unwrap_or(usize::MAX);
        let Some(before) = self.orders.get(index).cloned() else {
            return faults.push(format!("{} was never placed", label()));
        };
        let is_allowed = matches!(
            (from, order.state),
            (Placed, Confirmed | Cancelled | Expired)
                | (Expired, Confirmed | Cancelled)
                | (Confirmed, Refunded)
        );
        if before.state != from || !is_allowed {
            faults.push(format!(
                "{} is {}, and goes from {from} to {}",
                label(),
                before.state,
                order.state
            ));
        }
        if (&before.user, &before.id, &before.items) != (&order.user, &order.id, &order.items) {
            faults.push(format!(
                "{} is not what was placed as number {}",
                label(),
                order.number
            ));
        }
        self.count(&before, -1, faults);
        self.count(&order, 1, faults);
        self.orders[index] = order;
    }

    /// Adds what an order owns to the counts, or with a `sign` of -1 takes it out.
    fn count(&mut self, order: &Order, sign: i64, faults: &mut Vec<String>) {
        if !order.state.is_live() {
            return;
        }
        let has_unnamed = self.buyers.entry(order.user.clone()).or_default();
        if order.id.is_none() && std::mem::replace(has_unnamed, sign > 0) && sign > 0 {
            faults.push(format!("user {:?} has two live unnamed orders", order.user));
        }
        for line in &order.items {
            let Some(&index) = self.item_index.get(&line.item) else {
                faults.push(format!(
                    "{} does not exist",
                    item_label(line.item.as_deref())
                ));
                continue;
            };
            let item = &mut self.items[index];
            let is_held = order.state == State::Placed && order.expires_at.is_some();
            *(if is_held {
                &mut item.stock.held
            } else {
                &mut item.stock.sold
            }) += sign * line.qty;
            item.stock.available -= sign * line.qty;
            faults.extend(oversold(item).filter(|_| sign > 0));
        }
    }
}

fn oversold(item: &Item) -> Option<String> {
    let short = -item.stock.available;
    (short > 0).then(|| {
        format!(
            "{} is oversold by {short}",
            item_label(item.item.as_deref())
        )
    })
}

#[cfg(test)]
mod tests {
    //! A sound module cannot write these logs, so no test on a server can show that they are caught.

    use serde_json::{Value, json};

    use super::*;

    fn order(kind: &str, from: Option<&str>, number: i64, user: &str, id: Option<&str>) -> Value {
        json!({"type": kind, "from": from, "order": {
            "number": number, "user": user, "id": id, "state": kind, "qty": 1,
            "items": [{"item": null, "qty": 1}], "placed_at": 1, "imported": 0,
        }})
    }

    /// The faults of a log that offers two units and goes on with `events`.
    fn faults(events: &[Value]) -> Vec<String> {
        let stock = json!({"type": "item", "version": 1, "total": 2, "delta": 2, "paused": 0});
        let mut replay = Replay::default();
        let numbered = std::iter::once(&stock)
            .chain(events)
            .zip(1..)
            .map(|(event, seq)| {
                let mut event = event.clone();
                event["at"] = 1.into();
                event["seq"] = event.get("seq").cloned().unwrap_or(seq.into());
                Event::parse(&event.to_string()).unwrap()
            });
        numbered.flat_map(|event| replay.apply(event)).collect()
    }

    #[test]
    fn an_impossible_log_is_caught() {
        let placed = |number, user, id| order("placed", None, number, user, id);
        let first = || placed(1, "a", Some("x"));
        let cases = [
            (
                vec![first(), placed(2, "b", None), placed(3, "c", None)],
                "oversold by 1",
            ),
            (
                vec![first(), placed(2, "b", Some("x"))],
                "buys a second time",
            ),
            (
                vec![json!({"type": "voided", "id": "x"}), first()],
                "buys a second time",
            ),
            (
                vec![first(), json!({"type": "voided", "id": "x"})],
                "which is in use",
            ),
            (
                vec![placed(1, "a", None), placed(2, "a", None)],
                "two live unnamed orders",
            ),
            (vec![placed(2, "a", None)], "follows number 0"),
            (
                vec![order("confirmed", Some("placed"), 1, "a", None)],
                "never placed",
            ),
            (
                vec![
                    first(),
                    order("refunded", Some("placed"), 1, "a", Some("x")),
                ],
                "from placed to refunded",
            ),
            (
                vec![
                    first(),
                    order("confirmed", Some("placed"), 1, "b", Some("x")),
                ],
                "not what was placed",
            ),
            (
                vec![json!({"type": "voided", "id": "x", "seq": 3})],
                "follows event 1",
            ),
            (
                vec![json!({"type": "item", "version": 2, "total": 5, "delta": 1, "paused": 0})],
                "do not make 5",
            ),
        ];
        for (events, expected) in cases {
            let faults = faults(&events);
            assert!(
                faults.len() == 1 && faults[0].contains(expected),
                "{expected}: {faults:?}"
            );
        }
    }

    #[test]
    fn an_event_of_a_later_version_is_passed_over() {
        let later = json!({"type": "shipped", "id": 7, "order": "x", "from": "warehouse"});
        assert_eq!(
            faults(&[later, order("placed", None, 1, "a", None)]),
            [""; 0]
        );
    }
}
