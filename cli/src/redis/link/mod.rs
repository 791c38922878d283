//! The way to Redis: one server, a cluster, or the primary that sentinels name.
//!
//! A command goes to the seed, the first server of the URL that answers. A cluster redirects it,
//! and the key's primary is then remembered. The driver's cluster client is no use here: it greets
//! every node without a timeout, and cannot send a command without a key to a key's node.

mod address;
mod errors;
mod seed;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::slice::from_ref;
use std::sync::Arc;

use anyhow::Result;
use redis::cluster_routing::{Route, SlotAddr};
use redis::{Arg, Cmd, Connection, FromRedisValue, RedisError, RedisResult, Value};

use crate::retry::{Transient, connect_timeout, until_sure};
use address::{Address, says};
pub use errors::is_forbidden_key;
use seed::SeedConnection;

const REDIRECTS_MAX: usize = 5;
/// Valkey 9.0 never finishes a command of which it had read only a part when an earlier one was held.
/// It reads this much at once.
const PIPELINE_BYTES_MAX: usize = 16_000;

/// A node of a cluster, by host and port, or `None` for the seed.
pub type Node = Option<(String, u16)>;

pub struct Link {
    address: Arc<Address>,
    /// The node to try as the seed before those of the URL.
    preferred: Node,
    seed: Option<SeedConnection>,
    peers: HashMap<(String, u16), Connection>,
    owners: HashMap<Route, (String, u16)>,
}

impl Link {
    pub fn connect(url: &str) -> Result<Self> {
        let mut link = Self::to(url)?;
        if let Err(error) = link.seed() {
            return Err(link.explain(&error));
        }
        Ok(link)
    }

    /// It connects when it is first used.
    pub fn to(url: &str) -> Result<Self> {
        Ok(Self::new(Address::parse(url)?.into(), None))
    }

    /// Names a node for people.
    pub fn place(&self, node: &Node) -> String {
        match node {
            Some((host, port)) => format!("{host}:{port}"),
            None => self.address.place(),
        }
    }

    /// A link for another thread, which asks `node` first. It connects when it is first used.
    pub fn another(&self, node: Node) -> Self {
        Self::new(self.address.clone(), node)
    }

    fn new(address: Arc<Address>, preferred: Node) -> Self {
        Self {
            address,
            preferred,
            seed: None,
            peers: HashMap::new(),
            owners: HashMap::new(),
        }
    }

    /// The number of the Redis database.
    pub fn db(&self) -> i64 {
        self.address.login.db()
    }

    pub fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        self.try_query(command)
            .map_err(|error| self.explain(&error))
    }

    /// Sends a write that is safe to repeat, until the replicas have it.
    pub fn write<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        until_sure(|| self.query(command))
    }

    /// A read that no replica may answer. An error reply is left for [`Self::read`].
    pub fn ask_primary(&mut self, command: &Cmd) -> Result<Value> {
        let mut replies = self.pipeline(&[command.clone(), redis::cmd("HELLO")])?;
        if says(&self.read(replies.remove(1))?, "role", "replica") {
            self.seed = None;
            anyhow::bail!(Transient(format!(
                "Redis at {} is a replica, which may show what a failover will take back. \
                 Name its primary, its sentinels or its cluster",
                self.address.place()
            )));
        }
        Ok(replies.remove(0))
    }

    /// For a caller that expects an error. After a fault, the next call connects anew.
    pub fn try_query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        convert(self.route(command, from_ref(command))?.remove(0))
    }

    /// Sends the commands on one connection, to the primary of the first one's key. An error reply
    /// stays in its place, for [`Self::read`].
    pub fn pipeline(&mut self, commands: &[Cmd]) -> Result<Vec<Value>> {
        let Some(first) = commands.first() else {
            return Ok(Vec::new());
        };
        self.route(first, commands)
            .map_err(|error| self.explain(&error))
    }

    /// As [`Self::pipeline`], with no other client's command between them.
    pub fn transaction(&mut self, commands: &[Cmd]) -> Result<Vec<Value>> {
        let Some(first) = commands.first() else {
            return Ok(Vec::new());
        };
        let all = [&[redis::cmd("MULTI")], commands, &[redis::cmd("EXEC")]].concat();
        let replies = self.route(first, &all);
        let mut replies = replies.map_err(|error| self.explain(&error))?;
        if let Some(error) = replies.iter().find_map(error_in) {
            return Err(self.explain(&error));
        }
        match replies.pop() {
            Some(Value::Array(replies)) => Ok(replies),
            other => anyhow::bail!("Redis answered EXEC with {other:?}"),
        }
    }

    pub fn read<T: FromRedisValue>(&self, reply: Value) -> Result<T> {
        convert(reply).map_err(|error| self.explain(&error))
    }

    /// Says what to do about an error.
    pub fn explain(&self, error: &RedisError) -> anyhow::Error {
        errors::explain(error, &self.address.place())
    }

    /// Names no key, so that no ACL pattern stands in the way: a loaded module misses an argument.
    pub fn expect_module(&mut self) -> Result<()> {
        match self.try_query::<()>(&redis::cmd("SECKILL.INFO")) {
            Err(error) if !error.to_string().contains("wrong number of arguments") => {
                Err(self.explain(&error))
            }
            _ => Ok(()),
        }
    }

    /// The nodes that own slots or, outside a cluster, the seed.
    pub fn primaries(&mut self) -> Result<Vec<Node>> {
        self.try_primaries().map_err(|error| self.explain(&error))
    }

    fn try_primaries(&mut self) -> RedisResult<Vec<Node>> {
        let seed = self.seed()?;
        if !seed.is_cluster {
            return Ok(vec![None]);
        }
        let own_host = seed.host.clone();
        // Unlike CLUSTER NODES, it names each node as the cluster wants clients to.
        let ranges: Vec<Vec<Value>> =
            self.try_query_at(&None, redis::cmd("CLUSTER").arg("SLOTS"))?;
        let mut nodes = Vec::new();
        for primary in ranges
            .into_iter()
            .filter_map(|range| range.into_iter().nth(2))
        {
            let mut fields: Vec<Value> = convert(primary)?;
            fields.truncate(2);
            let (host, port): (Option<String>, u16) = convert(Value::Array(fields))?;
            nodes.push(Some((host_or(&host.unwrap_or_default(), &own_host), port)));
        }
        nodes.sort();
        nodes.dedup();
        Ok(nodes)
    }

    /// For a command that names no key.
    pub fn query_at<T: FromRedisValue>(&mut self, node: &Node, command: &Cmd) -> Result<T> {
        self.try_query_at(node, command)
            .map_err(|error| self.explain(&error))
    }

    fn try_query_at<T: FromRedisValue>(&mut self, node: &Node, command: &Cmd) -> RedisResult<T> {
        convert(self.exchange(node, from_ref(command), false)?.remove(0))
    }

    /// Follows redirections, sending again only what the last node did not run.
    fn route(&mut self, keyed: &Cmd, commands: &[Cmd]) -> RedisResult<Vec<Value>> {
        let route = key_of(keyed).map(|key| Route::with_key(key, SlotAddr::Master));
        let mut node = route.and_then(|route| self.owners.get(&route).cloned());
        let mut replies = self.exchange(&node, commands, false)?;
        for _ in 0..REDIRECTS_MAX {
            let mut redirections = replies.iter().zip(0..).filter_map(|(reply, at)| {
                let error = error_in(reply)?;
                let (host, port) = error.redirect_node()?.0.rsplit_once(':')?;
                let is_asking = error.code() == Some("ASK");
                Some((at, host.to_owned(), port.parse().ok()?, is_asking))
            });
            let Some((at, host, port, is_asking)) = redirections.next() else {
                break;
            };
            let own_host = match node {
                Some((host, _)) => host,
                None => self.seed()?.host.clone(),
            };
            let target = (host_or(&host, &own_host), port);
            if let (Some(route), false) = (route, is_asking) {
                self.owners.insert(route, target.clone());
            }
            node = Some(target);
            // A transaction is run whole or not at all.
            replies.truncate(if is_transaction(commands) { 0 } else { at });
            replies.extend(self.exchange(&node, &commands[replies.len()..], is_asking)?);
        }
        Ok(replies)
    }

    /// Gives a reply for each command.
    fn exchange(&mut self, node: &Node, commands: &[Cmd], asking: bool) -> RedisResult<Vec<Value>> {
        let replies = self
            .connection(node)
            .and_then(|connection| converse(connection, commands, asking));
        let needs_another =
            |error: RedisError| error.redirect_node().is_none() && errors::is_transient(&error);
        let is_sound = (replies.as_ref())
            .is_ok_and(|replies| !replies.iter().filter_map(error_in).any(needs_another));
        match node {
            _ if is_sound => {}
            None => self.seed = None,
            Some(peer) => {
                self.peers.remove(peer);
                self.owners.retain(|_, owner| owner != peer);
            }
        }
        replies
    }

    fn connection(&mut self, node: &Node) -> RedisResult<&mut Connection> {
        let Some(peer) = node else {
            return Ok(&mut self.seed()?.connection);
        };
        Ok(match self.peers.entry(peer.clone()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let node = self.address.node(peer)?;
                place.insert(self.address.connect(&node, connect_timeout())?.0)
            }
        })
    }

    fn seed(&mut self) -> RedisResult<&mut SeedConnection> {
        let seed = match self.seed.take() {
            Some(seed) => seed.recheck(&self.address)?,
            None => SeedConnection::open(&self.address, &self.preferred)?,
        };
        Ok(self.seed.insert(seed))
    }
}

fn converse(
    connection: &mut Connection,
    commands: &[Cmd],
    asking: bool,
) -> RedisResult<Vec<Value>> {
    // One ASKING lasts for one command, or for a whole transaction.
    let asks = |at: usize| asking && (at == 0 || !is_transaction(commands));
    let (mut bytes, mut replies) = (Vec::new(), Vec::new());
    let mut send = |bytes: &[u8], end: usize| -> RedisResult<()> {
        connection.send_packed_command(bytes)?;
        for at in replies.len()..end {
            if asks(at) {
                connection.recv_response()?;
            }
            replies.push(connection.recv_response()?);
        }
        Ok(())
    };
    for (at, command) in commands.iter().enumerate() {
        let earlier = bytes.len();
        if asks(at) {
            redis::cmd("ASKING").write_packed_command(&mut bytes);
        }
        command.write_packed_command(&mut bytes);
        if earlier > 0 && bytes.len() > PIPELINE_BYTES_MAX {
            send(bytes.drain(..earlier).as_slice(), at)?;
        }
    }
    send(&bytes, commands.len())?;
    Ok(replies)
}

fn is_transaction(commands: &[Cmd]) -> bool {
    word(&commands[0], 0) == Some(b"MULTI")
}

fn key_of(command: &Cmd) -> Option<&[u8]> {
    match word(command, 0)? {
        b"EVAL" => word(command, 3),
        b"MEMORY" => word(command, 2),
        _ => word(command, 1),
    }
}

fn word(command: &Cmd, at: usize) -> Option<&[u8]> {
    match command.args_iter().nth(at)? {
        Arg::Simple(word) => Some(word),
        _ => None,
    }
}

fn convert<T: FromRedisValue>(reply: Value) -> RedisResult<T> {
    Ok(T::from_redis_value(reply.extract_error()?)?)
}

fn error_in(reply: &Value) -> Option<RedisError> {
    match reply {
        Value::ServerError(error) => Some(error.clone().into()),
        _ => None,
    }
}

/// A node that names no host means the one by which it was reached.
fn host_or(named: &str, own: &str) -> String {
    match named {
        "" | "?" => own.to_owned(),
        named => named.trim_matches(['[', ']']).to_owned(),
    }
}

/// A key in the cluster slot of `key`. It starts with `key`, so that one ACL pattern covers both.
pub fn key_beside(key: &str, suffix: &str) -> String {
    let tag = key
        .split_once('{')
        .and_then(|(_, rest)| rest.split_once('}'));
    match tag {
        Some((tag, _)) if !tag.is_empty() => format!("{key}:{suffix}"),
        _ => format!("{key}:{suffix}{{{key}}}"),
    }
}
