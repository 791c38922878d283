//! The timer: how late it is, how it takes a flood, and what it costs when there is nothing to do.

use std::thread::sleep;
use std::time::{Duration, Instant};

use testkit::{PATIENCE, Server, now_ms};

use crate::Size;
use crate::meter::{
    OK, PIPELINE, main_thread_cpu, measure, median, order_id, percentile, plain_server, user,
};

pub fn report(size: &Size) {
    println!("\n### Expiry\n");
    lateness(size);
    let holds = size.of(1_000_000);
    println!(
        "\n| {holds} holds due at once | Recorded in, ms | Another client's p99, ms | Its worst, ms |\n|---|--:|--:|--:|"
    );
    for (name, aof, has_replica) in [
        ("no AOF, no replica", "no", false),
        ("with the AOF", "yes", false),
        ("with a replica", "no", true),
    ] {
        let rounds: Vec<_> = (0..size.rounds)
            .map(|_| flood(holds, aof, has_replica))
            .collect();
        let [all, p99, worst] =
            [0, 1, 2].map(|column| median(rounds.iter().map(|round| round[column])));
        println!("| {name} | {all:.0} | {p99:.2} | {worst:.2} |");
    }
    idle(size);
}

/// No client may be connected when a hold falls due, so this watches the AOF grow instead.
fn lateness(size: &Size) {
    let server = Server::start();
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
        "With no client connected, {} holds reached the AOF as expired {p50:.0} ms after their deadline (worst: {worst:.0} ms).",
        late_ms.len()
    );
}

fn flood(holds: usize, aof: &str, has_replica: bool) -> [f64; 3] {
    let server = Server::with(&[
        &format!("appendonly {aof}"),
        "auto-aof-rewrite-percentage 0",
    ]);
    let _replica = has_replica.then(|| server.replica(&["appendonly no"]));
    let mut client = server.client();
    client.ok(&format!("SECKILL.STOCK.SET s {holds}"));
    // Far enough ahead for the import to finish; `measure` fails if it does not.
    let deadline = now_ms() + 1000 + holds as u64 / 125;
    measure(&server, 0..holds, PIPELINE, OK, |n| {
        format!(
            "SECKILL.IMPORT s {} ORDER {} UNTIL {deadline}",
            user(n),
            order_id(n)
        )
    });
    sleep(Duration::from_millis(deadline.saturating_sub(now_ms())));

    // At a steady pace, so that the many quick answers between two slices do not hide the slow ones.
    let mut waits_ms = Vec::new();
    loop {
        let sent = Instant::now();
        let available = client.text("SECKILL.STOCK.GET s");
        waits_ms.push(sent.elapsed().as_secs_f64() * 1e3);
        if available == holds.to_string() {
            break;
        }
        assert!(
            now_ms() < deadline + PATIENCE.as_millis() as u64,
            "the holds never expired"
        );
        sleep(Duration::from_micros(300));
    }
    [
        (now_ms() - deadline) as f64,
        percentile(waits_ms.iter().copied(), 0.99),
        percentile(waits_ms, 1.0),
    ]
}

fn idle(size: &Size) {
    let sales = size.of(100_000);
    let cpu_ms_a_second = |server: &Server| {
        let (before, span) = (
            main_thread_cpu(server),
            Duration::from_millis(size.of(5000) as u64),
        );
        sleep(span);
        (main_thread_cpu(server) - before).as_secs_f64() * 1e3 / span.as_secs_f64()
    };
    let without_module = cpu_ms_a_second(&Server::without_module(&["appendonly no"]));
    let server = plain_server();
    let empty = cpu_ms_a_second(&server);
    measure(&server, 0..sales, PIPELINE, OK, |n| {
        format!("SECKILL.STOCK.SET s{n} 10 HOLD 1d")
    });
    measure(&server, 0..sales, PIPELINE, OK, |n| {
        format!("SECKILL.BUY s{n} u")
    });
    // Lets the server finish rehashing its keys.
    cpu_ms_a_second(&server);
    println!(
        "\nIdle, in ms of CPU a second: {without_module:.1} without the module, {empty:.1} with it, {:.1} with {sales} sales that each have a hold.",
        cpu_ms_a_second(&server)
    );
}
