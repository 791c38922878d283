//! The sample shop in headless browsers. The steps are in the scripts beside this file.

use std::process::Command;
use std::thread;
use std::time::Duration;

use seckill_examples::{Shop, example};

fn sells_and_its_database_agrees(script: &str) {
    let mut shop = Shop::start();
    let mut node = Command::new("node");
    node.arg("--test-reporter=spec")
        .arg(example("tests/tests").join(script))
        .env("SELLER_URL", shop.seller_url())
        .env("SHOP_DATABASE", shop.database())
        .env("REDIS_URL", shop.redis_url())
        .env("SYNC_PID", shop.sync.pid().to_string())
        .env("SCREENSHOTS", example("../target/screenshots"));
    let steps = thread::spawn(move || node.status().expect("node runs"));
    while !steps.is_finished() {
        shop.serve_the_kill_button();
        thread::sleep(Duration::from_millis(20));
    }
    assert!(steps.join().expect("node has run").success());
    shop.audit();
}

#[test]
fn in_chromium() {
    sells_and_its_database_agrees("shop.test.js");
}

#[test]
fn in_firefox() {
    sells_and_its_database_agrees("shop.firefox.js");
}
