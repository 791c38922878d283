//! Files written by each released format. Never regenerate them: add a folder for a new format.
//!
//! Each folder holds sales as Redis 7.0 stored them, and `view.json`, what reads showed of them, with
//! cursors. Format 1 has the sale of `sample::build`, and format 2 has the specimens.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use testkit::{Server, repository};

use crate::sample::{digest, script, view};

const FORMATS: [&str; 1] = ["format-1"];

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

fn assert_whole(server: &Server, format: &str) {
    let then: Value =
        serde_json::from_slice(&fs::read(fixture(format, "view.json")).unwrap()).unwrap();
    let mut client = server.client();
    let now = view(&mut client, "s");
    assert_eq!(now["INFO $"]["format"], 1);
    assert!(keeps(&now, &then), "{now:#}");

    assert_eq!(client.ok("SECKILL.CONFIRM s ORDER held"), "OK");
    let news = client.ok(&format!(
        "SECKILL.EVENTS s {}",
        then["cursor"].as_str().unwrap()
    ));
    assert_eq!(news["events"][0]["type"], "confirmed");

    assert_eq!(client.ok("SECKILL.INFO s")["format"], 1);
    script(&mut client, "s", &LATER_COMMANDS);
    assert_eq!(client.ok("SECKILL.INFO s")["format"], 2);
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

#[test]
fn rdb_files_and_aofs_load_whole() {
    let files = [
        ("dump.rdb", "dump.rdb", "appendonly no"),
        ("effects.aof", "appendonly.aof", "appendonly yes"),
        ("rewritten.aof", "appendonly.aof", "appendonly yes"),
    ];
    for format in FORMATS {
        for (name, target, setting) in files {
            let mut server = Server::prepare(&[setting]);
            fs::copy(fixture(format, name), server.dir().join(target)).unwrap();
            server.launch();
            assert_whole(&server, format);

            // The files now hold both formats.
            let before = digest(&mut server.client(), "s");
            server.client().ok("SAVE");
            server.restart();
            assert_eq!(digest(&mut server.client(), "s"), before);
        }
    }
}

#[test]
fn dumps_restore_whole() {
    for format in FORMATS {
        let server = Server::start();
        server
            .client()
            .restore("s", &fs::read(fixture(format, "sale.dump")).unwrap())
            .unwrap();
        assert_whole(&server, format);
    }
}
