//! The sample shop in headless Chromium, or its main path in the Firefox that `FIREFOX` names. The
//! steps are in shop.test.js.

use std::process::Command;

use seckill_examples::{Shop, example};

#[test]
fn the_shop_sells_in_a_browser_and_its_database_agrees() {
    let shop = Shop::start();
    let steps = Command::new("node")
        .arg("--test-reporter=spec")
        .args(std::env::var_os("FIREFOX").map(|_| "--test-name-pattern=^main path"))
        .arg(example("tests/tests/shop.test.js"))
        .env("SHOP_URL", shop.url())
        .env("SHOP_DATABASE", &shop.database)
        .env("REDIS_URL", shop.redis.url())
        .env("REDIS_PID", shop.redis.pid().to_string())
        .env("SCREENSHOTS", example("../target/screenshots"))
        .status();
    assert!(steps.expect("node runs").success());
    shop.audit();
}
