//! `add`.

use std::slice::from_ref;

use testkit::{Proxy, Server, wait_until};

use crate::kit::{Running, Shop, Split, seckill};

#[test]
fn each_run_adds_unless_it_repeats_an_id() {
    let mut shop = Shop::with("STOCK.SET 5 ITEM tea");
    let add =
        |shop: &Shop, more: &[&str]| shop.run(&[&["add", "s", "--item", "tea"], more].concat());
    add(&shop, &["10"]).exits(0);
    let second = add(&shop, &["10"]).exits(0);
    let id = second.stderr.split("--id ").nth(1).unwrap().trim();
    add(&shop, &["10", "--id", id]).exits(0);
    add(&shop, &["11", "--id", id]).fails("another number or item");
    add(&shop, &["-26"]).fails("NOT_ENOUGH");
    assert_eq!(shop.ask("INFO")["total"], 25);
    add(&shop, &["-25"]).exits(0);
    assert_eq!(shop.ask("INFO")["total"], 0);
}

#[test]
fn it_adds_once_through_unsure_and_a_lost_connection() {
    let mut shop = Shop::with("STOCK.SET 5");
    let replica = shop.server.replica(&[]);
    let proxy = Proxy::to(shop.server.port());
    replica.signal("STOP");
    let url = format!("redis://127.0.0.1:{}", proxy.port());
    let mut add = Running::start(seckill(&url).args(["add", "s", "10"]));
    add.until("the units are in", || shop.ask("INFO")["total"] == 15);
    proxy.disconnect();
    add.until_it_says("no word from the replicas");
    replica.signal("CONT");
    add.finish().exits(0).tells("working again");
    assert_eq!(shop.ask("INFO")["total"], 15);
}

#[test]
fn a_split_sale_gains_and_loses_units_as_one() {
    let server = Server::start();
    let split = Split::with(from_ref(&server), "", &[2, 10, 10]);
    let total = || split.each("total").iter().sum::<i64>();
    split.run("add s 3").exits(0);
    split
        .run(&format!("add s {}", i64::MIN))
        .fails("NOT_ENOUGH");
    split.run("add s -26").fails("NOT_ENOUGH");
    assert_eq!(split.each("total"), [5, 10, 10]);
    for _ in 0..2 {
        split.run("add s -19 --id count").exits(0);
        assert_eq!(total(), 6);
    }
    split.run("audit s").exits(0);

    let _balancer = split.balancer();
    split.run("add s 94").exits(0);
    wait_until("every part has its share", || {
        split.each("available").iter().all(|&units| units > 10)
    });
    split.run("add s -90").exits(0);
    wait_until("no unit is in transit", || total() == 10);
}

#[test]
fn a_second_run_over_many_sales_adds_only_what_the_first_could_not() {
    let server = Server::start();
    let (split, mut client) = (Split::with(from_ref(&server), "", &[1, 1]), server.client());
    client.ok("SECKILL.STOCK.SET shoes 1");
    client.ok("SECKILL.CREATE socks");
    let add = || split.run("add s* 5 --match --id lorry");
    add()
        .exits(1)
        .prints(r#"failed: "socks": NO_ITEM"#)
        .prints(r#"again with --id "lorry""#);
    client.ok("SECKILL.STOCK.SET socks 0");
    add().exits(0);
    assert_eq!(split.each("total"), [6, 1]);
    assert_eq!(client.text("SECKILL.STOCK.GET shoes"), "6");
    assert_eq!(client.text("SECKILL.STOCK.GET socks"), "5");
}
