//! The tool's writes with a replica 1 ms away, beside a release that did not wait for it.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use figures::{block, grouped, rounded, row, table};
use testkit::{Proxy, Server, module_path};

use crate::meter::{OK, PIPELINE, Size, counter, fill, measure, median};
use crate::tool::run;

const ROUND_TRIP: Duration = Duration::from_millis(1);

pub fn report(tool: &Path, release: &Path, size: &Size, machine: &str) {
    let release = release.canonicalize().expect("the release is built");
    let builds = [
        (release.join("seckill"), release.join("libseckill.so")),
        (tool.to_owned(), module_path().to_owned()),
    ];
    let (items, orders) = (size.of(100_000), size.of(200_000).next_multiple_of(1000));
    let [many_items, many_orders] = [items, orders].map(|count| grouped(count as u64));
    let names = [
        format!("`load` of {many_items} items"),
        format!("`restore` of {many_items} items"),
        format!("`import` of {many_orders} orders"),
        format!("`restore` of {many_orders} orders"),
        format!("`sync --trim` of {many_orders} orders"),
    ];
    let runs = size.of(3);
    let round = |_| {
        builds
            .each_ref()
            .map(|(tool, module)| times(tool, module, items, orders))
    };
    let rounds = Vec::from_iter((0..runs).map(round));
    block("tool-replica", || {
        table(
            1,
            &[
                "With a replica 1 ms away",
                "Last release, s",
                "This one, s",
                "Ratio",
            ],
        );
        for (job, name) in names.iter().enumerate() {
            let [before, now] = [0, 1].map(|build| median(rounds.iter().map(|it| it[build][job])));
            row(name, [before, now, now / before].map(rounded));
        }
        println!("\nMeasured with {machine}; the median of {runs}, in turns.");
    });
}

/// The seconds of each job.
fn times(tool: &Path, module: &Path, items: usize, orders: usize) -> [f64; 5] {
    let module = format!("loadmodule {module:?}");
    let start = |more: &str| Server::without_module(&["appendonly no", &module, more]);
    let server = start("");
    let path = |name: &str| server.dir().join(name).display().to_string();
    let [of_items, of_orders] = ["items.db", "orders.db"].map(|it| format!("sqlite:{}", path(it)));
    let seconds = |arguments: &[&str]| run(tool, &server, arguments).0;

    let rows = (0..items).map(|n| format!("sku-{n},10,1\n"));
    let file = String::from_iter(["item,total,limit\n".to_owned()].into_iter().chain(rows));
    std::fs::write(path("items.csv"), file).expect("a file");
    let stock = format!("SECKILL.STOCK.SET s {orders} HOLD 1d");
    server.client().ok(&stock);
    fill(&server, "s", 0..orders);
    // One id in a hundred was voided, and each of those needs a command of its own.
    let void = |n| format!("SECKILL.CANCEL s ORDER void-{n}");
    measure(&server, 0..orders / 100, PIPELINE, OK, void);
    seconds(&["sync", "s", "--once", "--to", &of_orders]);
    let mut export = Command::new(tool);
    export.args(["--url", &server.url(), "export", "s"]);
    export.stdout(std::fs::File::create(path("orders.csv")).expect("a file"));
    assert!(export.status().expect("the tool runs").success());
    server.client().ok("FLUSHALL SYNC");

    let link = Proxy::to(server.port());
    link.delay(ROUND_TRIP);
    let replica = start(&format!("replicaof 127.0.0.1 {}", link.port()));
    replica.catch_up_with(&server);
    server.await_replicas();
    let job = |arguments: &[&str], field: &str, expected: usize| {
        let seconds = seconds(arguments);
        replica.catch_up_with(&server);
        assert_eq!(
            counter(&replica, arguments[1], field),
            expected,
            "{arguments:?}"
        );
        seconds
    };

    let load = job(&["load", "shop", &path("items.csv")], "items", items);
    seconds(&["sync", "shop", "--once", "--to", &of_items]);
    server.client().ok("FLUSHALL SYNC");
    let restore_items = job(&["restore", "shop", "--from", &of_items], "items", items);
    server.client().ok(&stock);
    let import = job(&["import", "s", &path("orders.csv")], "held", orders);
    server.client().ok("FLUSHALL SYNC");
    let restore_orders = job(&["restore", "s", "--from", &of_orders], "held", orders);
    let trimming = ["sync", "s", "--once", "--to", &of_orders, "--trim", "1ms"];
    let trim = job(&trimming, "trimmed", counter(&server, "s", "events"));
    [load, restore_items, import, restore_orders, trim]
}
