//! Faults with no crowd, whose next write would hide or repair what they leave.

use seckill_chaos::newest_aof;
use testkit::{Client, Port, Server, wait_until};

fn wait_for_expiry(client: &mut Client, key: &str) {
    wait_until("the holds have expired", || {
        client.ok(&format!("SECKILL.INFO {key}"))["held"] == 0
    });
}

/// Most servers replay a transaction in the AOF as the default user, and drop what that user may
/// not run. So what the timer records together must not become one.
#[test]
fn expiries_survive_a_restart_when_the_default_user_is_restricted() {
    let mut server = Server::with(&["user default on nopass ~* +@all -seckill.apply"]);
    let mut client = server.client();
    for key in ["a", "b"] {
        client.ok(&format!("SECKILL.STOCK.SET {key} 1000 HOLD 300ms"));
    }
    let buy = |user| ["a", "b"].map(|key| format!("SECKILL.BUY {key} {user}"));
    client.all_ok((0..600).flat_map(buy));
    // All of them are overdue when the timer next may write.
    client.ok("CLIENT PAUSE 400 WRITE");
    for key in ["a", "b"] {
        wait_for_expiry(&mut client, key);
        assert_eq!(client.text(&format!("SECKILL.BUY {key} last")), "OK");
    }
    server.restart();
    assert!(
        !std::fs::read(newest_aof(&server))
            .unwrap()
            .windows(7)
            .any(|bytes| bytes == b"MULTI\r\n")
    );
    let mut client = server.client();
    assert_eq!(client.info("seckill", "seckill_damaged_sales"), "0");
    assert_eq!(client.ok("SECKILL.INFO b")["orders"], 601);
}

#[test]
fn a_hold_that_came_by_swapdb_expires_once_the_replica_is_promoted() {
    let primary = Server::with(&["repl-backlog-size 16384", "rdb-key-save-delay 50000"]);
    let replica = primary.replica(&[
        "repl-diskless-load swapdb",
        "loading-process-events-interval-bytes 1024",
    ]);
    let (mut writer, mut heir) = (primary.client(), replica.client());
    let nobody = Port::reserve();
    heir.ok(&format!("REPLICAOF 127.0.0.1 {}", nobody.number()));
    wait_until("the replica has left", || {
        writer.info("replication", "connected_slaves") == "0"
    });
    writer.ok("CONFIG SET seckill.min-replicas 0");

    // Too much for a partial sync, and enough for the timer to tick in mid-load.
    for key in 0..8 {
        writer.ok(&format!("SETRANGE filler{key} 100000 x"));
        writer.ok(&format!("PUBLISH filler {}", "x".repeat(32 * 1024)));
    }
    let sell = [
        "MULTI",
        "SECKILL.STOCK.SET sale 1 HOLD 1ms",
        "SECKILL.BUY sale mei",
        "CONFIG SET min-replicas-to-write 9",
        "EXEC",
    ];
    assert!(
        writer
            .pipeline(sell.map(String::from))
            .iter()
            .all(Result::is_ok)
    );
    heir.ok(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
    replica.catch_up_with(&primary);
    assert_eq!(replica.log().matches("Swapping active DB").count(), 2);
    assert_eq!(heir.ok("SECKILL.INFO sale")["held"], 1);

    heir.ok("REPLICAOF NO ONE");
    wait_for_expiry(&mut heir, "sale");
}
