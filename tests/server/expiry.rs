//! The timer. `INFO` and `EVENTS` record nothing, so whatever they show here, the timer did.

use std::time::Duration;

use testkit::{Client, Server, now_ms, wait_until};

use crate::sample::{await_expiry, held};

/// Runs `lines` in one transaction after a hold is placed at `s`, so the timer cannot come between.
fn hold_then(client: &mut Client, lines: &[&str]) {
    let hold = [
        "MULTI",
        "SECKILL.STOCK.SET s 1 HOLD 20ms DURABLE NO",
        "SECKILL.BUY s u",
    ];
    for line in hold.iter().chain(lines) {
        client.ok(line);
    }
    client.ok("EXEC");
}

/// The `DUMP` of a sale whose one hold is overdue and not recorded.
fn overdue_payload(client: &mut Client) -> Vec<u8> {
    let mut steps = redis::pipe();
    steps
        .atomic()
        .cmd("SECKILL.STOCK.SET")
        .arg(&["s", "1", "HOLD", "1ms"])
        .ignore();
    steps
        .cmd("SECKILL.BUY")
        .arg(&["s", "u"])
        .ignore()
        .cmd("DUMP")
        .arg("s")
        .cmd("DEL")
        .arg("s")
        .ignore();
    steps.query::<(Vec<u8>,)>(&mut client.connection).unwrap().0
}

fn backlog(client: &mut Client) -> (u64, u64) {
    let [sales, lag_ms] = ["seckill_expiry_backlog", "seckill_expiry_lag_ms"]
        .map(|field| client.info("seckill", field).parse().unwrap());
    (sales, lag_ms)
}

/// Waits until the timer has had several ticks in which to do the wrong thing.
fn await_backlog(client: &mut Client) {
    wait_until("the hold is long overdue", || {
        matches!(backlog(client), (1, 100..))
    });
}

#[test]
fn stock_and_allowance_return_with_no_traffic_in_any_database() {
    let server = Server::start();
    for db in [0, 9] {
        let mut client = server.client();
        client.ok(&format!("SELECT {db}"));
        hold_then(&mut client, &[]);
        await_expiry(&mut client, "s");
        let event = client.ok("SECKILL.EVENTS s 0")["events"][3].clone();
        assert_eq!(
            (&event["type"], &event["at"]),
            (&"expired".into(), &event["order"]["expires_at"])
        );
        assert_eq!(client.ok("SECKILL.BUY s u"), "OK");
    }
}

#[test]
fn a_deadline_that_comes_before_an_older_one() {
    let server = Server::start();
    let mut client = server.client();
    client.all_ok(
        [
            "STOCK.SET s 2 HOLD 1d",
            "BUY s a",
            "CONFIG s HOLD 20ms",
            "BUY s b",
        ]
        .map(|line| format!("SECKILL.{line}")),
    );
    wait_until("the short hold has expired", || held(&mut client, "s") == 1);
}

#[test]
fn a_later_deadline_after_the_first_hold_is_paid() {
    let server = Server::start();
    let mut client = server.client();
    hold_then(
        &mut client,
        &[
            "SECKILL.STOCK.SET s 2 HOLD 100ms",
            "SECKILL.BUY s v",
            "SECKILL.CONFIRM s USER u LATE",
        ],
    );
    await_expiry(&mut client, "s");
    assert_eq!(client.ok("SECKILL.STOCK.GET s"), "1");
}

#[test]
fn follows_a_sale_to_its_new_place() {
    type Places<'a> = &'a [(u8, &'a str)];
    let moves: [(&[&str], Places); 7] = [
        (&["RENAME s t"], &[(0, "t")]),
        (&["RENAME s t", "RENAME t s"], &[(0, "s")]),
        (&["MOVE s 3"], &[(3, "s")]),
        (&["COPY s t DB 4"], &[(0, "s"), (4, "t")]),
        (&["SWAPDB 0 5"], &[(5, "s")]),
        (
            &[
                "SWAPDB 0 5",
                "SWAPDB 5 6",
                "SECKILL.STOCK.SET s 1 HOLD 1ms",
                "SECKILL.BUY s u",
            ],
            &[(6, "s"), (0, "s")],
        ),
        (
            &[
                "FLUSHALL",
                "SECKILL.STOCK.SET s 1 HOLD 60ms",
                "SECKILL.BUY s u",
            ],
            &[(0, "s")],
        ),
    ];
    let server = Server::start();
    for (lines, places) in moves {
        let mut client = server.client();
        client.ok("FLUSHALL");
        hold_then(&mut client, lines);
        for (db, key) in places {
            client.ok(&format!("SELECT {db}"));
            await_expiry(&mut client, key);
        }
    }
}

#[test]
fn after_restore_and_rename_to_a_binary_name() {
    let server = Server::start();
    let mut client = server.client();
    let payload = overdue_payload(&mut client);
    client.ok("SELECT 2");
    client.restore("restored", &payload).unwrap();
    await_expiry(&mut client, "restored");

    let name: &[u8] = b"\xff\0\r\n";
    let mut steps = redis::pipe();
    steps
        .atomic()
        .cmd("RESTORE")
        .arg("t")
        .arg(0)
        .arg(&payload)
        .cmd("RENAME")
        .arg("t")
        .arg(name);
    steps.exec(&mut client.connection).unwrap();
    wait_until("the hold has expired", || {
        client.call_args(&[&b"SECKILL.STOCK.GET"[..], name]) == Ok("1".into())
    });
}

#[test]
fn after_a_restart_from_each_kind_of_file() {
    for (setting, save) in [
        ("appendonly no", "SAVE"),
        ("appendonly yes", "PING"),
        ("aof-use-rdb-preamble no", "BGREWRITEAOF"),
    ] {
        let mut server = Server::with(&[setting]);
        let mut client = server.client();
        client.ok("SELECT 7");
        hold_then(&mut client, &["CLIENT PAUSE 600000 WRITE"]);
        if save == "BGREWRITEAOF" {
            server.rewrite_aof();
        } else {
            client.ok(save);
        }
        assert_eq!(held(&mut client, "s"), 1);
        server.restart();
        let mut client = server.client();
        client.ok("SELECT 7");
        await_expiry(&mut client, "s");
    }
}

#[test]
fn not_during_a_write_pause_but_right_after() {
    let primary = Server::start();
    let replica = primary.replica(&[]);
    let mut client = primary.client();
    hold_then(&mut client, &["CLIENT PAUSE 600000 WRITE"]);
    await_backlog(&mut client);
    assert_eq!(client.ok("SECKILL.ORDERS s")[0]["state"], "expired");
    assert_eq!(client.ok("SECKILL.CHECK s other"), "OK");
    assert_eq!(held(&mut client, "s"), 1);

    client.ok("CLIENT UNPAUSE");
    await_expiry(&mut client, "s");
    replica.catch_up_with(&primary);
    assert_eq!(held(&mut replica.client(), "s"), 0);
    wait_until("the backlog is gone", || backlog(&mut client) == (0, 0));
}

#[test]
fn never_on_a_replica_until_it_is_promoted() {
    let mut primary = Server::start();
    let replicas = [
        primary.replica(&[]),
        primary.replica(&["replica-read-only no"]),
    ];
    hold_then(&mut primary.client(), &["CLIENT PAUSE 600000 WRITE"]);
    replicas
        .iter()
        .for_each(|replica| replica.catch_up_with(&primary));
    primary.kill();
    for replica in replicas {
        let mut client = replica.client();
        await_backlog(&mut client);
        assert_eq!(held(&mut client, "s"), 1);
        client.ok("REPLICAOF NO ONE");
        await_expiry(&mut client, "s");
    }
}

/// Redis 7.0 says that every key of such a sync is in database 0.
#[test]
fn on_a_promoted_replica_that_loaded_into_spare_databases() {
    let primary = Server::start();
    let mut client = primary.client();
    client.ok("SELECT 3");
    hold_then(&mut client, &["CLIENT PAUSE 600000 WRITE"]);
    let replica = primary.replica(&["repl-diskless-load swapdb"]);
    let mut client = replica.client();
    client.ok("REPLICAOF NO ONE");
    client.ok("SELECT 3");
    await_expiry(&mut client, "s");
}

#[test]
fn a_large_backlog_and_many_sales_are_all_recorded_once() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("SECKILL.STOCK.SET large 20000 HOLD 1ms");
    let lines = (0..20_000).map(|user| format!("SECKILL.BUY large u{user}"));
    let sales = (0..500).flat_map(|sale| {
        [
            format!("SECKILL.STOCK.SET s{sale} 1 HOLD 5ms"),
            format!("SECKILL.BUY s{sale} u"),
        ]
    });
    client.all_ok(lines.chain(sales));
    wait_until("every hold has expired", || {
        client.info("seckill", "seckill_orders_expired") == "20500"
    });
    assert_eq!(client.ok("SECKILL.INFO large")["events"], 40_002);
}

#[test]
fn idle_sales_are_never_swept() {
    let server = Server::start();
    let mut client = server.client();
    let sale = |n| {
        [
            format!("SECKILL.STOCK.SET s{n} 2"),
            format!("SECKILL.IMPORT s{n} u UNTIL {}", now_ms() + 3_600_000),
        ]
    };
    client.all_ok((0..1000).flat_map(sale));
    std::thread::sleep(Duration::from_millis(100));
    assert_eq!(client.info("commandstats", "cmdstat_seckill.sweep"), "");
    hold_then(&mut client, &[]);
    await_expiry(&mut client, "s");
    assert!(
        client
            .info("commandstats", "cmdstat_seckill.sweep")
            .starts_with("calls=1,")
    );
}

#[test]
fn the_timer_sleeps_until_it_has_work() {
    // The kernel counts each time that the main thread goes to sleep.
    let switches = |server: &Server| -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
        let count = status
            .lines()
            .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse().unwrap()
    };
    let (server, plain) = (Server::start(), Server::without_module(&[]));
    let at_first = switches(&server);
    wait_until("a server without a sale sleeps", || {
        switches(&server) >= at_first + 10
    });
    let mut client = server.client();
    client.ok("SECKILL.STOCK.SET later 1 HOLD 1h");
    client.ok("SECKILL.BUY later u");
    hold_then(&mut client, &[]);
    await_expiry(&mut client, "s");
    let before = [&server, &plain].map(switches);
    wait_until("the plain server has woken 20 times", || {
        switches(&plain) >= before[1] + 20
    });
    let wakings = [switches(&server) - before[0], switches(&plain) - before[1]];
    assert!(wakings[0] < 2 * wakings[1], "{wakings:?}");
}

#[test]
fn a_renamed_sale_shows_as_late_before_it_is_found() {
    let server = Server::start();
    let mut client = server.client();
    // Keeps a search busy, where the server does not say where a key went.
    client.ok("DEBUG POPULATE 50000");
    // The hold that falls due is placed under a name that the timer then finds empty.
    for line in [
        "MULTI",
        "SECKILL.STOCK.SET s 2 HOLD 1ms",
        "SECKILL.BUY s v",
        "RENAME s t",
        "MOVE t 15",
        "DEBUG SLEEP 0.11",
        "CLIENT PAUSE 600000 WRITE",
        "EXEC",
    ] {
        client.ok(line);
    }
    for _ in 0..200 {
        let (sales, lag_ms) = backlog(&mut client);
        assert!(sales >= 1 && lag_ms >= 100, "{sales} {lag_ms}");
    }
    await_backlog(&mut client);
    client.ok("CLIENT UNPAUSE");
    wait_until("the backlog is gone", || backlog(&mut client) == (0, 0));
    client.ok("SELECT 15");
    assert_eq!(held(&mut client, "t"), 0);
}

#[test]
fn a_renamed_sale_among_many_keys_also_after_an_aof_replay() {
    let mut server = Server::start();
    let mut client = server.client();
    client.ok("DEBUG POPULATE 50000");
    hold_then(&mut client, &["RENAME s t"]);
    await_expiry(&mut client, "t");

    hold_then(
        &mut client,
        &["RENAME s u", "MOVE u 15", "CLIENT PAUSE 600000 WRITE"],
    );
    server.restart();
    let mut client = server.client();
    client.ok("SELECT 15");
    await_expiry(&mut client, "u");
}
