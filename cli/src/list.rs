//! `seckill list`.

use anyhow::Result;

use crate::link::Link;
use crate::model::Info;
use crate::sale::parse;
use crate::terminal::{printable, say, table, tell};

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
    for key in link.scan("seckill-s")? {
        // It may have gone since the scan.
        let Some(json) = info(link, &key)? else {
            continue;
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
    if rows.len() == 1 {
        tell("There are no sales. SECKILL.STOCK.SET or `seckill load` makes one.");
        return Ok(());
    }
    Ok(table(&rows, 2).iter().try_for_each(|line| say!("{line}"))?)
}

fn info(link: &mut Link, key: &[u8]) -> Result<Option<String>> {
    link.query(
        redis::cmd("SECKILL.INFO")
            .arg(key)
            .arg("FORMAT")
            .arg("JSON"),
    )
}
