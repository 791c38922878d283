//! Driving the tracker from the server's event loop.

use std::sync::Mutex;
use std::time::Instant;

use super::marks::{ACKNOWLEDGED, CHANGED, OPEN};
use super::tracker::{Round, Tracker};
use super::{held, notice, repair};
use crate::commands::Conditions;
use crate::sale::Fault;
use crate::server::api::{Global, lock, warn};
use crate::server::conditions;
use crate::server::context::Context;
use crate::server::query::query;

static TRACKER: Mutex<Tracker> = Mutex::new(Tracker::new());
/// Whether to look at the replicas before the next sleep, though no reply waits.
static IS_LOOK_DUE: Global<bool> = Global::new(false);
/// The last round about which the replicas were asked.
static ASKED: Global<Round> = Global::new(0);

/// What `ROLE` says on a primary. It costs a fraction of `INFO replication`.
struct Role {
    offset: u64,
    online: Vec<(String, u64)>,
}

impl Role {
    fn read(context: Context) -> Option<Self> {
        query(context, &["ROLE"], |role| {
            let replicas = role.at(2)?.entries().map(|replica| {
                let field = |index| replica.at(index)?.text();
                Some(([field(0)?, field(1)?].join(":"), field(2)?.parse().ok()?))
            });
            Some(Self {
                offset: role.at(1)?.number()?,
                online: replicas.collect::<Option<_>>()?,
            })
        })
    }
}

/// Takes the figure that the last run left, or that a primary passes on.
pub fn start(most_in_step: u16) {
    let mut tracker = lock(&TRACKER);
    tracker.most_in_step = most_in_step;
    publish(&tracker);
}

pub fn most_in_step() -> u16 {
    lock(&TRACKER).most_in_step
}

/// `None` is `auto`, which starts anew from the replicas that are in step.
pub fn set_minimum(minimum: Option<u16>) {
    let mut tracker = lock(&TRACKER);
    if !conditions::is_replica() {
        tracker.settle_if_alone();
        if minimum.is_none() {
            tracker.most_in_step = tracker.in_step();
        }
    }
    tracker.minimum = minimum;
    publish(&tracker);
    IS_LOOK_DUE.0.set(true);
}

/// A round that only those can acknowledge who still follow this server, if any is waited for.
pub fn fresh_round() -> Option<Round> {
    let round = Some(OPEN.0.get()).filter(|&open| open > ACKNOWLEDGED.0.get())?;
    notice::repeat();
    CHANGED.0.set(round);
    Some(round)
}

pub fn on_replica_change() {
    notice::repeat();
    IS_LOOK_DUE.0.set(true);
}

pub fn on_role_change() {
    if !conditions::is_replica() {
        repair::end_repair();
    }
    held::end_waits(0, None, false);
    let mut tracker = lock(&TRACKER);
    tracker.forget_replicas();
    publish(&tracker);
}

/// Until now, a demoted primary has kept its unacknowledged events from readers.
pub fn on_link_up() {
    ACKNOWLEDGED.0.set(Round::MAX);
    repair::on_link_up();
}

/// Changes that no reply waits for get their round too, at the cron's pace.
pub fn on_cron() {
    let tracker = lock(&TRACKER);
    let is_unsettled = !tracker.is_settled() || CHANGED.0.get() > tracker.closed;
    IS_LOOK_DUE
        .0
        .update(|is_due| is_due || tracker.has_replicas() && is_unsettled);
    publish(&tracker);
}

pub fn before_sleep(context: Context) {
    repair::before_sleep(context);
    let is_due = IS_LOOK_DUE.0.take() || !held::is_empty() || notice::is_due();
    if is_due || lock(&TRACKER).expects_a_replica(Instant::now()) {
        look(context);
    }
    held::watch_for_demotion(context);
}

fn look(context: Context) {
    let Some(role) = Role::read(context) else {
        return held::end_waits(0, None, false);
    };
    let (now, may_ask) = (Instant::now(), context.may_write_unasked());
    let mut tracker = lock(&TRACKER);
    tracker.settle_if_alone();
    tracker.observe(&role.online, now, may_ask);
    publish(&tracker);

    // A callback replicates only one command, since the server would wrap two in `MULTI`.
    if may_ask && notice::send_if_due(context, tracker.has_replicas()) {
        IS_LOOK_DUE.0.set(true);
        held::tick();
    } else {
        if tracker.is_probing() || tracker.has_replicas() && CHANGED.0.get() > tracker.closed {
            tracker.close_round(role.offset, now);
            OPEN.0.set(tracker.open);
        }
        if may_ask && !tracker.is_settled() && ASKED.0.replace(tracker.closed) != tracker.closed {
            context.tell_replicas(c"REPLCONF", [c"GETACK", c"*"]);
        }
    }
    drop(tracker);

    // A write pause is how a planned failover begins.
    held::end_waits(ACKNOWLEDGED.0.get(), Some(now), !may_ask);
    if !held::is_empty() {
        held::tick();
    }
}

fn publish(tracker: &Tracker) {
    let (before, awaits) = (conditions::get(), tracker.awaits_replicas());
    let now = Conditions {
        awaits_replicas: awaits && !conditions::is_replica(),
        replicas_in_step: tracker.in_step(),
        replicas_needed: tracker.needed(),
        ..before
    };
    conditions::update(|conditions| *conditions = now);
    notice::COUNTS_ALL.0.set(tracker.counts_all());
    OPEN.0.set(tracker.open);
    if now.awaits_replicas {
        ACKNOWLEDGED.0.set(tracker.acknowledged);
    } else if !conditions::is_replica() {
        ACKNOWLEDGED.0.set(Round::MAX);
    }

    let lacks = Conditions::lacks_replicas;
    let (in_step, needed) = (now.replicas_in_step, now.replicas_needed);
    if lacks(now) && !lacks(before) {
        warn(Fault::NoReplicas { in_step, needed });
    } else if !lacks(now) && (lacks(before) || in_step != before.replicas_in_step) {
        crate::server::api::notice(format_args!(
            "replicas in step: {in_step}; needed: {needed}"
        ));
    }
}
