//! A whole sale on a private server: the rush, payment, expiry, resale, and the orders in SQL.
//! Then another, in which the server dies.

mod failover;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use testkit::{Client, Server, crowd, now_ms, repository, wait_until};

const UNITS: usize = 100;
const BUYERS: usize = 1000;
const PAYERS: usize = 70;

fn main() {
    let server = Server::start();
    let mut client = server.client();
    println!("A private server is up on port {}.\n", server.port());

    let stock = format!("SECKILL.STOCK.SET phone {UNITS} HOLD 15m");
    println!("> {stock}\n{}", client.ok(&stock));
    println!("\n{BUYERS} buyers, each on a connection of their own, click twice:");
    let winners = rush(&server, "buyer", 2);
    assert_eq!(winners.len(), UNITS);
    show_stock(&mut client, "phone");

    println!("\n{PAYERS} winners pay. The others walk away, and nobody tells the server.");
    pay(&mut client, &winners[..PAYERS]);
    show_stock(&mut client, "phone");
    println!("\nTo spare you the wait, their holds are cut to three seconds. They run out:");
    for order in &winners[PAYERS..] {
        let amend = format!(
            "SECKILL.AMEND phone ORDER {order} UNTIL {}",
            now_ms() + 3000
        );
        assert_eq!(client.ok(&amend), "OK");
    }
    wait_until("the holds have expired", || {
        client.ok("SECKILL.INFO phone")["held"] == 0
    });
    show_stock(&mut client, "phone");

    println!("\n{BUYERS} latecomers click once, and those who win pay:");
    let winners = rush(&server, "latecomer", 1);
    assert_eq!(winners.len(), UNITS - PAYERS);
    pay(&mut client, &winners);
    show_stock(&mut client, "phone");
    println!(
        "\n> SECKILL.BUY phone straggler\n{}",
        client.reply("SECKILL.BUY phone straggler")
    );

    let database = repository().join("target/demo.sqlite");
    land_in_sqlite(&server, &database);
    println!("\nThe orders are in {}.", database.display());

    failover::show(&server);
}

/// Prints the tally and gives the winning order ids.
fn rush(server: &Server, name: &str, clicks: usize) -> Vec<String> {
    let buyers = crowd(server, BUYERS, |buyer, client| {
        let click = |click| {
            let order = format!("{name}-{buyer}-{click}");
            (
                client.text(&format!("SECKILL.BUY phone {name}-{buyer} ORDER {order}")),
                order,
            )
        };
        (0..clicks).map(click).collect::<Vec<_>>()
    });
    let mut orders_by_answer = BTreeMap::<_, Vec<_>>::new();
    for (answer, order) in buyers.iter().flatten().cloned() {
        orders_by_answer.entry(answer).or_default().push(order);
    }
    for (answer, orders) in orders_by_answer.iter().rev() {
        let meaning = match answer.as_str() {
            "OK" => "won a unit",
            "DUPLICATE" => "had won already",
            "ALL_HELD" => "came too late, unless a winner fails to pay",
            _ => "",
        };
        println!("  {:>5}  {answer:<10} {meaning}", orders.len());
    }
    let twice = buyers
        .iter()
        .filter(|clicks| clicks.iter().filter(|(answer, _)| answer == "OK").count() > 1)
        .count();
    println!("  {twice:>5}  buyers won twice");
    assert_eq!(twice, 0);
    orders_by_answer.remove("OK").unwrap_or_default()
}

fn pay(client: &mut Client, orders: &[String]) {
    for order in orders {
        assert_eq!(
            client.ok(&format!("SECKILL.CONFIRM phone ORDER {order}")),
            "OK"
        );
    }
}

fn show_stock(client: &mut Client, key: &str) {
    let info = client.ok(&format!("SECKILL.INFO {key}"));
    println!(
        "  stock: {} available, {} held, {} sold",
        info["available"], info["held"], info["sold"]
    );
}

fn land_in_sqlite(server: &Server, database: &Path) {
    if database.exists() {
        std::fs::remove_file(database).expect("the last demo's database can be removed");
    }
    let url = format!("sqlite:{}", database.display());
    let tool = std::env::args_os()
        .nth(1)
        .expect("the tool's path is given");
    for args in [
        &["sync", "phone", "--to", &url, "--once"][..],
        &["audit", "phone", "--against", &url],
    ] {
        println!("\n$ seckill {}", args.join(" "));
        let status = Command::new(&tool)
            .args(["--url", &server.url()])
            .args(args)
            .status();
        assert!(status.expect("the tool starts").success());
    }
}
