//! The promises that must hold whatever the model says, checked on the module's own replies.

use serde_json::Value;

use crate::model::{Misuse, number};
use crate::node::Node;
use crate::request::{Address, Page, Request};

/// Every unit is in exactly one place, and the sale's counters are the sums of its items'.
pub fn stock_is_conserved(node: &mut Node, key: &'static str) {
    let info = read(node, key, Request::Info);
    let items = read(node, key, Request::Items(Page::WHOLE));
    for item in list(&items) {
        let [available, held, sold] = ["available", "held", "sold"].map(|at| number(&item[at]));
        assert_eq!(item["total"], available + held + sold, "{item}");
    }
    for counter in ["total", "available", "held", "sold"] {
        let sum: u64 = list(&items).map(|item| number(&item[counter])).sum();
        assert_eq!(info[counter].as_u64().unwrap_or(0), sum, "{counter}");
    }
}

/// The user who has just won `order` is within the sale's limit and those of its items.
pub fn limits_hold(node: &mut Node, key: &'static str, order: &Value) {
    let user = Address {
        id: None,
        user: order["user"].as_str().map(str::to_owned),
    };
    let info = read(node, key, Request::Info);
    let items = read(node, key, Request::Items(Page::WHOLE));
    let orders = read(node, key, Request::Orders(user, Page::WHOLE));

    let is_live = |order: &Value| order["state"] == "placed" || order["state"] == "confirmed";
    let unnamed = list(&orders).filter(|order| is_live(order) && order["id"].is_null());
    assert!(unnamed.count() <= 1, "two live unnamed orders: {orders}");

    let counted = || list(&orders).filter(|order| is_live(order) || info["rebuy"] == 0);
    let within = |rules: &Value, usage: u64| {
        let holds = rules["limit"].as_u64().is_none_or(|limit| usage <= limit);
        assert!(holds, "{order} takes its user to {usage} under {rules}");
    };
    within(&info, counted().map(|order| number(&order["qty"])).sum());
    for item in list(&items) {
        let is_of_item = |line: &&Value| line["item"] == item["item"];
        if list(&order["items"]).any(|line| is_of_item(&line)) {
            let lines = counted().flat_map(|order| list(&order["items"]));
            let units = lines.filter(is_of_item).map(|line| number(&line["qty"]));
            within(item, units.sum());
        }
    }
}

/// Every order reads as the log says, not only those that the run happened to ask about.
pub fn orders_match_the_log(node: &mut Node, key: &'static str) {
    let orders = node.model.sales.get(key).map_or(0, |s| s.orders.len());
    for offset in (0..=orders).step_by(40) {
        let page = Page { offset, count: 40 };
        read(node, key, Request::Orders(Address::default(), page));
    }
}

/// `WAIT` covers an answer only if it replicated, and a crowd's refusals must cost replicas nothing.
pub fn replicates_as_promised(
    request: &Request,
    reply: &Result<Value, Misuse>,
    logged: bool,
    replicated: bool,
) {
    let word = word(reply);
    let is_promise = match request {
        Request::Sweep => false,
        Request::Settle(..) => word == "OK" || word.starts_with("ORDER_"),
        _ => word == "OK" && request.is_write(),
    };
    assert_eq!(
        replicated,
        logged || is_promise,
        "whether {word} to {request:?} replicates"
    );
}

pub fn word(reply: &Result<Value, Misuse>) -> &str {
    match reply {
        Ok(reply) => reply["status"].as_str().or(reply.as_str()).unwrap_or(""),
        Err(Misuse) => "ERR",
    }
}

fn read(node: &mut Node, key: &'static str, request: Request) -> Value {
    node.ask(key, &request).expect("a read is no misuse")
}

fn list(reply: &Value) -> impl Iterator<Item = &Value> {
    reply.as_array().into_iter().flatten()
}
