//! A client that goes through a sale with `SCAN` while the sale changes.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::json::{list, number, text};
use crate::model::{Order, Sale, State};
use crate::node::Node;
use crate::tally::{COMMANDS, note};

pub struct Scanner {
    cursor: String,
    state: Option<State>,
    item: Option<String>,
    last_seen: u64,
    /// The orders that have matched from the start, and have not come yet.
    owed: BTreeSet<u64>,
}

impl Scanner {
    pub fn new(sale: &Sale, rng: &mut Rng) -> Self {
        let item = rng.choice(&sale.items).and_then(|item| item.name.clone());
        Self {
            cursor: "0".into(),
            state: rng.choice(State::ALL).filter(|_| rng.bool()),
            item: item.filter(|_| rng.u8(..3) == 0),
            last_seen: 0,
            owed: sale.orders.keys().copied().collect(),
        }
    }

    /// Reads one page, and gives whether it was the last.
    pub fn read(&mut self, node: &mut Node, key: &str, count: usize) -> bool {
        let (sale, now) = (&node.model.sales[key], node.module.now_ms);
        let matches = |order: &&Order| {
            self.state.is_none_or(|state| order.state_at(now) == state)
                && (self.item.is_none() || order.lines.iter().any(|line| line.0 == self.item))
        };
        let find = |number: &u64| sale.orders.get(number).filter(matches);
        self.owed.retain(|number| find(number).is_some());

        let limit = count.to_string();
        let mut args = vec!["SECKILL.SCAN", key, &self.cursor, "COUNT", &limit];
        args.extend(self.state.iter().flat_map(|state| ["STATE", state.name()]));
        args.extend(self.item.iter().flat_map(|item| ["ITEM", item]));
        let page = node.module.call(&args).expect("the cursor is good");
        note(COMMANDS);
        assert!(list(&page["orders"]).count() <= count, "{args:?}: {page}");
        for shown in list(&page["orders"]) {
            let number = number(&shown["number"]);
            let predicted = find(&number).map(|order| order.show_at(now));
            assert_eq!(Some(shown), predicted.as_ref(), "{args:?}");
            assert!(number > self.last_seen, "{args:?} went back to {shown}");
            self.last_seen = number;
            self.owed.remove(&number);
        }
        let next = text(&page["cursor"]).expect("a cursor");
        assert!(
            next != "0" || self.owed.is_empty(),
            "{args:?} missed {:?}",
            self.owed
        );
        assert!(next == "0" || next != self.cursor, "{args:?} stands still");
        self.cursor = next;
        self.cursor == "0"
    }
}
