//! Rivals that take turns on a server, so that a slow spell of the machine falls on them alike.

use std::path::Path;
use std::time::Duration;

use testkit::Server;

use crate::meter::{PIPELINE, main_thread_cpu, measure};

pub const TURNS: usize = 25;

pub struct Work<'a> {
    pub commands: usize,
    /// Purchases in each command.
    pub batch: usize,
    pub reply: String,
    pub command: Box<dyn Fn(usize) -> String + 'a>,
}

impl<'a> Work<'a> {
    pub fn new(commands: usize, reply: &str, command: impl Fn(usize) -> String + 'a) -> Self {
        Self::batched(commands, 1, reply, command)
    }

    pub fn batched(
        purchases: usize,
        batch: usize,
        reply: &str,
        command: impl Fn(usize) -> String + 'a,
    ) -> Self {
        Self {
            commands: purchases / batch,
            batch,
            reply: reply.into(),
            command: Box::new(command),
        }
    }
}

pub struct Track {
    pub server: Server,
    pub replica: Option<Server>,
    /// Commands in flight.
    pub pipeline: usize,
    /// What each sale's rules end in.
    pub rules: &'static str,
}

impl Track {
    pub fn plain() -> Self {
        Self::with(testkit::module_path(), "appendonly no")
    }

    pub fn with(module: &Path, setting: &str) -> Self {
        let module = module.canonicalize().expect("the module exists");
        let module = format!("loadmodule {module:?}");
        Self {
            // A rewrite would slow whichever rival it happened to fall on.
            server: Server::without_module(&[&module, setting, "auto-aof-rewrite-percentage 0"]),
            replica: None,
            pipeline: PIPELINE,
            rules: "",
        }
    }

    /// With a replica that runs the same build.
    pub fn replicated(module: &Path) -> Self {
        let mut track = Self::with(module, "appendonly no");
        let replica = Self::with(module, "appendonly no").server;
        replica
            .client()
            .ok(&format!("REPLICAOF 127.0.0.1 {}", track.server.port()));
        replica.catch_up_with(&track.server);
        track.server.await_replicas();
        track.replica = Some(replica);
        track
    }

    /// Runs commands that must all succeed.
    pub fn prepare(&self, commands: &[&str]) {
        let mut client = self.server.client();
        for command in commands {
            assert_eq!(client.ok(command), "OK", "{command}");
        }
    }

    pub fn race<'a>(&self, works: impl IntoIterator<Item = Work<'a>>) -> Vec<Each> {
        race(
            &works
                .into_iter()
                .map(|work| (self, work))
                .collect::<Vec<_>>(),
        )
    }
}

/// Nanoseconds for each purchase.
#[derive(Clone, Copy, Default)]
pub struct Each {
    pub cpu: f64,
    pub replica_cpu: f64,
    pub wall: f64,
}

/// In each turn, the lanes run in the order given.
pub fn race(lanes: &[(&Track, Work)]) -> Vec<Each> {
    let mut costs = vec![Each::default(); lanes.len()];
    for turn in 0..TURNS {
        for ((track, work), each) in lanes.iter().zip(&mut costs) {
            let replica_cpu = || {
                track.replica.as_ref().map_or(Duration::ZERO, |replica| {
                    replica.catch_up_with(&track.server);
                    main_thread_cpu(replica)
                })
            };
            let range = work.commands * turn / TURNS..work.commands * (turn + 1) / TURNS;
            let before = replica_cpu();
            let cost = measure(
                &track.server,
                range,
                track.pipeline,
                &work.reply,
                &work.command,
            );
            let share =
                |time: Duration| time.as_nanos() as f64 / (work.commands * work.batch) as f64;
            each.replica_cpu += share(replica_cpu() - before);
            each.cpu += share(cost.cpu);
            each.wall += share(cost.wall);
        }
    }
    costs
}
