//! A client that finds the server for a key and resends until it has an answer to rely on.
//!
//! A cluster client will not do, because `WAIT` must follow on the very connection that wrote. This
//! one also tries every server in turn, so it meets deposed primaries as a stale client would.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use testkit::{Answer, Client};

/// Errors that mean "not here" or "not now".
const PASSING: [&str; 11] = [
    "ASK",
    "CLUSTERDOWN",
    "IO",
    "LOADING",
    "MASTERDOWN",
    "MOVED",
    "NOREPLICAS",
    "OOM",
    "READONLY",
    "TRYAGAIN",
    "UNBLOCKED",
];
const WAIT: &str = "WAIT 1 200";

/// When a buyer believes an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ack {
    /// As soon as it comes.
    Reply,
    /// Once `WAIT` says that a replica has it.
    Wait,
}

pub struct Link {
    ports: Vec<u16>,
    ack: Ack,
    clients: HashMap<u16, Client>,
    routes: HashMap<&'static str, usize>,
}

impl Link {
    pub fn new(ports: Vec<u16>, ack: Ack) -> Self {
        Self {
            ports,
            ack,
            clients: HashMap::new(),
            routes: HashMap::new(),
        }
    }

    /// One attempt at commands on one key. A failure gives its error code, or `WAIT`, and points
    /// the next attempt at another server.
    pub fn attempt(
        &mut self,
        key: &'static str,
        commands: &[String],
    ) -> Result<Vec<Answer>, String> {
        let route = self.routes.get(key).copied().unwrap_or(0);
        let mut result = self.send(route, commands, false);
        if let Some(importer) = result
            .as_ref()
            .err()
            .and_then(|error| self.redirection(error, "ASK "))
        {
            result = self.send(importer, commands, true);
        }
        result.map_err(|error| {
            let next = self
                .redirection(&error, "MOVED ")
                .unwrap_or((route + 1) % self.ports.len());
            self.routes.insert(key, next);
            code(&error).to_owned()
        })
    }

    fn redirection(&self, error: &str, kind: &str) -> Option<usize> {
        let port: u16 = error.strip_prefix(kind)?.rsplit(':').next()?.parse().ok()?;
        self.ports.iter().position(|&known| known == port)
    }

    fn send(
        &mut self,
        route: usize,
        commands: &[String],
        asking: bool,
    ) -> Result<Vec<Answer>, String> {
        let port = self.ports[route];
        let client = match self.clients.entry(port) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Client::connect(port).map_err(|error| format!("IO {error}"))?)
            }
        };
        let result = converse(client, commands, asking, self.ack);
        if result.as_ref().is_err_and(|error| code(error) == "IO") {
            self.clients.remove(&port);
        }
        result
    }
}

fn converse(
    client: &mut Client,
    commands: &[String],
    asking: bool,
    ack: Ack,
) -> Result<Vec<Answer>, String> {
    let mut answers = Vec::new();
    for command in commands {
        if asking {
            client.call("ASKING")?;
        }
        match client.call(command) {
            Err(error) if PASSING.contains(&code(&error)) => return Err(error),
            answer => answers.push(answer),
        }
    }
    if ack == Ack::Wait && client.call(WAIT)? == 0 {
        return Err("WAIT".to_owned());
    }
    Ok(answers)
}

fn code(error: &str) -> &str {
    error.split(' ').next().unwrap_or_default()
}
