//! A server that may have lost orders does not sell, and one that has them all does.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;

use testkit::{Client, Cluster, Direction, Port, Proxy, Server, wait_until};

use crate::holding::stat;
use crate::sample::events;

pub const ALWAYS: &str = "appendfsync always";
pub const STATE_FILE: &str = "dump.rdb.seckill";

pub fn selling(server: Server) -> Server {
    let mut client = server.client();
    client.ok("SECKILL.STOCK.SET s 100");
    client.ok("SECKILL.BUY s first");
    server
}

pub fn crash(server: &mut Server) {
    server.kill();
    server.launch();
}

/// What start-up code and a buyer meet.
pub fn answer(client: &mut Client) -> String {
    client.reply("SECKILL.STOCK.SET s 100 NX");
    client.text(&format!("SECKILL.BUY s user{}", fastrand::u64(..)))
}

#[track_caller]
fn assert_selling(server: &Server) {
    let mut client = server.client();
    assert_eq!(answer(&mut client), "OK");
    assert_eq!(stat(&mut client, "freeze_new_sales"), 0);
}

#[track_caller]
fn assert_frozen(server: &Server, cause: &str) {
    let mut client = server.client();
    assert_eq!(answer(&mut client), "PAUSED");
    assert_eq!(client.ok("SECKILL.INFO s")["state"], "frozen");
    let warning = client.info("seckill", "seckill_warning_frozen");
    for told in [warning, server.log()] {
        assert!(told.contains(cause) && told.contains("FROZEN NO"), "{told}");
    }
}

fn thaw(server: &Server) {
    let mut client = server.client();
    client.ok("SECKILL.CONFIG s FROZEN NO");
    client.ok("CONFIG SET seckill.freeze-new-sales no");
}

fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}

#[test]
fn a_newcomer_sells_at_once_and_again_after_ctrl_c() {
    let mut server = Server::stock(&[]);
    crash(&mut server);
    assert!(!server.dir().join(STATE_FILE).exists());
    assert_selling(&server);
    server.signal("INT");
    wait_until("it has stopped", || !server.is_running());
    crash(&mut server);
    assert_selling(&server);
    assert_eq!(server.client().ok("SECKILL.STOCK.GET s"), "98");
}

#[test]
fn a_sale_that_a_crash_took_whole_comes_back_frozen_until_a_person_says() {
    let mut server = selling(Server::stock(&[]));
    crash(&mut server);
    server.restart();
    assert_frozen(&server, "did not stop cleanly");
    server.restart();
    assert_frozen(&server, "did not stop cleanly");

    thaw(&server);
    assert_eq!(server.client().info("seckill", "seckill_frozen_sales"), "0");
    server.restart();
    assert_selling(&server);
    assert_eq!(
        server.client().info("seckill", "seckill_warning_frozen"),
        ""
    );
}

#[test]
fn a_crash_under_everysec_freezes_every_sale_and_logs_that_as_an_event() {
    let mut server = selling(Server::start());
    let mut client = server.client();
    client.ok("SELECT 3");
    client.ok("SECKILL.STOCK.SET other 1");
    server.restart();
    crash(&mut server);

    let mut client = server.client();
    client.ok("SELECT 3");
    assert_eq!(client.reply("SECKILL.CHECK other u"), "PAUSED");
    wait_until("the timer has logged it", || {
        events(&mut client, "other", "0").0.len() == 3
    });
    assert_eq!(events(&mut client, "other", "0").0[2]["frozen"], 1);
    assert_eq!(stat(&mut client, "frozen_sales"), 2);
    assert_frozen(&server, "did not stop cleanly");
}

#[test]
fn a_crash_under_the_shipped_configuration_loses_nothing_and_freezes_nothing() {
    let shipped = include_str!("../../redis.conf").lines();
    let sync = Vec::from_iter(shipped.filter(|line| line.starts_with("appendfsync")));
    let mut server = selling(Server::with(&sync));
    for round in 0..3 {
        // The state file comes to name a sale that is then deleted.
        server.client().ok("SECKILL.STOCK.SET passing 1");
        let cursor = events(&mut server.client(), "passing", "0").1;
        let state = || fs::read_to_string(server.dir().join(STATE_FILE)).unwrap();
        wait_until("it is noted", || round > 0 || state().contains(&cursor));
        server.client().ok("DEL passing");
        if round == 0 {
            server.rewrite_aof();
        }
        crash(&mut server);
        assert_selling(&server);
    }
    assert_eq!(server.client().ok("SECKILL.STOCK.GET s"), "96");

    // Half a command was never acknowledged.
    server.kill();
    let files = fs::read_dir(server.dir().join("appendonlydir")).unwrap();
    let mut paths = files.map(|file| file.unwrap().path());
    let aof = paths
        .find(|path| path.to_string_lossy().ends_with("incr.aof"))
        .unwrap();
    fs::write(
        &aof,
        [&fs::read(&aof).unwrap()[..], b"*3\r\n$13\r\nSECK"].concat(),
    )
    .unwrap();
    server.launch();
    assert_selling(&server);
}

#[test]
fn a_setting_that_weakens_the_aof_counts_from_the_moment_that_it_is_set() {
    for weaker in [
        "appendfsync everysec",
        "no-appendfsync-on-rewrite yes",
        "appendonly no",
    ] {
        let mut server = selling(Server::with(&[ALWAYS]));
        server.client().ok(&format!("CONFIG SET {weaker}"));
        crash(&mut server);
        assert_frozen(&server, "did not stop cleanly");
    }
}

#[test]
fn shutdown_nosave_freezes_only_if_a_change_to_a_sale_was_unsaved() {
    let mut server = selling(Server::stock(&[]));
    let stop = |server: &mut Server| {
        let _ = server.client().call("SHUTDOWN NOSAVE");
        wait_until("it has stopped", || !server.is_running());
        crash(server);
    };
    server.client().ok("SAVE");
    server.client().ok("SET other key");
    stop(&mut server);
    assert_selling(&server);
    server.client().ok("SECKILL.STOCK.SET newer 1");
    server.client().ok("DEL newer");
    stop(&mut server);
    assert_frozen(&server, "older data");

    thaw(&server);
    let lines = [
        "SECKILL.STOCK.SET template 5",
        "SAVE",
        "SECKILL.BUY s unsaved",
        "COPY template next",
    ];
    server.client().all_ok(lines.map(String::from));
    stop(&mut server);
    assert_frozen(&server, "older data");
}

#[test]
fn a_restored_sale_hides_no_unsaved_change_and_is_one_itself_if_it_is_news() {
    let foreign = selling(Server::start()).client().dump("s");
    for (lines, has_lost) in [
        ("SAVE; saved template", false),
        ("foreign new; saved copy; SAVE", false),
        (
            "foreign new; DEBUG SET-ACTIVE-EXPIRE 0; PEXPIRE new 1; SAVE",
            false,
        ),
        ("SAVE; SECKILL.BUY s unsaved; saved copy", true),
        (
            "SAVE; SECKILL.BUY s unsaved; DEL template; saved template",
            true,
        ),
        ("SAVE; foreign new; saved copy", true),
        (
            "SAVE; SECKILL.BUY s unsaved; SECKILL.CREATE gone; DEL gone; saved copy",
            true,
        ),
        ("SAVE; SECKILL.BUY s unsaved; COPY s copy; DEL s", true),
    ] {
        println!("{lines}");
        let mut server = selling(Server::stock(&["enable-debug-command local"]));
        let mut client = server.client();
        client.ok("SECKILL.STOCK.SET template 5");
        let saved = client.dump("template");
        for line in lines.split("; ") {
            match line.split_once(' ') {
                Some(("saved", key)) => client.restore(key, &saved).unwrap(),
                Some(("foreign", key)) => client.restore(key, &foreign).unwrap(),
                _ => client.ok(line),
            };
        }
        let _ = client.call("SHUTDOWN NOSAVE");
        wait_until("it has stopped", || !server.is_running());
        crash(&mut server);
        match has_lost {
            true => assert_frozen(&server, "older data"),
            false => assert_selling(&server),
        }
    }
}

#[test]
fn older_data_or_none_freezes_after_a_clean_stop_and_after_a_crash() {
    for (is_clean, has_backup) in [(true, true), (true, false), (false, true), (false, false)] {
        let mut server = selling(Server::with(&[ALWAYS]));
        let (aof, backup) = (
            server.dir().join("appendonlydir"),
            server.dir().join("backup"),
        );
        copy_files(&aof, &backup);
        server.client().ok("SECKILL.BUY s second");
        if is_clean {
            server.shut_down();
        } else if has_backup {
            let cursor = events(&mut server.client(), "s", "0").1;
            let state = || fs::read_to_string(server.dir().join(STATE_FILE)).unwrap();
            wait_until("it is noted", || state().contains(&cursor));
        }
        server.kill();
        fs::remove_dir_all(&aof).unwrap();
        if has_backup {
            fs::rename(backup, aof).unwrap();
        }
        server.launch();
        assert_frozen(&server, "older data");
    }
}

#[test]
fn a_backup_in_a_new_folder_starts_frozen() {
    let source = selling(Server::stock(&[]));
    source.client().ok("SAVE");
    let mut server = Server::stock(&[]);
    server.kill();
    fs::copy(source.dir().join("dump.rdb"), server.dir().join("dump.rdb")).unwrap();
    server.launch();
    assert_frozen(&server, "as a backup does");
}

#[test]
fn a_sale_whose_ttl_ran_out_meanwhile_is_no_loss() {
    let mut server = selling(Server::stock(&["enable-debug-command local"]));
    server.client().ok("SECKILL.STOCK.SET brief 1");
    server.client().ok("DEBUG SET-ACTIVE-EXPIRE 0");
    server.client().ok("PEXPIRE brief 1");
    server.restart();
    assert_selling(&server);
}

#[test]
fn a_throwaway_never_freezes_and_leaves_no_file() {
    let mut server = selling(Server::with(&["appendonly no"]));
    crash(&mut server);
    assert_selling(&server);
    assert!(!server.dir().join(STATE_FILE).exists());
}

#[test]
fn a_primary_without_files_that_restarts_empty_warns_its_replica_too() {
    let mut primary = selling(Server::with(&["appendonly no"]));
    let replica = primary.replica(&["appendonly no"]);
    crash(&mut primary);
    let mut follower = replica.client();
    wait_until("the replica has heard", || {
        stat(&mut follower, "freeze_new_sales") == 1
    });
    primary.kill();
    follower.ok("REPLICAOF NO ONE");
    assert_eq!(answer(&mut follower), "PAUSED");
}

#[test]
fn a_replica_freezes_if_it_takes_over_before_it_has_caught_up() {
    let primary = selling(Server::start());
    let mut replica = primary.replica(&[]);
    replica.await_aof();
    let nowhere = Port::reserve();
    replica.configure(&format!("replicaof 127.0.0.1 {}", nowhere.number()));
    replica.restart();
    assert_eq!(replica.client().ok("SECKILL.INFO s")["state"], "open");
    replica.client().ok("REPLICAOF NO ONE");
    assert_frozen(&replica, "before it had caught up");

    // Catching up ends all doubt.
    replica
        .client()
        .ok(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
    replica.fall_in_step_with(&primary);
    replica.client().ok("REPLICAOF NO ONE");
    assert_selling(&replica);
}

#[test]
fn a_replica_freezes_if_it_takes_over_with_its_link_up_but_was_never_counted() {
    let mut primary = selling(Server::with(&["repl-diskless-sync-delay 1000"]));
    let link = Proxy::to(primary.port());
    let mut client = primary.client();
    // Only Redis 8 has this. Without it, a sync needs no word from the replica once it was asked for.
    let _ = client.call("CONFIG SET repl-rdb-channel no");
    let replica = Server::with(&[&format!("replicaof 127.0.0.1 {}", link.port())]);
    wait_until("the replica has asked", || {
        client.info("stats", "sync_full") == "1"
    });
    link.cut_one_way(Direction::ToServer);
    client.ok("CONFIG SET repl-diskless-sync-delay 0");
    let mut heir = replica.client();
    wait_until("the link is up", || {
        heir.info("replication", "master_link_status") == "up"
    });
    link.cut();
    client.until_sure("SECKILL.BUY s lost ORDER o");
    primary.kill();
    heir.ok("REPLICAOF NO ONE");
    assert_frozen(&replica, "before it had caught up");
}

#[test]
fn a_replica_that_restarts_from_a_snapshot_is_not_trusted_for_its_link_alone() {
    let mut primary = selling(Server::start());
    let link = Proxy::to(primary.port());
    let mut replica = primary.replica_through(&link, &["appendonly no"]);
    let mut client = primary.client();
    replica.client().ok("SAVE");
    client.until_sure("SECKILL.BUY s lost ORDER o");
    replica.kill();
    primary.kill();

    // A stand-in for a primary that dies just after it has agreed to go on from the snapshot.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    replica.configure(&format!("replicaof 127.0.0.1 {port}"));
    replica.launch();
    let (mut stream, _) = listener.accept().unwrap();
    for line in BufReader::new(stream.try_clone().unwrap()).lines() {
        match line.unwrap().as_str() {
            "PING" => stream.write_all(b"+PONG\r\n").unwrap(),
            "REPLCONF" => stream.write_all(b"+OK\r\n").unwrap(),
            "PSYNC" => break,
            _ => {}
        }
    }
    stream.write_all(b"+CONTINUE\r\n").unwrap();
    let mut heir = replica.client();
    wait_until("the link is up", || {
        heir.info("replication", "master_link_status") == "up"
    });
    heir.ok("REPLICAOF NO ONE");
    assert_frozen(&replica, "before it had caught up");
}

#[test]
fn a_replica_that_restarts_as_a_primary_freezes() {
    let (primary, mut replica) = (selling(Server::start()), Server::with(&[ALWAYS]));
    replica
        .client()
        .ok(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
    replica.catch_up_with(&primary);
    replica.await_aof();
    replica.restart();
    assert_frozen(&replica, "before it had caught up");
}

#[test]
fn in_a_cluster_a_crash_freezes_a_primary_but_not_a_replica() {
    let mut cluster = Cluster::start(1, 1, &[]);
    let [primary, replica] = &mut cluster.nodes[..] else {
        unreachable!()
    };
    primary.client().until_sure("SECKILL.STOCK.SET s 100");
    crash(replica);
    primary.client().until_sure("SECKILL.BUY s u ORDER o");
    assert!(!replica.log().contains("may have been lost"));

    crash(primary);
    let mut client = primary.client();
    wait_until("it serves", || {
        client.call("SECKILL.CONFIG s LIMIT 1").is_ok()
    });
    assert_frozen(primary, "did not stop cleanly");
    let mut follower = replica.client();
    wait_until("the replica has the freeze", || {
        stat(&mut follower, "frozen_sales") == 1
    });
}

#[test]
fn a_replay_that_drops_commands_freezes() {
    let mut server = selling(Server::with(&[ALWAYS]));
    let mut client = server.client();
    for line in ["MULTI", "SECKILL.BUY s a", "SECKILL.BUY s b", "EXEC"] {
        client.ok(line);
    }
    server.kill();
    server.configure("user default on nopass ~* &* +@all -seckill.apply");
    server.launch();
    // Some servers replay with all rights.
    match server.client().text("SECKILL.STOCK.GET s").as_str() {
        "97" => assert_selling(&server),
        _ => assert_frozen(&server, "dropped commands"),
    }
}
