//! Each client's example on real servers, and the claims of docs/clients.md about them.

mod batchers;
mod programs;
mod wire;

use std::process::Command;

use programs::program;
use seckill_examples::{example, output};
use serde_json::json;
use testkit::{Cluster, Port, Server};
use wire::{Cut, LossyProxy, Monitor};

const CLIENTS: [&str; 7] = [
    "spring", "jedis", "go-redis", "phpredis", "redis-py", "ioredis", "redis-rs",
];

const STORY: &str = "\
mei has order-1
mei has order-1
raj is refused: ALL_HELD
order-1 is paid
event 1: rules
event 2: item
event 3: placed
event 4: confirmed
sale:tv:7
sale:tv:0
sale:tv:11
";

/// The user, id and state of each order. Deletes the sale, for the next client.
fn take_orders(server: &Server) -> serde_json::Value {
    let mut redis = server.client();
    let orders = redis.ok("SECKILL.ORDERS sale:phone");
    redis.ok("DEL sale:phone");
    let orders = orders.as_array().expect("the sale exists").iter();
    orders
        .map(|order| json!([order["user"], order["id"], order["state"]]))
        .collect()
}

fn tells_the_story(client: &str, mut program: Command, owner: &Server) {
    let mut monitor = Monitor::attach(owner);
    assert_eq!(output(&mut program), STORY, "{client}");
    assert!(monitor.wait_follows_confirm(), "{client}");
    let paid = json!([["mei", "order-1", "confirmed"]]);
    assert_eq!(take_orders(owner), paid, "{client}");
}

#[test]
fn each_client_sells_on_a_primary_with_a_replica() {
    let primary = Server::start();
    let _replica = primary.replica(&[]);
    for client in CLIENTS {
        tells_the_story(client, program(client, primary.port(), false, 1), &primary);
    }
}

/// The other tests hold each client to the story, and this one holds the story to the module.
#[test]
fn the_clients_name_the_one_part_that_takes_each_user() {
    let server = Server::start();
    let mut redis = server.client();
    let keys: Vec<_> = (0..12).map(|part| format!("sale:tv:{part}")).collect();
    for (part, key) in keys.iter().enumerate() {
        redis.ok(&format!("SECKILL.CREATE {key} PART {part} PARTS 12"));
        redis.ok(&format!("SECKILL.STOCK.SET {key} 3"));
    }
    let mut sellers = Vec::new();
    for user in ["mei", "小明", "🎉"] {
        for key in &keys {
            match redis.call(&format!("SECKILL.BUY {key} {user}")).unwrap() {
                answer if answer == "OK" => sellers.push(key.as_str()),
                answer => assert_eq!(answer, "WRONG_PART"),
            }
        }
    }
    let named = STORY.lines().filter(|line| line.starts_with("sale:tv:"));
    assert_eq!(sellers, named.collect::<Vec<_>>());
}

#[test]
fn each_client_goes_straight_to_the_right_node_of_a_cluster() {
    let cluster = Cluster::start(3, 0, &[]);
    let (owner, others): (Vec<_>, Vec<_>) =
        (cluster.nodes.iter()).partition(|node| node.client().call("TYPE sale:phone").is_ok());
    for client in CLIENTS {
        for node in &others {
            node.client().ok("CONFIG RESETSTAT");
        }
        tells_the_story(client, program(client, others[0].port(), true, 0), owner[0]);
        for node in &others {
            let redirects = node.client().info("errorstats", "errorstat_MOVED");
            assert_eq!(redirects, "", "{client}");
        }
    }
}

#[test]
fn the_cluster_client_of_redis_py_needs_the_aliases() {
    let cluster = Cluster::start(1, 0, &[]);
    let python = |commands: &[&str]| {
        let script = "import sys, redis
client = redis.RedisCluster.from_url(sys.argv[1], decode_responses=True)
for line in sys.argv[2:]: print(client.execute_command(*line.split()))";
        let mut python = Command::new(example(".venv/bin/python"));
        python
            .args(["-c", script, &cluster.nodes[0].url()])
            .args(commands);
        python
    };
    let aliases = [
        "SECKILL.SETSTOCK s 5",
        "SECKILL.ADDSTOCK s 2",
        "SECKILL.GETSTOCK s",
    ];
    assert_eq!(output(&mut python(&aliases)), "OK\nOK\n7\n");
    let refusal = python(&["SECKILL.STOCK.GET s"]).output().unwrap().stderr;
    let refusal = String::from_utf8_lossy(&refusal);
    assert!(
        refusal.contains("Wrong command or module name"),
        "{refusal}"
    );
}

#[test]
fn no_client_calls_an_order_paid_that_no_replica_has() {
    let alone = Server::start();
    for client in CLIENTS {
        let ran = program(client, alone.port(), false, 1).output().unwrap();
        let said = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
        assert!(!ran.status.success(), "{client}: {said}");
        assert!(said.contains("not replicated yet"), "{client}: {said}");
        assert!(!said.contains("order-1 is paid"), "{client}: {said}");
        alone.client().ok("DEL sale:phone");
    }
}

/// Breaks each client's connection twice. Returns those that resend a `BUY` whose reply is lost;
/// the others fail, with the order placed.
fn survive_cuts(server: &Server, port: &Port, cluster: bool) -> Vec<&'static str> {
    let proxy = LossyProxy::start(port, server);
    let finishes_despite = |client: &str, cut| {
        proxy.plan(cut);
        let ran = program(client, port.number(), cluster, 0).output().unwrap();
        assert!(proxy.has_cut(), "{client}: {ran:?}");
        let (finished, said) = (ran.status.success(), String::from_utf8_lossy(&ran.stdout));
        assert!(STORY.starts_with(&*said), "{client}: {said}");
        assert_eq!(said.contains("is paid"), finished, "{client}");
        let state = match (cut, finished) {
            (Cut::AfterBuy, false) => "placed",
            _ => "confirmed",
        };
        let one_order = json!([["mei", "order-1", state]]);
        assert_eq!(take_orders(server), one_order, "{client}");
        finished
    };

    for client in CLIENTS {
        let mut monitor = Monitor::attach(server);
        if finishes_despite(client, Cut::BeforeWait) {
            assert!(
                monitor.wait_follows_confirm(),
                "{client} trusts a lone WAIT"
            );
        }
    }
    let resends = |client: &&str| finishes_despite(client, Cut::AfterBuy);
    CLIENTS.into_iter().filter(resends).collect()
}

#[test]
fn a_broken_connection_takes_stock_once_and_fakes_no_wait() {
    let resenders = survive_cuts(&Server::start(), &Port::reserve(), false);
    assert_eq!(resenders, ["spring", "go-redis", "ioredis"]);
}

#[test]
fn the_same_holds_on_a_cluster() {
    let port = Port::reserve();
    let announce = format!("cluster-announce-port {}", port.number());
    let cluster = Cluster::start(1, 0, &["cluster-announce-ip 127.0.0.1", &announce]);
    let resenders = survive_cuts(&cluster.nodes[0], &port, true);
    let all_but_php: Vec<_> = CLIENTS.into_iter().filter(|c| *c != "phpredis").collect();
    assert_eq!(resenders, all_but_php);
}
