//! Holding a reply until the replicas have what it vouches for.
//!
//! Changes fall into numbered **rounds**. Before the server sleeps, the open round is closed with the
//! replication offset, and the replicas are asked for theirs. Their answers wake the server, and the
//! replies whose round they cover go out.

mod held;
mod marks;
mod notice;
mod repair;
#[cfg(test)]
mod tests;
mod tracker;
mod watch;

pub use held::{count as held_count, defer, hold};
pub use marks::Marks;
pub use notice::register;
pub use repair::{end_repair, repair_if_damaged, stop_following};
pub use watch::{
    before_sleep, fresh_round, most_in_step, on_cron, on_link_up, on_replica_change,
    on_role_change, set_minimum, start,
};
