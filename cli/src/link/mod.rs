//! The connection to Redis: one server, a cluster, or the primary that sentinels name.

mod address;

use std::time::{Duration, Instant};

use anyhow::Result;
use redis::cluster::{ClusterClientBuilder, ClusterConnection};
use redis::cluster_routing::{RoutingInfo, SingleNodeRoutingInfo};
use redis::{
    Client, Cmd, Connection, ConnectionInfo, ErrorKind, FromRedisValue, RedisError, RedisResult,
};

use crate::retry::fault;
use address::Address;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// A deposed primary that is cut off from the sentinels goes on answering, so they are asked again.
const SENTINEL_RECHECK: Duration = Duration::from_secs(5);

pub struct Link {
    address: Address,
    open: Option<Open>,
}

enum Open {
    Server(Connection),
    Primary {
        connection: Connection,
        node: (String, u16),
        checked: Instant,
    },
    Cluster(Box<ClusterConnection>),
}

impl Link {
    pub fn connect(url: &str) -> Result<Self> {
        let mut link = Self {
            address: Address::parse(url)?,
            open: None,
        };
        link.open = Some(link.address.open().map_err(|error| link.explain(&error))?);
        Ok(link)
    }

    pub fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        self.try_query(command)
            .map_err(|error| self.explain(&error))
    }

    /// For a caller that expects an error. After a fault, the next call connects anew.
    pub fn try_query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        let mut open = match self.open.take() {
            Some(open) => self.address.recheck(open)?,
            None => self.address.open()?,
        };
        let reply = match &mut open {
            Open::Server(connection) | Open::Primary { connection, .. } => {
                command.query(connection)
            }
            Open::Cluster(connection) => command.query(connection.as_mut()),
        };
        if !reply.as_ref().is_err_and(may_pass) {
            self.open = Some(open);
        }
        reply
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

    /// The keys of one type, from every primary.
    pub fn scan(&mut self, type_name: &str) -> Result<Vec<Vec<u8>>> {
        let mut nodes = vec![None];
        if matches!(self.open, Some(Open::Cluster(_))) {
            let table: String = self.query(redis::cmd("CLUSTER").arg("NODES"))?;
            nodes = table
                .lines()
                .filter_map(primary_with_slots)
                .map(Some)
                .collect();
        }
        let mut keys = Vec::new();
        for node in nodes {
            let mut cursor = 0;
            loop {
                let mut scan = redis::cmd("SCAN");
                scan.arg(cursor)
                    .arg("COUNT")
                    .arg(1000)
                    .arg("TYPE")
                    .arg(type_name);
                let (next, page): (u64, Vec<Vec<u8>>) = self.query_node(node.clone(), &scan)?;
                keys.extend(page);
                cursor = next;
                if cursor == 0 {
                    break;
                }
            }
        }
        keys.sort();
        keys.dedup();
        Ok(keys)
    }

    fn query_node<T: FromRedisValue>(
        &mut self,
        node: Option<(String, u16)>,
        command: &Cmd,
    ) -> Result<T> {
        let (Some(Open::Cluster(cluster)), Some((host, port))) = (&mut self.open, node) else {
            return self.query(command);
        };
        let route = RoutingInfo::SingleNode(SingleNodeRoutingInfo::ByAddress { host, port });
        let reply = cluster
            .route_command(command, route)
            .and_then(redis::Value::extract_error);
        Ok(T::from_redis_value(
            reply.map_err(|error| self.explain(&error))?,
        )?)
    }

    /// Says what to do about an error.
    pub fn explain(&self, error: &RedisError) -> anyhow::Error {
        let seeds: Vec<_> = self
            .address
            .seeds
            .iter()
            .map(|seed| seed.addr().to_string())
            .collect();
        let mut place = seeds.join(",");
        if self.address.service.is_some() {
            place += " (the sentinels, or their primary)";
        }
        let detail = error.detail().unwrap_or_default();
        let message = match (error.kind(), error.code()) {
            (ErrorKind::AuthenticationFailed, _) | (_, Some("NOAUTH" | "WRONGPASS")) => format!(
                "Redis at {place} refused the login. Give the right one as --url redis://USER:PASSWORD@HOST:PORT, \
                 and that of sentinels as ?sentinel_password=PASSWORD"
            ),
            _ if detail.starts_with("unknown command 'SECKILL")
                || detail.contains("Unknown Redis command") =>
            {
                format!(
                    "the seckill module is not loaded in Redis at {place}. \
                 Add `loadmodule /path/to/libseckill.so` to its configuration and restart it"
                )
            }
            (_, Some("WRONGTYPE")) => {
                "the key holds another type of value. `seckill list` shows the keys that are sales"
                    .into()
            }
            (_, Some("NOPERM")) => {
                format!("Redis at {place} forbids this: {detail}. Allow it with ACL SETUSER")
            }
            (_, Some(code)) => format!("Redis at {place} answered: {code} {detail}"),
            _ => format!(
                "cannot connect to Redis at {place}: {error}. \
                 Check that it is running and that --url or REDIS_URL names it"
            ),
        };
        fault(may_pass(error), message)
    }
}

fn may_pass(error: &RedisError) -> bool {
    match error.code() {
        Some("ERR") => error
            .detail()
            .is_some_and(|detail| detail.starts_with("max number of clients")),
        Some(code) => [
            "ASK",
            "BUSY",
            "CLUSTERDOWN",
            "LOADING",
            "MASTERDOWN",
            "MISCONF",
            "MOVED",
            "NOREPLICAS",
            "OOM",
            "READONLY",
            "TRYAGAIN",
        ]
        .contains(&code),
        None => !matches!(
            error.kind(),
            ErrorKind::AuthenticationFailed
                | ErrorKind::InvalidClientConfig
                | ErrorKind::UnexpectedReturnType
        ),
    }
}

/// Reads a line of `CLUSTER NODES`: id, host:port@bus, flags, five more fields, then the slots.
fn primary_with_slots(line: &str) -> Option<(String, u16)> {
    let fields: Vec<_> = line.split(' ').collect();
    fields.get(8)?;
    let (host, port) = fields[1].split('@').next()?.rsplit_once(':')?;
    Some((host.to_owned(), port.parse().ok()?))
}

impl Address {
    fn open(&self) -> RedisResult<Open> {
        match &self.service {
            Some(service) => self.open_primary(self.ask_sentinels(service)?),
            None => self.first_seed(|mut connection| {
                // HELLO is the one command that tells the mode and that no ACL can forbid.
                let hello: std::collections::HashMap<String, redis::Value> =
                    redis::cmd("HELLO").query(&mut connection)?;
                match hello
                    .get("mode")
                    .map(String::from_redis_value_ref)
                    .transpose()?
                    .as_deref()
                {
                    Some("cluster") => self.open_cluster(),
                    Some("sentinel") => Err((
                        ErrorKind::InvalidClientConfig,
                        "it is a sentinel, so write redis+sentinel://HOST:PORT/SERVICE",
                    )
                        .into()),
                    _ => Ok(Open::Server(connection)),
                }
            }),
        }
    }

    fn first_seed<T>(&self, attempt: impl Fn(Connection) -> RedisResult<T>) -> RedisResult<T> {
        let attempt = |seed: &ConnectionInfo| attempt(self.connect(seed.clone())?);
        let others = self.seeds[1..].iter();
        others.fold(attempt(&self.seeds[0]), |result, seed| {
            result.or_else(|_| attempt(seed))
        })
    }

    fn connect(&self, node: ConnectionInfo) -> RedisResult<Connection> {
        let client = match self.certificates.clone() {
            Some(certificates) => Client::build_with_tls(node, certificates)?,
            None => Client::open(node)?,
        };
        let connection = client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
        connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
        connection.set_write_timeout(Some(REPLY_TIMEOUT))?;
        Ok(connection)
    }

    fn open_cluster(&self) -> RedisResult<Open> {
        let mut builder = ClusterClientBuilder::new(self.seeds.clone())
            .connection_timeout(CONNECT_TIMEOUT)
            .response_timeout(REPLY_TIMEOUT)
            .retries(5)
            .min_retry_wait(10)
            .max_retry_wait(200);
        if let Some(certificates) = self.certificates.clone() {
            builder = builder.certs(certificates);
        }
        Ok(Open::Cluster(Box::new(builder.build()?.get_connection()?)))
    }

    fn ask_sentinels(&self, service: &str) -> RedisResult<(String, u16)> {
        self.first_seed(|mut sentinel| {
            let mut ask = redis::cmd("SENTINEL");
            let node: Option<_> = ask
                .arg("GET-MASTER-ADDR-BY-NAME")
                .arg(service)
                .query(&mut sentinel)?;
            let unknown = "the sentinels watch no service of that name";
            node.ok_or_else(|| (ErrorKind::MasterNameNotFoundBySentinel, unknown).into())
        })
    }

    fn open_primary(&self, node: (String, u16)) -> RedisResult<Open> {
        let connection = self.connect(self.node(node.0.clone(), node.1)?)?;
        Ok(Open::Primary {
            connection,
            node,
            checked: Instant::now(),
        })
    }

    fn recheck(&self, mut open: Open) -> RedisResult<Open> {
        if let (Open::Primary { node, checked, .. }, Some(service)) = (&mut open, &self.service)
            && checked.elapsed() > SENTINEL_RECHECK
        {
            // While no sentinel answers, the primary that works is the best guess.
            let named = self.ask_sentinels(service).ok();
            *checked = Instant::now();
            if let Some(other) = named.filter(|named| named != node) {
                return self.open_primary(other);
            }
        }
        Ok(open)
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
