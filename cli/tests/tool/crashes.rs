//! `sync` through kills of itself, of Redis and of the database.

use testkit::{MariaDb, Postgres, SQL_PASSWORD};

use crate::kit::{Database, Engine, Shop};

on_each_database!(a_kill_between_the_rows_and_the_cursor_loses_and_doubles_nothing);

/// A batch writes its orders, then its changes of stock, then its cursor. It is stopped at the second.
fn a_kill_between_the_rows_and_the_cursor_loses_and_doubles_nothing(engine: Engine) {
    let database = Database::new(engine);
    let mut shop = Shop::with("STOCK.SET 1000 HOLD 1h");
    shop.sync(&database);
    shop.sell(0..300);
    shop.send("STOCK.ADD 1");

    let obstacle = Database::at(&database.url);
    if engine == Engine::Sqlite {
        obstacle.query(
            "CREATE TRIGGER stall BEFORE INSERT ON seckill_changes BEGIN SELECT count(*) \
             FROM seckill_orders a, seckill_orders b, seckill_orders c, seckill_orders d, seckill_orders e \
             WHERE a.qty + b.qty + c.qty + d.qty + e.qty = 0; END",
        );
        obstacle.query("PRAGMA busy_timeout = 0");
    } else {
        obstacle.query("BEGIN");
        obstacle.query("INSERT INTO seckill_changes (sale, row_no, event) VALUES ('s', 3, '')");
    }
    let waiters = |sql| !database.query(sql).is_empty();
    let mut sync = shop.follow(&database);
    sync.until("it is stuck in its transaction", || match engine {
        Engine::Sqlite => obstacle
            .try_query("UPDATE seckill_sales SET seq = seq")
            .is_err(),
        Engine::MariaDb => waiters(
            "SELECT 1 FROM information_schema.processlist \
             WHERE db = DATABASE() AND info LIKE 'INSERT INTO seckill_changes%'",
        ),
        Engine::Postgres => waiters(
            "SELECT 1 FROM pg_stat_activity \
             WHERE datname = current_database() AND wait_event = 'transactionid'",
        ),
    });
    drop(sync);
    obstacle.query(if engine == Engine::Sqlite {
        "DROP TRIGGER stall"
    } else {
        "ROLLBACK"
    });
    assert_eq!((database.seq(), database.orders().len()), (2, 0));

    shop.sync(&database).prints("Synced 451 events");
    shop.assert_agrees_with(&database);
}

#[test]
fn it_outlives_a_crash_of_redis() {
    let database = Database::new(Engine::Sqlite);
    let mut shop = Shop::on(testkit::Server::with(&["appendfsync always"]));
    shop.send("STOCK.SET 1000");
    shop.sell(0..100);
    let mut sync = shop.follow(&database);
    sync.until("it has begun", || database.seq() > 0);
    shop.sell(100..200);
    shop.server.kill();
    sync.until_it_says("trying again");
    shop.crash();
    shop.sell(200..300);
    sync.until("all is in", || database.seq() == 452);
    sync.until_it_says("working again").never_shows("DIVERGED");
    shop.assert_agrees_with(&database);
}

#[test]
fn it_outlives_a_crash_of_mariadb() {
    let mut server = MariaDb::start();
    outlives_a_crash(&server.url(), &mut server, MariaDb::kill, MariaDb::launch);
}

#[test]
fn it_outlives_a_crash_of_postgres() {
    let mut server = Postgres::start();
    outlives_a_crash(&server.url(), &mut server, Postgres::kill, Postgres::launch);
}

fn outlives_a_crash<S>(url: &str, server: &mut S, kill: fn(&mut S), launch: fn(&mut S)) {
    let database = Database::at(url);
    let mut shop = Shop::with("STOCK.SET 1000000");
    let mut sync = shop.follow(&database);
    shop.while_selling(|| {
        sync.until("it is at work", || database.seq() > 200);
        kill(server);
        sync.until_it_says("trying again: cannot connect");
    });
    launch(server);
    let (database, events) = (Database::at(url), shop.events());
    sync.until("all is in", || database.seq() == events);
    sync.until_it_says("working again")
        .never_shows(SQL_PASSWORD);
    shop.assert_agrees_with(&database);
}
