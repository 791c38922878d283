//! The sample shop in headless Chromium. The steps are in shop.test.js.

use std::process::Command;

use seckill_examples::{Shop, example, output, tool};

#[test]
fn the_shop_sells_in_a_browser_and_its_database_agrees() {
    let shop = Shop::start();
    let steps = Command::new("node")
        .arg("--test-reporter=spec")
        .arg(example("tests/tests/shop.test.js"))
        .env("SHOP_URL", shop.url())
        .env("REDIS_URL", shop.redis.url())
        .env("SCREENSHOTS", example("../target/screenshots"))
        .status();
    assert!(steps.expect("node runs").success());

    let database = format!("sqlite:{}", shop.database.display());
    let audit = ["audit", "shop", "--against", &database];
    output(
        Command::new(tool())
            .args(["--url", &shop.redis.url()])
            .args(audit),
    );
}
