//! Bad stored data gets an error, and a copy that misses history stops selling.

use std::fs;

use testkit::{Client, Server};

use crate::sample::{self, digest};
use crate::specimens;

const CRC_64: crc::Crc<u64> = crc::Crc::<u64>::new(&crc::CRC_64_REDIS);

/// A `DUMP` payload with its body changed and its checksum made valid again.
fn doctored(payload: &[u8], change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let (body, footer) = payload.split_at(payload.len() - 10);
    let mut doctored = body.to_vec();
    change(&mut doctored);
    doctored.extend(&footer[..2]);
    doctored.extend(CRC_64.checksum(&doctored).to_le_bytes());
    doctored
}

fn memory(client: &mut Client, field: &str) -> u64 {
    client.info("memory", field).parse().unwrap()
}

#[track_caller]
fn assert_damaged(client: &mut Client) {
    // `CHECK` and `REVEAL` come right after the writes.
    let (refused, reads) = sample::EVERY_COMMAND.split_at(sample::WRITES + 2);
    for line in refused {
        assert!(
            client
                .error(&line.replace('$', "s"))
                .starts_with("ERR sale is damaged"),
            "{line}"
        );
    }
    for line in reads {
        sample::run_any(client, "s", line).unwrap();
    }
    let info = client.ok("SECKILL.INFO s");
    assert!(info["state"] == "damaged" && info["damaged"] == 1, "{info}");
    assert_eq!(client.info("seckill", "seckill_damaged_sales"), "1");
}

/// The commands in an AOF file, each with its framing.
fn commands(aof: &[u8]) -> Vec<&[u8]> {
    let starts = (0..aof.len()).filter(|&at| {
        aof[at..].starts_with(b"*3\r\n$1") || aof[at..].starts_with(b"*2\r\n$6\r\nSELECT")
    });
    let starts: Vec<_> = starts.chain([aof.len()]).collect();
    starts
        .windows(2)
        .map(|pair| &aof[pair[0]..pair[1]])
        .collect()
}

fn rewrite_file(server: &mut Server, name: &str, change: impl FnOnce(&mut Vec<&[u8]>)) {
    server.shut_down();
    let path = server.dir().join("appendonlydir").join(name);
    let aof = fs::read(&path).unwrap();
    let mut commands = commands(&aof);
    change(&mut commands);
    fs::write(path, commands.concat()).unwrap();
    server.launch();
}

fn with_three_orders() -> Server {
    let server = Server::start();
    for line in ["STOCK.SET s 5", "BUY s a", "BUY s b", "BUY s c"] {
        server.client().ok(&format!("SECKILL.{line}"));
    }
    server
}

#[test]
fn restore_refuses_every_changed_byte_and_every_cut() {
    let server = Server::with(&["rdbcompression no"]);
    let mut client = server.client();
    specimens::build_all(&mut client);
    let payload = client.dump("fair");
    client.restore("t", &doctored(&payload, |_| ())).unwrap();
    let (intact, peak) = (
        digest(&mut client, "t"),
        memory(&mut client, "used_memory_peak"),
    );

    // The first ten bytes tell the server which type this is.
    let whole = &payload[..payload.len() - 10];
    for at in 10..whole.len() {
        let changed = doctored(&payload, |body| body[at] ^= 0x11);
        let cut = doctored(&payload, |body| body.truncate(at));
        // The server reads on into the footer. Once in 256 times, that has just the bytes that were cut.
        for bad in [changed, cut].iter().filter(|it| !it.starts_with(whole)) {
            assert_eq!(
                client.restore("t", bad),
                Err("ERR Bad data format".into()),
                "byte {at}"
            );
        }
    }
    assert_eq!(digest(&mut client, "t"), intact);
    assert!(memory(&mut client, "used_memory_peak") < peak + (4 << 20));
}

#[test]
fn restore_refuses_a_chunk_that_claims_to_be_huge() {
    let server = with_three_orders();
    let mut client = server.client();
    let payload = client.dump("s");
    let before = memory(&mut client, "used_memory_rss");
    for length in [1_u64 << 30, 1 << 40, u64::MAX - 1] {
        let bad = doctored(&payload, |body| {
            drop(body.splice(11..11, [&[0x81][..], &length.to_be_bytes()].concat()))
        });
        assert_eq!(client.restore("t", &bad), Err("ERR Bad data format".into()));
    }
    assert!(memory(&mut client, "used_memory_rss") < before + (64 << 20));
}

#[test]
fn restore_refuses_a_newer_format_and_says_so() {
    let server = with_three_orders();
    let mut client = server.client();
    // The low ten bits of the type's id are the version.
    let newer = doctored(&client.dump("s"), |body| body[9] += 1);
    assert!(client.restore("t", &newer).is_err());
    assert!(
        server
            .log()
            .contains("cannot load key 't': format 4 needs a newer module")
    );
}

#[test]
fn a_missing_effect_damages_the_sale_until_it_is_replaced() {
    let mut server = with_three_orders();
    let backup = server.client().dump("s");
    rewrite_file(&mut server, "appendonly.aof.1.incr.aof", |commands| {
        commands.remove(3);
    });
    assert_damaged(&mut server.client());
    assert!(
        server
            .log()
            .contains("key 's' in db 0: ERR sale is damaged: the data continues another history")
    );

    for preamble in ["yes", "no"] {
        server
            .client()
            .ok(&format!("CONFIG SET aof-use-rdb-preamble {preamble}"));
        server.rewrite_aof();
        server.restart();
        assert_damaged(&mut server.client());
    }
    let mut client = server.client();
    client.restore("s", &backup).unwrap();
    assert_eq!(client.ok("SECKILL.BUY s d"), "OK");
    assert_eq!(client.info("seckill", "seckill_damaged_sales"), "0");
}

#[test]
fn a_malformed_effect_in_the_aof_damages_the_sale() {
    let bad: [&[u8]; 4] = [
        b"*2\r\n$13\r\nSECKILL.APPLY\r\n$1\r\ns\r\n",
        b"*4\r\n$13\r\nSECKILL.APPLY\r\n$1\r\ns\r\n$1\r\na\r\n$1\r\nb\r\n",
        b"*3\r\n$13\r\nSECKILL.APPLY\r\n$1\r\ns\r\n$2\r\n\x02\x00\r\n",
        b"*3\r\n$12\r\nSECKILL.LOAD\r\n$1\r\ns\r\n$0\r\n\r\n",
    ];
    for command in bad {
        let mut server = with_three_orders();
        // Servers that check arity while they load stop instead, which is as safe.
        server.shut_down();
        let path = server.dir().join("appendonlydir/appendonly.aof.1.incr.aof");
        fs::write(&path, [&fs::read(&path).unwrap(), command].concat()).unwrap();
        match server.try_launch() {
            Ok(()) => assert_damaged(&mut server.client()),
            Err(log) => assert!(
                log.contains("wrong number of arguments") && !command.starts_with(b"*3"),
                "{log}"
            ),
        }
    }
}

#[test]
fn the_start_of_a_rewritten_sale_does_not_sell() {
    let mut server = Server::with(&["aof-use-rdb-preamble no"]);
    sample::build(&mut server.client(), "s", 100);
    server.rewrite_aof();
    rewrite_file(&mut server, "appendonly.aof.2.base.aof", |commands| {
        commands.pop();
    });
    assert_damaged(&mut server.client());
}

#[test]
fn a_replica_that_lost_the_key_repairs_itself_before_it_vouches_again() {
    // A change that nothing waits for comes with no request to acknowledge it.
    for (threads, durable) in [(1, "YES"), (1, "NO"), (2, "YES"), (2, "NO")] {
        let primary = with_three_orders();
        let replica = primary.replica(&["replica-read-only no", &format!("io-threads {threads}")]);
        let (mut client, mut follower) = (primary.client(), replica.client());
        client.until_sure(&format!("SECKILL.CONFIG s DURABLE {durable}"));
        replica.catch_up_with(&primary);
        follower.ok("DEL s");
        client.until_sure("SECKILL.BUY s d ORDER after");
        assert!(durable == "NO" || client.info("stats", "sync_full") == "2");
        testkit::wait_until("it syncs", || client.info("stats", "sync_full") == "2");
        replica.catch_up_with(&primary);
        assert_eq!(digest(&mut follower, "s"), digest(&mut client, "s"));
        assert!(replica.log().contains("until a full sync"));
    }
}

#[test]
fn a_server_that_begins_to_follow_with_a_damaged_sale_repairs_itself_before_it_is_in_step() {
    let mut source = with_three_orders();
    rewrite_file(&mut source, "appendonly.aof.1.incr.aof", |commands| {
        commands.remove(3);
    });
    let damaged = source.client().dump("s");
    for restarts in [true, false] {
        let mut primary = with_three_orders();
        let mut follower = primary.replica(&["appendonly no", "replica-read-only no"]);
        if restarts {
            follower.client().restore("s", &damaged).unwrap();
            follower.client().ok("SAVE");
            follower.restart();
        } else {
            // Its successor has the sale whole, as after an internal error.
            let whole = primary.client().dump("s");
            primary.client().restore("s", &damaged).unwrap();
            follower.catch_up_with(&primary);
            follower.client().restore("s", &whole).unwrap();
            primary.client().ok("FAILOVER");
            std::mem::swap(&mut primary, &mut follower);
        }
        let mut client = primary.client();
        testkit::wait_until("it is in step", || {
            client.info("seckill", "seckill_replicas_in_step") == "1"
                && follower.client().info("replication", "master_link_status") == "up"
        });
        let still_damaged = follower.client().info("seckill", "seckill_damaged_sales");
        assert_eq!(still_damaged, "0", "restarts: {restarts}");
        assert_eq!(
            digest(&mut follower.client(), "s"),
            digest(&mut client, "s")
        );
    }
}

#[test]
fn a_damaged_replica_in_a_cluster_repairs_itself_too() {
    let cluster = testkit::Cluster::start(1, 1, &["replica-read-only no"]);
    let [mut client, mut follower] = [0, 1].map(|node| cluster.nodes[node].client());
    client.until_sure("SECKILL.STOCK.SET s 5");
    follower.ok("FLUSHALL");
    client.until_sure("SECKILL.BUY s u ORDER o");
    follower.ok("READONLY");
    assert_eq!(follower.ok("SECKILL.STOCK.GET s"), "4");
}

#[test]
fn a_damaged_replica_that_cannot_sync_vouches_for_nothing() {
    let primary = with_three_orders();
    let replica = primary.replica(&["replica-read-only no"]);
    let (mut client, mut follower) = (primary.client(), replica.client());
    client.ok("CONFIG SET repl-diskless-sync-delay 3600");
    follower.ok("DEL s");
    assert!(client.error("SECKILL.BUY s d").starts_with("UNSURE"));
    assert!(client.error("SECKILL.BUY s e").starts_with("NOREPLICAS"));
    follower.ok("REPLICAOF NO ONE");
    assert_damaged(&mut follower);
}
