//! `pause`, `resume` and `config`.

use std::slice::from_ref;

use testkit::Server;

use crate::kit::{Database, Engine, Shop, Split, run};

#[test]
fn a_sale_or_an_item_stops_and_goes_on() {
    let mut shop = Shop::with("CREATE\nSTOCK.SET 5 ITEM tea\nSTOCK.SET 5 ITEM cup");
    shop.run(&["pause", "s"]).exits(0).prints("state is paused");
    assert_eq!(shop.ask("CHECK mei ITEM cup 1"), "PAUSED");
    shop.run(&["pause", "s", "--item", "tea"]).exits(0);
    shop.run(&["resume", "s"])
        .exits(0)
        .prints("state is open")
        .tells("keeps 1 item paused, starting with item \"tea\"");
    assert_eq!(shop.ask("CHECK mei ITEM cup 1"), "OK");
    assert_eq!(shop.ask("CHECK mei ITEM tea 1"), "PAUSED");
    shop.run(&["resume", "s", "--item", "tea"]).exits(0);
    assert_eq!(shop.ask("CHECK mei ITEM tea 1"), "OK");

    shop.run(&["config", "s", "end", "2020-01-01T00:00:00Z"])
        .exits(0);
    shop.run(&["resume", "s"]).exits(0).prints("state is ended");
}

#[test]
fn a_typo_creates_and_changes_nothing() {
    let mut shop = Shop::with("STOCK.SET 5 ITEM tea");
    let before = shop.client.dump("s");
    for (line, message) in [
        ("pause x", "no such sale"),
        ("resume x --thaw", "no such sale"),
        ("config x LIMIT 2", "no such sale"),
        ("add x 5", "no such sale"),
        ("orders x", "no such sale"),
        ("pause s*", "add --match"),
        ("pause x* --match", "no sale matches"),
        ("add x* 5 --match", "no sale matches"),
        ("pause s --item tae", "NO_ITEM"),
        ("add s 5 --item tae", "NO_ITEM"),
        ("add s 5", "NO_ITEM"),
        ("add s 0 --item tea", "delta"),
        ("config s LIMT 2", "LIMT"),
    ] {
        shop.run(&Vec::from_iter(line.split(' '))).fails(message);
    }
    assert_eq!(shop.client.ok("DBSIZE"), 1);
    assert_eq!(shop.client.dump("s"), before);
}

#[test]
fn a_glob_takes_each_sale_whole() {
    let server = Server::start();
    let (split, mut client) = (Split::with(from_ref(&server), "", &[1; 3]), server.client());
    for key in ["shoes", "shoes:0", "tv"] {
        client.ok(&format!("SECKILL.STOCK.SET {key} 1"));
    }
    let mut paused = || {
        ["s:0", "s:1", "s:2", "shoes", "shoes:0", "tv"]
            .map(|key| client.ok(&format!("SECKILL.INFO {key}"))["paused"].take())
    };
    split.run("pause *s --match").exits(0);
    assert_eq!(paused(), [1, 1, 1, 1, 0, 0]);
    split.run("resume ?:2 --match").exits(0);
    assert_eq!(paused(), [0, 0, 0, 1, 0, 0]);
    split
        .run("pause *es --match")
        .tells("\"shoes\" was paused already");
    split
        .run("pause s:1")
        .exits(0)
        .prints("only one of 3 parts");
    assert_eq!(paused(), [0, 1, 0, 1, 0, 0]);
    let all = split.run("config * --match PAUSED YES").exits(0);
    assert_eq!((all.lines().len(), paused()), (4, [1; 6].map(Into::into)));
}

#[test]
fn resume_says_why_the_module_froze_a_sale_and_lifts_that_only_with_thaw() {
    let mut shop = Shop::on(Server::with(&["appendfsync always"]));
    shop.send("STOCK.SET 5 PAUSED YES");
    shop.client.ok("CONFIG SET appendfsync everysec");
    shop.crash();
    let why = "did not stop cleanly";
    shop.run(&["resume", "s"]).fails("--thaw").prints(why);
    let info = shop.ask("INFO");
    assert_eq!([&info["frozen"], &info["paused"]], [1, 1]);

    let thawed = shop.run(&["resume", "s", "--thaw"]).exits(0);
    assert!(thawed.lines()[0].contains(why), "{thawed:?}");
    thawed.prints("seckill.freeze-new-sales no");
    assert_eq!(shop.ask("INFO")["state"], "open");
}

#[test]
fn a_freeze_by_sync_holds_though_the_login_may_not_ask_why() {
    let (database, mut shop) = (Database::new(Engine::Sqlite), Shop::with("STOCK.SET 2"));
    shop.lose("BUY ann", &database);
    shop.sync(&database);
    shop.run(&["resume", "s"]).exits(2).prints("DIVERGED");
    shop.client.ok("ACL SETUSER ops on >pw ~* +@all -info");
    let url = shop.server.url().replace("//", "//ops:pw@");
    run(&url, &["resume", "s"])
        .exits(2)
        .prints("cannot be asked");
    assert_eq!(shop.ask("INFO")["state"], "frozen");
}

#[test]
fn a_frozen_part_stays_shut_while_the_others_resume() {
    let server = Server::start();
    let split = Split::with(from_ref(&server), "", &[1, 1]);
    split.run("pause s").exits(0);
    split.send(1, "CONFIG FROZEN YES");
    split.run("resume s").exits(1).prints(r#""s:1" is frozen"#);
    assert_eq!([split.each("paused"), split.each("frozen")], [[0, 1]; 2]);
    split.run("resume s* --match --thaw").exits(0);
    assert_eq!([split.each("paused"), split.each("frozen")], [[0, 0]; 2]);
}
