//! From an earlier release to this one under a crowd, by the steps in CHANGELOG.md. `make test-upgrade`
//! and `make upgrades` build the release, set the variables that are read here, and run one test at a time.

mod layouts;
mod shop;

use std::fs;
use std::path::{Path, PathBuf};

use testkit::{Server, module_path, wait_until};

fn path(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("make test-upgrade sets {variable}"))
        .into()
}

/// As `install` does: a new file, not new bytes in the one that the servers have loaded.
fn install(module: &Path) {
    let beside = module_path().with_extension("new");
    fs::copy(module, &beside).unwrap();
    fs::rename(beside, module_path()).unwrap();
}

fn is_upgraded(server: &Server) -> bool {
    !(server.client().info("seckill", "seckill_held_replies")).is_empty()
}

/// Gives a server that is ready to start from the backup.
fn back_up(server: &Server) -> Server {
    let mut client = server.client();
    wait_until("the backup has begun", || client.call("BGSAVE").is_ok());
    wait_until("the backup is taken", || {
        client.info("persistence", "rdb_bgsave_in_progress") == "0"
    });
    let restored = Server::prepare(&["appendonly no", "save 3600 1"]);
    let [from, to] = [server, &restored].map(|it| it.dir().join("dump.rdb"));
    fs::copy(from, to).unwrap();
    restored
}
