//! The promises that must hold whatever the model decides, checked on what the module's reads show.

use seckill_cli::replay;
use serde_json::Value;

use crate::json::{list, number, text};
use crate::model::{Error, Event};
use crate::node::Node;
use crate::request::{Address, Page, Request, Verb};

/// Every unit is in exactly one place, and the sale's counters are the sums of its items'.
pub fn stock_is_conserved(node: &mut Node, key: &'static str) {
    let info = node.read(key, Request::Info);
    let items = node.read(key, Request::Items(Page::WHOLE));
    for item in list(&items) {
        let [available, held, sold] = ["available", "held", "sold"].map(|at| number(&item[at]));
        assert_eq!(item["total"], available + held + sold, "{item}");
    }
    for counter in ["total", "available", "held", "sold", "waiting"] {
        let sum: u64 = list(&items).map(|item| number(&item[counter])).sum();
        assert_eq!(info[counter].as_u64().unwrap_or(0), sum, "{counter}");
    }
}

/// `seckill audit` raises no false alarm over a history that the module and the model agree on.
pub fn the_tool_finds_no_fault(log: &[Event]) {
    let mut replay = replay::Replay::default();
    for (index, event) in log.iter().enumerate() {
        let parsed = replay::Event::parse(&event.to_string()).expect("an event");
        let so_far = || String::from_iter(log[..=index].iter().map(|it| format!("{it}\n")));
        assert_eq!(replay.apply(&parsed), [], "at the end of\n{}", so_far());
    }
}

/// Once the timer has run, each unit that is not on offer belongs to a live order or a trimmed one.
pub fn no_unit_is_stranded(node: &mut Node, key: &'static str) {
    let orders = orders(node, key, Address::default());
    for item in list(&node.read(key, Request::Items(Page::WHOLE))) {
        let owners = orders.iter().filter(|order| owns_stock(order));
        let owned: u64 = owners.map(|order| units_of(order, item)).sum();
        let off_offer = number(&item["total"]) - number(&item["available"]);
        assert_eq!(owned + number(&item["trimmed"]), off_offer, "{item}");
    }
}

/// No order that a command's events show to have won broke a limit or a quota, or passed another.
pub fn wins_are_fair(node: &mut Node, key: &'static str, request: &Request, events: &[Event]) {
    use Request::*;
    // These may go past a rule, or tighten one after the list was served.
    let is_exempt = matches!(
        request,
        Import(..) | Adopt(_) | AdoptMany(_) | Carry(_) | Quota(..)
    );
    let is_win = |event: &&Event| match event["type"].as_str() {
        Some("placed") => true,
        Some("confirmed") => event["from"] == "expired",
        Some("amended") if event["from"] != "waiting" => list(&event["order"]["items"])
            .any(|line| number(&line["qty"]) > units_in(&event["was"], line)),
        _ => false,
    };
    let wins = events.iter().filter(is_win).filter(|_| !is_exempt);
    // Each check reads whole lists. The last wins are those that come nearest to a bound.
    for (index, event) in wins.rev().take(2).enumerate() {
        let (order, was_served) = (&event["order"], event["from"] == "waiting");
        quotas_hold(node, key, order, was_served);
        if was_served {
            let is_later = |it: &&Event| number(&it["seq"]) > number(&event["seq"]);
            let amended = (events.iter().filter(is_later)).find(|it| it["type"] == "amended");
            nobody_was_passed(node, key, order, amended);
        } else {
            limits_hold(node, key, order);
        }
        if index == 0 && !was_served && matches!(request, Buy(_) | Join(_)) {
            nobody_was_overtaken(node, key, order);
        }
    }
}

fn limits_hold(node: &mut Node, key: &'static str, order: &Value) {
    let user = Address::of(None, text(&order["user"]));
    let info = node.read(key, Request::Info);
    let items = node.read(key, Request::Items(Page::WHOLE));
    let orders = orders(node, key, user);

    let is_live = |order: &Value| owns_stock(order) || order["state"] == "waiting";
    let unnamed = (orders.iter()).filter(|order| is_live(order) && order["id"].is_null());
    assert!(unnamed.count() <= 1, "two live unnamed orders: {orders:?}");

    let stays_counted = |order: &Value| info["rebuy"] == 0 && !order["placed_at"].is_null();
    let counted = || orders.iter().filter(|it| is_live(it) || stays_counted(it));
    let within = |rules: &Value, usage: u64| {
        let holds = rules["limit"].as_u64().is_none_or(|limit| usage <= limit);
        assert!(holds, "{order} takes its user to {usage} under {rules}");
    };
    within(&info, counted().map(|order| number(&order["qty"])).sum());
    for item in list(&items).filter(|item| units_of(order, item) > 0) {
        within(item, counted().map(|order| units_of(order, item)).sum());
    }
}

/// A user's own quotas were judged when a served order joined.
fn quotas_hold(node: &mut Node, key: &'static str, order: &Value, was_served: bool) {
    let user = text(&order["user"]).filter(|_| !was_served);
    let counts_refunds = node.read(key, Request::Info)["rebuy"] == 0;
    for quota in list(&node.read(key, Request::Quotas(user, Page::WHOLE))) {
        let covers = |item: &Value| list(&order["items"]).any(|line| line["item"] == *item);
        if quota["items"].is_null() || list(&quota["items"]).any(covers) {
            // An order that wins again brings its refunds into the period, but takes no units for them.
            let brings = counts_refunds && quota["peruser"] == 1 && !quota["every_ms"].is_null();
            let refunds = list(&order["refunds"]).filter(|_| brings);
            let lines = refunds.flat_map(|refund| list(&refund["items"]));
            let refunded: u64 = lines.map(|line| number(&line["qty"])).sum();
            let holds = quota["used"].as_u64() <= Some(number(&quota["units"]) + refunded);
            assert!(holds, "{order} exceeds {quota}");
        }
    }
}

/// Before a purchase took its units, nobody who waits for one of its items would have fitted.
fn nobody_was_overtaken(node: &mut Node, key: &'static str, order: &Value) {
    for (waiter, item) in open_waiters(node, key) {
        let taken = units_of(order, &item);
        let fitted = number(&waiter["qty"]) <= number(&item["buyable"]) + taken;
        assert!(taken == 0 || !fitted, "{order} overtook {waiter}");
    }
}

/// Without a draw, nobody who joined earlier still waits for as little of a served order's item.
/// An order that the same command has `amended` since is judged by what it asked for before.
fn nobody_was_passed(node: &mut Node, key: &'static str, order: &Value, amended: Option<&Event>) {
    if node.read(key, Request::Info)["seed"].is_null() {
        for (waiter, item) in open_waiters(node, key) {
            let is_earlier = number(&waiter["number"]) < number(&order["number"]);
            let qty = match amended.filter(|it| it["order"]["number"] == waiter["number"]) {
                Some(amended) => units_in(&amended["was"], &item),
                None => number(&waiter["qty"]),
            };
            let fitted = (1..=units_of(order, &item)).contains(&qty);
            assert!(!is_earlier || !fitted, "{order} was served before {waiter}");
        }
    }
}

/// For a sale whose timer has nothing left to do.
pub fn nobody_is_left_waiting(node: &mut Node, key: &'static str) {
    for (waiter, item) in open_waiters(node, key) {
        let fits = number(&waiter["qty"]) <= number(&item["buyable"]);
        assert!(!fits, "{waiter} is left waiting for {item}");
    }
}

/// Whether the sale asks for a `SWEEP` now, which it must do exactly when one would change it.
pub fn timer_is_due(node: &Node, key: &str) -> bool {
    let (now, due) = (node.module.now_ms, node.module.due(key));
    let sale = node.model.sales.get(key);
    let has_work = sale.is_some_and(|sale| sale.has_work(now));
    let is_due = due.is_some_and(|due| due <= now);
    assert_eq!(is_due, has_work, "at {now} the timer is due at {due:?}");
    is_due
}

/// `WAIT` covers an answer only if it replicated, and a crowd's refusals must cost replicas nothing.
pub fn replicates_as_promised(
    request: &Request,
    reply: &Result<Value, Error>,
    changed: bool,
    replicated: bool,
) {
    assert_eq!(
        replicated,
        changed || words(reply).any(|word| is_promise(request, word)),
        "whether {reply:?} to {request:?} replicates"
    );
}

/// Whether a failover must not take the answer back.
pub fn vouches(request: &Request, reply: &Result<Value, Error>) -> bool {
    let buys =
        request.places_orders() && !matches!(request, Request::Adopt(_) | Request::AdoptMany(_));
    words(reply).any(|word| is_promise(request, word) || buys && word == "DUPLICATE")
}

fn is_promise(request: &Request, word: &str) -> bool {
    match request {
        Request::Sweep => false,
        Request::Adopt(adoption) if adoption.is_dry_run => false,
        Request::AdoptMany(all) if all[0].is_dry_run => false,
        Request::Settle(Verb::Refund(refund), _) if word == "CONFLICT" => {
            refund.payment.id.is_some()
        }
        Request::Settle(..) => {
            ["OK", "WAITING", "PAY_BACK"].contains(&word) || word.starts_with("ORDER_")
        }
        _ => (word == "OK" || word == "WAITING") && request.is_write(),
    }
}

/// The answer, or a batch's answers, or the error's code.
pub fn words(reply: &Result<Value, Error>) -> impl Iterator<Item = &str> {
    let each = reply.iter().flat_map(|reply| list(reply).chain([reply]));
    let words = each.filter_map(|reply| reply["status"].as_str().or(reply.as_str()));
    words.chain(reply.as_ref().err().map(|error| error.code()))
}

/// The waiting orders that only want for stock, each with its item.
fn open_waiters(node: &mut Node, key: &'static str) -> Vec<(Value, Value)> {
    let (info, now) = (node.read(key, Request::Info), node.module.now_ms);
    let is_drawing = (node.model.sales.get(key)).is_some_and(|sale| sale.is_drawing());
    if info["state"] != "open" || info["waiting"] == 0 || is_drawing {
        return Vec::new();
    }
    let items = node.read(key, Request::Items(Page::WHOLE));
    let is_open = |item: &&Value| {
        let window = item["start"].as_u64().unwrap_or(0)..item["end"].as_u64().unwrap_or(u64::MAX);
        item["paused"] == 0 && window.contains(&now)
    };
    let (mut waiters, mut cursor) = (Vec::new(), "0".to_owned());
    loop {
        let page = (node.module).call(&["SECKILL.SCAN", key, &cursor, "STATE", "waiting"]);
        let page = page.expect("the cursor is good");
        for waiter in list(&page["orders"]) {
            let item = list(&items).find(|item| units_of(waiter, item) > 0);
            waiters.extend((item.filter(is_open)).map(|item| (waiter.clone(), item.clone())));
        }
        cursor = text(&page["cursor"]).expect("a cursor");
        if cursor == "0" {
            return waiters;
        }
    }
}

pub fn orders(node: &mut Node, key: &'static str, filter: Address) -> Vec<Value> {
    let mut orders = Vec::new();
    loop {
        let (offset, count) = (orders.len(), 20);
        match node.read(key, Request::Orders(filter.clone(), Page { offset, count })) {
            Value::Array(page) if !page.is_empty() => orders.extend(page),
            _ => return orders,
        }
    }
}

fn owns_stock(order: &Value) -> bool {
    order["state"] == "placed" || order["state"] == "confirmed"
}

fn units_of(order: &Value, item: &Value) -> u64 {
    units_in(&order["items"], item)
}

fn units_in(lines: &Value, item: &Value) -> u64 {
    let line = list(lines).find(|line| line["item"] == item["item"]);
    line.map_or(0, |line| number(&line["qty"]))
}
