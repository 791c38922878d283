//! The timer: how it takes a flood of work, how late it is, and what it costs when there is none.

use std::thread::sleep;
use std::time::{Duration, Instant};

use figures::{block, grouped, milliseconds, rounded, row, table};
use testkit::{PATIENCE, Server, now_ms};

use crate::meter::{
    OK, PIPELINE, Size, WAITING, batch_of, counter, forget_times, join, main_thread_cpu, measure,
    order_id, percentile, plain_server, send, times_ms, user,
};

/// Sets the timer to work on the sale `s`, and gives the units that are available once it is done.
type Flood<'a> = &'a dyn Fn(&Server) -> usize;

pub fn floods(size: &Size) {
    let (million, carts) = (size.of(1_000_000), size.of(10_000));
    let [many, some] = [million, carts].map(|count| grouped(count as u64));
    let floods: [(String, Flood); 3] = [
        (format!("{many} holds end"), &|server| {
            holds(server, million, 1)
        }),
        (format!("{some} holds of 100 lines end"), &|server| {
            holds(server, carts, 100)
        }),
        (
            format!("a draw of {many} for a tenth as many units"),
            &|server| draw(server, million),
        ),
    ];
    block("floods", || {
        let headings = [
            "All at once, in ms",
            "Done in",
            "Longest slice",
            "On the replica",
            "Another client's p99",
            "Its slowest",
        ];
        table(1, &headings);
        for (name, flood) in floods {
            let server = plain_server();
            let replica = server.replica(&["appendonly no"]);
            let available = flood(&server).to_string();
            let started = Instant::now();
            let waits_ms = waits_ms(&server, &available);
            let done = milliseconds(started.elapsed());
            replica.catch_up_with(&server);
            let times = [
                times_ms(&server, "SECKILL.SWEEP")[2],
                times_ms(&replica, "SECKILL.APPLY")[2],
                percentile(waits_ms.iter().copied(), 0.99),
                percentile(waits_ms, 1.0),
            ];
            row(&name, [done].into_iter().chain(times.map(rounded)));
        }
    });
}

fn holds(server: &Server, orders: usize, lines: usize) -> usize {
    let cart = batch_of(lines, 0, |n| format!("ITEM i{n} 1"));
    let import = |key: &str, orders: usize, deadline: u64| {
        let started = Instant::now();
        measure(server, 0..lines, PIPELINE, OK, |n| {
            format!("SECKILL.STOCK.SET {key} {orders} ITEM i{n}")
        });
        measure(server, 0..orders, PIPELINE, OK, |n| {
            let (user, id) = (user(n), order_id(n));
            format!("SECKILL.IMPORT {key} {user} ORDER {id} {cart} UNTIL {deadline}")
        });
        started.elapsed().as_millis() as u64
    };
    // The deadline must not pass before the last import, so a tenth of them shows the machine's pace.
    let tenth_ms = import("trial", orders / 10, now_ms() + 86_400_000);
    let deadline = now_ms() + 1000 + 20 * tenth_ms;
    import("s", orders, deadline);
    forget_times(server);
    sleep(Duration::from_millis(deadline.saturating_sub(now_ms())));
    orders * lines
}

fn draw(server: &Server, entries: usize) -> usize {
    let rules = format!("QUEUE {entries} OFFER 15m DRAW 9000-01-01T00:00:00Z");
    send(
        server,
        OK,
        &format!("SECKILL.STOCK.SET s {} {rules}", entries / 10),
    );
    measure(server, 0..entries, PIPELINE, WAITING, |n| join("s", n, 1));
    assert_eq!(counter(server, "s", "available"), entries / 10);
    send(
        server,
        OK,
        &format!("SECKILL.CONFIG s DRAW {}", now_ms() - 1),
    );
    forget_times(server);
    send(server, OK, "SECKILL.DRAW s seed");
    0
}

/// At a steady pace, so that the many quick answers between two slices do not hide the slow ones.
fn waits_ms(server: &Server, available: &str) -> Vec<f64> {
    let (mut client, started) = (server.client(), Instant::now());
    let mut waits_ms = Vec::new();
    loop {
        let sent = Instant::now();
        let done = client.text("SECKILL.STOCK.GET s") == available;
        waits_ms.push(sent.elapsed().as_secs_f64() * 1e3);
        if done {
            return waits_ms;
        }
        assert!(started.elapsed() < PATIENCE, "the timer never finished");
        sleep(Duration::from_micros(300));
    }
}

pub fn quiet(size: &Size) {
    block("idle", || {
        lateness(size);
        idle(size);
    });
}

/// No client may be connected when a hold falls due, so this watches the AOF grow instead.
fn lateness(size: &Size) {
    // A flush under way would put off the next write.
    let server = Server::with(&["appendfsync no"]);
    server.client().ok("SECKILL.STOCK.SET s 1 HOLD 30ms");
    let aof = server.dir().join("appendonlydir/appendonly.aof.1.incr.aof");
    let written = || aof.metadata().expect("the AOF").len();
    let late_ms: Vec<_> = (0..size.of(100))
        .map(|n| {
            let order = server
                .client()
                .ok(&format!("SECKILL.BUY s u{n} FORMAT MAP"));
            let deadline = order["order"]["expires_at"].as_f64().expect("a hold");
            let (before, started) = (written(), Instant::now());
            // On a stalled machine the expiry may be in the file already.
            while written() == before && started.elapsed() < Duration::from_secs(1) {
                sleep(Duration::from_micros(200));
            }
            now_ms() as f64 - deadline
        })
        .collect();
    let [p50, worst] = [0.5, 1.0].map(|fraction| percentile(late_ms.iter().copied(), fraction));
    println!(
        "\nWith no client connected, a hold's end reaches the AOF {p50:.0} ms after its deadline; the latest of\n\
         {} took {worst:.0} ms.",
        late_ms.len()
    );
}

fn idle(size: &Size) {
    let sales = size.of(100_000);
    let servers = [
        Server::without_module(&["appendonly no"]),
        plain_server(),
        plain_server(),
    ];
    measure(&servers[2], 0..sales, PIPELINE, OK, |n| {
        format!("SECKILL.STOCK.SET s{n} 10 HOLD 1d")
    });
    measure(&servers[2], 0..sales, PIPELINE, OK, |n| {
        format!("SECKILL.BUY s{n} u")
    });
    let span = Duration::from_millis(size.of(6000).max(300) as u64);
    // Lets the server finish rehashing its keys.
    sleep(span / 3);
    let before = servers.each_ref().map(main_thread_cpu);
    sleep(span);
    let [bare, empty, busy] = [0, 1, 2].map(|n| {
        (main_thread_cpu(&servers[n]) - before[n]).as_secs_f64() * 1e3 / span.as_secs_f64()
    });
    println!(
        "An idle server uses {} ms of CPU a second without the module, {} times that with it, and\n\
         {} times with {} sales that each have a hold.",
        rounded(bare),
        rounded(empty / bare),
        rounded(busy / bare),
        grouped(sales as u64)
    );
}
