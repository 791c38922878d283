//! `list`, `watch`, progress, and users' text on a terminal.

use std::process::Command;

use crate::kit::{Database, Engine, Running, Shop};

/// Sets the title, starts a control sequence, and turns the line around.
const HOSTILE: [&str; 3] = ["\u{1b}]0;x\u{7}", "\u{9b}", "\u{202e}"];

/// Runs the tool on a terminal of 80 by 24, which `script` provides.
fn on_a_terminal(shop: &Shop, arguments: &str) -> Running {
    let line = format!("stty cols 80 rows 24; exec \"$SECKILL\" {arguments}");
    let mut script = Command::new("script");
    script
        .args([
            "--quiet",
            "--flush",
            "--return",
            "--command",
            &line,
            "/dev/null",
        ])
        .envs([
            ("SECKILL", env!("CARGO_BIN_EXE_seckill")),
            ("SHELL", "/bin/sh"),
            ("TERM", "xterm"),
        ])
        .env("REDIS_URL", shop.server.url());
    Running::start(&mut script)
}

#[test]
fn list_lines_up_the_sales_and_nothing_else() {
    let mut shop = Shop::with("STOCK.SET 100 HOLD 1h");
    shop.sell(0..3);
    shop.client.ok("SECKILL.CREATE 双十一 PAUSED YES");
    shop.client.ok("SET other 1");
    assert_eq!(
        shop.run(&["list"]).exits(0).lines(),
        [
            "SALE    STATE   ITEMS  TOTAL  AVAILABLE  HELD  SOLD  ORDERS",
            "s       open        1    100         97     1     2       3",
            "双十一  paused      0      0          0     0     0       0",
        ]
    );
}

#[test]
fn watch_in_a_pipe_prints_one_plain_frame() {
    let shop = Shop::with(
        "CREATE LIMIT NONE HOLD 1h
         STOCK.SET 10 ITEM tea
         STOCK.SET 4 ITEM สินค้า
         BUY ann ORDER a ITEM tea 5
         CONFIRM ORDER a
         BUY bob ITEM tea 1",
    );
    let frame = shop.run(&["watch", "s"]).exits(0).never_shows("\u{1b}");
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let lines: Vec<_> = frame.stdout.lines().map(words).collect();
    assert_eq!(lines[0], "s open 2 orders, 2 buyers");
    assert_eq!(
        lines[3..7],
        [
            "ITEM SOLD HELD AVAILABLE TOTAL",
            "tea ■■■■■■■■■■□□········ 5 1 4 10",
            "สินค้า ···················· 0 0 4 4",
            "all 2 items ■■■■■■■□············ 5 1 8 14",
        ]
    );
    assert!(lines[9].ends_with("placed bob 1 × tea"), "{lines:#?}");
    assert!(lines[10].ends_with("confirmed ann a 5 × tea"), "{lines:#?}");
}

#[test]
fn watch_shows_the_latest_orders_while_a_long_log_is_being_read() {
    let mut shop = Shop::with("STOCK.SET 100000");
    shop.sell(0..15_000);
    shop.run(&["watch", "s"])
        .exits(0)
        .prints("LATEST ORDERS")
        .prints("u14999");
}

#[test]
fn watch_keeps_up_with_a_sale_and_outlives_its_server() {
    let mut shop = Shop::with("STOCK.SET 5");
    let mut watch = on_a_terminal(&shop, "watch s");
    watch.until_it_says("orders/s");
    shop.send("BUY newcomer");
    watch.until_it_says("newcomer");
    shop.server.shut_down();
    watch.until_it_says("not live");
    shop.crash();
    shop.send("BUY latecomer");
    watch.until_it_says("latecomer");
}

#[test]
fn long_work_shows_its_progress_on_a_terminal() {
    let (mut shop, database) = (Shop::with("STOCK.SET 5000"), Database::new(Engine::Sqlite));
    shop.sell(0..1000);
    on_a_terminal(&shop, &format!("sync s --to {}", database.url)).until_it_says("1,502/1,502");
    let audit = on_a_terminal(&shop, "audit s").finish();
    audit.exits(0).prints("reading the log").prints("Clean");
}

#[test]
fn users_text_never_steers_the_terminal() {
    let (mut shop, database) = (Shop::with("CREATE"), Database::new(Engine::Sqlite));
    let (text, id) = (HOSTILE.concat(), format!("a{}b", HOSTILE[2]));
    shop.client.call_args(&["SECKILL.CREATE", &text]).unwrap();
    shop.send(&format!("STOCK.SET 5 ITEM {id}"));
    shop.buy(&[&id, "ORDER", &id, "ITEM", &id, "1", "DATA", &text]);
    shop.sync(&database);
    database.query("UPDATE seckill_orders SET data = 'other'");
    let finish = |arguments| on_a_terminal(&shop, arguments).finish();
    for ran in [
        shop.run(&["list"]).exits(0),
        shop.run(&["watch", "s"]).exits(0),
        shop.audit(&database).exits(1),
        shop.run(&["audit", &format!("no{text}")]).exits(2),
        shop.run(&[&text]).exits(2),
        shop.feed("load", format!("item,total,{text}\n{text},{text}"), &[])
            .exits(2),
        finish("export s").exits(0),
        finish("export s --format jsonl").exits(0),
    ] {
        assert!(
            ran.stdout.contains("\\u{202e}") || ran.stderr.contains("\\u{202e}"),
            "{ran:?}"
        );
        HOSTILE.iter().fold(ran, |ran, text| ran.never_shows(text));
    }
    shop.run(&["export", "s"]).prints(&text);
}
