//! Files written by each released format. Never regenerate them: add a folder for a new format.
//!
//! Each folder holds sales as Redis 7.0 stored them, and `view.json`, what reads showed of them, with
//! cursors. Format 1 has the sale of `sample::build`, and format 2 the specimens too.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use testkit::{Client, Server, repository};

use crate::sample::{events, script, view};
use crate::specimens::{SPECIMENS, carry_on, view_all};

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
    // These releases showed a frozen sale's state as that of a paused one.
    let specimens = view.get_mut("specimens").and_then(Value::as_object_mut);
    for specimen in specimens.into_iter().flat_map(|all| all.values_mut()) {
        if specimen["INFO"]["frozen"] == 1 {
            specimen["INFO"]["state"] = "frozen".into();
        }
    }
    view
}

/// Checks the sale at `s`, which uses only what format 1 had, and takes it on to format 2.
fn assert_first_come_sale(client: &mut Client, then: &Value) {
    let now = view(client, "s");
    assert!(keeps(&now, then), "{now:#}");

    client.ok("SECKILL.CONFIRM s ORDER held");
    let (news, _) = events(client, "s", then["cursor"].as_str().unwrap());
    assert_eq!(news[0]["type"], "confirmed");

    assert_eq!(client.ok("SECKILL.INFO s")["format"], 1);
    script(client, "s", &LATER_COMMANDS);
    assert_eq!(client.ok("SECKILL.INFO s")["format"], 2);
}

fn assert_format_1(client: &mut Client) {
    assert_first_come_sale(client, &viewed("format-1"));
}

fn assert_format_2(client: &mut Client) {
    let (then, now) = (viewed("format-2"), view_all(client));
    assert!(keeps(&now, &then["specimens"]), "{now:#}");
    carry_on(client);
    assert_first_come_sale(client, &then["s"]);
}

/// What format 1 had no record for, done to its orders and users.
const LATER_COMMANDS: [&str; 17] = [
    "AMEND $ ORDER r0 ITEM 手机 2 UNTIL 9998-01-01T00:00:00Z",
    "CONFIRM $ ORDER r0 IFREVISION 1 -> CONFLICT",
    "REFUND $ ORDER paid ITEM 手机 1 ID r NORESTOCK",
    "REFUND $ ORDER expired EARLY",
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

fn files_load_whole(format: &str, assert_whole: fn(&mut Client)) {
    let files = [
        ("dump.rdb", "dump.rdb", "appendonly no"),
        ("effects.aof", "appendonly.aof", "appendonly yes"),
        ("rewritten.aof", "appendonly.aof", "appendonly yes"),
    ];
    for (name, target, setting) in files {
        let mut server = Server::prepare(&[setting]);
        fs::copy(fixture(format, name), server.dir().join(target)).unwrap();
        server.launch();
        assert_whole(&mut server.client());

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
    files_load_whole("format-1", assert_format_1);
}

#[test]
fn format_2_files_load_whole() {
    files_load_whole("format-2", assert_format_2);
}

#[test]
fn dumps_restore_whole() {
    let server = Server::start();
    let mut client = server.client();
    restore(&mut client, "format-1", "sale", "s");
    assert_format_1(&mut client);

    restore(&mut client, "format-2", "sale", "s");
    for specimen in SPECIMENS {
        restore(
            &mut client,
            "format-2",
            specimen.key.trim_end_matches(":0"),
            specimen.key,
        );
    }
    assert_format_2(&mut client);
}
