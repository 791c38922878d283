//! Faults of one server and its files.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;

use fastrand::Rng;
use testkit::Server;

use crate::sales::BULKY;
use crate::{Evidence, Fleet, SALES, Trial, check, sleep_ms, wait_until};

/// Makes a forked child slow enough for the crowd to write beside it.
const SLOW_SAVE: &str = "rdb-key-save-delay 20000";
const FAST_SAVE: &str = "rdb-key-save-delay 0";

/// The file that the server appends to.
pub fn newest_aof(server: &Server) -> PathBuf {
    let folder = server.dir().join("appendonlydir");
    let manifest = fs::read_to_string(folder.join("appendonly.aof.manifest")).expect("a manifest");
    let name = manifest
        .lines()
        .last()
        .and_then(|line| line.split(' ').nth(1));
    folder.join(name.expect("the manifest names a file"))
}

pub fn restart(trial: &mut Trial, choose: fn(&Fleet, usize) -> usize) {
    let node = choose(&trial.fleet, trial.fleet.owner(BULKY));
    let upstream = trial.fleet.upstream(node);
    let server = &mut trial.fleet.servers[node];
    // A role that came by a failover is in no file until this.
    server.client().ok("CONFIG REWRITE");
    server.restart();
    assert_eq!(trial.fleet.upstream(node), upstream);
}

pub fn kill_balancers(trial: &mut Trial) {
    let split = trial.split.as_mut().expect("the trial has a sale in parts");
    for _ in 0..4 {
        sleep_ms(trial.rng.u64(..250));
        split.kill_balancer(trial.rng.usize(..2), &trial.tool, &trial.fleet);
        trial.report.balancer_kills += 1;
    }
}

pub fn kill(trial: &mut Trial, damage: impl FnOnce(&mut Vec<u8>, &mut Rng)) {
    // Waits end on an answer, and a kill should not always follow one.
    sleep_ms(trial.rng.u64(..60));
    let server = &mut trial.fleet.servers[0];
    server.kill();
    // A child that it had just forked keeps the port until that child first runs.
    wait_until("the port is free", || {
        TcpStream::connect(("127.0.0.1", server.port())).is_err()
    });
    let path = newest_aof(server);
    let mut aof = fs::read(&path).expect("the AOF is read");
    damage(&mut aof, &mut trial.rng);
    fs::write(path, aof).expect("the AOF is written");
    server.launch();
    trial.report.kills += 1;
}

pub fn tear(aof: &mut Vec<u8>, rng: &mut Rng) {
    let start = b"*3\r\n$13\r\nSECKILL.APPLY";
    let last = aof
        .windows(start.len())
        .rposition(|bytes| bytes == start)
        .expect("the AOF has an effect");
    // Shorter than any whole effect, so the copy is always incomplete.
    aof.extend_from_within(last..last + rng.usize(1..start.len() + 30));
}

pub fn cut(aof: &mut Vec<u8>, rng: &mut Rng) {
    aof.truncate(aof.len().saturating_sub(rng.usize(1..20_000)));
}

pub fn kill_in_rewrite(trial: &mut Trial) {
    let fleet = &trial.fleet;
    fleet.wait_for_children(0);
    fleet.configure(0, SLOW_SAVE);
    fleet.servers[0].client().ok("BGREWRITEAOF");
    kill(trial, |_, _| {});
}

/// On every server. The trial's last check loads what was written.
pub fn rewrite(trial: &mut Trial, preamble: bool) {
    let fleet = &trial.fleet;
    let preamble = if preamble { "yes" } else { "no" };
    for (node, server) in fleet.servers.iter().enumerate() {
        fleet.wait_for_children(node);
        fleet.configure(
            node,
            &format!("{SLOW_SAVE} aof-use-rdb-preamble {preamble}"),
        );
        server.rewrite_aof();
        fleet.configure(node, FAST_SAVE);
    }
}

/// The snapshot must load elsewhere as a sound sale with all that was acknowledged before it began.
pub fn snapshot(trial: &mut Trial) {
    let fleet = &trial.fleet;
    let node = fleet.owner(BULKY);
    fleet.wait_for_children(node);
    fleet.configure(node, SLOW_SAVE);
    let acknowledged = trial.crowd.history();
    fleet.servers[node].client().ok("BGSAVE");
    fleet.wait_for_children(node);
    fleet.configure(node, FAST_SAVE);

    let mut copy = Server::prepare(&["appendonly no"]);
    fs::copy(
        fleet.servers[node].dir().join("dump.rdb"),
        copy.dir().join("dump.rdb"),
    )
    .expect("a snapshot");
    copy.launch();
    // At rest for the checker: a write pause stops the timer.
    copy.client().ok("CLIENT PAUSE 600000 WRITE");
    let history = trial.crowd.history_as_of(&acknowledged);
    for sale in SALES {
        let evidence = Evidence::collect(&copy, sale, trial.archived(sale));
        assert_eq!(check(&history, &evidence), []);
    }
}
