//! Each fault, once, under the crowd. `Trial::finish` is the main assertion of most tests: it runs
//! the checker and compares every replica and AOF with its primary.

mod aof_cut;
mod checker;
mod unattended;

use seckill_chaos::{
    Ack, Action, Door, Fault, Layout, Reply, Report, SHELF, Transfer, Trial, migrations,
};

fn strike(layout: Layout, ack: Ack, faults: &[Fault]) -> Report {
    let mut trial = Trial::begin(layout, ack, 1);
    faults.iter().for_each(|&fault| trial.strike(fault));
    finish(trial)
}

fn finish(trial: Trial) -> Report {
    let (report, _) = trial.finish();
    println!("{report}");
    assert!(
        report.orders > 0 && report.events["expired"] > 0,
        "{report}"
    );
    report
}

fn names_a_revision(action: &Action) -> bool {
    matches!(action, Action::Confirm { revision, .. } if revision.is_some())
}

/// Until the crowd has changed the shelf in every way. It trims only after a first fault.
fn wait_for_everything(trial: &Trial) {
    type Sign = fn(&Action, &serde_json::Value) -> bool;
    let signs: [Sign; 10] = [
        |action, _| names_a_revision(action),
        |action, _| matches!(action, Action::Place(Door::Batch, _)),
        |action, _| matches!(action, Action::Place(Door::Adopt { .. }, _)),
        |action, order| matches!(action, Action::Amend { .. }) && order["revision"] == 2,
        |action, order| matches!(action, Action::Return { .. }) && order["state"] == "confirmed",
        |action, order| matches!(action, Action::Cancel) && order.is_null(),
        |action, _| matches!(action, Action::Refund { .. }),
        |action, _| matches!(action, Action::Quota { .. }),
        |action, _| matches!(action, Action::Freeze(true)),
        |action, _| matches!(action, Action::Trim { .. }),
    ];
    for sign in signs {
        testkit::wait_until("the crowd has done everything", || {
            trial.crowd().wait_for_wins(5);
            trial.crowd().count(|it| {
                let is_sign = |reply: &Reply| sign(&it.request.action, &reply.order);
                it.request.sale == SHELF && it.is_ok() && it.reply.iter().any(is_sign)
            }) > 0
        });
    }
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
    assert!(report.resends > 0);
    assert_seamless(report);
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
fn each_way_of_moving_slots_that_the_server_has_expires_each_hold_once() {
    let server = testkit::Server::start();
    let has_atomic = server.is_valkey() || server.redis_version() >= (8, 4);
    let report = strike(Layout::Cluster, Ack::Reply, &migrations(&server));
    assert_eq!(report.migrations, if has_atomic { 3 } else { 1 });
    assert_seamless(report);
}

/// `Trial::strike` waits until each lot is sold to its last unit, and `Trial::finish` until one
/// buyer has the last three, which lie in three parts.
#[test]
fn a_sale_in_parts_sells_each_unit_once_with_primaries_and_balancers_killed_and_slots_moving() {
    let mut trial = Trial::begin(Layout::Cluster, Ack::Wait, 1);
    trial.split();
    let newest = migrations(&trial.fleet.servers[0]).pop().unwrap();
    for fault in [Fault::KillIsolatedPrimary, Fault::KillBalancers, newest] {
        trial.strike(fault);
    }
    let report = finish(trial);
    assert!(
        report.lost == 0 && report.events["transfer"] > 0,
        "{report}"
    );
}

#[test]
fn orders_that_change_and_are_trimmed_pass_the_audit_after_a_restart_and_a_failover() {
    let mut trial = Trial::begin(Layout::Pair, Ack::Reply, 1);
    trial.keep_books();
    trial.strike(Fault::PartialSync);
    wait_for_everything(&trial);
    trial.strike(Fault::Restart);
    trial.strike(Fault::Switchover);
    let report = finish(trial);
    assert!(report.trimmed > 0, "{report}");
    assert_seamless(report);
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
