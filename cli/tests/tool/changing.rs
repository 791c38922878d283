//! The rows of orders that wait, are amended or are partly refunded, also after a loss.

use crate::kit::{Database, Engine, Shop};

on_each_database!(
    a_row_follows_every_change_of_its_order,
    a_lost_change_marks_its_row
);

const ROWS: &str =
    "SELECT order_id, state, qty, revision, forgotten FROM seckill_orders ORDER BY row_no";

fn a_row_follows_every_change_of_its_order(engine: Engine) {
    let steps = "STOCK.SET 9 LIMIT NONE HOLD 1h QUEUE 5
        BUY ann ORDER a QTY 1 DATA first
        AMEND ORDER a QTY 4 DATA second
        CONFIRM ORDER a IFREVISION 2
        REFUND ORDER a QTY 1 ID r1 NORESTOCK
        BUY bob ORDER b QTY 5
        AMEND ORDER b UNTIL 4000000000000
        JOIN cat ORDER c QTY 1
        JOIN dan ORDER d QTY 9
        JOIN eve ORDER e QTY 8
        CANCEL ORDER e
        AMEND ORDER b QTY 4
        REFUND ORDER c EARLY
        QUOTA hall 100
        ACCESS BAN bot";
    // In one batch, and in one for each step.
    for is_stepwise in [false, true] {
        let (database, mut shop) = (Database::new(engine), Shop::with(""));
        for step in steps.lines() {
            let expected = if step.contains("JOIN") {
                "WAITING"
            } else {
                "OK"
            };
            assert_eq!(shop.ask(step), expected, "{step}");
            if is_stepwise {
                shop.sync(&database);
            }
        }
        shop.sync(&database);
        assert_eq!(
            database.query(ROWS),
            [
                "a|confirmed|3|3|0",
                "b|placed|4|2|0",
                "c|refunded|1|1|0",
                "d|waiting|9|1|0",
                "e|cancelled|8|1|0"
            ]
        );
        let cell = |column: &str, id: &str| {
            database
                .query(&format!(
                    "SELECT {column} FROM seckill_orders WHERE order_id = '{id}'"
                ))
                .remove(0)
        };
        assert_eq!(
            cell("data, refunds", "a"),
            r#"second|[{"id":"r1","items":[{"item":null,"qty":1}],"restocked":0,"last":0}]"#
        );
        assert_eq!(cell("expires_at, refunds", "b"), "4000000000000|NULL");
        assert_eq!(
            cell("placed_at", "c"),
            shop.ask("ORDERS ORDER c")[0]["placed_at"].to_string()
        );
        assert_eq!(cell("placed_at", "d"), "NULL");
        assert_eq!(
            database.query("SELECT count(*) FROM seckill_changes"),
            ["5"]
        );
        shop.assert_agrees_with(&database);
    }
}

fn a_lost_change_marks_its_row(engine: Engine) {
    let database = Database::new(engine);
    let mut shop = Shop::with(
        "STOCK.SET 8 LIMIT NONE HOLD 1h QUEUE 5
         BUY ann ORDER a QTY 2
         BUY bob ORDER b QTY 3
         CONFIRM ORDER b
         BUY cat ORDER c QTY 1
         BUY dan ORDER d QTY 2
         AMEND ORDER d UNTIL 4000000000000",
    );
    assert_eq!(shop.ask("JOIN eve ORDER e QTY 2"), "WAITING");
    let lost = "AMEND ORDER a QTY 1\nREFUND ORDER b QTY 1 ID r1\nAMEND ORDER c UNTIL 4000000000000";
    shop.lose(lost, &database);
    shop.sync(&database).tells("the last state of 4 more");
    assert_eq!(
        database.query(ROWS),
        [
            "a|placed|1|2|1",
            "b|confirmed|2|2|1",
            "c|placed|1|1|1",
            "d|placed|2|1|0",
            "e|placed|2|1|1"
        ]
    );
    shop.send(&format!("CONFIG FROZEN NO\n{lost}"));
    shop.sync(&database);
    shop.assert_agrees_with(&database);
}

#[test]
fn after_a_loss_a_row_keeps_the_further_of_two_histories() {
    let (paid, r1) = ("CONFIRM ORDER a", "REFUND ORDER a QTY 1 ID r1");
    for (kept, lost, since, row, refunds) in [
        // What is paid for in the end is what ships.
        ("", "AMEND ORDER a QTY 5", paid, "confirmed|3|1|0", 0),
        (
            "",
            "AMEND ORDER a QTY 5\nCONFIRM ORDER a IFREVISION 2",
            paid,
            "confirmed|5|2|1",
            0,
        ),
        ("", paid, "AMEND ORDER a QTY 5", "confirmed|3|1|1", 0),
        (
            "",
            "AMEND ORDER a QTY 5",
            "AMEND ORDER a QTY 4",
            "placed|4|2|0",
            0,
        ),
        (
            "",
            "AMEND ORDER a QTY 5",
            "CANCEL ORDER a",
            "cancelled|3|1|0",
            0,
        ),
        // A restore lists these.
        (paid, r1, "REFUND ORDER a QTY 1 ID r2", "confirmed|2|2|1", 1),
        (paid, r1, "REFUND ORDER a", "confirmed|2|2|1", 1),
        (paid, "REFUND ORDER a", r1, "refunded|3|1|1", 0),
    ] {
        let database = Database::new(Engine::Sqlite);
        let mut shop = Shop::with(&format!(
            "STOCK.SET 9 LIMIT NONE HOLD 1h\nBUY ann ORDER a QTY 3\n{kept}"
        ));
        shop.lose(lost, &database);
        shop.send(since);
        shop.sync(&database);
        assert_eq!(
            database.query(ROWS),
            [format!("a|{row}")],
            "{lost}, then {since}"
        );
        let length = "SELECT coalesce(json_array_length(refunds), 0) FROM seckill_orders";
        assert_eq!(
            database.query(length),
            [refunds.to_string()],
            "{lost}, then {since}"
        );
    }
}

#[test]
fn an_amended_order_that_is_bought_again_keeps_its_row() {
    let (database, mut shop) = (
        Database::new(Engine::Sqlite),
        Shop::with("STOCK.SET 9 LIMIT NONE HOLD 1h"),
    );
    shop.lose("BUY ann ORDER a\nAMEND ORDER a QTY 2", &database);
    shop.send("BUY ann ORDER a");
    shop.sync(&database);
    assert_eq!(database.query(ROWS), ["a|placed|2|2|1"]);
    shop.restore(&database).exits(0);
    shop.assert_agrees_with(&database);
}

#[test]
fn a_log_that_is_read_again_changes_no_row() {
    let database = Database::new(Engine::Sqlite);
    let shop = Shop::with(
        "STOCK.SET 9 LIMIT NONE HOLD 1h
         BUY ann ORDER a DATA x
         AMEND ORDER a UNTIL 4000000000000 DATA y
         BUY bob ORDER b
         AMEND ORDER b QTY 3
         CONFIRM ORDER b IFREVISION 2
         REFUND ORDER b QTY 1 ID r1
         REFUND ORDER b QTY 2 ID r2
         BUY cat ORDER c QTY 2
         CONFIRM ORDER c
         REFUND ORDER c QTY 1 ID r1",
    );
    shop.sync(&database);
    let before = database.query("SELECT * FROM seckill_orders");
    database.query("UPDATE seckill_sales SET event_cursor = '0'");
    shop.sync(&database);
    assert_eq!(database.query("SELECT * FROM seckill_orders"), before);
}

/// They share their milliseconds, and span several batches.
#[test]
fn one_users_many_unnamed_orders_are_each_read_a_few_times() {
    const ORDERS: usize = 4000;
    let (database, mut shop) = (Database::new(Engine::Postgres), Shop::with("STOCK.SET 1"));
    let lines = ["SECKILL.BUY s ann", "SECKILL.CANCEL s USER ann"].map(String::from);
    shop.client
        .all_ok(lines.into_iter().cycle().take(2 * ORDERS - 1));
    shop.sync(&database);
    database.query("UPDATE seckill_sales SET event_cursor = '0'");
    shop.client.ok("CONFIG RESETSTAT");
    // Its batches are smaller.
    shop.run(&["sync", "s", "--match", "--once", "--to", &database.url])
        .exits(0);
    assert!(
        !shop
            .client
            .text("INFO commandstats")
            .to_lowercase()
            .contains("seckill.orders")
    );
    let read = database.orders_read();
    assert!(
        (ORDERS..5 * ORDERS).contains(&read),
        "{read} rows were read"
    );
    shop.client.ok("DEL s");
    shop.restore(&database).exits(0);
    let rows = "SELECT state, count(*), sum(forgotten) FROM seckill_orders GROUP BY 1 ORDER BY 1";
    assert_eq!(database.query(rows), ["cancelled|3999|0", "placed|1|0"]);
}

#[test]
fn the_manuals_query_finds_all_that_must_ship() {
    let manual = include_str!("../../../docs/database.md");
    let query = manual
        .split("```sql\n")
        .find(|block| block.starts_with("SELECT user_id"))
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    let database = Database::new(Engine::Sqlite);
    let shop = Shop::with(
        "STOCK.SET 9 HOLD 1h
         BUY ann ORDER paid
         CONFIRM ORDER paid
         IMPORT bob ORDER imported CONFIRMED
         BUY cat ORDER unpaid
         IMPORT dan ORDER refunded CONFIRMED
         REFUND ORDER refunded",
    );
    shop.sync(&database);
    let rows = database.query(&query.replace("sale:1111", "s"));
    let ids = rows.iter().map(|row| row.split('|').nth(1).unwrap());
    assert_eq!(ids.collect::<Vec<_>>(), ["paid", "imported"]);
}

#[test]
fn a_lost_refund_is_not_taken_from_the_lines_before_a_lost_amendment() {
    let database = Database::new(Engine::Sqlite);
    let mut shop = Shop::with("STOCK.SET 9 LIMIT 5 HOLD 1h\nBUY ann ORDER a");
    shop.lose(
        "AMEND ORDER a QTY 5\nCONFIRM ORDER a IFREVISION 2\nREFUND ORDER a QTY 1 ID r1",
        &database,
    );
    shop.send("CONFIRM ORDER a");
    shop.sync(&database);
    assert_eq!(database.orders(), ["ann|a|confirmed|4"]);
    shop.restore(&database).exits(0);
    assert_eq!(shop.orders(), ["ann|a|confirmed|4"]);
    shop.assert_agrees_with(&database);
}
