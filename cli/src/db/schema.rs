//! Makes the tables, and refuses those of a later version.

use anyhow::{Result, bail};

use super::driver::{Access, Dialect, Driver};
use super::rows::Cells;

const VERSION: i64 = 1;
const INDEXED_COLUMNS: [&str; 3] = ["order_id", "user_id", "redis_number"];

pub fn prepare(driver: &mut dyn Driver, access: Access) -> Result<()> {
    let dialect = driver.dialect();
    // A login that may not create tables can still use those that exist.
    if !driver.query(dialect.find_schema, &[])?.is_empty() && is_current(driver)? {
        return Ok(());
    }
    if access != Access::Create {
        bail!("this database has no seckill tables. Name the one that `seckill sync` wrote to");
    }
    driver.run(dialect.begin_schema)?;
    driver.run(&definition(&dialect))?;
    // Last, because MySQL commits each table by itself.
    let keep = dialect.keep_existing.replace("{key}", "version");
    driver.run(&format!(
        "INSERT INTO seckill_schema (version) VALUES ({VERSION}) {keep}; COMMIT"
    ))
}

/// False while the tables are half made.
pub fn is_current(driver: &mut dyn Driver) -> Result<bool> {
    let mut records = driver.query("SELECT MAX(version) FROM seckill_schema", &[])?;
    match Cells::of(records.pop().unwrap_or_default()).maybe_int()? {
        Some(version) if version > VERSION => bail!(
            "the seckill tables in this database have schema version {version}, and this seckill \
             knows only version {VERSION}. Upgrade the tool"
        ),
        version => Ok(version == Some(VERSION)),
    }
}

fn definition(dialect: &Dialect) -> String {
    let (mut inline, mut separate) = (String::new(), String::new());
    for column in INDEXED_COLUMNS {
        let index = format!("seckill_orders_{column}");
        if dialect.inline_indexes {
            inline += &format!(",\n    INDEX {index} (sale, {column})");
        } else {
            separate += &format!(
                "CREATE INDEX IF NOT EXISTS {index} ON seckill_orders (sale, {column});\n"
            );
        }
    }
    let tables = include_str!("schema.sql")
        .replace("{name}", dialect.name)
        .replace("{text}", dialect.text)
        .replace("{options}", dialect.table_options)
        .replace("{inline_indexes}", &inline);
    tables + &separate
}
