//! The tables are a promise. `fixtures/schema-1` holds them as version 1 makes them, with a sale
//! that has lost its last five events. Every later version must open it, so it never changes.

use testkit::{SQL_PASSWORD, SQL_USER};

use crate::kit::{Database, Engine, Shop};

on_each_database!(
    tables_of_version_1_are_carried_on,
    new_tables_are_those_of_the_newest_fixture,
    tables_of_a_later_version_are_left_alone,
    a_column_that_the_shop_adds_is_kept,
);

fn version_1(engine: Engine) -> Database {
    let tables = match engine {
        Engine::Sqlite => include_str!("../fixtures/schema-1/sqlite.sql"),
        Engine::MariaDb => include_str!("../fixtures/schema-1/mariadb.sql"),
        Engine::Postgres => include_str!("../fixtures/schema-1/postgres.sql"),
    };
    let database = Database::new(engine);
    let script = [tables, include_str!("../fixtures/schema-1/rows.sql")].concat();
    for statement in script.split_terminator(";\n") {
        database.query(statement);
    }
    database
}

fn tables_of_version_1_are_carried_on(engine: Engine) {
    let (database, mut shop) = (version_1(engine), Shop::with(""));
    let sale = include_bytes!("../fixtures/schema-1/sale.dump");
    shop.client.restore("s", sale).unwrap();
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
}

/// Whoever changes the tables must raise the version, migrate, and add a fixture.
fn new_tables_are_those_of_the_newest_fixture(engine: Engine) {
    let describe = |database: &Database| {
        let questions: &[_] = match engine {
            Engine::Sqlite => &["SELECT sql FROM sqlite_master ORDER BY name"],
            Engine::MariaDb => &[
                "SELECT table_name, column_name, column_type, is_nullable, collation_name, generation_expression \
                 FROM information_schema.columns WHERE table_schema = DATABASE() ORDER BY 1, 2",
                "SELECT table_name, index_name, seq_in_index, column_name \
                 FROM information_schema.statistics WHERE table_schema = DATABASE() ORDER BY 1, 2, 3",
            ],
            Engine::Postgres => &[
                "SELECT table_name, column_name, data_type, is_nullable, collation_name, generation_expression \
                 FROM information_schema.columns WHERE table_schema = 'public' ORDER BY 1, 2",
                "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1",
            ],
        };
        let questions = questions
            .iter()
            .chain(&["SELECT version FROM seckill_schema"]);
        questions
            .flat_map(|sql| database.query(sql))
            .collect::<Vec<_>>()
    };
    let database = Database::new(engine);
    Shop::with("CREATE").sync(&database);
    assert_eq!(describe(&database), describe(&version_1(engine)));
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
