//! What can go wrong. Each fault also asserts that it really happened.

mod crash;
mod failover;
mod network;
mod pressure;
mod reshard;
mod sync;

pub use crash::newest_aof;
pub use failover::Fate;
pub use network::Cut;
pub use reshard::migrations;
pub use sync::Transfer;

use crate::Trial;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A shutdown of the primary, and a new start.
    Restart,
    /// The same of its replica.
    RestartReplica,
    /// `kill -9` of the primary, and a restart that no failover forestalls. Unless each write was
    /// synced, the sales must come back frozen, and are then thawed.
    Kill,
    /// The same while the AOF is being rewritten.
    KillInRewrite,
    /// The same, leaving the start of a command at the end of the AOF.
    TornWrite,
    /// The same, losing the AOF's last bytes, as a power cut does under `appendfsync everysec`.
    PowerCut,
    Rewrite {
        preamble: bool,
    },
    Snapshot,
    /// A replica takes over, perhaps after it was cut off. Then buyers find the old primary again.
    Failover(Option<Cut>, Fate),
    /// `FAILOVER`, `SENTINEL FAILOVER` or `CLUSTER FAILOVER`.
    Switchover,
    /// Slots move while replies are held. Or, if `stalled`, from a primary that takes no writes, so
    /// the sales arrive with overdue holds and nothing but their arrival tells the timer of them.
    Migration {
        atomic: bool,
        stalled: bool,
    },
    FullSync(Transfer),
    /// It heals, and the primary stays.
    CutLink(Cut),
    /// `SIGSTOP`, and later `SIGCONT`.
    StopReplica,
    /// `kill -9` of a replica, which must get everything back from its own AOF.
    KillReplica,
    /// `kill -9` of one balancer after another, while they move units.
    KillBalancers,
    PauseWrites,
    PauseAll,
    OutOfMemory,
    TooFewReplicas,
}

impl Fault {
    pub(crate) fn strike(self, trial: &mut Trial) {
        match self {
            Self::Restart => crash::restart(trial, |_, primary| primary),
            Self::RestartReplica => crash::restart(trial, |fleet, it| fleet.replicas_of(it)[0]),
            Self::KillBalancers => crash::kill_balancers(trial),
            Self::Kill => crash::kill(trial, None),
            Self::KillInRewrite => crash::kill_in_rewrite(trial),
            Self::TornWrite => crash::kill(trial, Some(crash::tear)),
            Self::PowerCut => crash::kill(trial, Some(crash::cut)),
            Self::Rewrite { preamble } => crash::rewrite(trial, preamble),
            Self::Snapshot => crash::snapshot(trial),
            Self::Failover(cut, fate) => failover::fail_over(trial, cut, fate),
            Self::Switchover => failover::switch_over(trial),
            Self::Migration { atomic, stalled } => reshard::reshard(trial, atomic, stalled),
            Self::FullSync(transfer) => sync::full(trial, transfer),
            Self::CutLink(cut) => network::cut_and_heal(trial, cut),
            Self::StopReplica => network::stop_replica(trial),
            Self::KillReplica => sync::kill_replica(trial),
            Self::PauseWrites => pressure::pause_writes(trial),
            Self::PauseAll => pressure::pause_all(trial),
            Self::OutOfMemory => pressure::out_of_memory(trial),
            Self::TooFewReplicas => pressure::too_few_replicas(trial),
        }
    }
}
