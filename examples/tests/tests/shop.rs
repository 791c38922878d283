//! The sample shop in headless browsers. The steps are in the scripts beside this file.

use std::process::Command;

use seckill_examples::{Shop, example};

fn sells_and_its_database_agrees(script: &str) {
    let shop = Shop::start();
    let steps = Command::new("node")
        .arg("--test-reporter=spec")
        .arg(example("tests/tests").join(script))
        .env("SHOP_URL", shop.url())
        .env("SHOP_DATABASE", &shop.database)
        .env("REDIS_URL", shop.redis.url())
        .env("REDIS_PID", shop.redis.pid().to_string())
        .env("SCREENSHOTS", example("../target/screenshots"))
        .status();
    assert!(steps.expect("node runs").success());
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
