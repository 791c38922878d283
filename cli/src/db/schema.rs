//! Makes the tables, migrates those of an earlier version, and refuses those of a later one.
//!
//! MySQL commits each change of a table by itself. So every step looks whether it is still needed,
//! and the version is written last: whoever comes after a kill finishes the work.

use anyhow::{Context, Result, ensure};

use super::driver::{Cell, Driver, Table};
use super::rows::{Cells, ORDERS, SALES};
use crate::terminal::tell;

pub const VERSION: i64 = 2;

/// The columns that version 1 lacks. `schema.sql` has their types.
const ADDED_TO_SALES: [&str; 5] = ["redis_db", "trimmed", "skipped", "orders", "buyers"];
const ADDED_TO_ORDERS: [&str; 4] = ["revision", "refunds", "served_seq", "changed_seq"];

const INDEXES: [(&str, &str); 4] = [
    ("seckill_orders_order_id", "sale, order_id"),
    ("seckill_orders_user_id", "sale, user_id"),
    ("seckill_orders_redis_number", "sale, redis_number"),
    ("seckill_orders_id", "order_id"),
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

/// A table's columns for a `SELECT`, with `NULL` for those that tables of this version lack.
pub fn readable_columns(table: &Table, version: i64) -> String {
    let is_added = |name| ADDED_TO_SALES.contains(name) || ADDED_TO_ORDERS.contains(name);
    let names = table.columns.iter().map(|(name, _)| match version {
        1 if is_added(name) => "NULL",
        _ => name,
    });
    names.collect::<Vec<_>>().join(", ")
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
    driver.run(dialect.begin_schema)?;
    let found = version(driver)?;
    if found == VERSION {
        return driver.run("COMMIT");
    }
    let definition = include_str!("schema.sql")
        .replace("{name}", dialect.name)
        .replace("{text}", dialect.text)
        .replace("{options}", dialect.table_options);
    if found == 0 {
        driver.run(&definition)?;
    }
    // In the order in which a writer locks them. Readers of the orders wait only for the last part.
    add_columns(driver, &definition, &SALES, &ADDED_TO_SALES)?;
    let indexes = names(driver, dialect.list_indexes, ORDERS.name)?;
    for (index, columns) in INDEXES {
        if !indexes.contains(&index.into()) {
            driver.run(&format!(
                "CREATE INDEX {index} ON seckill_orders ({columns})"
            ))?;
        }
    }
    add_columns(driver, &definition, &ORDERS, &ADDED_TO_ORDERS)?;
    driver.run(&format!(
        "ALTER TABLE seckill_orders {}",
        dialect.allow_null
    ))?;
    driver.run(&format!(
        "INSERT INTO seckill_schema (version) VALUES ({VERSION}); COMMIT"
    ))
}

fn add_columns(
    driver: &mut dyn Driver,
    definition: &str,
    table: &Table,
    added: &[&str],
) -> Result<()> {
    let present = columns_of(driver, table.name)?;
    for column in definition.lines().map(|line| line.trim_matches([' ', ','])) {
        let name = column.split(' ').next().unwrap_or_default();
        if added.contains(&name) && !present.contains(&name.into()) {
            driver.run(&format!("ALTER TABLE {} ADD COLUMN {column}", table.name))?;
        }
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
