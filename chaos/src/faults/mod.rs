//! What can go wrong. Each fault also asserts that it really happened.

mod crash;
mod failover;
mod pressure;
mod reshard;
mod sync;

pub use crash::newest_aof;
pub use reshard::migrations;
pub use sync::Transfer;

use crate::{Ack, Fleet, Layout, Trial};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A shutdown of the primary, and a new start.
    Restart,
    /// The same of its replica.
    RestartReplica,
    /// `kill -9` and a restart.
    Kill,
    /// The same while the AOF is being rewritten.
    KillInRewrite,
    /// The same, leaving the start of a command at the end of the AOF.
    TornWrite,
    /// The same, losing the AOF's last bytes, as a power cut does without `appendfsync always`.
    PowerCut,
    Rewrite {
        preamble: bool,
    },
    Snapshot,
    /// `kill -9` of a primary, which comes back after its replica is promoted.
    KillPrimary,
    /// The same, after it took orders that could not reach its replica.
    KillIsolatedPrimary,
    /// `FAILOVER`, `SENTINEL FAILOVER` or `CLUSTER FAILOVER`.
    Switchover,
    ClassicMigration,
    AtomicMigration,
    /// The same from a primary that takes no writes, so the sales arrive with overdue holds and
    /// nothing but their arrival tells the new owner's timer of them.
    StalledAtomicMigration,
    FullSync(Transfer),
    PartialSync,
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
    /// Whether Redis itself may forget acknowledged writes. All else must hold even then.
    pub fn may_lose(self, layout: Layout, ack: Ack) -> bool {
        match self {
            Self::PowerCut => true,
            Self::KillPrimary | Self::KillIsolatedPrimary => ack == Ack::Reply,
            // Sentinel promotes without first stopping the old primary's writes.
            Self::Switchover => ack == Ack::Reply && layout == Layout::Sentinel,
            _ => false,
        }
    }

    pub(crate) fn strike(self, trial: &mut Trial) {
        match self {
            Self::Restart => crash::restart(trial, |_, primary| primary),
            Self::RestartReplica => crash::restart(trial, Fleet::replica_of),
            Self::KillBalancers => crash::kill_balancers(trial),
            Self::Kill => crash::kill(trial, |_, _| {}),
            Self::KillInRewrite => crash::kill_in_rewrite(trial),
            Self::TornWrite => crash::kill(trial, crash::tear),
            Self::PowerCut => crash::kill(trial, crash::cut),
            Self::Rewrite { preamble } => crash::rewrite(trial, preamble),
            Self::Snapshot => crash::snapshot(trial),
            Self::KillPrimary => failover::kill_primary(trial, false),
            Self::KillIsolatedPrimary => failover::kill_primary(trial, true),
            Self::Switchover => failover::switch_over(trial),
            Self::ClassicMigration => reshard::reshard(trial, reshard::classic),
            Self::AtomicMigration => reshard::reshard(trial, reshard::atomic),
            Self::StalledAtomicMigration => reshard::reshard(trial, reshard::stalled_atomic),
            Self::FullSync(transfer) => sync::full(trial, transfer),
            Self::PartialSync => sync::partial(trial),
            Self::KillReplica => sync::kill_replica(trial),
            Self::PauseWrites => pressure::pause_writes(trial),
            Self::PauseAll => pressure::pause_all(trial),
            Self::OutOfMemory => pressure::out_of_memory(trial),
            Self::TooFewReplicas => pressure::too_few_replicas(trial),
        }
    }
}
