//! `seckill list`.

use anyhow::Result;

use crate::link::Link;
use crate::model::Info;
use crate::sale::parse;
use crate::terminal::{printable, say, table, tell};

pub fn run(link: &mut Link) -> Result<()> {
    let mut rows = vec![
        [
            "SALE",
            "STATE",
            "ITEMS",
            "TOTAL",
            "AVAILABLE",
            "HELD",
            "SOLD",
            "ORDERS",
        ]
        .map(String::from),
    ];
    for key in link.scan("seckill-s")? {
        // It may have gone since the scan.
        let Some(json) = info(link, &key)? else {
            continue;
        };
        let Info {
            state,
            items,
            stock,
            orders,
            ..
        } = parse(&json)?;
        let [a, b, c, d, e, f] = [
            items,
            stock.total,
            stock.available,
            stock.held,
            stock.sold,
            orders,
        ]
        .map(|n| n.to_string());
        rows.push([
            printable(&String::from_utf8_lossy(&key)),
            state,
            a,
            b,
            c,
            d,
            e,
            f,
        ]);
    }
    if rows.len() == 1 {
        // A server without the module has no sales either, and deserves another message.
        info(
            link,
            format!("seckill-probe-{}", fastrand::u64(..)).as_bytes(),
        )?;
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
