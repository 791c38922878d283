//! A sale in parts, on one server or on a cluster.

use serde_json::Value;
use testkit::{Client, Server, wait_until};

use super::{Ran, Running, run, seckill};

/// Its name is `s`.
pub struct Split {
    pub parts: usize,
    /// It names every node.
    pub url: String,
    ports: Vec<u16>,
}

impl Split {
    pub fn with(nodes: &[Server], rules: &str, stocks: &[i64]) -> Self {
        let ports: Vec<_> = nodes.iter().map(Server::port).collect();
        let hosts: Vec<_> = ports
            .iter()
            .map(|port| format!("127.0.0.1:{port}"))
            .collect();
        let split = Self {
            parts: stocks.len(),
            url: format!("redis://{}", hosts.join(",")),
            ports,
        };
        for (part, stock) in stocks.iter().enumerate() {
            split.send(
                part,
                &format!("CREATE PART {part} PARTS {} {rules}", split.parts),
            );
            split.send(part, &format!("STOCK.SET {stock}"));
        }
        split
    }

    /// The index of the node that has the part, and a connection to it. It waits out a failover.
    pub fn home(&self, part: usize) -> (usize, Client) {
        let mut home = None;
        wait_until("a node has the part", || {
            let clients = self.ports.iter().map(|&port| Client::connect(port).ok());
            home = clients.enumerate().find_map(|(node, client)| {
                let mut client = client?;
                let is_primary = client.call("ROLE").ok()?[0] == "master";
                (is_primary && client.call(&format!("EXISTS s:{part}")).is_ok())
                    .then_some((node, client))
            });
            home.is_some()
        });
        home.unwrap()
    }

    /// The line is a command without `SECKILL.` and the key.
    #[track_caller]
    pub fn ask(&self, part: usize, line: &str) -> Value {
        let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
        let answer = self
            .home(part)
            .1
            .call(&format!("SECKILL.{name} s:{part} {rest}"));
        answer.unwrap_or_else(|error| panic!("{line}: {error}"))
    }

    #[track_caller]
    pub fn send(&self, part: usize, line: &str) {
        assert_eq!(self.ask(part, line), "OK", "{line}");
    }

    pub fn users(&self, part: usize) -> impl Iterator<Item = String> {
        let users = (0..).map(|n| format!("u{n}"));
        users.filter(move |user| crc32fast::hash(user.as_bytes()) as usize % self.parts == part)
    }

    /// The part's `nth` user asks for some units.
    pub fn buy(&self, part: usize, nth: usize, units: i64) -> Value {
        let user = self.users(part).nth(nth).unwrap();
        self.ask(part, &format!("BUY {user} ORDER {user} QTY {units}"))
    }

    /// Asks again for as long as the answer is `PART_EMPTY`.
    pub fn insist(&self, part: usize, nth: usize, units: i64) -> Value {
        let mut answer = Value::Null;
        wait_until("the answer is final", || {
            answer = self.buy(part, nth, units);
            answer != "PART_EMPTY"
        });
        answer
    }

    /// A field of each part's `INFO`.
    pub fn each(&self, field: &str) -> Vec<i64> {
        let read = |part| self.ask(part, "INFO")[field].as_i64().unwrap();
        (0..self.parts).map(read).collect()
    }

    pub fn run(&self, line: &str) -> Ran {
        run(&self.url, &line.split(' ').collect::<Vec<_>>())
    }

    pub fn balancer(&self) -> Running {
        Running::start(seckill(&self.url).args(["balance", "s"]))
    }
}
