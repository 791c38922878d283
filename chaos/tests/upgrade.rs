//! From the first release to this one under a crowd, by the steps in docs/operating.md.
//! `make test-upgrade` builds the first release, and names its folder in `SECKILL_FIRST_RELEASE`.

use std::fs;
use std::path::{Path, PathBuf};

use seckill_chaos::{Ack, BOOKS, BULKY, Fault, Fleet, SALES, Trial, tool_path};
use tempfile::TempDir;
use testkit::{Server, module_path, wait_until};

/// As `install` does: a new file, not new bytes in the one that the servers have loaded.
fn install(module: &Path, at: &Path) {
    let beside = at.with_extension("new");
    fs::copy(module, &beside).unwrap();
    fs::rename(beside, at).unwrap();
}

/// For each server, whether it has the new module.
fn upgraded(trial: &Trial) -> Vec<bool> {
    let knows_amend =
        |server: &Server| !server.client().ok("COMMAND INFO SECKILL.AMEND")[0].is_null();
    trial.fleet.servers.iter().map(knows_amend).collect()
}

#[test]
fn an_upgrade_under_load_loses_nothing() {
    let old = std::env::var_os("SECKILL_FIRST_RELEASE");
    let old = PathBuf::from(old.expect("make test-upgrade sets SECKILL_FIRST_RELEASE"));
    let folder = TempDir::new().unwrap();
    let module = folder.path().join("libseckill.so");
    install(&old.join("libseckill.so"), &module);

    // Without WAIT, since a pair has no replica to wait for while one of them restarts.
    let mut trial = Trial::of_first_release(Fleet::pair_with(&module), Ack::Reply, 1);
    trial.tool.program = old.join("seckill");
    trial.keep_books();
    let (url, follow) = (
        trial.fleet.url(BULKY),
        format!("sync {} --to {BOOKS}", BULKY.key),
    );
    let mut sync = trial.tool.start(&url, &follow);
    // So the files hold both a snapshot and effects of the first release.
    trial.strike(Fault::Rewrite { preamble: true });
    assert_eq!(upgraded(&trial), [false, false]);

    let mut primary = trial.fleet.servers[0].client();
    primary.ok("BGSAVE");
    wait_until("the backup is taken", || {
        primary.info("persistence", "rdb_bgsave_in_progress") == "0"
    });
    let mut restored = Server::prepare(&["appendonly no"]);
    let backup = trial.fleet.servers[0].dir().join("dump.rdb");
    fs::copy(backup, restored.dir().join("dump.rdb")).unwrap();

    // The tool goes first, and migrates the tables.
    sync.assert_running();
    drop(sync);
    trial.tool.program = tool_path().into();
    let mut sync = trial.tool.start(&url, &follow);

    install(module_path(), &module);
    trial.strike(Fault::RestartReplica);
    assert_eq!(upgraded(&trial), [false, true]);
    trial.strike(Fault::Switchover);
    trial.strike(Fault::RestartReplica);
    assert_eq!(upgraded(&trial), [true, true]);
    // It did not understand its successor, and its log says so. The restart has cured that.
    let deposed = &trial.fleet.servers[0];
    assert!(deposed.log().contains("damaged") && !deposed.log().contains("BUG REPORT"));
    assert_eq!(
        deposed.client().info("seckill", "seckill_damaged_sales"),
        "0"
    );
    fs::write(deposed.dir().join("server.log"), "").unwrap();

    // The sales of the first release now take every new command, and keep what it does.
    trial.modernise();
    trial.strike(Fault::Restart);
    trial.strike(Fault::Switchover);
    wait_until("a sale of the first release is trimmed", || {
        let info = format!("SECKILL.INFO {}", seckill_chaos::SHELF.key);
        trial.fleet.servers[0].client().ok(&info)["trimmed"] != 0
    });
    sync.assert_running();
    drop(sync);
    let (report, _) = trial.finish();
    println!("{report}");
    assert_eq!((report.lost, report.divergences), (0, 0), "{report}");

    restored.launch();
    assert_eq!(restored.client().ok("DBSIZE"), SALES.len());
}
