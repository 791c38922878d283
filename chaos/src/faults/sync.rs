//! Faults of the link between a primary and its replica.

use crate::sales::BULKY;
use crate::trial::PLANTED_SPAN_MS;
use crate::{Trial, sleep_ms, wait_until};

/// How a full sync travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// Through a file on both sides.
    Disk,
    /// From the primary's memory to the replica's file.
    Diskless,
    /// From memory to memory, beside the data that the replica goes on serving.
    Swapdb,
}

pub fn full(trial: &mut Trial, transfer: Transfer) {
    let fleet = &trial.fleet;
    let primary = fleet.owner(BULKY);
    let replica = fleet.replicas_of(primary)[0];
    let (settings, sign) = match transfer {
        Transfer::Disk => (
            "repl-diskless-sync no repl-diskless-load disabled",
            "to disk",
        ),
        Transfer::Diskless => (
            "repl-diskless-sync yes repl-diskless-load disabled",
            "with EOF to disk",
        ),
        Transfer::Swapdb => (
            "repl-diskless-sync yes repl-diskless-load swapdb",
            "Swapping active DB",
        ),
    };
    fleet.configure_all(&format!("{settings} rdb-key-save-delay 20000"));
    let signs = || fleet.servers[replica].log().matches(sign).count();
    let before = signs();
    // A replica that is too far behind, unlike one of another history, keeps serving under swapdb.
    fleet.configure(primary, "repl-backlog-size 16384");
    fleet.bar_replicas(primary);
    let mut client = fleet.servers[primary].client();
    for _ in 0..8 {
        client.ok(&format!("PUBLISH filler {}", "x".repeat(32 * 1024)));
    }
    fleet.admit_replicas(primary);
    wait_until("the replica has had a full sync", || signs() > before);
    fleet.configure(primary, "repl-backlog-size 10mb");
    fleet.settle();
    fleet.configure_all("rdb-key-save-delay 0");
}

/// Its primary stays out of reach meanwhile, or a full sync would hide what the AOF lacks.
pub fn kill_replica(trial: &mut Trial) {
    let fleet = &mut trial.fleet;
    let primary = fleet.owner(BULKY);
    let replica = fleet.replicas_of(primary)[0];
    fleet.wait_for_children(replica);
    fleet.bar_replicas(primary);
    wait_until("the replica has written what it got", || {
        fleet
            .status(replica, "replication", "master_link_status")
            .is_some_and(|link| link == "down")
            && fleet.counter(replica, "persistence", "aof_buffer_length") == 0
    });
    let before = fleet.digest(replica);
    fleet.kill(replica);
    fleet.servers[replica].launch();
    // Its holds fall due, and it must leave them to the primary.
    sleep_ms(PLANTED_SPAN_MS);
    assert_eq!(
        fleet.digest(replica),
        before,
        "the replica came back different"
    );
    fleet.admit_replicas(primary);
}
