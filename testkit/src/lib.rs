//! Private servers on loopback for the tests, the demo and the benchmarks.
//!
//! `SECKILL_SERVER` picks the server binary (default `redis-server`), and `SECKILL_MODULE` a module
//! that is already built. Everything here panics when it cannot do its job, so nothing is skipped.

mod client;
mod cluster;
mod crowd;
mod port;
mod process;
mod proxy;
mod sentinel;
mod server;
mod sql;

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

pub use client::{Answer, Client};
pub use cluster::Cluster;
pub use crowd::crowd;
pub use port::Port;
pub use process::{Background, output, tool};
pub use proxy::{Direction, Proxy};
pub use sentinel::Sentinels;
pub use server::{Server, module_path, repository, server_binary};
pub use sql::{MariaDb, Postgres, Rows, SQL_PASSWORD, SQL_USER};

/// Long enough for a loaded machine. It bounds a wait and measures nothing.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `ready` holds, and panics with `what` once [`PATIENCE`] runs out.
#[track_caller]
pub fn wait_until(what: &str, ready: impl FnMut() -> bool) {
    wait_up_to(PATIENCE, what, ready);
}

#[track_caller]
pub fn wait_up_to(patience: Duration, what: &str, mut ready: impl FnMut() -> bool) {
    let started = Instant::now();
    while !ready() {
        assert!(started.elapsed() < patience, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The clock that the servers on this machine read.
pub fn now_ms() -> u64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.expect("the clock is past 1970").as_millis() as u64
}
