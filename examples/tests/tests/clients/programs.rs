//! How each example is run, once `make` has built it.

use std::process::Command;
use std::thread;

use seckill_examples::example;

/// For a trial that mostly waits. A failure names its client, as the thread's name.
pub fn side_by_side(clients: &[&str], trial: impl Fn(&str) + Sync) {
    thread::scope(|scope| {
        for client in clients {
            let named = thread::Builder::new().name((*client).into());
            named.spawn_scoped(scope, || trial(client)).unwrap();
        }
    });
}

pub fn program(client: &str, port: u16, cluster: bool) -> Command {
    let folder = example(client.trim_end_matches("/rush"));
    let (binary, script) = match client {
        "spring" | "jedis" => ("java".into(), Some("Buy")),
        "spring/rush" | "jedis/rush" => ("java".into(), Some("Rush")),
        "go-redis" => (folder.join("target/buy"), None),
        "go-redis/rush" => (folder.join("target/rush"), None),
        "phpredis" => ("php".into(), Some("buy.php")),
        "redis-py" => (example(".venv/bin/python"), Some("buy.py")),
        "ioredis" => ("node".into(), Some("buy.js")),
        "ioredis/rush" => ("node".into(), Some("rush.js")),
        "redis-rs" => (example("../target/debug/redis-rs-example"), None),
        other => panic!("no example for {other}"),
    };
    // A client that retries for ever must fail the test, not hang it.
    let mut command = Command::new("timeout");
    command.arg("120").arg(binary).args(script);
    if matches!(script, Some("Buy" | "Rush")) {
        let jars = std::fs::read_to_string(folder.join("target/classpath")).expect("a classpath");
        command.env("CLASSPATH", format!("target/classes:{jars}"));
        // Short runs start sooner without the optimising compiler and its threads.
        let quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";
        command.env("JDK_JAVA_OPTIONS", quick);
    }
    command
        .current_dir(folder)
        .env("REDIS_URL", format!("redis://127.0.0.1:{port}"))
        .env("REDIS_CLUSTER", u8::from(cluster).to_string());
    command
}
