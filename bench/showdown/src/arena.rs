//! The servers, and the driver that shares them.

use std::fs;

use anyhow::{Context, Result, anyhow, ensure};
use testkit::{MariaDb, Server};

use crate::contenders::{Contender, Driver};
use crate::java::{self, Java};
use crate::scenario::Scenario;
use crate::tally::Tally;
use crate::zookeeper::ZooKeeper;

pub struct Arena {
    // First, so that it is dropped before it can complain that the servers have gone.
    java: Java,
    redis: Server,
    mariadb: MariaDb,
    zookeeper: ZooKeeper,
}

impl Arena {
    pub fn start() -> Result<Self> {
        // A rewrite would slow whichever contender it happened to fall on.
        let redis = Server::with(&["auto-aof-rewrite-percentage 0"]);
        ensure!(
            redis.redis_version() >= (8, 8),
            "INCREX needs Redis 8.8: set SECKILL_SERVER to what `scripts/server redis-8.8` prints"
        );
        let mariadb = MariaDb::with(&[
            // The log is written at each commit and flushed each second, as the AOF is.
            "--innodb-flush-log-at-trx-commit=2",
        ]);
        let zookeeper = ZooKeeper::start()?;
        Ok(Self {
            java: Java::start(&redis, &zookeeper, &mariadb)?,
            redis,
            mariadb,
            zookeeper,
        })
    }

    pub fn run(&mut self, contender: &Contender, scenario: &Scenario) -> Result<Tally> {
        let Contender {
            name,
            promise,
            driver,
        } = contender;
        let outcome = match driver {
            Driver::Rust(technique) => technique.run(&self.redis, scenario),
            Driver::Java(name) => self.java.run(name, scenario),
        };
        outcome
            .and_then(|(clicks, ledger)| Tally::judge(scenario, *promise, &clicks, &ledger))
            .with_context(|| format!("{name} from {} failed on {scenario}", driver.language()))
    }

    pub fn software(&self) -> Result<String> {
        let rows = self
            .mariadb
            .query("shop", "SELECT SUBSTRING_INDEX(VERSION(), '-', 1)");
        let mut versions = vec![
            format!(
                "Redis {}",
                self.redis.client().info("server", "redis_version")
            ),
            format!("MariaDB {}", rows.map_err(|error| anyhow!(error))?[0][0]),
            format!("ZooKeeper {}", self.zookeeper.version()?),
        ];
        versions.extend(java::versions()?);
        Ok(versions.join(", "))
    }
}

pub fn hardware() -> Result<String> {
    let cpus = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpus.lines().find(|line| line.starts_with("model name"));
    let model = model.and_then(|line| line.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, name)| name);
    Ok(format!(
        "{} cores of {model}",
        std::thread::available_parallelism()?
    ))
}
