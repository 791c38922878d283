//! A first-come sale with every kind of order in it, and ways to drive and compare sales.

use serde_json::{Value, json};
use testkit::{Client, wait_until};

/// Builds the sale at `key`. It has `bulk` more orders of 1 KB, and nothing in it falls due soon.
pub fn build(client: &mut Client, key: &str, bulk: usize) {
    let first = [
        "CREATE $ LIMIT 1000 START 2020-01-01T00:00:00Z END 9999-01-01T00:00:00Z HOLD 1ms REBUY NO",
        "STOCK.SET $ 100000 ITEM 手机 LIMIT 900",
        "STOCK.SET $ 50 ITEM case START 2021-01-01T00:00:00Z",
        "STOCK.SET $ 0 ITEM gone PAUSED YES",
        "STOCK.ADD $ -7 ITEM case ID recount",
        "BUY $ ann ORDER expired ITEM case 1",
        "BUY $ ann ORDER late ITEM case 2",
        "BUY $ bo ORDER given-up ITEM case 3",
        "CONFIG $ HOLD NONE",
    ];
    let rest = [
        "CONFIRM $ ORDER late LATE",
        "CANCEL $ ORDER given-up",
        "CANCEL $ ORDER voided",
        "BUY $ cy ITEM 手机 300 ITEM case 4 DATA {\"to\":\"上海\"}",
        "BUY $ di ORDER refunded ITEM 手机 1",
        "CONFIRM $ ORDER refunded",
        "REFUND $ ORDER refunded",
        "IMPORT $ ed ORDER held ITEM case 5 UNTIL 9998-01-01T00:00:00Z",
        "IMPORT $ flo ORDER paid ITEM 手机 6 CONFIRMED",
    ];
    let line = |line: &str| format!("SECKILL.{}", line.replace('$', key));
    client.all_ok(first.map(line));
    wait_until("the holds have expired", || held(client, key) == 0);
    client.all_ok(rest.map(line));
    let data = "x".repeat(1000);
    client.all_ok((0..12).map(|n| format!("SECKILL.BUY {key} regular ORDER r{n} ITEM 手机 1")));
    client.all_ok((0..bulk).map(|n| format!("SECKILL.BUY {key} u{n} ITEM 手机 1 DATA {data}")));
}

/// A short line in full: `$` is the key, and `@tip` the cursor after its last event.
pub fn spelt_out(client: &mut Client, key: &str, line: &str) -> String {
    let line = format!("SECKILL.{}", line.replace('$', key));
    if line.contains("@tip") {
        line.replace("@tip", &tip(client, key))
    } else {
        line
    }
}

/// Runs short lines. Each must succeed, unless `-> WORD` gives its answer or its error's code.
#[track_caller]
pub fn script(client: &mut Client, key: &str, lines: &[&str]) {
    for line in lines {
        let (command, expected) = line.split_once(" -> ").unwrap_or((line, ""));
        let command = spelt_out(client, key, command);
        if expected.is_empty() {
            client.ok(&command);
            continue;
        }
        match client.call(&command) {
            Ok(reply) => assert_eq!(reply, expected, "{command}"),
            Err(error) => assert!(
                error.starts_with(&format!("{expected} ")),
                "{command}: {error}"
            ),
        }
    }
}

#[track_caller]
pub fn held(client: &mut Client, key: &str) -> u64 {
    client.ok(&format!("SECKILL.INFO {key}"))["held"]
        .as_u64()
        .expect("a sale")
}

/// Everything that reads show of a sale, and what its indexes would answer.
pub fn view(client: &mut Client, key: &str) -> Value {
    let (events, cursor) = events(client, key);
    let reads = [
        "INFO $",
        "ITEMS $",
        "ORDERS $",
        "ORDERS $ USER regular OFFSET 3 COUNT 2",
        "CHECK $ cy ITEM case 1 FORMAT MAP",
        "CHECK $ ann ORDER late ITEM case 2 FORMAT MAP",
        "CHECK $ ann ORDER voided ITEM case 1",
        "CHECK $ regular ORDER more ITEM 手机 889",
    ];
    let mut view = json!({ "cursor": cursor, "events": events });
    for read in reads {
        view[read] = client.reply(&format!("SECKILL.{}", read.replace('$', key)));
    }
    view
}

/// The cursor after the sale's last event.
pub fn tip(client: &mut Client, key: &str) -> String {
    events(client, key).1
}

/// All the events that the sale keeps, and the cursor after them.
pub fn events(client: &mut Client, key: &str) -> (Vec<Value>, String) {
    let (mut cursor, mut events) = ("0".to_owned(), Vec::new());
    loop {
        let page = match client.call(&format!("SECKILL.EVENTS {key} {cursor} COUNT 1000")) {
            Ok(page) => page,
            Err(error) => {
                assert!(error.starts_with("TRIMMED ") && cursor == "0", "{error}");
                cursor = error.rsplit(' ').next().unwrap().to_owned();
                continue;
            }
        };
        cursor = page["cursor"].as_str().expect("a cursor").to_owned();
        match page["events"].as_array().expect("events").as_slice() {
            [] => return (events, cursor),
            more => events.extend_from_slice(more),
        }
    }
}

pub fn digest(client: &mut Client, key: &str) -> Value {
    client.ok(&format!("DEBUG DIGEST-VALUE {key}"))
}

/// Each command with arguments that parse, for a key called `$`.
pub const EVERY_COMMAND: [&str; 33] = [
    "SECKILL.STOCK.SET $ 5",
    "SECKILL.STOCK.ADD $ 1",
    "SECKILL.CREATE $",
    "SECKILL.CONFIG $ LIMIT 2",
    "SECKILL.BUY $ u ORDER o",
    "SECKILL.IMPORT $ v CONFIRMED",
    "SECKILL.CONFIRM $ ORDER o",
    "SECKILL.CANCEL $ ORDER o",
    "SECKILL.REFUND $ ORDER o",
    "SECKILL.SWEEP $",
    "SECKILL.SETSTOCK $ 5",
    "SECKILL.ADDSTOCK $ 1",
    "SECKILL.AMEND $ ORDER o QTY 1",
    "SECKILL.TRIM $ 0 BEFORE 100000000000",
    "SECKILL.ADOPT $ TRIMMED 0",
    "SECKILL.MBUY $ USERS w",
    "SECKILL.QUOTA $ q 9",
    "SECKILL.ACCESS $ BAN bot",
    "SECKILL.JOIN $ x ORDER j",
    "SECKILL.DRAW $ seed",
    "SECKILL.GIVE $ 1 1",
    "SECKILL.TAKE $ 1 1",
    "SECKILL.ALONE $ NO",
    "SECKILL.CHECK $ u",
    "SECKILL.STOCK.GET $",
    "SECKILL.INFO $",
    "SECKILL.ITEMS $",
    "SECKILL.ORDERS $",
    "SECKILL.EVENTS $ 0",
    "SECKILL.GETSTOCK $",
    "SECKILL.SCAN $ 0",
    "SECKILL.QUOTAS $",
    "SECKILL.FLOWS $",
];

/// How many of [`EVERY_COMMAND`], from the start, write.
pub const WRITES: usize = 23;

#[track_caller]
pub fn await_expiry(client: &mut Client, key: &str) {
    wait_until("the timer has returned the stock", || {
        held(client, key) == 0
    });
}
