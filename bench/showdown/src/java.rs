//! The Java driver in `java/`, as a child process that runs one sale for each line that it is sent.
//!
//! ```text
//! sent:     contender units threads clicks_each time_limit_ns buyers
//! received: clicks left buyers
//!           user won sent_ns answered_ns     (once for each click)
//! ```

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use testkit::{MariaDb, SQL_PASSWORD, SQL_USER, Server};

use crate::scenario::Scenario;
use crate::tally::{Click, Ledger};
use crate::zookeeper::ZooKeeper;

const BUILT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/java/target");

/// The crowd queues for these: hundreds of transactions waiting for one row would only keep
/// InnoDB's deadlock detector busy.
pub const SQL_CONNECTIONS: u32 = 16;

/// Dropping it kills the process.
pub struct Java {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Java {
    pub fn start(redis: &Server, zookeeper: &ZooKeeper, mariadb: &MariaDb) -> Result<Self> {
        let mut process = Command::new("java")
            // No background collector to compete with the servers for a core.
            .args(["-XX:+UseSerialGC", "-Xms512m"])
            .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
            .args(["-cp", &format!("{BUILT}/classes:{}", classpath()?)])
            .arg("seckill.showdown.Driver")
            .args([redis.port(), zookeeper.port()].map(|port| port.to_string()))
            .arg(format!("jdbc:mariadb://127.0.0.1:{}/shop", mariadb.port()))
            .args([SQL_USER, SQL_PASSWORD, &SQL_CONNECTIONS.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run java")?;
        let mut java = Self {
            input: process.stdin.take().expect("a pipe"),
            output: BufReader::new(process.stdout.take().expect("a pipe")),
            process,
        };
        // Otherwise it would still be starting during the first contender's sale.
        let greeting = java.line()?;
        ensure!(greeting == "ready", "the Java driver said {greeting:?}");
        Ok(java)
    }

    pub fn run(&mut self, contender: &str, scenario: &Scenario) -> Result<(Vec<Click>, Ledger)> {
        writeln!(
            self.input,
            "{contender} {} {} {} {} {}",
            scenario.units,
            scenario.threads,
            scenario.clicks_each,
            scenario.time_limit().as_nanos(),
            scenario.buyers
        )?;
        let [count, left, buyers] = self.numbers()?;
        let mut clicks = Vec::new();
        for _ in 0..count {
            let [user, won, sent_ns, answered_ns] = self.numbers()?;
            clicks.push(Click {
                user: user.try_into()?,
                won: won == 1,
                sent: Duration::from_nanos(sent_ns.try_into()?),
                answered: Duration::from_nanos(answered_ns.try_into()?),
            });
        }
        let buyers = buyers.try_into()?;
        Ok((clicks, Ledger { left, buyers }))
    }

    fn numbers<const N: usize>(&mut self) -> Result<[i64; N]> {
        let line = self.line()?;
        let numbers: Option<Vec<i64>> = line.split(' ').map(|word| word.parse().ok()).collect();
        let numbers = numbers.and_then(|numbers| numbers.try_into().ok());
        numbers.with_context(|| format!("the Java driver said {line:?}"))
    }

    fn line(&mut self) -> Result<String> {
        let line = (&mut self.output).lines().next();
        Ok(line.context("the Java driver stopped; its error is above")??)
    }
}

impl Drop for Java {
    fn drop(&mut self) {
        // Either fails only when the process has ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn classpath() -> Result<String> {
    fs::read_to_string(format!("{BUILT}/classpath"))
        .context("the Java driver is not built: run `make showdown`")
}

/// The JVM and the libraries that contend, with their versions.
pub fn versions() -> Result<Vec<String>> {
    let jvm = String::from_utf8(Command::new("java").arg("--version").output()?.stdout)?;
    let mut versions = vec![jvm.split(' ').take(2).collect::<Vec<_>>().join(" ")];
    let classpath = classpath()?;
    for library in [
        "jedis",
        "redisson",
        "curator-recipes",
        "mariadb-java-client",
        "HikariCP",
    ] {
        let version = classpath.split(':').find_map(|jar| {
            let file = jar.rsplit('/').next()?.strip_suffix(".jar")?;
            file.strip_prefix(library)?.strip_prefix('-')
        });
        versions.push(format!("{library} {}", version.context(library)?));
    }
    Ok(versions)
}
