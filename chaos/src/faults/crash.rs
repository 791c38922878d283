//! Faults of one server and its files.

use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use serde_json::Value;
use testkit::{Server, now_ms};

use crate::reader::Transcript;
use crate::sales::BULKY;
use crate::trial::LOSSES;
use crate::{Evidence, Fleet, Persistence, SALES, Trial, check, number, sleep_ms, wait_until};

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
    trial.fleet.servers[node].restart();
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

type Damage = fn(&mut Vec<u8>, &mut Rng);

pub fn kill(trial: &mut Trial, damage: Option<Damage>) {
    // Waits end on an answer, and a kill should not always follow one.
    sleep_ms(trial.rng.u64(..60));
    let node = trial.fleet.owner(BULKY);
    trial.fleet.kill(node);
    let (server, killed_at) = (&mut trial.fleet.servers[node], now_ms());
    if let Some(damage) = damage {
        let path = newest_aof(server);
        let mut aof = fs::read(&path).expect("the AOF is read");
        damage(&mut aof, &mut trial.rng);
        fs::write(path, aof).expect("the AOF is written");
    }
    server.launch();
    trial.report.kills += 1;
    if trial.fleet.persistence != Persistence::Shipped {
        trial.excused = LOSSES;
        if server.client().ok("DBSIZE") == 0 {
            trial.start_over();
        }
        thaw(trial, node, killed_at);
    }
}

/// Nothing may be sold from the crash until a person lifts the freeze.
fn thaw(trial: &mut Trial, node: usize, killed_at: u64) {
    let count = |field| trial.fleet.counter(node, "seckill", field);
    wait_until("buyers are turned away", || {
        count("seckill_answers_paused") >= 10
    });
    assert_eq!(count("seckill_frozen_sales"), SALES.len() as u64);
    for sale in SALES {
        let mut log = Transcript::new(sale);
        log.read_to_end(trial.fleet.servers[node].port());
        let is_sale = |event: &&Value| {
            let takes_units = event["type"] == "placed"
                || event["type"] == "confirmed" && event["from"] == "expired";
            takes_units && event["adopted"] == 0 && number(&event["at"]) > killed_at
        };
        assert_eq!(log.events.iter().find(is_sale), None, "sold after a crash");
        trial.crowd.thaw(sale);
    }
    trial.fleet.configure(node, "seckill.freeze-new-sales no");
    trial.report.freezes += 1;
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
    let node = fleet.owner(BULKY);
    fleet.wait_for_children(node);
    fleet.configure(node, SLOW_SAVE);
    fleet.servers[node].client().ok("BGREWRITEAOF");
    kill(trial, None);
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
        let mut violations = check(&history, &evidence);
        violations.retain(|found| !trial.excused.contains(&found.breach));
        assert_eq!(violations, []);
    }
}
