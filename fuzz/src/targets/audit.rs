//! What must hold of any sale, however it came about.

use std::collections::BTreeMap;

use seckill::Sandbox;
use serde_json::Value;

use super::KEY;

/// A stored time has six bytes.
const AFTER_EVERY_DEADLINE_MS: u64 = 1 << 48;

fn call(sandbox: &mut Sandbox, verb: &str, args: &[&str]) -> Result<Value, String> {
    sandbox.call(&[&[format!("SECKILL.{verb}").as_str(), KEY], args].concat())
}

fn read(sandbox: &mut Sandbox, verb: &str, args: &[&str]) -> Value {
    call(sandbox, verb, args).unwrap_or_else(|error| panic!("{verb} {args:?}: {error}"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn units(value: &Value) -> u64 {
    value
        .as_u64()
        .unwrap_or_else(|| panic!("{value} is no count"))
}

fn pages(sandbox: &mut Sandbox, verb: &str) -> Vec<Value> {
    let mut all = Vec::new();
    while let page @ [_, ..] = list(&read(sandbox, verb, &["OFFSET", &all.len().to_string()])) {
        all.extend_from_slice(page);
    }
    all
}

pub fn events(sandbox: &mut Sandbox) -> Vec<Value> {
    let (mut all, mut cursor) = (Vec::new(), "0".to_owned());
    loop {
        let page = read(sandbox, "EVENTS", &[&cursor]);
        if list(&page["events"]).is_empty() {
            return all;
        }
        all.extend_from_slice(list(&page["events"]));
        cursor = page["cursor"].as_str().expect("a cursor").to_owned();
    }
}

/// Every read answers, stock is conserved and owned by live orders, and a saved copy is the same.
pub fn assert_sound(sandbox: &mut Sandbox) {
    let Some(saved) = sandbox.save(KEY) else {
        return;
    };
    let (info, log) = (read(sandbox, "INFO", &[]), events(sandbox));
    assert_eq!(info["events"], log.len());
    assert_eq!(info["orders"], pages(sandbox, "ORDERS").len());

    let shown = log.iter().filter_map(|event| event.get("order"));
    let orders: BTreeMap<_, _> = shown
        .map(|order| (units(&order["number"]), order))
        .collect();
    let live = orders
        .values()
        .filter(|order| order["state"] == "placed" || order["state"] == "confirmed");
    let lines: Vec<_> = live.flat_map(|order| list(&order["items"])).collect();
    let items = pages(sandbox, "ITEMS");
    for item in &items {
        let owned: u64 = lines
            .iter()
            .filter(|line| line["item"] == item["item"])
            .map(|line| units(&line["qty"]))
            .sum();
        assert_eq!(units(&item["held"]) + units(&item["sold"]), owned, "{item}");
        assert_eq!(
            units(&item["available"]) + owned,
            units(&item["total"]),
            "{item}"
        );
    }
    for field in ["total", "available", "held", "sold"] {
        assert_eq!(
            info[field],
            items.iter().map(|item| units(&item[field])).sum::<u64>()
        );
    }

    let mut copy = Sandbox::new(4);
    copy.restore(KEY, &saved).expect("what was saved loads");
    copy.now_ms = sandbox.now_ms;
    assert_eq!(read(&mut copy, "INFO", &[]), info);
    assert_eq!(events(&mut copy), log);
}

/// The same, also after each order was used and every hold has expired, since a bad record may do
/// its harm later. Gives whether the sale takes writes; if not, it must say that it is damaged.
pub fn assert_stays_sound(sandbox: &mut Sandbox) -> bool {
    assert_sound(sandbox);
    if let Err(error) = call(sandbox, "BUY", &["newcomer"]) {
        assert!(error.starts_with("ERR sale is damaged"), "{error}");
        return false;
    }
    for (index, order) in pages(sandbox, "ORDERS").iter().enumerate() {
        let user = order["user"].as_str().expect("a user");
        let target = order["id"]
            .as_str()
            .map_or(["USER", user], |id| ["ORDER", id]);
        assert!(
            !list(&read(sandbox, "ORDERS", &target)).is_empty(),
            "{order} cannot be found"
        );
        read(sandbox, "CHECK", &[user]);
        match index % 4 {
            0 => read(sandbox, "CONFIRM", &[target[0], target[1], "LATE"]),
            1 => read(sandbox, "CANCEL", &target),
            2 => read(sandbox, "REFUND", &target),
            _ => continue,
        };
    }
    sandbox.now_ms = AFTER_EVERY_DEADLINE_MS;
    let has_holds = (0..1000).all(|_| {
        read(sandbox, "SWEEP", &[]);
        read(sandbox, "INFO", &[])["held"] != 0
    });
    assert!(!has_holds, "some hold never expires");
    assert_sound(sandbox);
    true
}
