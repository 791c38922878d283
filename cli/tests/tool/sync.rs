//! What `sync` writes.

use testkit::SQL_PASSWORD;

use crate::kit::{Database, Engine, Running, Shop, seckill};

on_each_database!(
    every_kind_of_event_reaches_its_row,
    ids_compare_byte_for_byte,
    the_largest_orders_and_any_data_fit,
    copies_that_start_together_write_each_order_once,
    a_cursor_set_back_brings_deleted_rows_back,
);

fn every_kind_of_event_reaches_its_row(engine: Engine) {
    let database = Database::new(engine);
    let mut shop = Shop::with(
        "CREATE LIMIT NONE HOLD 1h
         STOCK.SET 10 ITEM tea
         STOCK.SET 10 ITEM cup
         BUY ann ORDER a ITEM cup 1 ITEM tea 2 DATA gift
         BUY bob ITEM tea 1
         BUY cat ORDER c ITEM tea 1
         BUY dan ORDER d ITEM tea 1",
    );
    let first = shop.sync(&database);
    assert_eq!(
        first.stdout,
        "Synced 7 events. The database has \"s\" up to event 7.\n"
    );
    assert_eq!(first.stderr, "", "a pipe gets no progress");

    shop.send("CONFIRM USER bob\nCANCEL ORDER c\nCONFIRM ORDER d\nREFUND ORDER d\nCANCEL ORDER v");
    shop.let_expire("eve ORDER e ITEM cup 1");
    shop.send("IMPORT fay ORDER f ITEM cup 1 CONFIRMED");
    shop.sync(&database);
    shop.sync(&database).prints("Synced 0 events");
    assert_eq!(
        database.query(
            "SELECT sale, row_no, user_id, order_id, state, qty, imported, data, forgotten \
             FROM seckill_orders ORDER BY row_no"
        ),
        [
            "s|1|ann|a|placed|3|0|gift|0",
            "s|2|bob|NULL|confirmed|1|0|NULL|0",
            "s|3|cat|c|cancelled|1|0|NULL|0",
            "s|4|dan|d|refunded|1|0|NULL|0",
            "s|5|eve|e|expired|1|0|NULL|0",
            "s|6|fay|f|confirmed|1|1|NULL|0",
        ]
    );
    let placed_at = &shop.ask("ORDERS ORDER a")[0]["placed_at"];
    assert_eq!(
        database.query(
            "SELECT items, placed_at, expires_at - placed_at FROM seckill_orders WHERE row_no = 1"
        ),
        [format!(
            r#"[{{"item":"tea","qty":2}},{{"item":"cup","qty":1}}]|{placed_at}|3600000"#
        )]
    );
    assert_eq!(
        database.query("SELECT order_id FROM seckill_voided_ids"),
        ["v"]
    );
    shop.assert_agrees_with(&database);
}

fn ids_compare_byte_for_byte(engine: Engine) {
    let database = Database::new(engine);
    let mut shop = Shop::with("STOCK.SET 100");
    let ids = [
        "007",
        "7",
        "7.0",
        "bob",
        "Bob",
        "bob ",
        " bob",
        "小明",
        "😀",
        "😁",
        "é",
        "e\u{301}",
        "e",
        "NULL ",
        "a?b",
        "x'); DROP TABLE seckill_orders; --",
    ];
    for id in ids {
        shop.buy(&[id, "ORDER", id]);
    }
    shop.sync(&database);
    for id in ids {
        let text = id.replace('\'', "''");
        for column in ["user_id", "order_id"] {
            let sql = format!("SELECT {column} FROM seckill_orders WHERE {column} = '{text}'");
            assert_eq!(database.query(&sql), [id]);
        }
    }
    // A lost order is looked up by its id when it comes back.
    shop.client.ok("DEL s");
    shop.restore(&database).exits(0);
    shop.assert_agrees_with(&database);

    for key in ["S", "s "] {
        shop.client
            .call_args(&["SECKILL.STOCK.SET", key, "1"])
            .unwrap();
        shop.client
            .call_args(&["SECKILL.BUY", key, "other"])
            .unwrap();
        shop.run(&["sync", key, "--to", &database.url, "--once"])
            .exits(0);
        let sql = format!("SELECT user_id FROM seckill_orders WHERE sale = '{key}'");
        assert_eq!(database.query(&sql), ["other"]);
    }
    shop.audit(&database).exits(0);
}

fn the_largest_orders_and_any_data_fit(engine: Engine) {
    let database = Database::new(engine);
    let mut shop = Shop::with("CREATE LIMIT NONE");
    let longest = "😀".repeat(64);
    let mut purchase = format!("BUY {longest} ORDER {longest} DATA {}", "字".repeat(341));
    for item in 0..100 {
        shop.send(&format!("STOCK.SET 1000000000 ITEM {item:\\>256}"));
        purchase += &format!(" ITEM {item:\\>256} 1000000000");
    }
    shop.send(&purchase);
    shop.send("STOCK.SET 9 ITEM tea");
    let data = ["", "nul\0byte", "two\r\nlines\t\\ '\""];
    for (user, data) in ["a", "b", "c"].into_iter().zip(data) {
        shop.buy(&[user, "ITEM", "tea", "1", "DATA", data]);
    }
    shop.sync(&database);
    assert_eq!(
        database.query("SELECT data FROM seckill_orders WHERE row_no > 1 ORDER BY row_no"),
        [data[0], "nul\u{FFFD}byte", data[2]]
    );
    shop.client.ok("DEL s");
    shop.restore(&database).exits(0);
    for (user, data) in ["a", "b", "c"].into_iter().zip(data) {
        assert_eq!(shop.ask(&format!("ORDERS USER {user}"))[0]["data"], data);
    }
    shop.assert_agrees_with(&database);
}

fn copies_that_start_together_write_each_order_once(engine: Engine) {
    let database = Database::new(engine);
    let mut shop = Shop::with("STOCK.SET 1000000 HOLD 1h");
    let mut copies = [(); 3].map(|()| shop.follow(&database));
    shop.while_selling(|| copies[0].until("many batches are in", || database.seq() > 1500));
    let events = shop.events();
    copies[0].until("all is in", || database.seq() == events);
    for copy in &mut copies {
        assert_eq!(copy.so_far().never_shows(SQL_PASSWORD).code, None);
    }
    shop.assert_agrees_with(&database);
}

fn a_cursor_set_back_brings_deleted_rows_back(engine: Engine) {
    let database = Database::new(engine);
    let mut shop = Shop::with("STOCK.SET 5\nBUY ann ORDER a\nBUY bob\nCANCEL USER bob");
    let first = shop.ask("ORDERS USER bob")[0]["placed_at"]
        .as_u64()
        .unwrap();
    testkit::wait_until("the clock has moved", || testkit::now_ms() > first);
    shop.send("BUY bob\nCONFIRM USER bob NUMBER 3\nCANCEL ORDER v");
    shop.sync(&database);
    database.query("DELETE FROM seckill_orders WHERE row_no <= 2");
    shop.audit(&database).exits(1);

    database.query("UPDATE seckill_sales SET event_cursor = '0' WHERE sale = 's'");
    shop.sync(&database).never_shows("DIVERGED");
    assert_eq!(shop.ask("INFO")["state"], "open");
    shop.assert_agrees_with(&database);
}

#[test]
fn the_database_may_be_named_by_the_environment() {
    let database = Database::new(Engine::Sqlite);
    let shop = Shop::with("STOCK.SET 5\nBUY ann");
    let run = |arguments: &[&str]| {
        let mut command = seckill(&shop.server.url());
        Running::start(
            command
                .env("SECKILL_DATABASE_URL", &database.url)
                .args(arguments),
        )
        .finish()
    };
    run(&["sync", "s", "--once"]).exits(0);
    run(&["audit", "s"])
        .exits(0)
        .prints("and the database agree");
    run(&["restore", "s"]).exits(0).prints("Restored 0 orders");
}

/// The statistics then say that the new sale has no rows, which makes any index look free.
#[test]
fn postgres_does_not_scan_a_sale_that_is_newer_than_its_statistics() {
    const ORDERS: usize = 1000;
    let (database, mut shop) = (
        Database::new(Engine::Postgres),
        Shop::with("STOCK.SET 9999"),
    );
    shop.sell(0..ORDERS);
    shop.client.ok("COPY s earlier");
    shop.run(&["sync", "earlier", "--to", &database.url, "--once"])
        .exits(0);
    database.query("ALTER TABLE seckill_orders SET (autovacuum_enabled = off)");
    database.query("ANALYZE seckill_orders");
    shop.sync(&database);
    shop.client
        .all_ok((0..ORDERS).map(|n| format!("SECKILL.CONFIRM s ORDER o{n}")));
    shop.sync(&database);
    shop.client.ok("DEL s");
    shop.restore(&database).exits(0);

    let read = database.orders_read();
    assert!(
        (ORDERS..30 * ORDERS).contains(&read),
        "{read} rows were read"
    );
}
