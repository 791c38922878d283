//! Files written by each released format. Never regenerate them: add a folder for a new format.
//!
//! Each folder holds sales as Redis 7.0 stored them, and `view.json`, what reads showed of them, with
//! cursors. Format 1 has the sale of `sample::build`, and later formats the specimens too. From format 3
//! on, `state.json` is the state file that the server left at its clean stop.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use testkit::{Client, Server, repository};

use crate::sample::{events, script, view};
use crate::specimens::{OF_FORMAT_2, OF_FORMAT_3, Specimen, carry_on, view_all};

fn fixture(format: &str, name: &str) -> PathBuf {
    repository().join("tests/fixtures").join(format).join(name)
}

/// Whether `now` has all that `then` had. Later versions may add fields.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => then
            .iter()
            .all(|(name, then)| now.get(name).is_some_and(|now| keeps(now, then))),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| keeps(now, then))
        }
        _ => now == then,
    }
}

fn viewed(format: &str) -> Value {
    let mut view: Value =
        serde_json::from_slice(&fs::read(fixture(format, "view.json")).unwrap()).unwrap();
    update_info(&mut view);
    view
}

/// The first two releases showed a frozen sale as paused, and one with only a first-come log as of format 1.
fn update_info(view: &mut Value) {
    if view["frozen"] == 1 && view["state"] == "paused" {
        view["state"] = "frozen".into();
    }
    if view["format"] == 1 {
        view["format"] = 2.into();
    }
    let fields = view
        .as_object_mut()
        .into_iter()
        .flat_map(|all| all.values_mut());
    fields.for_each(update_info);
}

/// Checks the sale at `s`, which uses only what format 1 had, and gives it the later commands.
fn assert_first_come_sale(client: &mut Client, then: &Value) {
    let now = view(client, "s");
    assert!(keeps(&now, then), "{now:#}");

    client.ok("SECKILL.CONFIRM s ORDER held");
    let (news, _) = events(client, "s", then["cursor"].as_str().unwrap());
    assert_eq!(news[0]["type"], "confirmed");

    script(client, "s", &LATER_COMMANDS);
}

/// Each format, with the specimens that its folder holds.
const FORMATS: [(&str, &[Specimen]); 3] = [
    ("format-1", &[]),
    ("format-2", &OF_FORMAT_2),
    ("format-3", &OF_FORMAT_3),
];

fn assert_whole(client: &mut Client, (format, specimens): (&str, &[Specimen])) {
    let then = viewed(format);
    if specimens.is_empty() {
        return assert_first_come_sale(client, &then);
    }
    let now = view_all(client, specimens);
    assert!(keeps(&now, &then["specimens"]), "{now:#}");
    carry_on(client, specimens);
    assert_first_come_sale(client, &then["s"]);
}

/// What format 1 had no record for, done to its orders and users.
const LATER_COMMANDS: [&str; 22] = [
    "AMEND $ ORDER r0 ITEM 手机 2 UNTIL 9998-01-01T00:00:00Z",
    "CONFIRM $ ORDER r0 IFREVISION 1 -> CONFLICT",
    "REFUND $ ORDER paid ITEM 手机 1 ID r NORESTOCK",
    "REFUND $ ORDER expired EARLY",
    "CONFIRM $ ORDER paid PAYMENT any",
    "CONFIRM $ ORDER given-up PAYMENT p -> PAY_BACK",
    "CONFIRM $ ORDER r1 PAYMENT p",
    "CONFIRM $ ORDER r1 PAYMENT other -> PAY_BACK",
    "STOCK.SET $ 100000 ITEM 手机 -> CONFLICT",
    "QUOTA $ each 13 ITEM 手机 PERUSER",
    "BUY $ regular ORDER more ITEM 手机 1 -> OVER_LIMIT",
    "QUOTA $ cases 13 ITEM case",
    "MBUY $ ITEM case 1 USERS gus hal",
    "CONFIG $ QUEUE 1",
    "JOIN $ ida ORDER waits ITEM case 1 -> WAITING",
    "ACCESS $ BAN ann",
    r#"ADOPT $ {"user":"jo","id":"adopted","state":"confirmed","items":[{"item":"手机","qty":1}]}"#,
    "SCAN $ 0 STATE confirmed",
    "TRIM $ @tip BEFORE 9000000000000",
    "CANCEL $ USER cy",
    "CONFIRM $ ORDER waits",
    "CONFIG $ FROZEN YES",
];

fn files_load_whole((format, specimens): (&str, &[Specimen])) {
    let files = [
        ("dump.rdb", "dump.rdb", "appendonly no"),
        ("effects.aof", "appendonly.aof", "appendonly yes"),
        ("rewritten.aof", "appendonly.aof", "appendonly yes"),
    ];
    for (name, target, setting) in files {
        let mut server = Server::prepare(&[setting]);
        fs::copy(fixture(format, name), server.dir().join(target)).unwrap();
        if format >= "format-3" {
            let state = server.dir().join("dump.rdb.seckill");
            fs::copy(fixture(format, "state.json"), state).unwrap();
        }
        server.launch();
        assert_whole(&mut server.client(), (format, specimens));

        // An AOF now holds today's format after the fixture's.
        let before = server.client().ok("DEBUG DIGEST");
        server.client().ok("SAVE");
        server.restart();
        assert_eq!(server.client().ok("DEBUG DIGEST"), before, "{name}");
    }
}

fn restore(client: &mut Client, format: &str, name: &str, key: &str) {
    let payload = fs::read(fixture(format, &format!("{name}.dump"))).unwrap();
    client.restore(key, &payload).unwrap();
}

#[test]
fn format_1_files_load_whole_and_take_every_later_command() {
    files_load_whole(FORMATS[0]);
}

#[test]
fn format_2_files_load_whole() {
    files_load_whole(FORMATS[1]);
}

#[test]
fn format_3_files_load_whole_and_unfrozen() {
    files_load_whole(FORMATS[2]);
}

#[test]
fn dumps_restore_whole() {
    let server = Server::start();
    let mut client = server.client();
    for (format, specimens) in FORMATS {
        restore(&mut client, format, "sale", "s");
        for Specimen { key, .. } in specimens {
            restore(&mut client, format, key.trim_end_matches(":0"), key);
        }
        assert_whole(&mut client, (format, specimens));
    }
}

/// It has 29 quotas of 700 items each, and an order with 11 refunds of 100 lines each.
#[test]
fn a_sale_that_is_over_limits_which_have_fallen_loads_and_goes_on() {
    let mut server = Server::start();
    restore(&mut server.client(), "format-2", "oversized", "s");
    server.client().ok("SECKILL.REFUND s ORDER long PAYMENT p");
    for preamble in ["yes", "no"] {
        server.restart();
        let mut client = server.client();
        client.ok(&format!("CONFIG SET aof-use-rdb-preamble {preamble}"));
        server.rewrite_aof();
    }
    server.restart();

    let mut client = server.client();
    let count = |list: &Value| list.as_array().unwrap().len();
    let sum = |all: &Value| -> usize {
        let each = all.as_array().unwrap().iter();
        each.map(|it| count(&it["items"])).sum()
    };
    assert_eq!(sum(&client.ok("SECKILL.QUOTAS s")), 20_300);
    assert_eq!(sum(&client.ok("SECKILL.ORDERS s")[0]["refunds"]), 1100);
    let lines = [
        "STOCK.GET $ ITEM i0 -> 12",
        "BUY $ raj ITEM i1399 1",
        "QUOTA $ more 1 ITEM i0 -> ERR",
        "QUOTA $ all 1",
        "QUOTA $ q0 NONE",
        "QUOTA $ more 1 ITEM i0",
    ];
    script(&mut client, "s", &lines);
}
