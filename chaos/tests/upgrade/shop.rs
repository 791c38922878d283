//! A shop that runs the module and the tool of any release, and uses only what the first one had.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use seckill_chaos::{DATABASE, Tool, tool_path};
use testkit::{Client, PATIENCE, Server, wait_until};

use crate::{back_up, install, is_upgraded, path};

const STOCK: u64 = 1_000_000;
const BUYERS: usize = 8;
const THINK: Duration = Duration::from_millis(10);

#[derive(Default)]
struct Crowd {
    ports: Vec<u16>,
    /// Each order's state, as its buyer was told.
    told: Mutex<BTreeMap<String, &'static str>>,
    leaves: AtomicBool,
}

/// Sends the crowd home, also when a step fails.
struct Closing<'a>(&'a Crowd);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.leaves.store(true, Relaxed);
    }
}

impl Crowd {
    /// Tries the servers in turn until one answers in a word.
    fn ask(&self, line: &str) -> String {
        let began = Instant::now();
        loop {
            for &port in &self.ports {
                match Client::connect(port).map(|mut client| client.call(line)) {
                    Ok(Ok(word)) => return word.as_str().expect("a word").to_owned(),
                    failure => assert!(began.elapsed() < PATIENCE, "{line}: {failure:?}"),
                }
            }
            sleep(THINK);
        }
    }

    fn shop(&self, buyer: usize) {
        for serial in (0..).take_while(|_| !self.leaves.load(Relaxed)) {
            let id = format!("o{buyer}-{serial}");
            let answer = self.ask(&format!("SECKILL.BUY s user-{id} ORDER {id}"));
            assert_eq!(answer, "OK", "{id}");
            let (command, state) = [("CONFIRM", "confirmed"), ("CANCEL", "cancelled")][serial % 2];
            let answer = self.ask(&format!("SECKILL.{command} s ORDER {id}"));
            assert_eq!(answer, "OK", "{command} {id}");
            self.told.lock().unwrap().insert(id, state);
            sleep(THINK);
        }
    }

    fn await_more_orders(&self) {
        let count = || self.told.lock().unwrap().len();
        let goal = count() + 200;
        wait_until("the crowd has bought more", || count() >= goal);
    }
}

fn is_primary(server: &Server) -> bool {
    server.client().info("replication", "role") == "master"
}

fn restart_as_replica(server: &mut Server, primary: &Server) {
    server.configure(&format!("replicaof 127.0.0.1 {}", primary.port()));
    server.restart();
    server.fall_in_step_with(primary);
    assert!(is_upgraded(server));
}

fn upgrade(settings: &[&str]) {
    let (release, new_tool) = (path("SECKILL_RELEASE"), tool_path().to_owned());
    install(&release.join("libseckill.so"));
    let mut first = Server::with(settings);
    let mut second = first.replica(settings);
    assert!(!is_upgraded(&first) && !is_upgraded(&second));
    first
        .client()
        .ok(&format!("SECKILL.STOCK.SET s {STOCK} HOLD 1h"));
    let mut tool = Tool::new(&release.join("seckill"));
    let sync = format!("sync s --to {DATABASE}");
    let crowd = &Crowd {
        ports: vec![first.port(), second.port()],
        ..Crowd::default()
    };

    scope(|scope| {
        let _closing = Closing(crowd);
        for buyer in 0..BUYERS {
            scope.spawn(move || crowd.shop(buyer));
        }
        crowd.await_more_orders();
        tool.run(&first.url(), &format!("{sync} --once"));
        let mut old_sync = tool.start(&first.url(), &sync);
        crowd.await_more_orders();
        old_sync.assert_running();

        drop(old_sync);
        let mut way_back = back_up(&first);
        way_back.launch();
        assert_eq!(way_back.client().ok("SECKILL.INFO s")["state"], "open");
        install(&path("SECKILL_NEW_MODULE"));
        restart_as_replica(&mut second, &first);
        crowd.await_more_orders();
        first.client().ok("FAILOVER");
        wait_until("the replica has taken over", || is_primary(&second));
        crowd.await_more_orders();
        restart_as_replica(&mut first, &second);
        tool.program = new_tool;
        tool.run(&second.url(), &format!("{sync} --once"));
        let mut new_sync = tool.start(&second.url(), &sync);
        crowd.await_more_orders();
        new_sync.assert_running();
        drop(new_sync);

        // The server that ran the old module longest must be fit to take over.
        second.kill();
        first.client().ok("REPLICAOF NO ONE");
        crowd.await_more_orders();
    });

    let (mut client, told) = (first.client(), crowd.told.lock().unwrap());
    for (id, state) in told.iter() {
        let orders = client.ok(&format!("SECKILL.ORDERS s ORDER {id}"));
        assert_eq!(orders[0]["state"], *state, "{id}");
    }
    let paid = told.values().filter(|state| **state == "confirmed").count() as u64;
    assert_eq!(client.ok("SECKILL.STOCK.GET s"), (STOCK - paid).to_string());
    tool.run(&first.url(), &format!("{sync} --once"));
    tool.run(&first.url(), &format!("audit s --against {DATABASE}"));
    println!(
        "{release:?}, {settings:?}: {} orders, none lost",
        told.len()
    );
}

#[test]
fn a_shop_upgrades_its_module_its_tool_and_its_tables() {
    upgrade(&["appendfsync always"]);
    upgrade(&["appendonly no", "save 3600 1"]);
}
