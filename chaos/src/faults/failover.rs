//! Faults that end with a replica in its primary's place.

use testkit::Sentinels;

use crate::sales::BULKY;
use crate::{Ack, Layout, Trial, sleep_ms, wait_until};

pub fn kill_primary(trial: &mut Trial, isolated: bool) {
    let primary = trial.fleet.owner(BULKY);
    let heir = trial.fleet.replica_of(primary);
    if isolated {
        // Sentinel passes over a replica that was cut off for long, so nothing slow may follow.
        trial.reader.wait_for_a_round();
        trial.fleet.bar_replicas(primary);
        match trial.ack {
            Ack::Wait => trial.crowd.wait_for_setback("WAIT"),
            Ack::Reply => trial.crowd.wait_for_wins(30),
        }
        trial.reader.wait_for_a_round();
    }
    sleep_ms(trial.rng.u64(..60));
    trial.fleet.servers[primary].kill();
    wait_until("the replica is promoted", || trial.fleet.is_primary(heir));
    // It comes back believing that it is the primary, with holds to expire and clients at its door.
    trial.fleet.servers[primary].launch();
    trial.report.kills += 1;
    trial.report.failovers += 1;
}

pub fn switch_over(trial: &mut Trial) {
    let fleet = &trial.fleet;
    let primary = fleet.owner(BULKY);
    let heir = fleet.replica_of(primary);
    let ask = || match &fleet.sentinels {
        Some(sentinels) => sentinels.nodes[0]
            .client()
            .call(&format!("SENTINEL FAILOVER {}", Sentinels::SERVICE))
            .ok(),
        None if fleet.layout == Layout::Cluster => fleet.probe(heir, "CLUSTER FAILOVER"),
        None => fleet.probe(primary, "FAILOVER"),
    };
    // A request can be refused or lapse, soon after another failover or on a busy machine.
    wait_until("the replica takes over", || {
        ask().is_some()
            && (0..300).any(|_| {
                sleep_ms(20);
                fleet.is_primary(heir)
            })
    });
    trial.report.failovers += 1;
}
