//! A client that finds the server for a key and resends until it has an answer.
//!
//! Unlike a client of a cluster or of Sentinel it tries every server in turn, so it meets deposed
//! primaries as a stale client would.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use testkit::{Answer, Client, PATIENCE};

/// Errors that mean "not here" or "not now".
const TRANSIENT: [&str; 12] = [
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
    "UNSURE",
];

/// The one of these that is an answer: the provider calls again later, and holds nobody up meanwhile.
pub const STOPPED: &str = "TRYAGAIN the sale is paused or frozen; send the late payment again";

/// An impatient client hangs up after this long and asks again, while the first answer is still held.
pub const IMPATIENCE: Duration = Duration::from_millis(250);

/// Where clients find the servers.
pub struct Directory {
    ports: Vec<u16>,
    /// The ports by which the servers know each other, and which a redirection names.
    announced: Vec<u16>,
    deposed: Mutex<Option<usize>>,
}

impl Directory {
    pub(crate) fn new(ports: Vec<u16>, announced: Vec<u16>) -> Arc<Self> {
        Arc::new(Self {
            ports,
            announced,
            deposed: Mutex::default(),
        })
    }

    pub fn of_one(port: u16) -> Arc<Self> {
        Self::new(vec![port], vec![port])
    }

    /// Names a primary whose replica has taken over, and which may not know it. Each request goes
    /// there first.
    pub(crate) fn set_deposed(&self, node: Option<usize>) {
        *self.deposed.lock().expect("nothing panics under it") = node;
    }

    fn deposed(&self) -> Option<usize> {
        *self.deposed.lock().expect("nothing panics under it")
    }

    fn redirection(&self, error: &str, kind: &str) -> Option<usize> {
        let port: u16 = error.strip_prefix(kind)?.rsplit(':').next()?.parse().ok()?;
        self.announced.iter().position(|&known| known == port)
    }
}

pub struct Link {
    directory: Arc<Directory>,
    clients: HashMap<usize, Client>,
    routes: HashMap<&'static str, usize>,
    /// How long a first attempt waits for an answer before it hangs up.
    pub timeout: Duration,
    /// Whether the last answers came from a deposed primary.
    pub is_stale: bool,
}

impl Link {
    pub fn new(directory: &Arc<Directory>) -> Self {
        Self {
            directory: directory.clone(),
            clients: HashMap::new(),
            routes: HashMap::new(),
            timeout: PATIENCE,
            is_stale: false,
        }
    }

    /// One attempt at commands on one key. A failure gives its error code, and points the next
    /// attempt at another server.
    pub fn attempt(
        &mut self,
        key: &'static str,
        commands: &[String],
        is_first: bool,
    ) -> Result<Vec<Answer>, String> {
        let directory = self.directory.clone();
        let (usual, deposed) = (*self.routes.entry(key).or_default(), directory.deposed());
        let route = deposed.filter(|_| is_first).unwrap_or(usual);
        let timeout = if is_first { self.timeout } else { PATIENCE };
        let mut result = self.send(route, commands, false, timeout);
        let error = result.as_ref().err();
        if let Some(importer) = error.and_then(|error| directory.redirection(error, "ASK ")) {
            result = self.send(importer, commands, true, timeout);
        }
        self.is_stale = [deposed, directory.deposed()].contains(&Some(route));
        result.map_err(|error| {
            if route == usual {
                let next = (route + 1) % directory.ports.len();
                let owner = directory.redirection(&error, "MOVED ");
                self.routes.insert(key, owner.unwrap_or(next));
            }
            code(&error).to_owned()
        })
    }

    fn send(
        &mut self,
        node: usize,
        commands: &[String],
        asking: bool,
        timeout: Duration,
    ) -> Result<Vec<Answer>, String> {
        let broken = |error| format!("IO {error}");
        let client = match self.clients.entry(node) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Client::connect(self.directory.ports[node]).map_err(broken)?)
            }
        };
        (client.connection.set_read_timeout(Some(timeout))).map_err(broken)?;
        let result = converse(client, commands, asking);
        if result.as_ref().is_err_and(|error| code(error) == "IO") {
            self.clients.remove(&node);
        }
        result
    }
}

fn converse(client: &mut Client, commands: &[String], asking: bool) -> Result<Vec<Answer>, String> {
    let mut answers = Vec::new();
    for command in commands {
        if asking {
            client.call("ASKING")?;
        }
        match client.call(command) {
            Err(error) if TRANSIENT.contains(&code(&error)) && error != STOPPED => {
                return Err(error);
            }
            Ok(role) if command == "ROLE" && role[0] != "master" => return Err("READONLY".into()),
            answer => answers.push(answer),
        }
    }
    Ok(answers)
}

fn code(error: &str) -> &str {
    error.split(' ').next().unwrap_or_default()
}
