//! `balance` and `config`, and a sale in parts as `audit`, `watch` and `list` show it.

use std::slice::from_ref;

use serde_json::Value;
use testkit::{Cluster, Server, wait_until};

use crate::kit::{Database, Engine, Split, run};

fn on_one_server(rules: &str, stocks: &[i64]) -> (Server, Split) {
    let server = Server::start();
    let split = Split::with(from_ref(&server), rules, stocks);
    (server, split)
}

#[test]
fn every_unit_sells_in_one_part_while_balancers_race_and_die() {
    let cluster = Cluster::start(3, 0, &[]);
    let split = Split::with(&cluster.nodes, "", &[30; 4]);
    let mut balancers = [split.balancer(), split.balancer()];
    for nth in 0..120 {
        assert_eq!(split.insist(1, nth, 1), "OK");
        if nth % 10 == 0 {
            balancers[nth / 10 % 2] = split.balancer();
        }
    }
    for part in 0..4 {
        assert_eq!(split.insist(part, 500, 1), "SOLD_OUT");
    }
    assert_eq!(split.each("sold"), [0, 120, 0, 0]);
    let audit = split.run("audit s").exits(0);
    audit.prints("allotments of 120 equal totals of 120 plus 0 in transit");

    split.send(2, "STOCK.ADD 1");
    wait_until("the sell-out is over", || split.buy(0, 0, 1) == "OK");
    balancers
        .iter_mut()
        .for_each(|it| drop(it.so_far().never_shows("forgot")));
}

#[test]
fn three_units_in_three_parts_go_to_one_buyer_and_a_fourth_is_refused() {
    let (_server, split) = on_one_server("LIMIT 4", &[1, 1, 1, 0]);
    assert_eq!(split.buy(3, 0, 4), "PART_EMPTY");
    let _balancer = split.balancer();
    assert_eq!(split.insist(3, 0, 4), "NOT_ENOUGH");
    assert_eq!(split.insist(3, 1, 3), "OK");
}

/// Each part has these units of the items `a`, `b` and so on.
fn with_items(stocks: &[&[i64]]) -> (Server, Split) {
    let (server, mut split) = on_one_server("", &[]);
    split.parts = stocks.len();
    for (part, totals) in stocks.iter().enumerate() {
        split.send(
            part,
            &format!("CREATE PART {part} PARTS {} LIMIT 6", split.parts),
        );
        for (total, item) in totals.iter().zip('a'..) {
            split.send(part, &format!("STOCK.SET {total} ITEM {item}"));
        }
    }
    (server, split)
}

/// The part's first user asks for these lines. Then the balancer does all that it can.
fn ask_and_balance(split: &Split, part: usize, lines: &str) -> Value {
    let user = split.users(part).next().unwrap();
    let answer = split.ask(part, &format!("BUY {user} {lines}"));
    split.run("balance s --once").exits(0);
    answer
}

#[test]
fn a_basket_is_gathered_whole_and_stays_for_a_slow_buyer() {
    let (_server, split) = with_items(&[&[1; 3][..]; 8]);
    let asks = [(0, "ITEM a 2 ITEM b 2 ITEM c 2"), (1, "ITEM a 3")];
    for (part, lines) in asks {
        assert_eq!(ask_and_balance(&split, part, lines), "PART_EMPTY");
    }
    wait_until("the refusals are no longer counted", || {
        split.ask(1, "FLOWS")[0]["refused"] == 0
    });
    split.run("balance s --once").exits(0);
    for (part, lines) in asks {
        assert_eq!(ask_and_balance(&split, part, lines), "OK");
    }
}

#[test]
fn one_of_two_rivals_gets_the_last_phone_and_the_last_case() {
    let (_server, split) = with_items(&[&[1, 0], &[0, 1]]);
    let both = "ITEM a 1 ITEM b 1";
    for part in 0..2 {
        let user = split.users(part).next().unwrap();
        assert_eq!(split.ask(part, &format!("BUY {user} {both}")), "PART_EMPTY");
    }
    split.run("balance s --once").exits(0);
    let answers = [1, 0, 1].map(|part| ask_and_balance(&split, part, both));
    assert_eq!(answers, ["PART_EMPTY", "OK", "SOLD_OUT"]);
}

#[test]
fn watch_and_audit_do_not_need_the_node_of_the_bare_name() {
    let settings = [
        "cluster-require-full-coverage no",
        "cluster-allow-reads-when-down yes",
        "cluster-node-timeout 600000",
    ];
    let mut cluster = Cluster::start(3, 0, &settings);
    let home = |key: &str| {
        let has_slot = |node: &Server| node.client().call(&format!("EXISTS {key}")).is_ok();
        cluster.nodes.iter().position(has_slot).unwrap()
    };
    let is_apart = |name: &String| (0..2).all(|part| home(&format!("{name}:{part}")) != home(name));
    let name = (0..).map(|n| format!("s{n}")).find(is_apart).unwrap();
    for part in 0..2 {
        let key = format!("{name}:{part}");
        let mut client = cluster.nodes[home(&key)].client();
        client.ok(&format!("SECKILL.CREATE {key} PART {part} PARTS 2"));
        client.ok(&format!("SECKILL.STOCK.SET {key} 5"));
    }
    let (doomed, url) = (home(&name), cluster.nodes[home(&format!("{name}:0"))].url());
    cluster.nodes[doomed].kill();
    run(&url, &["watch", &name]).exits(0).prints("2 parts");
    run(&url, &["audit", &name])
        .exits(0)
        .prints("allotments of 10");
}

#[test]
fn a_unit_that_is_held_elsewhere_is_not_sold_out() {
    let (_server, split) = on_one_server("HOLD 1h", &[1, 0]);
    assert_eq!(split.buy(0, 0, 1), "OK");
    split.run("balance s --once").exits(0);
    assert_eq!(
        [split.buy(0, 1, 1), split.buy(1, 0, 1)],
        ["ALL_HELD", "PART_EMPTY"]
    );
    let user = split.users(0).next().unwrap();
    split.send(0, &format!("CANCEL ORDER {user} USER {user}"));
    let _balancer = split.balancer();
    assert_eq!(split.insist(1, 0, 1), "OK");
}

#[test]
fn each_item_is_balanced_by_itself_over_pages_of_items() {
    let server = Server::start();
    let split = Split::with(from_ref(&server), "", &[]);
    let mut lines = Vec::new();
    for part in 0..2 {
        lines.push(format!("SECKILL.CREATE s:{part} PART {part} PARTS 2"));
        let items = (0..1100).map(|item| if part == 0 { item } else { 1099 - item });
        let stock = |item| if item % 1099 == 0 { 10 * part } else { 5 };
        lines.extend(
            items.map(|item| format!("SECKILL.STOCK.SET s:{part} {} ITEM i{item}", stock(item))),
        );
    }
    server.client().all_ok(lines);
    split
        .run("balance s --once")
        .exits(0)
        .prints("Moved 10 units");
    assert_eq!(split.ask(0, "STOCK.GET ITEM i1099"), "5");
    split.run("audit s").exits(0);
}

#[test]
fn units_in_transit_are_proved_and_then_delivered() {
    let (_server, split) = on_one_server("", &[10, 4]);
    split.send(0, "GIVE 1 3");
    let audit = split.run("audit s").exits(0);
    audit.prints("allotments of 14 equal totals of 11 plus 3 in transit");
    split.run("balance s --once").exits(0);
    assert_eq!(split.each("total"), [7, 7]);
}

#[test]
fn a_lost_debit_is_found_and_repaired_or_listed() {
    let (_server, split) = on_one_server("LIMIT NONE", &[10, 0]);
    split.send(1, "TAKE 0 4");
    split
        .run("audit s")
        .exits(1)
        .prints(r#""s:1" has taken 4 units more than "s:0" has given"#);
    assert_eq!([split.buy(0, 0, 10), split.buy(1, 0, 3)], ["OK", "OK"]);
    split
        .run("balance s --once")
        .exits(1)
        .prints(r#"repaired: "s:0" forgot that it gave 1 unit"#)
        .prints(r#"SHORTFALL: "s:0" forgot that it gave 3 units"#);
    assert_eq!(split.each("available"), [0, 0]);
    split.send(1, "STOCK.ADD 3");
    split.run("balance s --once").exits(0).prints("repaired");
    split
        .run("audit s")
        .exits(0)
        .prints("allotments of 13 equal totals of 13");
}

#[test]
fn balancing_goes_on_through_a_slot_move_and_a_failover() {
    let mut cluster = Cluster::start(3, 1, &["cluster-require-full-coverage no"]);
    let split = Split::with(&cluster.nodes, "LIMIT NONE", &[100; 4]);
    let _balancer = split.balancer();
    assert_eq!(split.insist(0, 0, 150), "OK");

    let (from, mut source) = split.home(1);
    let to = &cluster.nodes[(from + 1) % 3];
    let (mut target, slot) = (to.client(), source.ok("CLUSTER KEYSLOT s:1"));
    let [source_id, target_id] = [&mut source, &mut target].map(|it| it.text("CLUSTER MYID"));
    target.ok(&format!("CLUSTER SETSLOT {slot} IMPORTING {source_id}"));
    source.ok(&format!("CLUSTER SETSLOT {slot} MIGRATING {target_id}"));
    source.ok(&format!("MIGRATE 127.0.0.1 {} s:1 0 60000", to.port()));
    // It takes units from every part, so also from the one that is on its way.
    assert_eq!(split.insist(0, 1, 240), "OK");
    target.ok(&format!("CLUSTER SETSLOT {slot} NODE {target_id}"));
    source.ok(&format!("CLUSTER SETSLOT {slot} NODE {target_id}"));

    let (doomed, _) = split.home(0);
    cluster.nodes[doomed + 3].catch_up_with(&cluster.nodes[doomed]);
    cluster.nodes[doomed].kill();
    cluster.nodes[doomed + 3]
        .client()
        .ok("CLUSTER FAILOVER TAKEOVER");
    assert_eq!(split.insist(0, 2, 10), "OK");
    assert_eq!(split.insist(0, 3, 1), "SOLD_OUT");
    split
        .run("audit s")
        .exits(0)
        .prints("allotments of 400 equal totals of 400");
}

#[test]
fn parts_out_of_reach_are_named_and_hold_up_no_other() {
    let mut cluster = Cluster::start(
        2,
        0,
        &[
            "cluster-require-full-coverage no",
            "cluster-allow-reads-when-down yes",
            "cluster-node-timeout 600000",
        ],
    );
    let split = Split::with(&cluster.nodes, "", &[0; 4]);
    split.run("config s LIMIT 2").exits(0).prints("has LIMIT 2");
    assert_eq!(split.each("limit"), [2; 4]);
    let homes: Vec<_> = (0..4).map(|part| split.home(part).0).collect();
    let living: Vec<_> = (0..4).filter(|&part| homes[part] != homes[0]).collect();
    split.send(living[0], "STOCK.SET 2");
    cluster.nodes[homes[0]].kill();

    let mut balancer = split.balancer();
    assert_eq!(split.insist(living[1], 0, 2), "OK");
    balancer.until_it_says(r#""s:0" cannot be read"#);
    split.run("balance s --once").exits(1);
    assert_eq!(
        split.buy(living[0], 0, 1),
        "PART_EMPTY",
        "the lost parts may have units"
    );
    let config = split.run("config s PAUSED YES").exits(1);
    config.prints(r#"failed: "s:0""#).prints("2 failures");
    assert_eq!(split.buy(living[0], 0, 1), "PAUSED");
    split.run("resume s* --match").exits(1);
    assert_eq!(split.ask(living[0], "INFO")["paused"], 0);
}

#[test]
fn parts_that_share_a_node_get_a_warning() {
    let cluster = Cluster::start(2, 0, &[]);
    let url = cluster.nodes[0].url();
    for (name, warns) in [("s", false), ("{tag}", true)] {
        for part in 0..4 {
            let create = format!("SECKILL.CREATE {name}:{part} PART {part} PARTS 4");
            assert!(
                cluster
                    .nodes
                    .iter()
                    .any(|node| node.client().call(&create).is_ok())
            );
        }
        let ran = run(&url, &["balance", name, "--once"]).exits(0);
        assert_eq!(ran.stderr.contains("unevenly"), warns, "{ran:?}");
    }
}

#[test]
fn wrong_names_and_rules_change_nothing() {
    let (server, split) = on_one_server("", &[1, 1]);
    server.client().ok("SECKILL.STOCK.SET plain 5");
    for line in ["balance s:0", "balance plain"] {
        split.run(line).fails("no sale in parts has the name");
    }
    split.run("config s HOLD 900").fails("needs a unit");
    split.run("config s ITEM tea LIMIT 1").fails("NO_ITEM");
    split
        .run("config s IFVERSION 2 PAUSED YES")
        .fails("leave IFVERSION out");
    assert_eq!(split.each("version"), [2, 2]);

    server.client().ok("RENAME plain s:1");
    split
        .run("config s PAUSED YES")
        .exits(1)
        .prints("not made as this part of 2");
    split
        .run("balance s --once")
        .exits(1)
        .tells("not made as this part of 2");
    assert_eq!(split.each("paused"), [1, 0]);
}

#[test]
fn a_login_needs_no_dangerous_command() {
    let (server, split) = on_one_server("", &[4, 0]);
    server
        .client()
        .ok("ACL SETUSER ops on >pw ~s:* +@all -@admin -@dangerous");
    let url = split.url.replace("//", "//ops:pw@");
    run(&url, &["balance", "s", "--once"])
        .exits(0)
        .prints("Moved 2 units");
    run(&url, &["audit", "s"]).exits(0);
}

#[test]
fn the_parts_are_shown_as_one_sale() {
    let (server, split) = on_one_server("LIMIT 5", &[9, 1]);
    assert_eq!([split.buy(0, 0, 2), split.buy(1, 0, 1)], ["OK", "OK"]);
    split.run("balance s --once").exits(0);
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let frame = words(&split.run("watch s").exits(0).stdout);
    for text in [
        "s open 2 orders, 2 buyers, 2 parts",
        "3 0 7 10",
        "to part 1",
        "from part 0",
    ] {
        assert!(frame.contains(text), "{frame}");
    }
    let listed = || words(split.run("list --whole").exits(0).lines()[1]);
    assert_eq!(listed(), "s open 1 10 7 0 3 2");
    split
        .run("list --whole --format jsonl")
        .prints(r#""parts":2"#);

    let database = Database::new(Engine::Sqlite);
    split
        .run(&format!("sync s:* --match --once --to {}", database.url))
        .exits(0);
    let audit = format!("audit s --against {}", database.url);
    split
        .run(&audit)
        .exits(0)
        .prints("s:1: Clean: the log, INFO, ITEMS and the database");

    split.send(1, "CONFIG PAUSED YES");
    assert!(listed().starts_with("s mixed"));
    split
        .run("audit s")
        .exits(1)
        .prints(r#""s:1" has other rules than "s:0""#);
    server.client().ok("DEL s:0");
    assert!(listed().starts_with("s incomplete"));
    split
        .run(&audit)
        .prints(r#"the sale "s:0": in the database, but not in Redis"#);
}
