//! The tables are a promise. `fixtures/schema-N` holds them as version N makes them, with a sale
//! that has lost its last events. Every later version must open each, so they never change.

use testkit::{MariaDb, SQL_PASSWORD, SQL_USER};

use crate::kit::{Database, Engine, Shop};
use crate::statements::{Own, manual};

on_each_database!(
    tables_of_version_1_are_carried_on,
    a_migration_from_version_1_is_finished_from_wherever_a_kill_leaves_it,
    a_migration_from_version_2_is_finished_from_wherever_a_kill_leaves_it,
    tables_of_version_2_are_carried_on,
    tables_of_version_3_are_carried_on,
    tables_of_a_later_version_are_left_alone,
    what_version_2_said_by_special_values_is_kept,
    a_column_that_the_shop_adds_is_kept,
    a_migration_takes_no_column_from_the_shop,
);

fn fixture(version: u32, name: &str) -> Vec<u8> {
    let path = format!("cli/tests/fixtures/schema-{version}/{name}");
    std::fs::read(testkit::repository().join(path)).unwrap()
}

/// The tables with their rows, and the sale that they are of.
fn release(version: u32, engine: Engine) -> (Database, Shop) {
    let (database, mut shop) = (Database::new(engine), Shop::with(""));
    put_release(version, engine, &database, &mut shop);
    (database, shop)
}

fn put_release(version: u32, engine: Engine, database: &Database, shop: &mut Shop) {
    let tables = match engine {
        Engine::Sqlite => "sqlite.sql",
        Engine::MariaDb => "mariadb.sql",
        Engine::Postgres => "postgres.sql",
    };
    let script = [fixture(version, tables), fixture(version, "rows.sql")].concat();
    let mut script = String::from_utf8(script).unwrap();
    if MariaDb::is_mysql() {
        script = script.replace("utf8mb4_nopad_bin", "utf8mb4_0900_bin");
    }
    for statement in script.split_terminator(";\n") {
        database.query(statement);
    }
    shop.client
        .restore("s", &fixture(version, "sale.dump"))
        .unwrap();
}

/// Every column and index.
fn describe(database: &Database, engine: Engine) -> Vec<String> {
    let questions = match engine {
        Engine::Sqlite => [
            "SELECT t.name, c.name, c.type, c.\"notnull\", c.dflt_value, c.pk, c.hidden FROM sqlite_master t, pragma_table_xinfo(t.name) c WHERE t.type = 'table' ORDER BY 1, 2",
            "SELECT sql FROM sqlite_master WHERE type = 'index' ORDER BY name",
        ],
        Engine::MariaDb => [
            "SELECT table_name, column_name, column_type, is_nullable, column_default, collation_name, generation_expression \
             FROM information_schema.columns WHERE table_schema = DATABASE() ORDER BY 1, 2",
            "SELECT table_name, index_name, seq_in_index, column_name \
             FROM information_schema.statistics WHERE table_schema = DATABASE() ORDER BY 1, 2, 3",
        ],
        Engine::Postgres => [
            "SELECT table_name, column_name, data_type, is_nullable, column_default, collation_name, generation_expression \
             FROM information_schema.columns WHERE table_schema = 'public' ORDER BY 1, 2",
            "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1",
        ],
    };
    let questions = questions
        .iter()
        .chain(&["SELECT MAX(version) FROM seckill_schema"]);
    // A migration leaves the columns that the tool no longer uses, so the others' places differ too.
    let retired = ["expired_seq", "confirmed_seq", "served_seq", "changed_seq"];
    let rows = questions.flat_map(|sql| database.query(sql));
    rows.filter(|row| !retired.iter().any(|name| row.contains(name)))
        .collect()
}

fn tables_of_version_1_are_carried_on(engine: Engine) {
    let (database, mut shop) = release(1, engine);
    shop.audit(&database)
        .exits(1)
        .prints("order \"d\" of user \"dan\"");
    assert_eq!(database.query("SELECT version FROM seckill_schema"), ["1"]);
    database.query("CREATE VIEW paid AS SELECT order_id FROM seckill_orders WHERE forgotten = 0 AND state = 'confirmed'");
    shop.send("REFUND ORDER a\nBUY eve ORDER e ITEM tea 1");
    shop.sync(&database)
        .prints("Synced 2 events")
        .never_shows("DIVERGED");
    assert_eq!(database.forgotten(), ["bob", "dan"]);
    shop.restore(&database)
        .exits(0)
        .prints("2 orders, 1 voided id and 1 setting");
    assert_eq!(
        database.orders(),
        [
            "007|a|refunded|3",
            "bob|NULL|cancelled|1",
            "cat|c|expired|1",
            "dan|d|confirmed|1",
            "eve|e|placed|1",
        ]
    );
    assert_eq!(shop.ask("STOCK.GET ITEM tea"), "11");
    shop.assert_agrees_with(&database);
    assert_eq!(database.query("SELECT * FROM paid"), ["d"]);
}

fn a_migration_from_version_1_is_finished_from_wherever_a_kill_leaves_it(engine: Engine) {
    kill_a_migration(1, engine);
}

fn a_migration_from_version_2_is_finished_from_wherever_a_kill_leaves_it(engine: Engine) {
    kill_a_migration(2, engine);
}

/// The tool is killed while a reader holds it up: on MySQL, with its earlier changes committed.
fn kill_a_migration(version: u32, engine: Engine) {
    let (database, shop) = release(version, engine);
    let rows = database.orders();
    let obstacle = Database::at(&database.url);
    if engine == Engine::Sqlite {
        obstacle.query("PRAGMA journal_mode = WAL");
    }
    obstacle.query(if engine == Engine::Sqlite {
        "BEGIN IMMEDIATE"
    } else {
        "BEGIN"
    });
    obstacle.orders();
    let mut sync = shop.follow(&database);
    sync.until_it_says("migrating");
    sync.until("it is stuck", || match engine {
        Engine::Sqlite => true,
        Engine::MariaDb => !database
            .query("SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE '%metadata lock'")
            .is_empty(),
        Engine::Postgres => !database
            .query("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'")
            .is_empty(),
    });
    drop(sync);
    obstacle.query("ROLLBACK");
    assert_eq!(
        database.query("SELECT version FROM seckill_schema"),
        [version.to_string()]
    );

    let rivals = [(); 3].map(|()| shop.start(&["sync", "s", "--to", &database.url, "--once"]));
    for rival in rivals {
        rival.finish().exits(0);
    }
    let new = Database::new(engine);
    Shop::with("CREATE").sync(&new);
    let complete = describe(&new, engine);
    assert_eq!(
        (describe(&database, engine), database.orders()),
        (complete.clone(), rows)
    );
    // As after a kill just before the last step, and just before the one before it.
    for undo in ["", "ALTER TABLE seckill_orders DROP COLUMN reason"] {
        database.query("DELETE FROM seckill_schema WHERE version = 3");
        undo.lines().for_each(|sql| drop(database.query(sql)));
        shop.sync(&database).tells("migrating");
        assert_eq!(describe(&database, engine), complete);
    }
}

fn tables_of_version_2_are_carried_on(engine: Engine) {
    let (database, mut shop) = release(2, engine);
    shop.audit(&database)
        .exits(1)
        .prints("order \"d\" of user \"dan\"")
        .never_shows("seckill_changes");
    assert_eq!(database.query("SELECT version FROM seckill_schema"), ["2"]);
    shop.send("REFUND ORDER a ITEM tea 1 ID r3 PAYMENT p IFREVISION 2");
    shop.sync(&database)
        .prints("Synced 1 event")
        .never_shows("DIVERGED");
    assert_eq!(database.forgotten(), ["bob", "dan"]);
    shop.restore(&database).exits(0);
    assert_eq!(
        database.query(
            "SELECT order_id, state, qty, revision, forgotten FROM seckill_orders ORDER BY row_no"
        ),
        [
            "old|cancelled|1|1|0",
            "a|confirmed|2|4|0",
            "b|confirmed|1|2|0",
            "c|waiting|9|1|0",
            "d|confirmed|1|1|0"
        ]
    );
    assert_eq!(
        database.query("SELECT order_id FROM seckill_orders WHERE payment_id = 'p'"),
        ["a"]
    );
    shop.audit(&database).exits(0);
}

/// The shop's tables have refused order b. Redis has lost d, and has another payment for e.
fn tables_of_version_3_are_carried_on(engine: Engine) {
    let (mut own, mut new) = (Own::new(engine), Own::new(engine));
    put_release(3, engine, &own.database, &mut own.shop);
    for sql in [
        "INSERT INTO t_order (id, user_id, qty, status) \
         VALUES ('a', 1, 3, 'confirmed'), ('e', 5, 1, 'confirmed'), ('d', 4, 1, 'confirmed')",
        "UPDATE t_good SET stock = CASE id WHEN 1 THEN 9 ELSE 6 END",
    ] {
        own.database.query(sql);
    }
    (own.shop.audit(&own.database).exits(1)).prints("order \"d\" of user \"4\"");
    (own.shop.sync_with(&own.database, &[])).fails("needs --statements");
    own.shop.send("REFUND ORDER a ITEM 2 1 ID r UNIT A2");
    (own.sync(&[]).exits(1))
        .prints("Synced 1 event")
        .prints("1 refused event of \"s\", and 2 waiting")
        .never_shows("DIVERGED");
    (own.shop.restore(&own.database).exits(1)).prints("paid twice");
    (own.shop.restore_with(&own.database, &["--give-up", "3"])).exits(0);
    own.write(manual().replace(":user_id", ":user_id + 100"));
    own.sync(&[]).exits(0);
    assert_eq!(
        own.orders().join(" "),
        "1|a|confirmed|2 4|d|confirmed|1 5|e|confirmed|1 113|b|confirmed|1"
    );
    assert_eq!(own.stock(), ["7", "7"]);
    assert_eq!(
        (own.database).query("SELECT row_no, unit FROM seckill_units ORDER BY unit"),
        ["1|A1", "1|A3", "5|A4"]
    );
    own.shop.assert_agrees_with(&own.database);
    new.assert_agrees();
    assert_eq!(
        describe(&own.database, engine),
        describe(&new.database, engine)
    );
}

fn what_version_2_said_by_special_values_is_kept(engine: Engine) {
    let (database, mut shop) = release(2, engine);
    for sql in [
        "UPDATE seckill_sales SET skipped = -2",
        "UPDATE seckill_orders SET seq = 0, placed_seq = 0 WHERE order_id = 'd'",
        "UPDATE seckill_orders SET seq = 0, placed_seq = 0, redis_number = NULL WHERE order_id = 'old'",
        "INSERT INTO seckill_voided_ids (sale, order_id, seq) VALUES ('s', 'x', 0)",
    ] {
        database.query(sql);
    }
    let differences = shop.audit(&database).exits(1).stdout;
    shop.sync(&database).tells("migrating");
    assert_eq!(shop.audit(&database).stdout, differences);
    let absences = |table: &str| {
        database.query(&format!(
            "SELECT order_id, redis_absence FROM {table} WHERE redis_absence IS NOT NULL ORDER BY 1"
        ))
    };
    assert_eq!(absences("seckill_orders"), ["d|trimmed", "old|carried"]);
    assert_eq!(absences("seckill_voided_ids"), ["w|lost", "x|trimmed"]);
    assert_eq!(
        database.query("SELECT skipped, skipped_lost FROM seckill_sales"),
        ["2|1"]
    );
    shop.restore(&database)
        .exits(1)
        .prints("the sale's oldest orders");
    let answers = ["w", "x"].map(|id| shop.ask(&format!("CHECK eve ORDER {id} ITEM tea 1")));
    assert_eq!(answers, ["ORDER_CANCELLED", "PAUSED"]);
}

fn a_migration_takes_no_column_from_the_shop(engine: Engine) {
    let (database, shop) = release(2, engine);
    database.query("ALTER TABLE seckill_orders ADD COLUMN payment_id BIGINT");
    for _ in ["empty", "filled"] {
        shop.sync_with(&database, &[])
            .fails("has a column payment_id of your own");
        database.query("UPDATE seckill_orders SET payment_id = 7 WHERE order_id = 'd'");
    }
    database.query("ALTER TABLE seckill_orders RENAME COLUMN payment_id TO receipt");
    shop.sync(&database);
    assert_eq!(
        database.query("SELECT receipt, payment_id FROM seckill_orders WHERE order_id = 'd'"),
        ["7|NULL"]
    );
}

#[test]
fn a_column_of_a_killed_migration_is_told_from_the_shops_own() {
    let (database, shop) = release(1, Engine::Sqlite);
    database.query("ALTER TABLE seckill_orders ADD COLUMN revision BIGINT NOT NULL DEFAULT 1");
    database.query("UPDATE seckill_orders SET revision = 7 WHERE order_id = 'd'");
    (shop.sync_with(&database, &[])).fails("has a column revision of your own");
    database.query("UPDATE seckill_orders SET revision = 1");
    shop.sync(&database);
}

fn tables_of_a_later_version_are_left_alone(engine: Engine) {
    let (database, mut shop) = (Database::new(engine), Shop::with("STOCK.SET 5"));
    let mut sync = shop.follow(&database);
    sync.until("it has begun", || database.seq() == 2);
    database.query("INSERT INTO seckill_schema (version) VALUES (1000)");
    shop.send("BUY ann");
    for ran in [
        sync.finish(),
        shop.follow(&database).finish(),
        shop.audit(&database),
        shop.restore(&database),
    ] {
        ran.fails("schema version 1000").tells("Upgrade the tool");
    }
    assert_eq!(database.orders(), [""; 0]);
}

fn a_column_that_the_shop_adds_is_kept(engine: Engine) {
    let (database, mut shop) = (Database::new(engine), Shop::with("STOCK.SET 5\nBUY ann"));
    shop.sync(&database);
    database.query("ALTER TABLE seckill_orders ADD COLUMN parcel BIGINT");
    database.query("UPDATE seckill_orders SET parcel = 7");
    shop.send("CONFIRM USER ann\nBUY bob");
    shop.sync(&database);
    let rows = database.query("SELECT state, parcel FROM seckill_orders ORDER BY row_no");
    assert_eq!(rows, ["confirmed|7", "placed|NULL"]);
}

#[test]
fn once_the_tables_exist_a_login_needs_only_select_insert_and_update() {
    for engine in [Engine::MariaDb, Engine::Postgres] {
        let (database, mut shop) = (Database::new(engine), Shop::with("STOCK.SET 5"));
        shop.sync(&database);
        let (login, tables) = match engine {
            Engine::MariaDb => ("IDENTIFIED BY", "*"),
            _ => ("PASSWORD", "ALL TABLES IN SCHEMA public"),
        };
        database.query(&format!("CREATE USER clerk {login} 'p@ss/word'"));
        database.query(&format!(
            "GRANT SELECT, INSERT, UPDATE ON {tables} TO clerk"
        ));
        let url = database
            .url
            .replace(&format!("{SQL_USER}:{SQL_PASSWORD}"), "clerk:p%40ss%2Fword");
        shop.send("BUY ann");
        shop.run(&["sync", "s", "--to", &url, "--once"]).exits(0);
        shop.client.ok("DEL s");
        shop.run(&["restore", "s", "--from", &url]).exits(0);
        shop.assert_agrees_with(&database);
    }
}

#[test]
fn a_login_that_may_not_migrate_is_told_so() {
    let (database, shop) = release(1, Engine::Postgres);
    database.query("CREATE USER writer PASSWORD 'secret'");
    database.query("GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO writer");
    let url = database
        .url
        .replace(&format!("{SQL_USER}:{SQL_PASSWORD}"), "writer:secret");
    let sync = || shop.run(&["sync", "s", "--to", &url, "--once"]);
    sync().fails("a login that may alter them");
    shop.sync(&database);
    sync().exits(0);
}
