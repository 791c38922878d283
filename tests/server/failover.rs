//! Held replies when the primary changes, alone, under Sentinel and in a cluster.

use testkit::{Client, Cluster, Proxy, Sentinels, Server, crowd, wait_until};

use crate::holding::{Pair, assert_error, stat};
use crate::sample::events;

fn is_primary(server: &Server) -> bool {
    server.client().info("replication", "role") == "master"
}

/// Each of `buyers` tries to buy and pay once. Gives the ids that were paid for.
fn buy_and_pay(server: &Server, key: &str, round: &str, buyers: usize) -> Vec<String> {
    let paid = crowd(server, buyers, |index, client| {
        let id = format!("{round}{index}");
        let mut is_ok = |line: String| client.call(&line) == Ok("OK".into());
        (is_ok(format!("SECKILL.BUY {key} {id} ORDER {id}"))
            && is_ok(format!("SECKILL.CONFIRM {key} ORDER {id}")))
        .then_some(id)
    });
    paid.into_iter().flatten().collect()
}

fn assert_all_confirmed(client: &mut Client, key: &str, ids: &[String]) {
    for id in ids {
        let orders = client.ok(&format!("SECKILL.ORDERS {key} ORDER {id}"));
        assert_eq!(orders[0]["state"], "confirmed", "{id}");
    }
}

#[test]
fn a_cut_off_primary_sells_nothing_also_after_a_restart() {
    let mut pair = Pair::with(&["appendfsync always"]);
    let mut paid = buy_and_pay(&pair.primary, "s", "before", 40);
    pair.link.cut();
    assert_eq!(buy_and_pay(&pair.primary, "s", "cut", 60), [""; 0]);
    pair.primary.kill();
    drop(pair.link);

    pair.replica.client().ok("REPLICAOF NO ONE");
    paid.extend(buy_and_pay(&pair.replica, "s", "after", 80));
    assert_eq!(paid.len(), 100);
    assert_all_confirmed(&mut pair.replica.client(), "s", &paid);

    pair.primary.launch();
    assert_error(
        pair.primary.client().call("SECKILL.BUY s late"),
        "NOREPLICAS",
    );
    assert_error(pair.primary.client().call("SECKILL.EVENTS s 0"), "UNSURE");
}

#[test]
fn under_sentinel_a_hundred_units_go_to_a_hundred_payers() {
    let mut primary = Server::with(&["appendfsync always"]);
    let replica = primary.replica(&["appendfsync always"]);
    let sentinels = Sentinels::watch(&primary, 1);
    primary.client().until_sure("SECKILL.STOCK.SET s 100");
    let mut paid = buy_and_pay(&primary, "s", "before", 40);
    // The replica cannot log in again, but the sentinel still reaches both.
    replica
        .client()
        .ok("CONFIG SET masteruser nobody masterauth wrong");
    primary.client().ok("CLIENT KILL TYPE replica");
    paid.extend(buy_and_pay(&primary, "s", "cut", 60));
    primary.kill();

    wait_until("the replica is promoted", || {
        sentinels.primary_port() == replica.port()
    });
    paid.extend(buy_and_pay(&replica, "s", "after", 80));
    assert_eq!(paid.len(), 100);
    assert_all_confirmed(&mut replica.client(), "s", &paid);
}

#[test]
fn either_of_two_replicas_takes_over_with_every_order_and_needs_the_other() {
    for promoted in 0..2 {
        let Pair {
            mut primary,
            replica,
            link,
            ..
        } = Pair::new();
        let other_link = Proxy::to(primary.port());
        let replicas = [replica, primary.replica_through(&other_link, &[])];
        let mut paid = buy_and_pay(&primary, "s", "before", 10);
        link.cut();
        paid.extend(buy_and_pay(&primary, "s", "cut", 10));
        primary.kill();

        let (next, other) = (&replicas[promoted], &replicas[1 - promoted]);
        let mut client = next.client();
        client.ok("REPLICAOF NO ONE");
        assert_all_confirmed(&mut client, "s", &paid);
        assert_error(client.call("SECKILL.BUY s u"), "NOREPLICAS 0 of the 1");
        other
            .client()
            .ok(&format!("REPLICAOF 127.0.0.1 {}", next.port()));
        assert_eq!(client.until_sure("SECKILL.BUY s u ORDER o"), "OK");
    }
}

#[test]
fn a_held_reply_is_unsure_when_its_server_becomes_a_replica() {
    let mut pair = Pair::new();
    pair.link.cut();
    let mut buyer = pair.held(&["BUY s u ORDER o"]).remove(0);
    pair.client
        .ok(&format!("REPLICAOF 127.0.0.1 {}", pair.replica.port()));
    assert_error(buyer.receive(), "UNSURE");
    assert_error(buyer.call("SECKILL.BUY s u ORDER o"), "READONLY");
    assert_eq!(stat(&mut pair.client, "held_replies"), 0);
}

#[test]
fn a_demoted_primary_shows_no_event_that_its_replica_never_had() {
    let mut pair = Pair::new();
    let (_, cursor) = events(&mut pair.client, "s", "0");
    let read = format!("SECKILL.EVENTS s {cursor}");
    pair.link.cut();
    let _buyer = pair.held(&["BUY s lost"]);
    let mut heir = pair.replica.client();
    heir.ok("REPLICAOF NO ONE");
    heir.ok("SECKILL.BUY s kept");

    let back = Proxy::to(pair.replica.port());
    back.cut();
    pair.client
        .ok(&format!("REPLICAOF 127.0.0.1 {}", back.port()));
    assert_error(pair.client.call(&read), "UNSURE");
    let ahead = format!("SECKILL.EVENTS s {}", events(&mut heir, "s", "0").1);
    assert_error(pair.client.call(&ahead), "UNSURE");
    back.heal();
    pair.primary.catch_up_with(&pair.replica);
    assert_eq!(pair.client.ok(&read)["events"][0]["order"]["user"], "kept");
}

/// A reader would take `DIVERGED` for a loss, and `seckill sync` would undo rows.
#[test]
fn a_deposed_primary_tells_no_reader_that_its_successors_events_are_lost() {
    let mut pair = Pair::new();
    // At rest, so that nothing else would make the primary ask its replica.
    wait_until("the replica has acknowledged every byte", || {
        let role = pair.client.ok("ROLE");
        role[2][0][2] == *role[1].to_string()
    });
    pair.link.cut();
    let mut heir = pair.replica.client();
    heir.ok("REPLICAOF NO ONE");
    heir.ok("SECKILL.BUY s u");
    let read = format!("SECKILL.EVENTS s {}", events(&mut heir, "s", "0").1);
    assert_error(pair.client.call(&read), "UNSURE");

    // A primary that its replica follows does say so.
    heir.ok(&format!("REPLICAOF 127.0.0.1 {}", pair.primary.port()));
    pair.client.until_sure("SECKILL.BUY s v ORDER o");
    wait_until("the reader is told", || {
        pair.client.error(&read).starts_with("DIVERGED 2 ")
    });
}

#[test]
fn a_planned_failover_answers_the_replies_that_it_finds_held() {
    let primary = Server::start();
    let replica = primary.replica(&[]);
    let (mut operator, mut buyer) = (primary.client(), primary.client());
    buyer.until_sure("SECKILL.STOCK.SET s 9");
    // Both run in one go, so the pause begins before the replica can be asked.
    operator.ok("CLIENT PAUSE 60000 WRITE");
    let (buy, mut starter) = (["SECKILL.BUY s u ORDER o"], primary.client());
    for (count, client, lines) in [
        ("1", &mut buyer, &buy[..]),
        ("2", &mut starter, &["DEL nothing", "FAILOVER"]),
    ] {
        client.send_together(lines);
        wait_until("it waits", || {
            operator.info("clients", "blocked_clients") == count
        });
    }
    operator.ok("CLIENT UNPAUSE");
    assert_eq!(buyer.receive(), Ok("OK".into()));

    wait_until("the replica takes over", || is_primary(&replica));
    let mut client = replica.client();
    wait_until("the old primary is needed", || {
        stat(&mut client, "replicas_needed") == 1
    });
    assert_eq!(client.until_sure("SECKILL.BUY s u"), "DUPLICATE");
    assert_eq!(client.ok("SECKILL.INFO s")["state"], "open");
}

#[test]
fn a_cluster_loses_no_order_in_a_failover_or_a_takeover() {
    let cluster = Cluster::start(1, 1, &[]);
    let (mut primary, mut replica) = (&cluster.nodes[0], &cluster.nodes[1]);
    primary.client().until_sure("SECKILL.STOCK.SET s 1000000");
    for (round, command) in ["CLUSTER FAILOVER", "CLUSTER FAILOVER TAKEOVER"]
        .into_iter()
        .enumerate()
    {
        let paid = crowd(primary, 8, |index, client| {
            let mut paid = Vec::new();
            loop {
                let id = format!("{round}-{index}-{}", paid.len());
                if (index, paid.len()) == (0, 20) {
                    replica.client().ok(command);
                }
                match client.call(&format!("SECKILL.IMPORT s {id} ORDER {id} CONFIRMED")) {
                    Ok(_) => paid.push(id),
                    Err(_) if index == 0 && paid.len() < 20 => {}
                    Err(_) => return paid,
                }
            }
        });
        (primary, replica) = (replica, primary);
        wait_until("the roles have changed", || {
            is_primary(primary) && !is_primary(replica)
        });
        replica.catch_up_with(primary);
        primary.await_replicas();
        let mut client = primary.client();
        wait_until("it serves", || client.call("SECKILL.INFO s").is_ok());
        assert_all_confirmed(&mut client, "s", &paid.concat());
        assert_eq!(client.ok("SECKILL.INFO s")["state"], "open");
    }
}
