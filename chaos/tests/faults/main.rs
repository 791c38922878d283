//! Each fault, once, under the crowd. `Trial::finish` is the main assertion of most tests: it runs
//! the checker and compares every replica and AOF with its primary.

mod aof_cut;
mod checker;
mod unattended;

use seckill_chaos::{Ack, Fault, Layout, Report, Transfer, Trial, has_atomic_migration};

fn strike(layout: Layout, ack: Ack, faults: &[Fault]) -> Report {
    let mut trial = Trial::begin(layout, ack, 1);
    faults.iter().for_each(|&fault| trial.strike(fault));
    finish(trial)
}

fn finish(trial: Trial) -> Report {
    let report = trial.finish();
    println!("{report}");
    assert!(report.orders > 0 && report.expiries > 0, "{report}");
    report
}

/// Nothing is lost, and a reader of the log never has to go back.
#[track_caller]
fn assert_seamless(report: Report) {
    assert_eq!((report.lost, report.divergences), (0, 0), "{report}");
}

#[track_caller]
fn assert_loss_is_noticed(report: Report) {
    assert!(report.lost > 0 && report.divergences > 0, "{report}");
}

#[test]
fn kills_lose_nothing_with_appendfsync_always() {
    let report = strike(
        Layout::Single,
        Ack::Reply,
        &[Fault::Kill, Fault::TornWrite, Fault::KillInRewrite],
    );
    assert_seamless(report);
    assert!(report.resends > 0);
}

#[test]
fn a_power_cut_leaves_a_sound_sale_that_goes_on() {
    assert_eq!(
        strike(Layout::Single, Ack::Reply, &[Fault::PowerCut]).kills,
        1
    );
}

#[test]
fn a_rewrite_with_the_preamble_and_a_snapshot_keep_everything() {
    assert_seamless(strike(
        Layout::Pair,
        Ack::Reply,
        &[Fault::Rewrite { preamble: true }, Fault::Snapshot],
    ));
}

#[test]
fn a_rewrite_without_the_preamble_keeps_everything() {
    assert_seamless(strike(
        Layout::Pair,
        Ack::Reply,
        &[Fault::Rewrite { preamble: false }],
    ));
}

#[test]
fn failover_loses_nothing_even_without_wait() {
    assert_seamless(strike(Layout::Pair, Ack::Reply, &[Fault::Switchover; 2]));
}

#[test]
fn failover_loses_nothing_with_wait() {
    assert_seamless(strike(Layout::Pair, Ack::Wait, &[Fault::Switchover]));
}

#[test]
fn sentinel_failover_loses_nothing_with_wait() {
    assert_eq!(
        strike(
            Layout::Sentinel,
            Ack::Wait,
            &[Fault::KillIsolatedPrimary, Fault::Switchover]
        )
        .lost,
        0
    );
}

#[test]
fn sentinel_failover_without_wait_loses_orders_and_the_reader_is_told() {
    assert_loss_is_noticed(strike(
        Layout::Sentinel,
        Ack::Reply,
        &[Fault::KillIsolatedPrimary],
    ));
}

#[test]
fn cluster_failover_loses_nothing_with_wait() {
    assert_eq!(
        strike(
            Layout::Cluster,
            Ack::Wait,
            &[Fault::KillIsolatedPrimary, Fault::Switchover]
        )
        .lost,
        0
    );
}

#[test]
fn cluster_failover_without_wait_loses_orders_and_the_reader_is_told() {
    assert_loss_is_noticed(strike(
        Layout::Cluster,
        Ack::Reply,
        &[Fault::KillIsolatedPrimary],
    ));
}

#[test]
fn classic_migration_expires_each_hold_once() {
    assert_seamless(strike(
        Layout::Cluster,
        Ack::Reply,
        &[Fault::ClassicMigration],
    ));
}

#[test]
fn atomic_migration_expires_each_hold_once_on_servers_that_have_it() {
    let server = testkit::Server::start();
    let should_have_it = server.is_valkey() || server.redis_version() >= (8, 4);
    assert_eq!(has_atomic_migration(&server), should_have_it);
    if should_have_it {
        assert_seamless(strike(
            Layout::Cluster,
            Ack::Reply,
            &[Fault::AtomicMigration, Fault::StalledAtomicMigration],
        ));
    }
}

// One trial for each kind of sync, since a later full sync would repair what an earlier one broke.

#[test]
fn a_full_sync_through_disk_reaches_a_replica_of_a_replica() {
    assert_seamless(strike(
        Layout::Chain,
        Ack::Reply,
        &[Fault::FullSync(Transfer::Disk)],
    ));
}

#[test]
fn a_diskless_sync_reaches_a_replica_of_a_replica() {
    assert_seamless(strike(
        Layout::Chain,
        Ack::Reply,
        &[Fault::FullSync(Transfer::Diskless)],
    ));
}

#[test]
fn a_replica_loaded_by_swapdb_can_take_over() {
    assert_seamless(strike(
        Layout::Pair,
        Ack::Reply,
        &[Fault::FullSync(Transfer::Swapdb), Fault::Switchover],
    ));
}

#[test]
fn a_partial_sync_reaches_a_replica_of_a_replica() {
    assert_seamless(strike(Layout::Chain, Ack::Reply, &[Fault::PartialSync]));
}

#[test]
fn a_killed_replica_gets_everything_back_from_its_own_aof() {
    assert_seamless(strike(Layout::Chain, Ack::Reply, &[Fault::KillReplica]));
}

#[test]
fn holds_that_fall_due_in_a_pause_expire_after_it() {
    assert_seamless(strike(
        Layout::Pair,
        Ack::Wait,
        &[Fault::PauseWrites, Fault::PauseAll],
    ));
}

#[test]
fn maxmemory_and_min_replicas_refuse_orders_and_lose_none() {
    assert_seamless(strike(
        Layout::Pair,
        Ack::Reply,
        &[Fault::OutOfMemory, Fault::TooFewReplicas],
    ));
}
