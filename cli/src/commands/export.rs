//! `seckill export`: a sale's orders, oldest first, a page at a time.

use std::io::{IsTerminal, Write, stdout};

use anyhow::{Result, ensure};
use csv::QuoteStyle;
use serde_json::value::RawValue;

use crate::redis::model::{Order, show_time};
use crate::redis::sale::{Sale, parse};
use crate::sheet::{Format, guard_id, guard_text};
use crate::terminal::{print_line, progress};

const COLUMNS: &str = "number,user_id,order_id,state,item,qty,placed_at,expires_at,imported,data,\
    revision,refunds,payment_id,reason,exchanges,units,choice,spent";

pub fn run(sale: &mut Sale, format: Format, bom: bool) -> Result<()> {
    ensure!(!bom || format == Format::Csv, "--bom is for CSV only");
    let total = sale.info()?.orders;
    let mut out = stdout();
    if format == Format::Csv {
        writeln!(out, "{}{COLUMNS}", if bom { "\u{FEFF}" } else { "" })?;
    }
    let bar = progress("exporting", total);
    sale.each_page(|page| {
        let mut orders = Vec::new();
        for json in &page {
            let order: Order = parse(json.get())?;
            orders.extend((order.number <= total).then_some((order, json.as_ref())));
        }
        if let Some((last, _)) = orders.last() {
            bar.set_position(last.number.unsigned_abs());
        }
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
        Ok(orders.len() == page.len())
    })?;
    Ok(out.flush()?)
}

fn to_csv(orders: &[(Order, &RawValue)]) -> Result<String> {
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
    let id = |id: &Option<String>| id.as_deref().map(guard_id).unwrap_or_default();
    for (order, _) in orders {
        let refunds = match order.refunds.as_slice() {
            [] => String::new(),
            refunds => serde_json::to_string(refunds)?,
        };
        for line in &order.items {
            let units = line.units.as_ref().map(serde_json::to_string).transpose()?;
            writer.write_record([
                order.number.to_string(),
                guard_id(&order.user),
                id(&order.id),
                order.state.to_string(),
                id(&line.item),
                line.qty.to_string(),
                order.placed_at.map(show_time).unwrap_or_default(),
                order.expires_at.map(show_time).unwrap_or_default(),
                order.imported.to_string(),
                order.data.as_deref().map(guard_text).unwrap_or_default(),
                order.revision.to_string(),
                refunds.clone(),
                id(&order.payment),
                id(&order.reason),
                order.exchanges.to_string(),
                units.unwrap_or_default(),
                id(&line.choice),
                line.spent.map(|it| it.to_string()).unwrap_or_default(),
            ])?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
