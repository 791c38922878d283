//! `metrics`. The guides' tests put a real Prometheus in front of it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::slice::from_ref;

use testkit::{Cluster, Server, wait_until};

use crate::kit::{Database, Engine, Proxy, Running, Shop, Split, run, seckill};

struct Metrics {
    tool: Running,
    address: String,
}

impl Metrics {
    fn of(url: &str, flags: &[&str]) -> Self {
        let mut command = seckill(url);
        command.args(["metrics", "--listen", "127.0.0.1:0"]);
        let mut tool = Running::start(command.args(flags));
        let said = tool.until_it_says("/metrics").stdout;
        let address = said.split('/').nth(2).unwrap().to_owned();
        Self { tool, address }
    }

    fn get(&self, path: &str) -> String {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }

    /// Waits for a page that has all these lines, each given without `seckill_`.
    #[track_caller]
    fn shows(&self, lines: &[&str]) -> String {
        let mut page = String::new();
        wait_until(&format!("{lines:#?}"), || {
            page = self.get("/metrics");
            (lines.iter()).all(|line| page.contains(&format!("\nseckill_{line}\n")))
        });
        page
    }
}

#[test]
fn sales_items_and_parts_are_labelled() {
    let server = Server::start();
    let (split, mut client) = (Split::with(from_ref(&server), "", &[3, 4]), server.client());
    assert_eq!([split.buy(0, 0, 1), split.buy(1, 0, 1)], ["OK"; 2]);
    split.send(1, "CONFIG FROZEN YES");
    for line in [
        "CREATE shop HOLD 1h QUEUE 5",
        "STOCK.SET shop 2 ITEM tea",
        "MBUY shop ITEM tea 1 ORDERS ann a bob b",
        "CONFIRM shop ORDER a",
        "JOIN shop cy ORDER c ITEM tea 1",
        "STOCK.SET other 1",
    ] {
        client.reply(&format!("SECKILL.{line}"));
    }
    let hostile = ["SECKILL.STOCK.SET", "s\"} 1\n\\", "7"];
    client.call_args(&hostile).unwrap();
    let metrics = Metrics::of(&server.url(), &["--match", "s*"]);
    let place = format!(r#"server="127.0.0.1:{}""#, server.port());
    let page = metrics.shows(&[
        r#"sale_state{sale="s",state="frozen"} 1"#,
        r#"sale_frozen{sale="s"} 1"#,
        r#"sale_units{sale="s",state="available"} 5"#,
        r#"sale_orders{sale="s",state="placed"} 2"#,
        r#"item_units{sale="s",item="",state="sold"} 2"#,
        r#"sale_orders{sale="shop",state="confirmed"} 1"#,
        r#"sale_orders{sale="shop",state="waiting"} 1"#,
        r#"sale_new_orders_total{sale="shop"} 3"#,
        r#"item_units{sale="shop",item="tea",state="held"} 1"#,
        r#"item_waiting_orders{sale="shop",item="tea"} 1"#,
        r#"sale_units{sale="s\"} 1\n\\",state="available"} 7"#,
        &format!("replicas_in_step{{{place}}} 0"),
        &format!(r#"answers_total{{{place},answer="waiting"}} 1"#),
    ]);
    assert!(
        !page.contains("other") && !page.contains("database"),
        "{page}"
    );
    assert!(metrics.get("/").contains(" 404 "));
    run(&server.url(), &["metrics", "--listen", &metrics.address]).fails("cannot listen");
    run("", &["metrics", "--help"]).prints("[default: 127.0.0.1:9788]");
}

#[test]
fn the_series_are_bounded_and_the_rest_counted() {
    let mut shop = Shop::with("STOCK.SET 1 ITEM tea\nSTOCK.SET 1 ITEM cup");
    shop.client.ok("SECKILL.STOCK.SET t 1");
    shop.client
        .ok("SECKILL.STOCK.SET a 1 END 2020-01-01T00:00:00Z");
    for (most, shown) in [(52, 52), (44, 44), (28, 28), (23, 20), (0, 0)] {
        let metrics = Metrics::of(&shop.server.url(), &["--max-series", &most.to_string()]);
        let page = metrics.shows(&[&format!("omitted_series {}", 52 - shown)]);
        assert_eq!(page.matches("{sale=").count(), shown);
        assert_eq!(page.contains(r#"sale="a""#), most >= 36);
    }
}

#[test]
fn it_outlives_a_server_that_is_down_at_its_start_or_hangs_later() {
    let mut shop = Shop::with("STOCK.SET 1");
    shop.server.shut_down();
    let mut metrics = Metrics::of(&shop.server.url(), &["--timeout", "1"]);
    let up = |it| {
        format!(
            r#"server_up{{server="127.0.0.1:{}"}} {it}"#,
            shop.server.port()
        )
    };
    let (down, up) = (up(0), up(1));
    metrics.shows(&[&down]);
    metrics.tool.until_it_says("cannot connect");
    shop.server.launch();
    metrics.shows(&[&up, r#"sale_frozen{sale="s"} 0"#]);
    shop.server.signal("STOP");
    assert!(!metrics.shows(&[&down]).contains("{sale="));
    shop.server.signal("CONT");
    metrics.shows(&[&up]);
}

#[test]
fn a_lost_node_leaves_the_others_and_no_partial_sum() {
    let settings = ["cluster-node-timeout 600000"];
    let mut cluster = Cluster::start(2, 0, &settings);
    let split = Split::with(&cluster.nodes, "", &[1; 4]);
    let metrics = Metrics::of(&split.url, &[]);
    metrics.shows(&[r#"item_units{sale="s",item="",state="available"} 4"#]);
    cluster.nodes[0].kill();
    let [lost, left] = [0, 1].map(|node| cluster.nodes[node].port());
    let page = metrics.shows(&[
        r#"sale_state{sale="s",state="incomplete"} 1"#,
        &format!(r#"server_up{{server="127.0.0.1:{lost}"}} 0"#),
        &format!(r#"server_up{{server="127.0.0.1:{left}"}} 1"#),
    ]);
    assert!(!page.contains("_units"), "{page}");
}

on_each_database!(it_reports_on_sync_and_makes_no_table);

fn it_reports_on_sync_and_makes_no_table(engine: Engine) {
    let (mut shop, database) = (Shop::with("STOCK.SET 9"), Database::new(engine));
    let metrics = Metrics::of(&shop.server.url(), &["--database", &database.url]);
    metrics.shows(&["database_up 0", r#"sale_frozen{sale="s"} 0"#]);
    assert!(database.try_query("SELECT 1 FROM seckill_schema").is_err());

    shop.sync(&database);
    shop.send("BUY ann\nBUY bob\nBUY cy");
    metrics.shows(&[
        "database_up 1",
        r#"sync_copied_events{sale="s"} 2"#,
        r#"sync_lag_events{sale="s"} 3"#,
        r#"sync_refused_events{sale="s"} 0"#,
    ]);

    database.query("CREATE TABLE t_order (user_id TEXT CHECK (user_id <> 'bob'))");
    let file = shop.server.dir().join("shop.sql");
    let statement = "-- on placed\nINSERT INTO t_order VALUES (:user_id);";
    std::fs::write(&file, statement).unwrap();
    (shop.sync_with(&database, &["--statements", file.to_str().unwrap()])).exits(1);
    metrics.shows(&[
        r#"sync_lag_events{sale="s"} 0"#,
        r#"sync_refused_events{sale="s"} 1"#,
    ]);
}

#[test]
fn a_database_that_hangs_holds_up_no_other_number() {
    let (shop, database) = (Shop::with("STOCK.SET 9"), Database::new(Engine::Postgres));
    shop.sync(&database);
    let port = url::Url::parse(&database.url).unwrap().port().unwrap();
    let proxy = Proxy::to(port);
    let url = (database.url).replace(&format!(":{port}/"), &format!(":{}/", proxy.port));
    let metrics = Metrics::of(&shop.server.url(), &["--database", &url, "--timeout", "1"]);
    for (is_silent, up) in [(true, "database_up 0"), (false, "database_up 1")] {
        proxy.set_silent(is_silent);
        metrics.shows(&[up, r#"sale_frozen{sale="s"} 0"#]);
    }
}
