//! `seckill list`.

use anyhow::Result;
use redis::{RedisError, RedisResult};

use crate::link::Link;
use crate::model::Info;
use crate::sale::parse;
use crate::terminal::{count, printable, say, table, tell};

const HEADINGS: [&str; 8] = [
    "SALE",
    "STATE",
    "ITEMS",
    "TOTAL",
    "AVAILABLE",
    "HELD",
    "SOLD",
    "ORDERS",
];

pub fn run(link: &mut Link) -> Result<()> {
    // A server without the module has no sales either, and deserves another message.
    link.expect_module()?;
    let mut rows = vec![HEADINGS.map(String::from)];
    let mut forbidden = 0;
    for key in link.scan("seckill-s")? {
        let json = match info(link, &key) {
            Ok(Some(json)) => json,
            // It has gone since the scan.
            Ok(None) => continue,
            // SCAN also names the keys outside a login's patterns.
            Err(error) if is_forbidden_key(&error) => {
                forbidden += 1;
                continue;
            }
            Err(error) => return Err(link.explain(&error)),
        };
        let info: Info = parse(&json)?;
        rows.push([
            printable(&String::from_utf8_lossy(&key)),
            info.state,
            info.items.to_string(),
            info.stock.total.to_string(),
            info.stock.available.to_string(),
            info.stock.held.to_string(),
            info.stock.sold.to_string(),
            info.orders.to_string(),
        ]);
    }
    if forbidden > 0 {
        tell(&format!(
            "seckill: note: not listing {} that this login may not read",
            count(forbidden, "sale")
        ));
    } else if rows.len() == 1 {
        tell("There are no sales. SECKILL.STOCK.SET or `seckill load` makes one.");
    }
    if rows.len() == 1 {
        return Ok(());
    }
    Ok(table(&rows, 2).iter().try_for_each(|line| say!("{line}"))?)
}

/// As against a forbidden command, which has the same code.
fn is_forbidden_key(error: &RedisError) -> bool {
    error.code() == Some("NOPERM") && error.detail().is_some_and(|why| why.contains("to access"))
}

fn info(link: &mut Link, key: &[u8]) -> RedisResult<Option<String>> {
    link.try_query(
        redis::cmd("SECKILL.INFO")
            .arg(key)
            .arg("FORMAT")
            .arg("JSON"),
    )
}
