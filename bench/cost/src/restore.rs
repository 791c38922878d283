//! What `seckill import`, `restore` and `audit` cost the server and the tool.

use std::path::Path;

use figures::{block, grouped, main_thread_cpu, rounded, row, table};
use testkit::Server;

use crate::meter::{
    OK, PIPELINE, counter, fill, forget_times, longest_ms, measure, order_id, plain_server,
};
use crate::tool::run;

pub fn report(binary: &Path, orders: usize) {
    let orders = orders.next_multiple_of(1000);
    let server = plain_server();
    let path = |name: &str| server.dir().join(name).display().to_string();
    let database = format!("sqlite:{}", path("orders.db"));
    let stock = format!("SECKILL.STOCK.SET s {orders} HOLD 1d");
    server.client().ok(&stock);
    fill(&server, "s", 0..orders);
    let pay = |n| format!("SECKILL.CONFIRM s ORDER {}", order_id(2 * n));
    measure(&server, 0..orders / 2, PIPELINE, OK, pay);
    run(binary, &server, &["sync", "s", "--once", "--to", &database]);
    for format in ["csv", "jsonl"] {
        let mut export = std::process::Command::new(binary);
        export.args(["--url", &server.url(), "export", "s", "--format", format]);
        export.stdout(std::fs::File::create(path(format)).expect("a file"));
        assert!(export.status().expect("the tool runs").success());
    }
    block("restore", || {
        let title = format!("{} orders, half of them paid", grouped(orders as u64));
        let (longest, memory) = ("Longest command, ms", "Tool's peak memory, MiB");
        table(
            1,
            &[&title, "Seconds", "Server's CPU, seconds", longest, memory],
        );
        for (name, arguments) in [
            ("`import` of CSV", &["import", "s", &path("csv")][..]),
            (
                "`import` of JSON Lines",
                &["import", "s", &path("jsonl"), "--format", "jsonl"],
            ),
            (
                "`restore` from SQLite",
                &["restore", "s", "--from", &database],
            ),
        ] {
            server.client().ok("FLUSHALL SYNC");
            if arguments[0] == "import" {
                server.client().ok(&stock);
            }
            row(name, cost(binary, &server, arguments).map(rounded));
            let counters = ["orders", "held", "sold"].map(|field| counter(&server, "s", field));
            assert_eq!(counters, [orders, orders / 2, orders / 2]);
        }
        let audit = cost(binary, &server, &["audit", "s", "--against", &database]);
        row("`audit` against SQLite", audit.map(rounded));
    });
}

fn cost(binary: &Path, server: &Server, arguments: &[&str]) -> [f64; 4] {
    forget_times(server);
    let before = main_thread_cpu(server);
    let (seconds, mib) = run(binary, server, arguments);
    let cpu = (main_thread_cpu(server) - before).as_secs_f64();
    [seconds, cpu, longest_ms(server), mib]
}
