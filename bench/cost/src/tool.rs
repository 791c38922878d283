//! The `seckill` tool: how fast `sync` writes, whether memory grows with the sale, and what many
//! sales cost.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use figures::{block, grouped, rounded, row, table};
use testkit::{MariaDb, Postgres, Server, wait_until};

use crate::meter::{OK, PIPELINE, Size, measure, order_id, plain_server, user};

const OWN_TABLE: &str = "CREATE TABLE t_order (id VARCHAR(64) PRIMARY KEY, user_id VARCHAR(64), \
    qty INT, status VARCHAR(16), created_at TIMESTAMP)";
const STATEMENTS: &str = "-- on placed
    INSERT INTO t_order VALUES (:order_id, :user_id, :qty, :state, :placed_at);";

pub fn report(binary: &Path, size: &Size) {
    block("tool-sync", || sync_rate(binary, size.of(200_000)));
    block("tool-memory", || {
        memory(binary, [size.of(100_000), size.of(1_000_000)])
    });
    block("tool-many", || many_sales(binary, size));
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
pub fn run(binary: &Path, server: &Server, arguments: &[&str]) -> (f64, f64) {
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
    let kib = messages
        .lines()
        .last()
        .and_then(|it| it.parse::<f64>().ok());
    let kib = kib.expect(&messages);
    (seconds, kib / 1024.0)
}

fn sync_rate(binary: &Path, orders: usize) {
    table(
        1,
        &[
            "`sync` to",
            "Orders a second",
            "Payments a second",
            "All events a second",
            "Peak memory, MiB",
            "Rate of orders with your own `INSERT`",
        ],
    );
    // `own` is a second database, which has the shop's table.
    let measure_on = |name: &str, server: Server, url: String, own: String| {
        let sync = || run(binary, &server, &["sync", "s", "--once", "--to", &url]);
        let placing = sync();
        let file = format!("{}/shop.sql", server.dir().display());
        std::fs::write(&file, STATEMENTS).expect("the folder is ours");
        let with_statements = ["sync", "s", "--once", "--to", &own, "--statements", &file];
        let share = placing.0 / run(binary, &server, &with_statements).0;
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
        let cells = [placed, paid, all, placing.1.max(paying.1)].map(whole);
        row(
            name,
            cells.into_iter().chain([format!("{:.0}%", share * 100.0)]),
        );
    };
    let server = sale(orders);
    let (url, own) = (sqlite(&server), server.dir().join("own.db"));
    let made = rusqlite::Connection::open(&own).and_then(|it| it.execute(OWN_TABLE, []));
    made.expect("the table is made");
    measure_on("SQLite", server, url, format!("sqlite:{}", own.display()));

    let steps = [("shop", "CREATE DATABASE own"), ("own", OWN_TABLE)];
    let database = MariaDb::start();
    for (name, sql) in steps {
        database.query(name, sql).expect(sql);
    }
    measure_on(
        "MariaDB",
        sale(orders),
        database.url(),
        database.url_of("own"),
    );
    drop(database);
    let database = Postgres::start();
    for (name, sql) in steps {
        database.query(name, sql).expect(sql);
    }
    measure_on(
        "PostgreSQL",
        sale(orders),
        database.url(),
        database.url_of("own"),
    );
}

fn memory(binary: &Path, sizes: [usize; 2]) {
    table(
        1,
        &[
            "Peak MiB (orders a second)",
            "`sync` to SQLite",
            "`relay`",
            "`export`",
        ],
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
            format!("{mib:.0} ({})", whole(orders as f64 / seconds))
        });
        assert_eq!(server.client().ok("XLEN stream"), orders + 2);
        row(&format!("{} orders", grouped(orders as u64)), cells);
    }
}

fn whole(value: f64) -> String {
    grouped(value.round() as u64)
}

struct Follower(Child);

impl Follower {
    fn peak_mib(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id()));
        let status = status.expect("it is running, on Linux");
        let kib = status
            .split_whitespace()
            .skip_while(|&word| word != "VmHWM:")
            .nth(1);
        kib.and_then(|kib| kib.parse::<f64>().ok()).expect("a size") / 1024.0
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        // Either fails only when the process has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn many_sales(binary: &Path, size: &Size) {
    table(
        1,
        &[
            "Sales",
            "Idle commands a second",
            "An order in every sale, s",
            "An order beside a backlog, s",
            "A new sale, s",
            "Peak memory, MiB",
        ],
    );
    for sales in [size.of(200), size.of(2000)] {
        let (server, database) = (plain_server(), Postgres::start());
        let in_each = |command: &str, rest: &str| {
            measure(&server, 0..sales, PIPELINE, OK, |n| {
                format!("SECKILL.{command} sale:{n} {rest}")
            });
        };
        let seconds_until = |condition: &str, count: usize| {
            let (started, sql) = (
                Instant::now(),
                format!("SELECT count(*) FROM seckill_sales WHERE {condition}"),
            );
            wait_until(condition, || {
                database.query("shop", &sql) == Ok(vec![vec![count.to_string()]])
            });
            rounded(started.elapsed().as_secs_f64())
        };
        in_each("STOCK.SET", "1000000");
        let mut sync = Command::new(binary);
        sync.args([
            "--url",
            &server.url(),
            "sync",
            "sale:*",
            "--match",
            "--to",
            &database.url(),
        ]);
        let sync = Follower(sync.spawn().expect("the tool runs"));
        seconds_until("seq = 2", sales);

        let mut client = server.client();
        let mut commands = || {
            client
                .info("stats", "total_commands_processed")
                .parse::<f64>()
                .expect("a count")
        };
        let (before, idle) = (commands(), Duration::from_millis(size.of(10_000) as u64));
        std::thread::sleep(idle);
        let idle_rate = (commands() - before) / idle.as_secs_f64();

        in_each("BUY", "ann");
        let everywhere = seconds_until("seq = 3", sales);
        client.ok("SECKILL.STOCK.SET sale:new 1000000");
        let new_sale = seconds_until("seq >= 2", sales + 1);
        measure(&server, 0..size.of(200_000), PIPELINE, OK, |n| {
            format!("SECKILL.BUY sale:new {}", user(n))
        });
        client.ok("SECKILL.BUY sale:0 bob");
        let beside = seconds_until("sale = 'sale:0' AND seq = 4", 1);
        let cells = [
            whole(idle_rate),
            everywhere,
            beside,
            new_sale,
            whole(sync.peak_mib()),
        ];
        row(&grouped(sales as u64), cells);
    }
}
