//! A sale that has lost events sells no more until a person says so.

use std::slice::from_ref;

use testkit::Server;

use crate::kit::{Database, Engine, Shop, Split, run};

fn state(shop: &mut Shop) -> serde_json::Value {
    shop.ask("INFO")["state"].take()
}

#[test]
fn sync_freezes_a_sale_that_has_diverged_and_leaves_it_to_a_person() {
    let (database, mut shop) = (Database::new(Engine::Sqlite), Shop::with("STOCK.SET 1"));
    shop.lose("BUY ann", &database);
    shop.run(&["restore", "s", "--from", &database.url, "--dry-run"])
        .exits(0);
    assert_eq!(state(&mut shop), "open");
    shop.sync(&database).tells("DIVERGED").tells("--thaw");
    assert_eq!(shop.ask("BUY bob"), "PAUSED");
    for looking in [&["list"][..], &["watch", "s"], &["audit", "s"]] {
        shop.run(looking).exits(0).prints("frozen");
    }
    shop.send("CONFIG FROZEN NO");
    shop.sync(&database).never_shows("WARNING");
    assert_eq!(state(&mut shop), "open");
}

#[test]
fn a_sale_that_vanished_is_frozen_when_it_is_made_anew() {
    for flags in [&[][..], &["--match"], &["--once"]] {
        let (database, mut shop) = (
            Database::new(Engine::Sqlite),
            Shop::with("STOCK.SET 1\nBUY ann"),
        );
        let follow =
            |shop: &Shop| shop.start(&[&["sync", "s", "--to", &database.url], flags].concat());
        let mut sync = follow(&shop);
        testkit::wait_until("all is in", || database.seq() == 3);
        shop.client.ok("FLUSHALL");
        if flags == ["--once"] {
            sync.finish();
            shop.sync(&database).tells("DIVERGED");
            shop.send("STOCK.SET 1");
            sync = follow(&shop);
        } else {
            sync.until_it_says("WARNING");
            shop.send("STOCK.SET 1");
        }
        testkit::wait_until("sync has frozen it", || {
            sync.so_far().stderr.contains("--thaw")
        });
        assert_eq!(shop.ask("BUY bob"), "PAUSED");
    }
}

#[test]
fn a_login_that_may_not_freeze_is_told_and_copies_on() {
    let (database, mut shop) = (Database::new(Engine::Sqlite), Shop::with("STOCK.SET 1"));
    shop.lose("BUY ann", &database);
    shop.client
        .ok("ACL SETUSER reader on >pw ~s +@all -seckill.config");
    let url = shop.server.url().replace("//", "//reader:pw@");
    run(&url, &["sync", "s", "--to", &database.url, "--once"])
        .exits(0)
        .tells("cannot be frozen");
    assert_eq!(database.forgotten(), ["ann"]);
}

#[test]
fn a_lost_key_that_sync_had_not_read_to_its_end_comes_back_frozen() {
    // Under the second, a key with a time to live would take no orders.
    for settings in [&[][..], &["maxmemory 1gb", "maxmemory-policy volatile-lru"]] {
        let (database, mut shop) = (
            Database::new(Engine::Sqlite),
            Shop::on(Server::with(settings)),
        );
        shop.send("STOCK.SET 100");
        shop.sell(0..60);
        shop.sync(&database);
        shop.sell(60..100);
        shop.client.ok("DEL s");
        shop.restore(&database)
            .exits(0)
            .prints("Restored 60 orders")
            .tells("seckill resume \"s\" --thaw");
        assert_eq!(state(&mut shop), "frozen");
        assert_eq!(shop.ask("BUY late"), "PAUSED");
        shop.assert_agrees_with(&database);
    }
}

#[test]
fn restore_freezes_a_sale_whose_freeze_was_lifted_too_soon() {
    let (database, mut shop) = (Database::new(Engine::Sqlite), Shop::with("STOCK.SET 2"));
    shop.lose("BUY ann", &database);
    shop.sync(&database);
    shop.send("CONFIG FROZEN NO");
    shop.restore(&database).exits(0).prints("Restored 1 order");
    assert_eq!(state(&mut shop), "frozen");
}

#[test]
fn load_tells_of_a_sale_that_the_module_made_frozen() {
    let mut shop = Shop::with("");
    shop.client.ok("CONFIG SET seckill.freeze-new-sales yes");
    shop.feed("load", "item,total\ntea,1", &[])
        .exits(0)
        .tells("--thaw");
    assert_eq!(state(&mut shop), "frozen");
}

#[test]
fn a_frozen_part_is_shown_and_is_no_difference() {
    let server = Server::start();
    let split = Split::with(from_ref(&server), "", &[1, 1]);
    split.send(1, "CONFIG FROZEN YES");
    split
        .run("audit s")
        .exits(0)
        .prints("s:1: Note: the sale is frozen");
    for line in ["list --whole", "watch s"] {
        split.run(line).exits(0).prints("frozen");
    }
}
