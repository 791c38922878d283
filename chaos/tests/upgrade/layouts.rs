//! From the last release's module in each layout, under the crowd that uses all its rules.

use std::collections::HashMap;
use std::fs;

use seckill_chaos::{BULKY, Cut, DATABASE, Fate, Fault, Fleet, Layout, Record, Trial};
use serde_json::Value;
use testkit::{Server, wait_until};

use crate::{back_up, install, is_upgraded, path};

/// `SENTINEL FAILOVER` lets the old primary sell on for a moment. `SHUTDOWN` first stops the writes
/// and waits for the replicas.
fn shut_down_for_sentinel(fleet: &mut Fleet, primary: usize) {
    let replica = fleet.replicas_of(primary)[0];
    let _ = fleet.servers[primary].client().call("SHUTDOWN");
    wait_until("the replica is promoted", || {
        !fleet.servers[primary].is_running() && fleet.is_primary(replica)
    });
    fleet.servers[primary].kill();
    fleet.servers[primary].configure(&fleet.follow(replica));
    fleet.servers[primary].launch();
}

fn upgrade_with_a_replica(trial: &mut Trial, primary: usize) {
    let replica = trial.fleet.replicas_of(primary)[0];
    let upgraded =
        |trial: &Trial| [primary, replica].map(|it| is_upgraded(&trial.fleet.servers[it]));
    trial.strike(Fault::RestartReplica);
    assert_eq!(upgraded(trial), [false, true]);
    if let Layout::Sentinel { .. } = trial.fleet.layout {
        shut_down_for_sentinel(&mut trial.fleet, primary);
    } else {
        trial.strike(Fault::Switchover);
        // Answers are held from now on, also for a replica of the last release.
        trial.strike(Fault::CutLink(Cut::Silent));
        trial.strike(Fault::RestartReplica);

        // It did not understand its successor, and said so in alarming words.
        let deposed = &trial.fleet.servers[primary];
        let log = deposed.log();
        let restart = log.rfind("is starting").expect("it has started");
        fs::write(deposed.dir().join("server.log"), &log[restart..]).unwrap();
    }
    assert_eq!(upgraded(trial), [true, true]);
    trial.strike(Fault::Failover(Some(Cut::Silent), Fate::Killed));
}

/// Gives what the last release told the buyers and the reader the fields that this one adds.
fn add_new_fields(record: &mut Record) {
    fn add(told: &mut Value, now: &Value) {
        match (told, now) {
            (Value::Object(told), Value::Object(now)) => {
                for (name, now) in now {
                    add(told.entry(name).or_insert(now.clone()), now);
                }
            }
            (Value::Array(told), Value::Array(now)) => {
                (told.iter_mut().zip(now)).for_each(|(told, now)| add(told, now));
            }
            _ => {}
        }
    }
    for sale in &mut record.sales {
        for (seen, now) in sale.followed.iter_mut().flatten().zip(&sale.events) {
            add(seen, now);
        }
        let mut by_number = HashMap::<_, Vec<_>>::new();
        for order in sale.events.iter().filter_map(|event| event.get("order")) {
            by_number.entry(&order["number"]).or_default().push(order);
        }
        let exchanges = (record.history.iter_mut()).filter(|it| it.request.sale == sale.sale);
        for reply in exchanges.flat_map(|it| &mut it.reply) {
            let told = reply.order.clone();
            let is_it = |now: &&Value| {
                let mut completed = told.clone();
                add(&mut completed, now);
                completed == **now
            };
            let mut versions = by_number
                .get(&told["number"])
                .into_iter()
                .flatten()
                .copied();
            if let Some(now) = versions.find(is_it).filter(|now| **now != told) {
                reply.order = now.clone();
                reply.reason.clear();
            }
        }
    }
}

/// Gives a trial that runs the last release, and a server that is ready to start from its backup.
fn begin(layout: Layout) -> (Trial, Server) {
    let mut trial = Trial::begin_plainly(layout, 1);
    // So the files hold both a snapshot and effects of the last release.
    trial.strike(Fault::Rewrite { preamble: true });
    let primary = trial.fleet.owner(BULKY);
    assert!(!is_upgraded(&trial.fleet.servers[primary]));
    let restored = back_up(&trial.fleet.servers[primary]);
    (trial, restored)
}

/// In a cluster, it is one shard's turn while the others run the last release.
fn upgrade((mut trial, mut restored): (Trial, Server)) {
    let (layout, primary) = (trial.fleet.layout, trial.fleet.owner(BULKY));
    if layout == Layout::Single {
        trial.strike(Fault::Restart);
        assert!(is_upgraded(&trial.fleet.servers[primary]));
    } else {
        upgrade_with_a_replica(&mut trial, primary);
    }
    // The last step: the tool, and the new rules.
    trial.use_database();
    trial.crowd().set_plain(false);
    let follow = format!("sync {} --to {DATABASE}", BULKY.key);
    let mut sync = trial.tool.start(&trial.fleet.url(BULKY), &follow);
    trial.strike(Fault::Rewrite { preamble: false });
    sync.assert_running();
    drop(sync);
    let (report, _) = trial.finish_with(add_new_fields);
    println!("{layout:?}: {report}");
    assert_eq!((report.lost, report.divergences), (0, 0), "{report}");

    restored.launch();
    let info = restored.client().ok(&format!("SECKILL.INFO {}", BULKY.key));
    assert_eq!(info["state"], "open");
}

/// One test, since all the servers load the module from one place.
#[test]
fn an_upgrade_under_load_loses_nothing_and_freezes_nothing() {
    let layouts = [
        Layout::Single,
        Layout::Pair,
        Layout::Sentinel { replicas: 1 },
        Layout::Cluster,
    ];
    install(&path("SECKILL_RELEASE").join("libseckill.so"));
    let trials = side_by_side(layouts, begin);
    install(&path("SECKILL_NEW_MODULE"));
    side_by_side(trials, upgrade);
}

fn side_by_side<T: Send, U: Send>(all: [T; 4], work: fn(T) -> U) -> [U; 4] {
    std::thread::scope(|scope| {
        let threads = all.map(|one| scope.spawn(move || work(one)));
        threads.map(|thread| thread.join().expect("the trial passes"))
    })
}
