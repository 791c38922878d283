//! A replica that could not apply a change must not acknowledge it, and needs a full sync.
//!
//! It pauses its clients, so that the next command from the primary blocks, and closes that connection
//! before any acknowledgement has left. When a blocked connection closes, the server forgets where it
//! was and asks for all the data. If no command had come yet, the same is done when the link is back.

use crate::server::api::{Global, warn};
use crate::server::context::Context;
use crate::server::counters::Census;
use crate::server::query::query;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Repair {
    None,
    /// Clients are paused, and the link must close at once.
    Failed,
    /// Clients are paused, and the link must close once it is blocked.
    Relinked,
    /// Clients are paused until the link has closed.
    Closing,
    Unlinked,
}

static REPAIR: Global<Repair> = Global::new(Repair::None);

fn run(command: &[&str], then: Repair) {
    REPAIR.0.set(then);
    query(Context::detached(), command, |_| Some(()));
}

fn pause(then: Repair) {
    run(&["CLIENT", "PAUSE", "1000", "ALL"], then);
}

/// The running command must replicate nothing afterwards, which would crash a paused server.
pub fn stop_following() {
    warn("this replica misses a change to a sale, so it acknowledges no more until a full sync");
    pause(Repair::Failed);
}

/// For a server that begins to follow with its own data, to which a partial sync would only add.
pub fn repair_if_damaged() {
    if Census::of_all().damaged_sales > 0 {
        warn("this replica has a damaged sale, so it acknowledges nothing until a full sync");
        REPAIR.0.set(Repair::Unlinked);
    }
}

pub(super) fn on_link_up() {
    if REPAIR.0.get() != Repair::None {
        pause(Repair::Relinked);
    }
}

/// After a full sync has begun, or a promotion.
pub fn end_repair() {
    match REPAIR.0.get() {
        Repair::None | Repair::Unlinked => REPAIR.0.set(Repair::None),
        _ => run(&["CLIENT", "UNPAUSE"], Repair::None),
    }
}

pub(super) fn before_sleep(context: Context) {
    let is_blocked = || {
        let has_flag = |list: &str| {
            Some(
                list.split_once("flags=")?
                    .1
                    .split(' ')
                    .next()?
                    .contains('b'),
            )
        };
        query(context, &["CLIENT", "LIST", "TYPE", "master"], |list| {
            has_flag(list.text()?)
        }) == Some(true)
    };
    match REPAIR.0.get() {
        Repair::None | Repair::Unlinked => {}
        _ if !context.is_linked() => run(&["CLIENT", "UNPAUSE"], Repair::Unlinked),
        Repair::Relinked if !is_blocked() => {}
        _ => run(&["CLIENT", "KILL", "TYPE", "master"], Repair::Closing),
    }
}
