//! Starts the drivers in `java/` and `go/`, and says what they are made of.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use testkit::{MariaDb, SQL_PASSWORD, SQL_USER, Server};

use crate::remote::Remote;
use crate::techniques::DEDUP_SCRIPT;
use crate::zookeeper::ZooKeeper;

const JAVA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/java/target");
const GO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/go/target/driver");

/// The crowd queues for these: hundreds of transactions waiting for one row would only keep
/// InnoDB's deadlock detector busy.
pub const SQL_CONNECTIONS: u32 = 16;

pub fn java(redis: &Server, others: Option<&(ZooKeeper, MariaDb)>) -> Result<Remote> {
    let mut java = Command::new("java");
    // No background collector to compete with the servers for a core.
    java.args(["-XX:+UseSerialGC", "-Xms512m"])
        .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
        .args(["-cp", &format!("{JAVA}/classes:{}", classpath()?)])
        .arg("seckill.showdown.Driver")
        .args([&redis.port().to_string(), DEDUP_SCRIPT]);
    if let Some((zookeeper, mariadb)) = others {
        java.arg(zookeeper.port().to_string())
            .arg(format!("jdbc:mariadb://127.0.0.1:{}/shop", mariadb.port()))
            .args([SQL_USER, SQL_PASSWORD, &SQL_CONNECTIONS.to_string()]);
    }
    Remote::start(&mut java)
}

pub fn go(redis: &Server) -> Result<Remote> {
    Remote::start(Command::new(GO).args([&redis.port().to_string(), DEDUP_SCRIPT]))
}

fn classpath() -> Result<String> {
    fs::read_to_string(format!("{JAVA}/classpath"))
        .context("the Java driver is not built: run `make showdown`")
}

/// The JVM and these libraries, with their versions.
pub fn java_versions(libraries: &[&'static str]) -> Result<Vec<String>> {
    let jvm = String::from_utf8(Command::new("java").arg("--version").output()?.stdout)?;
    let mut versions = vec![jvm.split(' ').take(2).collect::<Vec<_>>().join(" ")];
    let classpath = classpath()?;
    for &library in libraries {
        let version = classpath.split(':').find_map(|jar| {
            let file = jar.rsplit('/').next()?.strip_suffix(".jar")?;
            file.strip_prefix(library)?.strip_prefix('-')
        });
        versions.push(format!("{library} {}", version.context(library)?));
    }
    Ok(versions)
}

pub fn go_versions() -> Result<Vec<String>> {
    let built = Command::new("go").args(["version", "-m", GO]).output()?;
    let built = String::from_utf8(built.stdout)?;
    let after = |word: &str| {
        let mut words = built.split_whitespace().skip_while(|w| !w.ends_with(word));
        words.nth(1).context("the Go driver names no versions")
    };
    let library = format!("go-redis {}", after("/go-redis/v9")?);
    Ok(vec![after(":")?.into(), library])
}
