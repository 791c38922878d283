//! What one run of a server must tell the next. It lies beside the data, in one small file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use thiserror::Error;

/// Why the data may lack changes that were acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    #[error("the server did not stop cleanly, and had no AOF with appendfsync always")]
    Crash,
    #[error("the server loaded no data, or older data than it stopped with")]
    OlderData,
    #[error("replaying the AOF dropped commands")]
    DroppedCommands,
    #[error("this replica became the primary before it had caught up")]
    StaleReplica,
    #[error("the data came without a readable state file, as a backup does")]
    NoStateFile,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// Why a primary that starts from this file must freeze, whatever it loads.
    pub doubt: Option<Doubt>,
    pub has_stopped: bool,
    pub has_sales: bool,
    /// A cursor that the data must reach.
    pub newest_change: Option<String>,
    /// After a clean stop, the ends of the sales that came whole and have not changed since.
    pub arrivals: BTreeSet<String>,
    /// No AOF, no snapshots and no replica.
    pub is_throwaway: bool,
    pub most_replicas_in_step: u16,
    /// As a replica, it has caught up only once its primary says that it is counted.
    pub awaits_counting: bool,
    pub freezes_new_sales: bool,
    /// Why the sales were last frozen, until they are thawed.
    pub frozen_for: Option<Doubt>,
}

/// What a start found in the data.
#[derive(Clone, Copy, Default)]
pub struct Loaded {
    pub anything: bool,
    pub sales: bool,
    pub the_newest_change: bool,
    pub with_errors: bool,
    /// A snapshot by a release that keeps a state file.
    pub a_recent_format: bool,
    pub from_aof: bool,
    pub is_throwaway: bool,
}

impl State {
    pub fn read(path: &str) -> Option<Self> {
        let unreadable = Self {
            doubt: Some(Doubt::NoStateFile),
            ..Self::default()
        };
        match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(_) => Some(unreadable),
            Ok(json) => Some(serde_json::from_slice(&json).unwrap_or(unreadable)),
        }
    }

    /// A crash leaves the old file or the new one.
    pub fn write(&self, path: &str) -> io::Result<()> {
        let draft = format!("{path}.tmp");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec_pretty(self)?)?;
        file.sync_all()?;
        fs::rename(draft, path)?;
        File::open(".")?.sync_all()
    }

    /// For a primary that has just started. `last` is what its last run left.
    pub fn doubt(last: Option<&Self>, loaded: Loaded) -> Option<Doubt> {
        match last {
            None => (loaded.a_recent_format && !loaded.is_throwaway).then_some(Doubt::NoStateFile),
            Some(last) if last.is_throwaway && loaded.is_throwaway => None,
            Some(last) if last.doubt.is_some() => last.doubt,
            Some(last) if !last.has_sales => loaded.sales.then_some(Doubt::OlderData),
            Some(_) if loaded.with_errors => Some(Doubt::DroppedCommands),
            Some(_) if !loaded.anything || !loaded.the_newest_change => Some(Doubt::OlderData),
            Some(last) if !last.has_stopped && !loaded.from_aof => Some(Doubt::OlderData),
            Some(_) => None,
        }
    }
}
