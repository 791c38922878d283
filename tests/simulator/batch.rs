//! Any `MBUY` gives the answers, events and state of the same `BUY`s one by one.
//!
//! This compares the module with itself, so it holds whatever the model says.

use fastrand::Rng;
use seckill::Sandbox;
use serde_json::{Value, json};

use crate::json::list;

use crate::node::Node;
use crate::request::Request;
use crate::spelling::spell;
use crate::tally::note;

/// A copy of a sale that was sent a batch's purchases singly.
pub struct OneByOne {
    copy: Sandbox,
    replies: Vec<Result<Value, String>>,
}

impl OneByOne {
    /// None for any other command, and where the batch would use up its one bound on upkeep.
    pub fn run(node: &Node, key: &str, request: &Request) -> Option<Self> {
        let (Request::Batch(asks), Some(sale)) = (request, node.model.sales.get(key)) else {
            return None;
        };
        if !sale.has_little_upkeep(node.module.now_ms) {
            return None;
        }
        let mut copy = Sandbox::new(sale.log.len() as u64);
        copy.now_ms = node.module.now_ms;
        let loaded = copy.restore(key, &node.module.save(key)?);
        loaded.expect("a snapshot loads");
        let buy = |ask| {
            let args = spell(&Request::Buy(ask), key, Some("MAP"), &mut Rng::with_seed(0));
            copy.call(&args)
        };
        Some(Self {
            replies: asks.iter().cloned().map(buy).collect(),
            copy,
        })
    }

    /// `cursor` is one from before the batch.
    pub fn assert_same(mut self, node: &mut Node, key: &str, cursor: &str, reply: &Value) {
        for (batched, single) in list(reply).zip(&self.replies) {
            match single {
                Ok(single) => assert_eq!(batched, single, "in a batch, and singly"),
                Err(_) => assert_eq!(batched["status"], "INVALID"),
            }
        }
        let view = |module: &mut Sandbox| {
            let mut read = |name| module.call(&[name, key]).expect("a read");
            let state = ["SECKILL.INFO", "SECKILL.ITEMS", "SECKILL.QUOTAS"].map(&mut read);
            json!([state, events_after(module, key, cursor)])
        };
        let (batched, single) = (view(&mut node.module), view(&mut self.copy));
        assert_eq!(batched, single, "after a batch, and singly");
        note("a batch compared with single purchases");
    }
}

fn events_after(module: &mut Sandbox, key: &str, cursor: &str) -> Vec<Value> {
    let page = module.call(&["SECKILL.EVENTS", key, cursor, "COUNT", "1000"]);
    let page = page.expect("the cursor is good");
    let mut events: Vec<_> = list(&page["events"]).cloned().collect();
    if let Some(next) = page["cursor"].as_str().filter(|_| !events.is_empty()) {
        events.extend(events_after(module, key, next));
    }
    events
}
