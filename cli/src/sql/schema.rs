//! Makes the tables, migrates those of an earlier version, and refuses those of a later one.
//!
//! MySQL commits each change of a table by itself. So every step looks whether it is still needed,
//! and the version is written last: whoever comes after a kill finishes the work.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};

use super::driver::{Cell, Dialect, Driver, Kind, Table};
use super::rows::Cells;
use crate::terminal::tell;

pub const VERSION: i64 = 3;

/// An earlier version gets all the columns that it lacks in one step. Those that the tool no longer
/// uses stay, since views may name them.
const DEFINITION: &str = include_str!("schema.sql");
const SINCE: &str = ", -- since ";

pub static SALES: LazyLock<Table> = LazyLock::new(|| table("seckill_sales", "sale"));
pub static ORDERS: LazyLock<Table> = LazyLock::new(|| table("seckill_orders", "sale, row_no"));
pub static UNITS: LazyLock<Table> =
    LazyLock::new(|| table("seckill_units", "sale, row_no, unit_no"));
pub static CHANGES: LazyLock<Table> = LazyLock::new(|| table("seckill_changes", "sale, row_no"));
pub static PENDING: LazyLock<Table> = LazyLock::new(|| table("seckill_pending", "sale, row_no"));
pub static VOIDED_IDS: LazyLock<Table> =
    LazyLock::new(|| table("seckill_voided_ids", "sale, order_id"));

fn table(name: &'static str, key: &'static str) -> Table {
    let own = DEFINITION.split(';').find(|it| it.contains(name));
    let (mut columns, mut added) = (Vec::new(), Vec::new());
    for line in own.unwrap_or_default().lines().map(str::trim) {
        let (column, kind) = line.split_once(' ').unwrap_or_default();
        if column.starts_with(char::is_lowercase) && !kind.contains("GENERATED") {
            let is_int = kind.starts_with("BIGINT");
            columns.push((column, if is_int { Kind::Int } else { Kind::Text }));
        }
        if let Some((definition, since)) = line.split_once(SINCE) {
            added.push((since.parse().expect("a version"), column, definition));
        }
    }
    Table {
        name,
        key,
        columns,
        added,
    }
}

fn in_dialect(sql: &str, dialect: &Dialect) -> String {
    (sql.replace("{name}", dialect.name)
        .replace("{text}", dialect.text))
    .replace("{options}", dialect.table_options)
}

/// Earlier versions told why Redis lacks a row by its other columns: the rows concerned, and their `redis_absence`.
const ABSENCES: [(&str, &str, &str); 2] = [
    (
        "seckill_orders",
        "redis_state IS NULL OR seq = 0",
        "CASE WHEN seq <> 0 THEN 'lost' WHEN redis_state IS NULL THEN 'trimmed' ELSE 'carried' END",
    ),
    (
        "seckill_voided_ids",
        "seq IS NULL OR seq = 0",
        "CASE WHEN seq = 0 THEN 'trimmed' ELSE 'lost' END",
    ),
];

/// No shop has a column of this name. So where it is missing, a column of a new name is the shop's own.
const FIRST_ADDED: &str = "redis_absence";

const INDEXES: [(&str, &str, &str); 6] = [
    ("seckill_orders", "order_id", "sale, order_id"),
    ("seckill_orders", "user_id", "sale, user_id"),
    ("seckill_orders", "redis_number", "sale, redis_number"),
    ("seckill_orders", "id", "order_id"),
    ("seckill_units", "unit", "sale, unit"),
    ("seckill_pending", "order_row", "sale, order_row"),
];

/// 0 where there are no tables, or half-made ones.
pub fn version(driver: &mut dyn Driver) -> Result<i64> {
    let columns = columns_of(driver, "seckill_schema")?;
    if columns.is_empty() {
        return Ok(0);
    }
    stored_version(driver)
}

pub fn stored_version(driver: &mut dyn Driver) -> Result<i64> {
    let mut records = driver.query("SELECT MAX(version) FROM seckill_schema", &[])?;
    let version = Cells::of(records.pop().unwrap_or_default())
        .maybe_int()?
        .unwrap_or(0);
    ensure!(
        version <= VERSION,
        "the seckill tables in this database have schema version {version}, and this seckill \
         knows only up to version {VERSION}. Upgrade the tool"
    );
    Ok(version)
}

/// A table's columns for a `SELECT`, with what a migration would give those that this version lacks.
pub fn readable_columns(table: &Table, version: i64) -> String {
    let absence = ABSENCES.iter().find(|(of, ..)| *of == table.name);
    let lacks = |name| table.added.iter().any(|it| it.0 > version && it.1 == name);
    let columns = table.columns.iter().map(|&(name, _)| match absence {
        _ if !lacks(name) => name.into(),
        Some((_, rows, value)) if name == "redis_absence" => {
            format!("CASE WHEN {rows} THEN {value} END")
        }
        _ => "NULL".into(),
    });
    columns.collect::<Vec<String>>().join(", ")
}

pub fn bring_up(driver: &mut dyn Driver, from: i64) -> Result<()> {
    if from == 0 {
        return complete(driver);
    }
    tell(&format!(
        "seckill: note: migrating the tables from schema {from} to {VERSION}"
    ));
    complete(driver)
        .context("cannot migrate the tables, which takes one run with a login that may alter them")
}

fn complete(driver: &mut dyn Driver) -> Result<()> {
    let dialect = driver.dialect();
    driver.begin_schema()?;
    let found = version(driver)?;
    if found == VERSION {
        return driver.run("COMMIT");
    }
    driver.run(&in_dialect(DEFINITION, &dialect))?;
    // In the order in which a writer locks them. Readers of the orders wait only for the last part.
    add_columns(driver, &SALES)?;
    for (table, name, columns) in INDEXES {
        let index = format!("{table}_{name}");
        if !names(driver, dialect.list_indexes, table)?.contains(&index.as_str().into()) {
            driver.run(&format!("CREATE INDEX {index} ON {table} ({columns})"))?;
        }
    }
    expect_free_names(driver, found)?;
    for table in [&ORDERS, &VOIDED_IDS, &CHANGES] {
        add_columns(driver, table)?;
    }
    if found < 2 {
        driver.run(&format!(
            "ALTER TABLE seckill_orders {}",
            dialect.allow_null
        ))?;
    }
    // Each of these is safe to repeat. MySQL assigns from left to right.
    driver
        .run("UPDATE seckill_sales SET skipped_lost = 1, skipped = -skipped WHERE skipped < 0")?;
    for (name, rows, value) in ABSENCES {
        driver.run(&format!(
            "UPDATE {name} SET redis_absence = {value} WHERE {rows}"
        ))?;
    }
    driver.run(&format!(
        "INSERT INTO seckill_schema (version) VALUES ({VERSION}); COMMIT"
    ))
}

/// Refuses to take over a column that the shop has added to the orders.
fn expect_free_names(driver: &mut dyn Driver, found: i64) -> Result<()> {
    let present = columns_of(driver, ORDERS.name)?;
    if present.contains(&FIRST_ADDED.into()) {
        return Ok(());
    }
    let is_taken = |it: &&(i64, &str, &str)| it.0 > found && present.contains(&it.1.into());
    for &(since, name, definition) in ORDERS.added.iter().filter(is_taken) {
        // A killed run of the release before may have left one, which holds only its default.
        let is_used = match definition.split_once(" DEFAULT ") {
            Some((_, default)) => format!("{name} <> {default}"),
            None => format!("{name} IS NOT NULL"),
        };
        let question = format!("SELECT sale FROM seckill_orders WHERE {is_used} LIMIT 1");
        ensure!(
            since < VERSION && driver.query(&question, &[])?.is_empty(),
            "seckill_orders has a column {name} of your own, and the tool now needs that name. Rename yours"
        );
    }
    Ok(())
}

fn add_columns(driver: &mut dyn Driver, table: &Table) -> Result<()> {
    let present = columns_of(driver, table.name)?;
    let mut missing =
        Vec::from_iter((table.added.iter()).filter(|it| !present.contains(&it.1.into())));
    missing.sort_by_key(|it| it.1 != FIRST_ADDED);
    for (_, _, definition) in missing {
        let column = in_dialect(definition, &driver.dialect());
        driver.run(&format!("ALTER TABLE {} ADD COLUMN {column}", table.name))?;
    }
    Ok(())
}

fn columns_of(driver: &mut dyn Driver, table: &str) -> Result<Vec<Cell>> {
    let question = driver.dialect().list_columns;
    names(driver, question, table)
}

fn names(driver: &mut dyn Driver, question: &str, table: &str) -> Result<Vec<Cell>> {
    Ok(driver.query(question, &[table.into()])?.concat())
}
