//! Files written by each released format. Never regenerate them: add a folder for a new format.
//!
//! Each folder holds the sale of `sample::build` as Redis 7.0 stored it, and `view.json`, what reads
//! showed of it, with a cursor.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use testkit::{Server, repository};

use crate::sample::view;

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
    assert!(keeps(&now, &then), "{now:#}");

    assert_eq!(client.ok("SECKILL.CONFIRM s ORDER held"), "OK");
    let news = client.ok(&format!(
        "SECKILL.EVENTS s {}",
        then["cursor"].as_str().unwrap()
    ));
    assert_eq!(news["events"][0]["type"], "confirmed");
}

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
