//! The servers of a trial. Roles change, so they are asked for and never remembered.

use std::path::Path;

use serde_json::Value;
use testkit::{Client, Cluster, Sentinels, Server};

use crate::{Sale, text, wait_for, wait_until};

pub(crate) const NODE_TIMEOUT: &str = "cluster-node-timeout 2000";
/// Replicas have a user of their own, so that they can be locked out.
const REPLICA_LOGIN: &str =
    "user replica on nopass ~* &* +@all\nmasteruser replica\nmasterauth any";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One server with `appendfsync always`.
    Single,
    /// A primary and its replica.
    Pair,
    /// A primary, its replica, and a replica of that.
    Chain,
    /// A pair that three sentinels watch.
    Sentinel,
    /// Three primaries with a replica each.
    Cluster,
}

pub struct Fleet {
    pub layout: Layout,
    pub servers: Vec<Server>,
    pub(crate) sentinels: Option<Sentinels>,
    /// Without its nodes; it keeps their bus ports reserved.
    _cluster: Option<Cluster>,
}

fn chain(length: usize, module: &Path) -> Vec<Server> {
    let load = format!("loadmodule {module:?}");
    let mut servers = vec![Server::without_module(&[&load, REPLICA_LOGIN])];
    for upstream in 0..length - 1 {
        let follow = format!("replicaof 127.0.0.1 {}", servers[upstream].port());
        let replica = Server::without_module(&[&load, REPLICA_LOGIN, &follow]);
        replica.catch_up_with(&servers[upstream]);
        servers.push(replica);
    }
    servers
}

impl Fleet {
    pub fn start(layout: Layout) -> Self {
        let chain = |length| chain(length, testkit::module_path());
        let mut cluster = None;
        let servers = match layout {
            Layout::Single => vec![Server::with(&["appendfsync always"])],
            Layout::Pair | Layout::Sentinel => chain(2),
            Layout::Chain => chain(3),
            Layout::Cluster => std::mem::take(
                &mut cluster
                    .insert(Cluster::start(3, 1, &[NODE_TIMEOUT, REPLICA_LOGIN]))
                    .nodes,
            ),
        };
        let sentinels = (layout == Layout::Sentinel).then(|| Sentinels::watch(&servers[0], 3));
        Self {
            layout,
            servers,
            sentinels,
            _cluster: cluster,
        }
    }

    /// A [`Layout::Pair`] that loads the module from this file.
    pub fn pair_with(module: &Path) -> Self {
        Self {
            layout: Layout::Pair,
            servers: chain(2, module),
            sentinels: None,
            _cluster: None,
        }
    }

    /// That of the sale's primary.
    pub fn url(&self, sale: Sale) -> String {
        self.servers[self.owner(sale)].url()
    }

    pub fn ports(&self) -> Vec<u16> {
        self.servers.iter().map(Server::port).collect()
    }

    /// Nothing if the server is down, refuses, or drops its clients, as it does on changing role.
    pub(crate) fn probe(&self, node: usize, command: &str) -> Option<Value> {
        Client::connect(self.servers[node].port())
            .ok()?
            .call(command)
            .ok()
    }

    /// A field of `INFO`.
    pub(crate) fn status(&self, node: usize, section: &str, field: &str) -> Option<String> {
        let info = self.probe(node, &format!("INFO {section}"))?;
        text(&info)
            .lines()
            .find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.to_owned()))
    }

    pub(crate) fn counter(&self, node: usize, section: &str, field: &str) -> u64 {
        wait_for(&format!("INFO has {field}"), || {
            self.status(node, section, field)?.parse().ok()
        })
    }

    pub(crate) fn is_primary(&self, node: usize) -> bool {
        self.status(node, "replication", "role")
            .is_some_and(|role| role == "master")
    }

    pub(crate) fn primaries(&self) -> Vec<usize> {
        (0..self.servers.len())
            .filter(|&node| self.is_primary(node))
            .collect()
    }

    /// The server that `node` replicates.
    pub(crate) fn upstream(&self, node: usize) -> Option<usize> {
        let port: u16 = self
            .status(node, "replication", "master_port")?
            .parse()
            .ok()?;
        self.servers.iter().position(|server| server.port() == port)
    }

    pub(crate) fn replica_of(&self, primary: usize) -> usize {
        wait_for("the primary has a replica", || {
            (0..self.servers.len()).find(|&node| self.upstream(node) == Some(primary))
        })
    }

    /// The one primary that has the sale.
    pub fn owner(&self, sale: Sale) -> usize {
        let exists = format!("EXISTS {}", sale.key);
        wait_for(&format!("one primary has {}", sale.key), || {
            let mut owners = self.primaries();
            owners.retain(|&node| self.probe(node, &exists).is_some_and(|count| count == 1));
            (owners.len() == 1).then(|| owners[0])
        })
    }

    /// A count from `SECKILL.INFO`.
    pub(crate) fn sale_count(&self, sale: Sale, field: &str) -> u64 {
        let info = format!("SECKILL.INFO {}", sale.key);
        wait_for(&format!("{} answers", sale.key), || {
            let ask = |node| self.probe(node, &info)?[field].as_u64();
            self.primaries().into_iter().find_map(ask)
        })
    }

    /// Waits until every server has its role, agrees on the others', and is fed by its primary.
    pub fn settle(&self) {
        let shards = if self.layout == Layout::Cluster { 3 } else { 1 };
        wait_until("the servers have settled", || {
            let primaries = self.primaries();
            primaries.len() == shards
                && (0..self.servers.len())
                    .all(|node| primaries.contains(&node) || self.is_fed(node))
                && self
                    .sentinels
                    .as_ref()
                    .is_none_or(|all| all.agree_on(&self.servers[primaries[0]]))
                && (self.layout != Layout::Cluster || self.cluster_agrees())
        });
        // A link is up for as long as a second before the first write crosses it.
        let offset = |node| self.counter(node, "replication", "master_repl_offset");
        for node in 0..self.servers.len() {
            if let Some(written) = self.upstream(node).map(offset) {
                wait_until("the replica has caught up", || offset(node) >= written);
            }
        }
    }

    fn is_fed(&self, replica: usize) -> bool {
        let is_online = |upstream| {
            self.status(upstream, "replication", "slave0")
                .is_some_and(|link| link.contains("state=online"))
        };
        self.status(replica, "replication", "master_link_status")
            .is_some_and(|link| link == "up")
            && self.upstream(replica).is_some_and(is_online)
    }

    fn cluster_agrees(&self) -> bool {
        let views: Option<Vec<_>> = self.servers.iter().map(Cluster::healthy_view).collect();
        views.is_some_and(|views| views.iter().all(|view| *view == views[0]))
    }

    pub(crate) fn digest(&self, node: usize) -> Value {
        wait_for("the server gives a digest", || {
            self.probe(node, "DEBUG DIGEST")
        })
    }

    /// Once nothing is written any more: every replica, and every server's AOF, must hold exactly
    /// what the primary does.
    pub(crate) fn assert_copies_match(&self) {
        for (node, server) in self.servers.iter().enumerate() {
            if let Some(upstream) = self.upstream(node) {
                server.catch_up_with(&self.servers[upstream]);
                assert_eq!(
                    self.digest(node),
                    self.digest(upstream),
                    "the replica on port {} differs",
                    server.port()
                );
            }
        }
        for (node, server) in self.servers.iter().enumerate() {
            self.wait_for_children(node);
            let before = self.digest(node);
            server.client().ok("DEBUG LOADAOF");
            assert_eq!(
                self.digest(node),
                before,
                "the AOF on port {} differs",
                server.port()
            );
        }
    }

    /// A later full sync would hide a copy that went wrong from the digests, but not from the log.
    pub(crate) fn assert_logs_are_clean(&self) {
        for server in &self.servers {
            let log = server.log();
            let alarms = ["BUG REPORT", "CRITICAL", "panicked", "damaged"];
            let alarm = log
                .lines()
                .find(|line| alarms.iter().any(|alarm| line.contains(alarm)));
            assert_eq!(alarm, None, "in the log of port {}", server.port());
        }
    }

    /// Waits until no snapshot or rewrite is running or due.
    pub(crate) fn wait_for_children(&self, node: usize) {
        let jobs = [
            "rdb_bgsave_in_progress",
            "aof_rewrite_scheduled",
            "aof_rewrite_in_progress",
        ];
        wait_until("the server has written its files", || {
            self.probe(node, "INFO persistence").is_some_and(|info| {
                jobs.iter()
                    .all(|job| text(&info).contains(&format!("{job}:0")))
            })
        });
    }

    pub(crate) fn configure(&self, node: usize, settings: &str) {
        self.servers[node]
            .client()
            .ok(&format!("CONFIG SET {settings}"));
    }

    pub(crate) fn configure_all(&self, settings: &str) {
        (0..self.servers.len()).for_each(|node| self.configure(node, settings));
    }

    /// Cuts a server's replicas off until [`Fleet::admit_replicas`] or its restart. Clients and
    /// sentinels still reach it, as in a partition between two racks.
    pub(crate) fn bar_replicas(&self, node: usize) {
        let mut client = self.servers[node].client();
        client.ok("ACL SETUSER replica off");
        client.ok("CLIENT KILL TYPE replica");
    }

    pub(crate) fn admit_replicas(&self, node: usize) {
        self.servers[node].client().ok("ACL SETUSER replica on");
    }
}
