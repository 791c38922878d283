//! An error says what to do, and never shows a secret.

use testkit::{Port, SQL_PASSWORD, Server};

use crate::kit::{Database, Engine, Running, Shop, run, seckill};

/// Runs each subcommand but those excepted on the sale `s`, and expects the same error of all.
#[track_caller]
fn all_fail(url: &str, except: &[&str], message: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("a.csv"),
        "item,total,user_id\ntea,5,ann\n",
    )
    .unwrap();
    for line in [
        "sync s --to sqlite:a.db",
        "audit s",
        "restore s --from sqlite:a.db",
        "relay s stream",
        "load s a.csv",
        "import s a.csv",
        "export s",
        "list",
        "watch s",
    ] {
        if !except.iter().any(|name| line.starts_with(name)) {
            let ran =
                Running::start(seckill(url).args(line.split(' ')).current_dir(&folder)).finish();
            assert_eq!(
                ran.fails(message).never_shows("hunter2").stdout,
                "",
                "{line}"
            );
        }
    }
    assert!(!folder.path().join("a.db").exists());
}

#[test]
fn no_redis() {
    let port = Port::reserve();
    let place = format!("127.0.0.1:{}", port.number());
    all_fail(
        &format!("redis://:hunter2@{place}"),
        &[],
        &format!("cannot connect to Redis at {place}"),
    );
}

#[test]
fn no_module() {
    all_fail(
        &Server::without_module(&[]).url(),
        &[],
        "module is not loaded",
    );
}

#[test]
fn no_such_sale() {
    let shop = Shop::with("");
    all_fail(
        &shop.server.url(),
        &["load", "list", "restore"],
        "no such sale: \"s\". `seckill list`",
    );
    assert_eq!(
        shop.run(&["list"])
            .exits(0)
            .tells("There are no sales")
            .stdout,
        ""
    );
}

#[test]
fn a_key_of_another_type() {
    let mut shop = Shop::with("");
    shop.client.ok("SET s 100");
    all_fail(&shop.server.url(), &["list"], "holds another type");
}

on_each_database!(a_database_that_sync_has_not_written_to);

fn a_database_that_sync_has_not_written_to(engine: Engine) {
    let (mut shop, database) = (Shop::with("STOCK.SET 1"), Database::new(engine));
    shop.audit(&database).fails("has no seckill tables");
    shop.restore(&database).fails("has no seckill tables");
    shop.client.ok("SECKILL.STOCK.SET other 1");
    shop.run(&["sync", "other", "--to", &database.url, "--once"])
        .exits(0);
    shop.restore(&database)
        .fails("the database has no sale \"s\"");
}

#[test]
fn a_database_that_cannot_be_reached() {
    let (shop, port) = (Shop::with("STOCK.SET 1"), Port::reserve());
    let place = format!("127.0.0.1:{}", port.number());
    let misspelled = |engine| Database::new(engine).url.replace(SQL_PASSWORD, "hunter2");
    let dir = shop.server.dir().display();
    for (url, message) in [
        (
            format!("mysql://u:hunter2@{place}/shop"),
            "cannot connect to MySQL at 127.0.0.1",
        ),
        (
            format!("postgres://u:hunter2@{place}/shop"),
            "cannot connect to PostgreSQL at 127.0.0.1",
        ),
        (
            format!("postgres://u@{place}/shop?password=hunter2"),
            "cannot connect to PostgreSQL",
        ),
        (misspelled(Engine::MariaDb), "Access denied"),
        (
            misspelled(Engine::Postgres),
            "password authentication failed",
        ),
        (format!("mysql://u:hunter2@{place}"), "/DATABASE"),
        (format!("mysql://u:1/hunter2@{place}/shop"), "%2F"),
        (
            format!("mysql://u@{place}/shop?pasword=hunter2"),
            "unknown or malformed option",
        ),
        (format!("u:hunter2@tcp({place})/shop"), "sqlite:FILE"),
        (
            format!("sqlite:{dir}/no/folder.db"),
            "check that its folder exists",
        ),
        (format!("sqlite:{dir}/server.conf"), "not a database"),
        ("sqlite::memory:".into(), "give SQLite a file"),
    ] {
        let mut command = seckill(&shop.server.url());
        command
            .env("SECKILL_DATABASE_URL", &url)
            .args(["sync", "s"]);
        Running::start(&mut command)
            .finish()
            .fails(message)
            .never_shows("hunter2");
    }
}

#[test]
fn a_misplaced_or_malformed_url_keeps_its_secret() {
    let shop = Shop::with("STOCK.SET 1");
    let place = format!("127.0.0.1:{}", shop.server.port());
    for url in [
        format!(":hunter2@{place}"),
        format!("http://:hunter2@{place}"),
        format!("redis://:1/hunter2@{place}"),
        format!("redis://:1#hunter2@{place}"),
        format!("redis://{place}?password=hunter2"),
    ] {
        run(&url, &["list"])
            .fails("--url takes")
            .never_shows("hunter2");
    }
    let url = format!("mysql://u:hunter2@{place}/shop");
    for arguments in [
        &[&*url][..],
        &["sync", "s", &url],
        &["audit", &url],
        &["load", "s", &url],
    ] {
        shop.run(arguments).exits(2).never_shows("hunter2");
    }
    let mut help = seckill(&format!("redis://:hunter2@{place}"));
    help.env("SECKILL_DATABASE_URL", &url)
        .args(["sync", "--help"]);
    Running::start(&mut help)
        .finish()
        .exits(0)
        .prints("REDIS_URL")
        .never_shows("hunter2");
}

#[test]
fn a_url_is_no_key_and_no_stream() {
    let mut shop = Shop::with("STOCK.SET 1");
    let url = format!("redis://u:hunter2@127.0.0.1:{}", shop.server.port());
    let file = shop.server.dir().join("items.csv");
    std::fs::write(&file, "item,total\ntea,5").unwrap();
    for (arguments, name) in [
        (&["relay", "s", &url, "--once"][..], "STREAM"),
        (&["relay", &url, "stream", "--once"], "KEY"),
        (&["load", &url, file.to_str().unwrap()], "KEY"),
    ] {
        shop.run(arguments)
            .fails(&format!("{name} takes the name of a Redis key"))
            .never_shows("hunter2");
    }
    assert_eq!(shop.client.ok("DBSIZE"), 1);
}

#[test]
fn a_key_too_long_for_sql_is_refused_at_once() {
    let (mut shop, database, key) = (
        Shop::with(""),
        Database::new(Engine::Sqlite),
        "k".repeat(257),
    );
    shop.client.ok(&format!("SECKILL.STOCK.SET {key} 1"));
    shop.run(&["sync", &key, "--to", &database.url])
        .fails("at most 256 bytes");
}
