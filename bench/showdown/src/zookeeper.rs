//! A private ZooKeeper from Debian's package. Dropping it kills the process.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use testkit::{Port, wait_until};

const JAR: &str = "/usr/share/java/zookeeper.jar";

pub struct ZooKeeper {
    process: Child,
    port: Port,
    dir: TempDir,
}

impl ZooKeeper {
    pub fn start() -> Result<Self> {
        let port = Port::reserve();
        let dir = TempDir::with_prefix("seckill-zookeeper-")?;
        let settings = [
            "dataDir=data",
            "clientPortAddress=127.0.0.1",
            &format!("clientPort={}", port.number()),
            // It would listen on port 8080 of every interface.
            "admin.enableServer=false",
            // No other server in the comparison waits for the disk.
            "forceSync=no",
        ];
        fs::write(dir.path().join("zoo.cfg"), settings.join("\n"))?;
        let log = File::create(dir.path().join("log"))?;
        // Not through zkServer.sh, which opens a JMX port.
        let process = Command::new("java")
            .args([
                "-XX:+UseSerialGC",
                "-Dzookeeper.jmx.log4j.disable=true",
                "-cp",
                JAR,
            ])
            .args([
                "org.apache.zookeeper.server.ZooKeeperServerMain",
                "./zoo.cfg",
            ])
            .current_dir(dir.path())
            .stdin(Stdio::null())
            .stderr(log.try_clone()?)
            .stdout(log)
            .spawn()
            .context("cannot run java")?;

        let mut server = Self { process, port, dir };
        wait_until("ZooKeeper answers", || {
            !server.is_running() || server.version().is_ok()
        });
        ensure!(
            server.is_running(),
            "ZooKeeper did not start from {JAR}:\n{}",
            fs::read_to_string(server.dir.path().join("log"))?
        );
        Ok(server)
    }

    fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn version(&self) -> Result<String> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port()))?;
        // A server that is still starting may take the connection and never answer.
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        stream.write_all(b"srvr")?;
        let status = io::read_to_string(stream)?;
        let version = status.strip_prefix("Zookeeper version: ");
        let version = version.and_then(|rest| rest.split(['-', ',']).next());
        Ok(version.context("ZooKeeper is not serving")?.to_owned())
    }
}

impl Drop for ZooKeeper {
    fn drop(&mut self) {
        // Either fails only when the process has ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
