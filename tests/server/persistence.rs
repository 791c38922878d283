use serde_json::Value;
use testkit::{Server, wait_until};

use crate::sample::{self, digest, view};

/// Builds the sample at `s`, lets `disturb` move it to the key that it returns, and compares.
fn survives(settings: &[&str], disturb: impl FnOnce(&mut Server) -> &'static str) {
    let mut server = Server::with(settings);
    let mut client = server.client();
    sample::build(&mut client, "s", 300);
    let before = (view(&mut client, "s"), digest(&mut client, "s"));

    let key = disturb(&mut server);
    let mut client = server.client();
    assert_eq!((view(&mut client, key), digest(&mut client, key)), before);
    assert_eq!(
        client.reply(&format!("SECKILL.STOCK.ADD {key} -6 ITEM case ID recount")),
        "CONFLICT"
    );
    assert_eq!(
        client.ok(&format!("SECKILL.BUY {key} newcomer ITEM case 1")),
        "OK"
    );
    let news = client.ok(&format!(
        "SECKILL.EVENTS {key} {}",
        before.0["cursor"].as_str().unwrap()
    ));
    assert_eq!(news["events"].as_array().map(Vec::len), Some(1));
}

#[test]
fn rdb_save_and_load() {
    survives(&["appendonly no"], |server| {
        server.client().ok("SAVE");
        server.restart();
        "s"
    });
}

#[test]
fn aof_replay() {
    survives(&[], |server| {
        server.restart();
        assert_eq!(
            server.client().info("seckill", "seckill_orders_placed"),
            "0"
        );
        "s"
    });
}

#[test]
fn aof_rewrite_with_the_rdb_preamble() {
    survives(&["aof-use-rdb-preamble yes"], |server| {
        server.rewrite_aof();
        server.restart();
        "s"
    });
}

#[test]
fn aof_rewrite_without_the_preamble_in_bounded_chunks() {
    survives(&["aof-use-rdb-preamble no"], |server| {
        server.rewrite_aof();
        let base =
            std::fs::read(server.dir().join("appendonlydir/appendonly.aof.2.base.aof")).unwrap();
        let starts: Vec<_> = (0..base.len())
            .filter(|&at| base[at..].starts_with(b"SECKILL.LOAD"))
            .chain([base.len()])
            .collect();
        assert!(
            starts.len() > 5 && starts.windows(2).all(|pair| pair[1] - pair[0] < 70_000),
            "{starts:?}"
        );
        server.restart();
        "s"
    });
}

#[test]
fn dump_and_restore() {
    survives(&[], |server| {
        let mut client = server.client();
        let payload = client.dump("s");
        client.restore("t", &payload).unwrap();
        server.restart();
        "t"
    });
}

#[test]
fn rename() {
    survives(&[], |server| {
        server.client().ok("RENAME s t");
        "t"
    });
}

#[test]
fn copy_is_whole_and_apart_from_its_source() {
    survives(&[], |server| {
        let mut client = server.client();
        client.ok("COPY s t");
        assert_eq!(client.ok("SECKILL.BUY s newcomer ITEM case 2"), "OK");
        "t"
    });
}

#[test]
fn a_copy_that_goes_on_selling_keeps_the_digest_of_its_reloaded_self() {
    let server = Server::start();
    let mut client = server.client();
    sample::build(&mut client, "s", 3);
    client.ok("COPY s t");
    client.all_ok((0..500).map(|user| format!("SECKILL.BUY t n{user} ITEM 手机 1")));
    let before = digest(&mut client, "t");
    assert_ne!(before, digest(&mut client, "s"));
    client.ok("DEBUG RELOAD");
    assert_eq!(digest(&mut client, "t"), before);
}

#[test]
fn a_replayed_hold_keeps_its_deadline() {
    let mut server = Server::start();
    server.client().ok("SECKILL.STOCK.SET s 1 HOLD 1h");
    let order = server.client().ok("SECKILL.BUY s u FORMAT MAP")["order"].clone();
    server.restart();
    assert_eq!(server.client().ok("SECKILL.ORDERS s")[0], order);
}

#[test]
fn selling_keeps_the_ttl_and_the_ttl_ends_the_sale() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("SECKILL.STOCK.SET s 5");
    client.ok("PEXPIREAT s 9000000000000");
    for line in sample::EVERY_COMMAND {
        sample::run_any(&mut client, "s", line).unwrap();
    }
    assert_eq!(client.ok("PEXPIRETIME s"), 9_000_000_000_000_u64);
    assert_eq!(
        client.ok("DBSIZE"),
        1,
        "a command touches no key but the sale"
    );
    client.ok("PEXPIRE s 1");
    wait_until("the sale is gone", || {
        client.ok("SECKILL.INFO s") == Value::Null
    });
    assert_eq!(client.reply("SECKILL.BUY s u"), "NO_SALE");
}

#[test]
fn an_rdb_without_sales_needs_no_module() {
    let server = Server::with(&["appendonly no"]);
    for line in ["SECKILL.STOCK.SET s 5", "DEL s", "SET plain 1", "SAVE"] {
        server.client().ok(line);
    }
    let plain = Server::without_module(&["appendonly no"]);
    std::fs::copy(server.dir().join("dump.rdb"), plain.dir().join("dump.rdb")).unwrap();
    plain.client().ok("DEBUG RELOAD NOSAVE");
    assert_eq!(plain.client().ok("GET plain"), "1");
}
