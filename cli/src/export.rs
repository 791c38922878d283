//! `seckill export`: a sale's orders, oldest first, a page at a time.

use std::io::{IsTerminal, Write, stdout};

use anyhow::{Result, ensure};
use csv::QuoteStyle;
use serde_json::value::RawValue;

use crate::model::{Order, show_time};
use crate::sale::{Listing, PAGE_MAX, Sale, parse};
use crate::sheet::guard_formula;
use crate::terminal::{print_line, progress};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A row for each item of each order
    Csv,
    /// JSON Lines: an object for each order
    Jsonl,
}

const COLUMNS: &str = "number,user_id,order_id,state,item,qty,placed_at,expires_at,imported,data";

pub fn run(sale: &mut Sale, format: Format, bom: bool) -> Result<()> {
    ensure!(!bom || format == Format::Csv, "--bom is for CSV only");
    let total = sale.info()?.orders;
    let mut out = stdout();
    if format == Format::Csv {
        writeln!(out, "{}{COLUMNS}", if bom { "\u{FEFF}" } else { "" })?;
    }
    let bar = progress("exporting", total);
    for first in (1..=total).step_by(PAGE_MAX as usize) {
        let last = total.min(first + PAGE_MAX - 1);
        let orders = read_range(sale, first, last)?;
        let text = match format {
            Format::Csv => to_csv(&orders)?,
            Format::Jsonl => orders
                .iter()
                .flat_map(|(_, json)| [json.get(), "\n"])
                .collect(),
        };
        if out.is_terminal() {
            text.lines().try_for_each(print_line)?;
        } else {
            out.write_all(text.as_bytes())?;
        }
        bar.set_position(last.unsigned_abs());
    }
    Ok(out.flush()?)
}

fn read_range(sale: &mut Sale, first: i64, last: i64) -> Result<Vec<(Order, Box<RawValue>)>> {
    const LOST: &str =
        "the sale lost orders during the export, by a failover or a deletion. Run it again";
    let (mut orders, mut next) = (Vec::new(), last);
    // A page comes newest first, and may stop early.
    while next >= first {
        let (_, page) = sale.snapshot::<Box<RawValue>>(Listing::Orders(next), next - first + 1)?;
        ensure!(!page.is_empty(), LOST);
        for json in page {
            let order: Order = parse(json.get())?;
            ensure!(order.number == next, LOST);
            orders.push((order, json));
            next -= 1;
        }
    }
    orders.reverse();
    Ok(orders)
}

fn to_csv(orders: &[(Order, Box<RawValue>)]) -> Result<String> {
    // A spreadsheet may split at a bare semicolon or tab too, and compute what follows it.
    let splits = |json: &str| json.contains(';') || json.contains("\\t");
    let quotes = if orders.iter().any(|(_, json)| splits(json.get())) {
        QuoteStyle::NonNumeric
    } else {
        QuoteStyle::Necessary
    };
    let mut writer = csv::WriterBuilder::new()
        .quote_style(quotes)
        .from_writer(Vec::new());
    let text = |text: &Option<String>| guard_formula(text.as_deref().unwrap_or_default());
    for (order, _) in orders {
        for line in &order.items {
            writer.write_record([
                order.number.to_string(),
                guard_formula(&order.user),
                text(&order.id),
                order.state.to_string(),
                text(&line.item),
                line.qty.to_string(),
                order.placed_at.map(show_time).unwrap_or_default(),
                order.expires_at.map(show_time).unwrap_or_default(),
                order.imported.to_string(),
                text(&order.data),
            ])?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
