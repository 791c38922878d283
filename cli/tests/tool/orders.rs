//! `orders`.

use std::slice::from_ref;

use testkit::Server;

use crate::kit::{Ran, Shop, Split};

fn orders(shop: &Shop, flags: &str) -> Ran {
    shop.run(&Vec::from_iter(
        ["orders", "s"].into_iter().chain(flags.split_whitespace()),
    ))
}

/// The key and number of each order that is listed.
fn listed(ran: Ran) -> Vec<String> {
    let ran = ran.exits(0);
    let words = (ran.stdout.lines()).map(|line| Vec::from_iter(line.split_whitespace()));
    let orders = words.filter(|words| words[1].starts_with('#'));
    orders.map(|words| words[..2].concat()).collect()
}

#[test]
fn each_filter_narrows_the_list() {
    let shop = Shop::with(
        "CREATE LIMIT NONE HOLD 1h
         STOCK.SET 9 ITEM tea
         STOCK.SET 9 ITEM cup
         BUY mei ORDER a ITEM tea 2 ITEM cup 1
         BUY raj ORDER b ITEM tea 1
         BUY mei ORDER c ITEM cup 1
         CONFIRM ORDER a PAYMENT p1",
    );
    for (flags, numbers) in [
        ("", &["s#1", "s#2", "s#3"][..]),
        ("--user mei", &["s#1", "s#3"]),
        ("--state placed", &["s#2", "s#3"]),
        ("--item tea", &["s#1", "s#2"]),
        ("--user mei --state placed", &["s#3"]),
        ("--user mei --item tea", &["s#1"]),
        ("--order b", &["s#2"]),
        ("--order b --user mei", &[]),
    ] {
        assert_eq!(listed(orders(&shop, flags)), numbers, "{flags}");
    }
    orders(&shop, "--order a")
        .prints(r#"confirmed  user "mei"  order "a"  qty 2 of "tea", 1 of "cup"  placed 2"#)
        .prints(r#"payment "p1""#);
    orders(&shop, "--order z").exits(0).tells("No order");
    orders(&shop, "--state paid").fails("confirmed");
}

#[test]
fn it_reads_past_the_first_page() {
    let mut shop = Shop::with("STOCK.SET 1100 LIMIT NONE");
    let purchases = (0..1100).map(|n| format!("SECKILL.BUY s mei ORDER o{n}"));
    shop.client.all_ok(purchases);
    for flags in ["", "--user mei"] {
        let all = Vec::from_iter((1..=1100).map(|n| format!("s#{n}")));
        assert_eq!(listed(orders(&shop, flags)), all);
    }
}

#[test]
fn it_says_what_a_purchase_would_get_and_why() {
    let mut shop = Shop::with("STOCK.SET 1 HOLD 1h");
    for (change, answer) in [
        ("", "OK"),
        ("BUY raj ORDER r", "ALL_HELD: the last units are held"),
        ("CONFIRM ORDER r", "SOLD_OUT: the sale has no unit left"),
        (
            "STOCK.ADD 5\nQUOTA each 0 PERUSER",
            r#"limit of quota "each""#,
        ),
        (
            "QUOTA each NONE\nCONFIG START 2099-01-01T00:00:00Z",
            "has not started. Try again at 2099-01-01T00:00:00.000Z",
        ),
        ("CONFIG START NONE PAUSED YES", "the sale is paused"),
        ("CONFIG FROZEN YES", "PAUSED: the sale is frozen"),
        ("CONFIG INVITED 2099-01-01T00:00:00Z", "user is not invited"),
        ("CONFIG INVITED NO\nACCESS BAN mei", "the user is banned."),
        (
            "CONFIG FROZEN NO PAUSED NO\nACCESS RESET mei\nBUY mei",
            "DUPLICATE: the user has order #2",
        ),
    ] {
        shop.send(change);
        let before = shop.events();
        orders(&shop, "--user mei").exits(0).prints(answer);
        assert_eq!(shop.events(), before);
    }
}

#[test]
fn it_says_that_a_missing_replica_stops_a_purchase() {
    let mut shop = Shop::with("STOCK.SET 1");
    shop.client.ok("CONFIG SET seckill.min-replicas 1");
    orders(&shop, "--user mei")
        .exits(0)
        .prints("would get NOREPLICAS: 0 of the 1 replicas");
    shop.client.ok("CONFIG SET seckill.min-replicas auto");
    shop.send("CONFIG DURABLE NO");
    shop.client.ok("CONFIG SET seckill.min-replicas 1");
    orders(&shop, "--user mei").exits(0).prints("would get OK");
}

#[test]
fn it_shows_no_secret_and_users_text_stays_text() {
    let mut shop = Shop::with("UNIT ITEM code ADD SECRETS c1 hunter2\nCONFIG ITEM code PAUSED NO");
    shop.buy(&[
        "\u{202e}\" x",
        "ORDER",
        "a",
        "ITEM",
        "code",
        "1",
        "DATA",
        "\u{1b}[2J",
    ]);
    shop.send("CONFIRM ORDER a");
    for flags in [&[][..], &["--user", "\u{202e}\" x"]] {
        (shop.run(&[&["orders", "s"], flags].concat()).exits(0))
            .prints(r#"user "\u{202e}\" x"  order "a"  qty 1 of "code" ["c1"]"#)
            .never_shows("hunter2")
            .never_shows("\u{202e}")
            .never_shows("\u{1b}");
    }
}

#[test]
fn invitations_and_bans_are_listed_as_they_stand() {
    let mut shop =
        Shop::with("STOCK.SET 1\nACCESS INVITE ann bob cy\nACCESS BAN bob\nACCESS RESET cy");
    let lines = [r#"s  invited  user "ann""#, r#"s  banned   user "bob""#];
    assert_eq!(orders(&shop, "--access").exits(0).lines(), lines);
    assert_eq!(orders(&shop, "--access --user bob").lines(), lines[1..]);
    shop.trim();
    shop.send("ACCESS BAN di");
    let partial = orders(&shop, "--access").exits(1).tells("are not listed");
    assert_eq!(partial.lines(), [r#"s  banned   user "di""#]);
}

#[test]
fn parts_and_many_sales_are_searched() {
    let server = Server::start();
    let split = Split::with(from_ref(&server), "", &[1, 1]);
    assert_eq!([split.buy(0, 0, 1), split.buy(1, 0, 1)], ["OK"; 2]);
    let [winner, other] = [0, 1].map(|nth| split.users(1).nth(nth).unwrap());
    let mut client = server.client();
    client.ok("SECKILL.STOCK.SET shoes 1");
    client.ok(&format!("SECKILL.BUY shoes {winner}"));
    let orders = |flags: &str| split.run(&format!("orders {flags}"));
    assert_eq!(listed(orders("s")), ["s:0#1", "s:1#1"]);
    assert_eq!(listed(orders(&format!("s --order {winner}"))), ["s:1#1"]);
    let everywhere = orders(&format!("s* --match --user {winner}"));
    assert_eq!(listed(everywhere), ["s:1#1", "shoes#1"]);
    orders(&format!("s --user {other}")).prints("PART_EMPTY");
    orders(&format!("s:0 --user {other}")).fails("another part");
    split.send(1, &format!("ACCESS BAN {other}"));
    orders("s --access").exits(0).prints("s:1  banned");

    client.ok("DEL s:0");
    orders("s")
        .exits(1)
        .prints("s:1  #1")
        .prints("failed: \"s:0\"");
}
