use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use testkit::{Background, Port, Sentinels, Server, output, tool, wait_until};

use crate::example;

/// As in the shipped `redis.conf`, which the kit would otherwise relax.
const SETTINGS: &[&str] = &["appendfsync always"];

/// The sample shop: PHP's web server, `seckill sync`, a sentinel, and a primary with its replica,
/// which stop in this order.
pub struct Shop {
    web: Background,
    pub sync: Background,
    sentinels: Sentinels,
    servers: [Server; 2],
    folder: TempDir,
    port: Port,
    seller_key: String,
}

impl Shop {
    pub fn start() -> Self {
        let primary = Server::with(SETTINGS);
        let replica = primary.replica(SETTINGS);
        let sentinels = Sentinels::watch(&primary, 1);
        // The kit's one second would let a busy machine pass for a dead primary.
        let patience = "down-after-milliseconds 3000";
        let patience = format!("SENTINEL SET {} {patience}", Sentinels::SERVICE);
        sentinels.nodes[0].client().ok(&patience);

        let url = redis_url(&sentinels);
        let folder = TempDir::with_prefix("seckill-shop-").expect("a temporary folder");
        let seller_key =
            output(Command::new("php").args(["-r", "echo bin2hex(random_bytes(16));"]));
        let php = || {
            let mut php = Command::new("php");
            php.current_dir(example("shop"))
                .env("REDIS_URL", &url)
                .env("SHOP_FOLDER", folder.path())
                .env("SHOP_SELLER_KEY", &seller_key);
            php
        };
        // A slow disk can make it hear UNSURE, and it is safe to repeat.
        wait_until("the sales are set up", || {
            php().arg("open.php").status().expect("php runs").success()
        });
        // The first page must find the tables.
        output(sync(&url, folder.path()).arg("--once"));

        let port = Port::reserve();
        let address = format!("127.0.0.1:{}", port.number());
        // -q drops the line for each request, and PHP's errors with it unless they have a file.
        let quiet = ["-q", "-d", "error_log=/dev/stderr"];
        let sessions = format!("session.save_path={}", folder.path().display());
        let site = ["-d", &sessions, "-S", &address, "-t", "public"];
        Self {
            sync: Background::start(&mut sync(&url, folder.path())),
            web: Background::serve(php().args(quiet).args(site), &port),
            sentinels,
            servers: [primary, replica],
            folder,
            port,
            seller_key,
        }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port.number())
    }

    pub fn seller_url(&self) -> String {
        format!("{}#seller={}", self.url(), self.seller_key)
    }

    pub fn redis_url(&self) -> String {
        redis_url(&self.sentinels)
    }

    pub fn database(&self) -> PathBuf {
        database(self.folder.path())
    }

    /// The shop sells without `seckill sync`, which says why if it stops.
    pub fn is_running(&mut self) -> bool {
        self.web.is_running()
            && self.sentinels.nodes[0].is_running()
            && self.servers.iter_mut().any(Server::is_running)
    }

    /// Kills the primary if the seller has asked for that, and brings it back as the replica of its
    /// successor. The request names the server, so one that is sent twice kills once.
    pub fn serve_the_kill_button(&mut self) {
        let request = self.folder.path().join("kill");
        let Ok(address) = fs::read_to_string(&request) else {
            return;
        };
        fs::remove_file(request).expect("the request is removed");
        if self.servers[0].port() != self.sentinels.primary_port() {
            self.servers.reverse();
        }
        let [primary, replica] = &mut self.servers;
        if address != format!("127.0.0.1:{}", primary.port()) {
            return;
        }
        replica.fall_in_step_with(primary);
        wait_until("the sentinel could promote the replica", || {
            self.sentinels.agree_on(primary)
        });
        primary.kill();
        wait_until("the sentinel has promoted the replica", || {
            self.sentinels.primary_port() == replica.port()
        });
        primary.configure(&format!("replicaof 127.0.0.1 {}", replica.port()));
        primary.launch();
    }

    /// Copies what is left to copy, and requires that SQL agrees with every sale.
    pub fn audit(&self) {
        let url = self.redis_url();
        output(sync(&url, self.folder.path()).arg("--once"));
        let database = format!("sqlite:{}", self.database().display());
        let audit = ["audit", "shop:*", "--match", "--against", &database];
        output(Command::new(tool()).args(["--url", &url]).args(audit));
    }
}

fn redis_url(sentinels: &Sentinels) -> String {
    let port = sentinels.nodes[0].port();
    format!("redis+sentinel://127.0.0.1:{port}/{}", Sentinels::SERVICE)
}

fn database(folder: &Path) -> PathBuf {
    folder.join("orders.db")
}

fn sync(url: &str, folder: &Path) -> Command {
    let mut sync = Command::new(tool());
    sync.args(["--url", url, "sync", "shop:*", "--match", "--to"])
        .arg(format!("sqlite:{}", database(folder).display()));
    sync
}
