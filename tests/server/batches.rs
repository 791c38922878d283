//! `MBUY` is one command to the AOF, to replicas and to `WAIT`.

use std::fs;

use serde_json::json;
use testkit::Server;

fn batch(first: usize, count: usize) -> String {
    let pairs: String = (first..first + count)
        .map(|n| format!(" u{n} o{n}"))
        .collect();
    format!("SECKILL.MBUY s ORDERS{pairs}")
}

#[test]
fn an_aof_cut_anywhere_in_a_batch_has_all_of_it_or_none() {
    let mut server = Server::with(&["appendfsync always"]);
    let path = server.dir().join("appendonlydir/appendonly.aof.1.incr.aof");
    let mut client = server.client();
    client.ok("SECKILL.STOCK.SET s 2000 HOLD 1h");
    client.ok(&batch(0, 10));
    let start = fs::read(&path).unwrap().len();
    client.ok(&batch(10, 1000));
    server.shut_down();
    let aof = fs::read(&path).unwrap();

    let cuts = (start..aof.len()).step_by((aof.len() - start) / 5);
    for cut in cuts.chain([aof.len() - 1, aof.len()]) {
        fs::write(&path, &aof[..cut]).unwrap();
        server.launch();
        let info = server.client().ok("SECKILL.INFO s");
        let orders = if cut == aof.len() { 1010 } else { 10 };
        assert_eq!(
            [&info["orders"], &info["held"], &info["damaged"]],
            [orders, orders, 0],
            "cut at {cut}"
        );
        server.shut_down();
    }
}

#[test]
fn the_largest_batch_reaches_a_replica_as_one_effect_and_counts_each_answer() {
    let primary = Server::start();
    let replica = primary.replica(&[]);
    let mut client = primary.client();
    client.ok("SECKILL.STOCK.SET s 700");
    let answers = [vec!["OK"; 700], vec!["SOLD_OUT"; 300]].concat();
    assert_eq!(client.reply(&batch(0, 1000)), json!(answers));
    assert_eq!(client.ok("WAIT 1 0"), 1);

    let mut follower = replica.client();
    assert_eq!(follower.ok("SECKILL.INFO s")["sold"], 700);
    let applied = follower.info("commandstats", "cmdstat_seckill.apply");
    assert!(applied.starts_with("calls=2,"), "{applied}");
    for (field, count) in [
        ("answers_ok", "701"),
        ("answers_sold_out", "300"),
        ("orders_placed", "700"),
    ] {
        assert_eq!(client.info("seckill", &format!("seckill_{field}")), count);
    }
    assert!(client.error(&batch(0, 1001)).starts_with("ERR "));
}
