//! The tool beside replicas that are cut off, come back or take over.

use std::collections::HashMap;
use std::slice::from_ref;

use testkit::{Cluster, Proxy, Server, wait_until};

use crate::kit::{Database, Engine, Running, Shop, Split, seckill};

/// A primary, and a replica behind a link that can be cut.
struct Pair {
    primary: Shop,
    replica: Shop,
    link: Proxy,
}

impl Pair {
    fn with(lines: &str) -> Self {
        let primary = Shop::with(lines);
        let link = Proxy::to(primary.server.port());
        Self {
            replica: Shop::on(primary.server.replica_through(&link, &[])),
            primary,
            link,
        }
    }

    /// The primary dies with all that it had not got across.
    fn fail_over(mut self) -> Shop {
        self.primary.server.kill();
        self.link.disconnect();
        self.replica.client.ok("REPLICAOF NO ONE");
        self.replica
    }
}

/// Reads the stream as a consumer does, and keeps the user of each payment under its `dedup`.
fn ship(shop: &mut Shop, shipments: &mut HashMap<String, String>) {
    for entry in shop.entries(&["event", "dedup"]) {
        let (event, dedup) = entry.rsplit_once(' ').unwrap();
        let event: serde_json::Value = serde_json::from_str(event).unwrap();
        shipments.insert(
            dedup.into(),
            event["order"]["user"].as_str().unwrap().into(),
        );
    }
}

#[test]
fn twenty_units_are_shipped_twenty_times_through_a_failover() {
    let relay = ["relay", "s", "stream", "--types", "confirmed"];
    let pay = |user: &str, n| format!("IMPORT {user}{n} ORDER {user}{n} CONFIRMED\n");
    // Such a sale takes orders while it is cut off, and only its readers hold them back.
    let mut pair = Pair::with("STOCK.SET 20 DURABLE NO");
    let (database, mut shipments) = (Database::new(Engine::Sqlite), HashMap::new());
    let old = &mut pair.primary;
    old.send(&String::from_iter((0..5).map(|n| pay("early", n))));
    let mut readers = [old.start(&relay), old.follow(&database)];
    readers[0].until("both have caught up", || {
        old.client.ok("XLEN stream") == 5 && database.seq() == 12
    });

    pair.link.cut();
    let told = readers.each_mut().map(|it| it.so_far().stderr.len());
    old.send(&String::from_iter((5..20).map(|n| pay("lost", n))));
    for (reader, told) in readers.iter_mut().zip(told) {
        wait_until("it waits", || {
            reader.so_far().stderr[told..].contains("UNSURE")
        });
        assert_eq!(reader.so_far().code, None);
    }
    ship(old, &mut shipments);
    drop(readers);

    let mut new = pair.fail_over();
    new.send(&String::from_iter((5..20).map(|n| pay("late", n))));
    assert_eq!(new.ask("BUY last"), "SOLD_OUT");
    new.run(&[&relay[..], &["--once"]].concat()).exits(0);
    ship(&mut new, &mut shipments);
    assert_eq!(shipments.len(), 20, "{shipments:?}");
    new.sync(&database).never_shows("DIVERGED");
    new.assert_agrees_with(&database);
}

#[test]
fn a_short_page_is_not_the_end_of_a_single_run() {
    let mut pair = Pair::with("STOCK.SET 5 DURABLE NO\nBUY ann");
    let (shop, database) = (&mut pair.primary, Database::new(Engine::Sqlite));
    pair.link.cut();
    shop.send("BUY bob");
    let mut runs = [
        &["sync", "s", "--to", &database.url, "--once"][..],
        &["relay", "s", "stream", "--once"],
        &["audit", "s"],
    ]
    .map(|arguments| shop.start(arguments));
    runs[0].until("both have what the replica has", || {
        database.seq() == 3 && shop.client.ok("XLEN stream") == 3
    });
    shop.run(&["watch", "s"]).exits(0).prints("2 orders");
    for run in &mut runs {
        run.until_it_says("UNSURE");
    }
    pair.link.heal();
    runs.into_iter().for_each(|run| drop(run.finish().exits(0)));
    assert_eq!(shop.client.ok("XLEN stream"), 4);
    shop.assert_agrees_with(&database);
}

#[test]
fn sync_copies_nothing_from_a_replica_until_that_takes_over() {
    let (pair, database) = (
        Pair::with("STOCK.SET 5\nBUY ann"),
        Database::new(Engine::Sqlite),
    );
    let mut sync = pair.replica.follow(&database);
    sync.until_it_says("is a replica");
    assert_eq!(database.seq(), 0);
    pair.replica.run(&["audit", "s"]).exits(0);
    let _new = pair.fail_over();
    sync.until("all is in", || database.seq() == 3);
}

#[test]
fn a_reader_that_waits_for_a_replica_lives_through_a_failover() {
    let mut pair = Pair::with("STOCK.SET 5 DURABLE NO");
    let (shop, database) = (&mut pair.primary, Database::new(Engine::Sqlite));
    let mut sync = shop.follow(&database);
    sync.until("it has begun", || database.seq() == 2);
    pair.link.cut();
    shop.send("BUY ann");
    sync.until("it is held", || {
        shop.client.info("clients", "blocked_clients") == "1"
    });
    let port = pair.replica.server.port();
    shop.client.ok(&format!("FAILOVER TO 127.0.0.1 {port}"));
    pair.link.heal();
    sync.until_it_says("is a replica");
    wait_until("the failover has ended", || {
        shop.client.info("replication", "master_failover_state") == "no-failover"
    });
    shop.server.catch_up_with(&pair.replica.server);
    pair.replica.client.ok("FAILOVER");
    sync.until("all is in", || database.seq() == 3);
    sync.so_far().never_shows("DIVERGED");
}

#[test]
fn a_debit_that_only_flows_shows_is_not_credited() {
    let server = Server::start();
    let split = Split::with(from_ref(&server), "DURABLE NO", &[10, 0]);
    let link = Proxy::to(server.port());
    let _replica = server.replica_through(&link, &[]);
    link.cut();
    let error = server.client().error("SECKILL.GIVE s:0 1 5");
    assert!(error.starts_with("UNSURE"), "{error}");
    assert_eq!(split.ask(0, "FLOWS")[0]["peers"][0]["given"], 5);

    let mut balancer = Running::start(seckill(&split.url).args(["balance", "s", "--once"]));
    balancer.until_it_says("NOREPLICAS");
    assert_eq!(split.each("total"), [5, 0]);
    link.heal();
    balancer.finish().exits(0);
    assert_eq!(split.each("total"), [5, 5]);
}

#[test]
fn a_hundred_units_sell_once_though_the_donors_replica_is_away_and_then_takes_over() {
    let settings = [
        "cluster-require-full-coverage no",
        "cluster-node-timeout 600000",
    ];
    let mut cluster = Cluster::start(2, 1, &settings);
    let split = Split::with(&cluster.nodes, "LIMIT NONE", &[0; 4]);
    let (node, mut primary) = split.home(0);
    let other = (1..4).find(|&part| split.home(part).0 != node).unwrap();
    split.send(0, "STOCK.SET 100");
    // It stays in the cluster, but cannot log in to its primary.
    let mut replica = cluster.nodes[node + 2].client();
    replica.ok("CONFIG SET masterauth wrong masteruser nobody");
    primary.ok("CLIENT KILL TYPE replica");
    wait_until("the replica is missed", || {
        primary.info("seckill", "seckill_replicas_in_step") == "0"
    });

    let mut balancer = split.balancer();
    balancer.until_it_says("NOREPLICAS");
    assert_eq!(split.buy(other, 0, 1), "PART_EMPTY");
    cluster.nodes[node].kill();
    replica.ok("CLUSTER FAILOVER TAKEOVER");
    for nth in 0..10 {
        assert_eq!(split.insist([other, 0][nth % 2], nth, 10), "OK");
    }
    for part in [0, other] {
        assert_eq!(split.insist(part, 50, 1), "SOLD_OUT");
    }
    assert_eq!(split.each("sold").iter().sum::<i64>(), 100);
    balancer.so_far().never_shows("forgot");
}

#[test]
fn a_freeze_that_is_lost_before_the_replicas_have_it_is_made_again() {
    let mut pair = Pair::with("STOCK.SET 1");
    let (shop, database) = (&mut pair.primary, Database::new(Engine::Sqlite));
    shop.lose("BUY ann", &database);
    let open = shop.client.dump("s");
    // The lock keeps sync between hearing of the loss and acting on it.
    database.query("BEGIN IMMEDIATE");
    let mut sync = shop.follow(&database);
    sync.until("it has heard of the loss", || {
        !shop
            .client
            .info("errorstats", "errorstat_DIVERGED")
            .is_empty()
    });
    pair.link.cut();
    database.query("ROLLBACK");
    sync.until_it_says("UNSURE").tells("--thaw");
    shop.client.restore("s", &open).unwrap();
    sync.until("it is frozen again", || shop.ask("INFO")["frozen"] == 1);
}

#[test]
fn writers_wait_for_a_replica_and_do_nothing_twice() {
    let mut pair = Pair::with("CREATE LIMIT NONE\nSTOCK.SET 9 ITEM tea");
    let shop = &mut pair.primary;
    // The first is given the number 8, by which the second goes.
    let twins = [7, 8].map(|number| {
        serde_json::json!({
            "number": number, "user": "ann", "state": "cancelled",
            "items": [{"item": "tea", "qty": 1}], "placed_at": 1_700_000_000_000_u64
        })
    });
    shop.send("ADOPT TRIMMED 0 ITEM tea ORDERS 7");
    let files = [
        ("items", "item,total\ncup,2\npot,3".into()),
        ("orders", format!("{}\n{}", twins[0], twins[1])),
        ("users", "user_id\nbob".into()),
    ];
    let [items, orders, users] = files.map(|(name, content): (_, String)| {
        let path = shop.server.dir().join(name);
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    });
    pair.link.cut();
    let mut import = shop.start(&["import", "s", &orders, "--format", "jsonl"]);
    import.until_it_says("UNSURE");

    let proxy = crate::kit::Proxy::to(shop.server.port());
    proxy.forge("-NOREPLICAS", "-UNBLOCKED ");
    let url = format!("redis://127.0.0.1:{}", proxy.port);
    let mut runs = [
        import,
        shop.start(&["load", "s", &items]),
        Running::start(seckill(&url).args(["access", "s", &users, "--ban"])),
    ];
    for (run, error) in runs
        .iter_mut()
        .zip(["NOREPLICAS", "NOREPLICAS", "UNBLOCKED"])
    {
        run.until_it_says(error);
    }
    pair.link.heal();
    runs.into_iter().for_each(|run| drop(run.finish().exits(0)));
    let mut new = pair.fail_over();
    assert_eq!(new.orders(), ["ann|NULL|cancelled|1"; 2]);
    assert_eq!(new.ask("INFO")["total"], 14);
    assert_eq!(new.ask("BUY bob ITEM tea 1"), "NOT_ALLOWED");
}

#[test]
fn all_that_restore_and_trimming_send_gets_to_a_replica() {
    let each = |line: &str| String::from_iter((0..40).map(|n| line.replace('#', &n.to_string())));
    let mut pair = Pair::with("CREATE LIMIT NONE HOLD 1h");
    let (shop, database) = (&mut pair.primary, Database::new(Engine::Sqlite));
    shop.send(&each(
        "STOCK.SET 20 ITEM i# LIMIT 20\nSTOCK.ADD -1 ITEM i# ID r#\nQUOTA q# 50 ITEM i#\n\
         BUY u# ORDER o# ITEM i# 2\nCANCEL ORDER v#\nACCESS BAN b#\n",
    ));
    shop.sync(&database);
    let listings = |shop: &mut Shop| ["ITEMS", "QUOTAS", "ORDERS"].map(|line| shop.ask(line));
    let before = listings(shop);
    shop.client.ok("DEL s");
    // So that the restore finds the rows marked, and waits for the replica only when it writes.
    database.query("UPDATE seckill_sales SET event_cursor = '0'");
    shop.sync(&database);
    pair.link.cut();
    let mut restore = shop.start(&["restore", "s", "--from", &database.url]);
    restore.until_it_says("NOREPLICAS");
    pair.link.heal();
    restore.finish().exits(0).prints("40 orders, 40 voided ids");
    shop.send(&each("STOCK.ADD -1 ITEM i# ID r#\n"));
    shop.assert_agrees_with(&database);
    shop.sync_with(&database, &["--trim", "1ms"]).exits(0);

    let mut new = pair.fail_over();
    assert!(new.ask("INFO")["trimmed"].as_i64() > Some(256));
    assert_eq!(listings(&mut new), before);
}

#[test]
fn the_steps_for_hundreds_of_items_each_wait_their_turn() {
    let server = Server::start();
    let split = Split::with(from_ref(&server), "", &[]);
    for part in 0..2 {
        let items = String::from_iter((0..200).map(|n| format!(" ITEM {n:0>200} {}", 2 * part)));
        split.send(part, &format!("CREATE PART {part} PARTS 2"));
        split.ask(part, &format!("STOCK.SET{items}"));
    }
    let _replica = server.replica(&[]);
    split
        .run("balance s --once")
        .exits(0)
        .prints("Moved 200 units");
}
