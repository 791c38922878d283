//! Steps of the wall clock, which libfaketime makes inside one server.

use std::fs;
use std::time::Duration;

use testkit::{Server, now_ms, wait_until};

use crate::sample::{await_expiry, held};

const CLOCK_FILE: &str = "clock";

fn server_with_own_clock(settings: &[&str]) -> Server {
    let mut server = Server::prepare(settings);
    fs::write(server.dir().join(CLOCK_FILE), "+0").unwrap();
    let file = server.dir().join(CLOCK_FILE).display().to_string();
    // With libc's malloc, because a shared jemalloc reads the clock before libfaketime is ready.
    let preload = "/usr/$LIB/faketime/libfaketimeMT.so.1 libc.so.6";
    server.env = vec![
        ("LD_PRELOAD", preload.into()),
        ("FAKETIME_TIMESTAMP_FILE", file),
        ("FAKETIME_NO_CACHE", "1".into()),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
    ];
    server.launch();
    server
}

/// Puts the server's clock this many hours ahead of the machine's.
fn set_clock(server: &Server, hours: u64) {
    let draft = server.dir().join("draft");
    fs::write(&draft, format!("+{hours}h")).unwrap();
    fs::rename(draft, server.dir().join(CLOCK_FILE)).unwrap();
    let mut client = server.client();
    // Valkey reads the wall clock only now and then.
    wait_until("libfaketime has moved the server's clock", || {
        let (seconds, _): (u64, u64) = redis::cmd("TIME").query(&mut client.connection).unwrap();
        (seconds + 1800 - now_ms() / 1000) / 3600 == hours
    });
}

#[test]
fn holds_expire_after_a_step_either_way() {
    let server = server_with_own_clock(&[]);
    let mut client = server.client();
    client.ok("SECKILL.STOCK.SET s 2 HOLD 2h");
    client.ok("SECKILL.BUY s a");
    set_clock(&server, 3);
    await_expiry(&mut client, "s");

    client.ok("SECKILL.BUY s b");
    set_clock(&server, 0);
    client.ok("SECKILL.CONFIG s HOLD 20ms");
    client.ok("SECKILL.BUY s c");
    wait_until("the short hold has expired", || held(&mut client, "s") == 1);
    assert_eq!(client.ok("SECKILL.ORDERS s USER b")[0]["state"], "placed");
}

/// A timer that always sets the next would hang the server for the length of such a step.
#[test]
fn steps_backwards_in_the_middle_of_a_sweep() {
    let server = server_with_own_clock(&["appendonly no"]);
    let mut client = server.client();
    client.ok("SECKILL.STOCK.SET s 20000 HOLD 1h");
    client.all_ok((0..20_000).map(|user| format!("SECKILL.BUY s u{user}")));
    for copy in 0..8 {
        client.ok(&format!("COPY s s{copy}"));
    }
    // The timer is at work about half of the time, so some of these steps land inside a tick.
    for round in 0..20 {
        set_clock(&server, 3);
        let mut expired = || client.info("seckill", "seckill_orders_expired");
        let before = expired();
        wait_until("the timer is sweeping", || {
            before == "180000" || expired() != before
        });
        std::thread::sleep(Duration::from_micros(100 * round));
        set_clock(&server, 2);
    }
    wait_until("every hold has expired", || {
        client.info("seckill", "seckill_orders_expired") == "180000"
    });
}

/// A replica hides a key whose TTL has run out by its own clock, though its primary may keep it.
#[test]
fn on_a_promoted_replica_that_hid_the_sale_for_a_while() {
    let primary = Server::start();
    let replica = server_with_own_clock(&[&format!("replicaof 127.0.0.1 {}", primary.port())]);
    let mut client = primary.client();
    client.ok("SECKILL.STOCK.SET s 1 HOLD 2h");
    client.ok("SECKILL.BUY s u");
    client.ok("EXPIRE s 3600");
    replica.catch_up_with(&primary);
    // Or the step would break the link.
    replica.client().ok("CONFIG SET repl-timeout 86400");
    set_clock(&replica, 3);
    let mut follower = replica.client();
    assert_eq!(follower.ok("EXISTS s"), 0);
    wait_until("the timer has looked for the sale", || {
        follower.info("seckill", "seckill_expiry_backlog") == "0"
    });
    client.ok("PERSIST s");
    replica.catch_up_with(&primary);
    follower.ok("REPLICAOF NO ONE");
    await_expiry(&mut follower, "s");
}
