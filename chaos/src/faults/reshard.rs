//! Moving the roaming sales' slots to another primary, slowly enough for holds to fall due on the way.

use std::time::Duration;

use testkit::Server;

use super::network::held_replies;
use crate::fleet::NODE_TIMEOUT;
use crate::sales::BULKY;
use crate::trial::PLANTED_SPAN_MS;
use crate::{Fault, Fleet, Sale, Trial, number, sleep_ms, text, wait_until};

const END_STALL: &str = "min-replicas-to-write 0";
/// A replica this far away has nearly every buyer waiting for it at any moment.
const SLOW_REPLICA: Duration = Duration::from_millis(100);

struct Move<'a> {
    fleet: &'a Fleet,
    source: usize,
    target: usize,
    slots: Vec<(Sale, u64)>,
}

/// The ways in which this server can move a slot.
pub fn migrations(server: &Server) -> Vec<Fault> {
    let commands = server
        .client()
        .ok("COMMAND INFO cluster|migration cluster|migrateslots");
    let mut found = commands.as_array().into_iter().flatten();
    let has_atomic = found.any(|command| !command.is_null());
    let ways = [false, true]
        .into_iter()
        .filter(|&atomic| has_atomic || !atomic);
    let both = |atomic| [true, false].map(|stalled| Fault::Migration { atomic, stalled });
    ways.flat_map(both).collect()
}

pub fn reshard(trial: &mut Trial, is_atomic: bool, is_stalled: bool) {
    let fleet = &trial.fleet;
    // A busy machine must not add a failover to this fault.
    fleet.configure_all("cluster-node-timeout 60000");
    let source = fleet.owner(BULKY);
    let mut others = fleet.primaries();
    others.retain(|&node| node != source);
    let target = others[trial.rng.usize(..others.len())];
    let mut client = fleet.servers[source].client();
    let slot = |sale: Sale| {
        (
            sale,
            number(&client.ok(&format!("CLUSTER KEYSLOT {}", sale.key))),
        )
    };
    let mut slots: Vec<_> = trial
        .sales()
        .filter(|sale| sale.is_moved)
        .map(slot)
        .collect();
    slots.sort_by_key(|&(_, slot)| slot);

    // Again, because the steps above may have outlasted the first lot.
    trial.plant_holds(PLANTED_SPAN_MS);
    let plan = Move {
        fleet,
        source,
        target,
        slots,
    };
    let delay = |by| [source, target].map(|node| fleet.proxies[node].delay(by));
    if is_stalled {
        // This keeps the source's timer from recording the planted holds, until all are overdue.
        fleet.configure(source, "min-replicas-to-write 9");
        sleep_ms(PLANTED_SPAN_MS);
    } else {
        delay(SLOW_REPLICA);
        wait_until("replies are held", || held_replies(fleet, source) > 1);
    }
    if is_atomic {
        atomic(&plan);
        fleet.configure(source, END_STALL);
    } else {
        classic(&plan);
    }
    delay(Duration::ZERO);
    for &(sale, slot) in &plan.slots {
        wait_until("the sale has moved", || fleet.owner(sale) == target);
        let count = format!("CLUSTER COUNTKEYSINSLOT {slot}");
        wait_until("the source has let go", || {
            fleet.probe(source, &count).is_some_and(|keys| keys == 0)
        });
    }
    fleet.settle();
    fleet.configure_all(NODE_TIMEOUT);
    trial.report.migrations += 1;
}

fn classic(plan: &Move) {
    let [source, target] = [plan.source, plan.target].map(|node| &plan.fleet.servers[node]);
    let (mut from, mut to) = (source.client(), target.client());
    let (source_id, target_id) = (from.text("CLUSTER MYID"), to.text("CLUSTER MYID"));
    let mut commands = vec![format!("CONFIG SET {END_STALL}")];
    for (sale, slot) in &plan.slots {
        to.ok(&format!("CLUSTER SETSLOT {slot} IMPORTING {source_id}"));
        from.ok(&format!("CLUSTER SETSLOT {slot} MIGRATING {target_id}"));
        commands.push(format!(
            "MIGRATE 127.0.0.1 {} {} 0 60000",
            target.port(),
            sale.key
        ));
    }
    // In one pipeline, so that the timer gets no turn before the sales leave.
    for answer in from.pipeline(commands) {
        assert_eq!(answer, Ok("OK".into()));
    }
    // The target has overdue holds in slots that it does not own, and the crowd follows by ASK.
    sleep_ms(300);
    for (_, slot) in &plan.slots {
        for client in [&mut to, &mut from] {
            client.ok(&format!("CLUSTER SETSLOT {slot} NODE {target_id}"));
        }
    }
}

fn atomic(plan: &Move) {
    let [source, target] = [plan.source, plan.target].map(|node| &plan.fleet.servers[node]);
    let ranges: Vec<_> = plan
        .slots
        .iter()
        .map(|(_, slot)| format!("{slot} {slot}"))
        .collect();
    let ranges = ranges.join(" ");
    plan.fleet.wait_for_children(plan.source);
    plan.fleet
        .configure(plan.source, "rdb-key-save-delay 60000");
    if source.is_valkey() {
        let target_id = target.client().text("CLUSTER MYID");
        source.client().ok(&format!(
            "CLUSTER MIGRATESLOTS SLOTSRANGE {ranges} NODE {target_id}"
        ));
        wait_for_job(source, "CLUSTER GETSLOTMIGRATIONS", "success");
    } else {
        let job = target
            .client()
            .text(&format!("CLUSTER MIGRATION IMPORT {ranges}"));
        wait_for_job(
            target,
            &format!("CLUSTER MIGRATION STATUS ID {job}"),
            "completed",
        );
    }
    plan.fleet.configure(plan.source, "rdb-key-save-delay 0");
}

fn wait_for_job(server: &Server, list: &str, done: &str) {
    let mut client = server.client();
    wait_until("the migration has ended", || {
        let jobs = client.ok(list);
        let mut jobs = jobs.as_array().expect("a list of migrations").iter();
        jobs.all(|job| {
            assert!(
                !["failed", "canceled", "cancelled"].contains(&text(&job["state"])),
                "{job}"
            );
            job["state"] == done
        })
    });
}
