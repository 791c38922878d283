//! The `seckill` tool: how fast `sync` writes, and whether memory grows with the sale.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use testkit::{MariaDb, Postgres, Server};

use crate::Size;
use crate::meter::{OK, PIPELINE, measure, order_id, plain_server, user};

pub fn report(binary: &Path, size: &Size) {
    sync_rate(binary, size.of(500_000));
    let few = size.of(100_000);
    memory(binary, [few, few * size.of(100).max(2)]);
}

/// A sale `s` of named, held orders. Its users come in no order, which is what costs an index most.
fn sale(orders: usize) -> Server {
    let server = plain_server();
    server
        .client()
        .ok(&format!("SECKILL.STOCK.SET s {orders} HOLD 1d"));
    measure(&server, 0..orders, PIPELINE, OK, |n| {
        format!(
            "SECKILL.BUY s {} ORDER {}",
            user(n * 7_654_321),
            order_id(n)
        )
    });
    server
}

fn sqlite(server: &Server) -> String {
    format!("sqlite:{}/orders.db", server.dir().display())
}

/// Gives the seconds that it ran and its peak resident memory in MiB.
fn run(binary: &Path, server: &Server, arguments: &[&str]) -> (f64, f64) {
    let started = Instant::now();
    let mut command = Command::new("time");
    command
        .arg("--format=%M")
        .arg(binary)
        .args(["--url", &server.url()]);
    let ran = command.args(arguments).stdout(Stdio::null()).output();
    let ran = ran.expect("GNU time is installed");
    let seconds = started.elapsed().as_secs_f64();
    let messages = String::from_utf8_lossy(&ran.stderr);
    assert!(ran.status.success(), "{}: {messages}", arguments[0]);
    let kib: f64 = messages.trim().parse().expect(&messages);
    (seconds, kib / 1024.0)
}

fn sync_rate(binary: &Path, orders: usize) {
    println!(
        "\n### `sync`\n\n{orders} orders, and then the payment of each. Every commit is flushed to disk.\n\n\
         | Database | Orders a second | Payments a second | All events a second | Peak memory, MiB |\n\
         |---|--:|--:|--:|--:|"
    );
    let row = |name: &str, url: Option<String>| {
        let server = sale(orders);
        let url = url.unwrap_or_else(|| sqlite(&server));
        let sync = || run(binary, &server, &["sync", "s", "--once", "--to", &url]);
        let placing = sync();
        measure(&server, 0..orders, PIPELINE, OK, |n| {
            // People pay in about the order in which they bought: here, shuffled within 10,000.
            let window = orders.min(10_000);
            format!(
                "SECKILL.CONFIRM s ORDER {}",
                order_id(n / window * window + n * 7919 % window)
            )
        });
        let paying = sync();
        run(binary, &server, &["audit", "s", "--against", &url]);
        let [placed, paid] = [placing, paying].map(|(seconds, _)| orders as f64 / seconds);
        let all = 2.0 * orders as f64 / (placing.0 + paying.0);
        println!(
            "| {name} | {placed:.0} | {paid:.0} | {all:.0} | {:.0} |",
            placing.1.max(paying.1)
        );
    };
    row("SQLite", None);
    // Each server lives to the end of its statement.
    row("MariaDB", Some(MariaDb::start().url()));
    row("PostgreSQL", Some(Postgres::start().url()));
}

fn memory(binary: &Path, sizes: [usize; 2]) {
    println!(
        "\n### The tool's peak memory\n\nIn MiB, with the orders a second in brackets.\n\n\
         | Orders | `sync` to SQLite | `relay` | `export` |\n|--:|--:|--:|--:|"
    );
    for orders in sizes {
        let server = sale(orders);
        let url = sqlite(&server);
        let commands = [
            &["sync", "s", "--once", "--to", &url][..],
            &["relay", "s", "stream", "--once"],
            &["export", "s"],
        ];
        let cells = commands.map(|arguments| {
            let (seconds, mib) = run(binary, &server, arguments);
            format!("{mib:.0} ({:.0})", orders as f64 / seconds)
        });
        assert_eq!(server.client().ok("XLEN stream"), orders + 2);
        println!("| {orders} | {} |", cells.join(" | "));
    }
}
