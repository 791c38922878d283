//! `seckill load`: a sale's items from a CSV file.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use crate::model::{Gate, Item, Rules};
use crate::sale::Sale;
use crate::sheet::{self, Column, Fault, Row, Sheet, Source};
use crate::terminal::{count, progress, say};

const COLUMNS: [Column; 5] = [
    Column::required(&["item"]),
    Column::required(&["total"]),
    Column::optional(&["limit"]),
    Column::optional(&["start"]),
    Column::optional(&["end"]),
];
const ITEMS_MAX: usize = 100_000;
const UNITS_MAX: i64 = 1_000_000_000_000_000;
const SCRIPT_ITEMS: usize = 500;

/// One `STOCK.SET`.
struct Entry {
    row: usize,
    /// The change in the item's total.
    added: i64,
    arguments: Vec<String>,
}

/// The sale as the rows so far would leave it.
struct Outlook {
    exists: bool,
    limit: Option<i64>,
    present: HashMap<Option<String>, Item>,
    rows: HashMap<String, usize>,
    items: usize,
    total: i64,
}

pub fn run(sale: &mut Sale, source: &Source) -> Result<()> {
    let mut sheet = Sheet::read(source, &COLUMNS)?;
    let mut outlook = Outlook::of(sale)?;
    let mut entries = Vec::new();
    sheet.each_row(|row| outlook.admit(row).map(|entry| entries.push(entry)));
    // Totals fall before others rise, so that no step passes the limit on the sum.
    entries.sort_by_key(|entry| entry.added >= 0);
    let mut sum = outlook.total;
    let is_too_much = |entry: &&Entry| {
        sum += entry.added;
        sum > UNITS_MAX
    };
    if let Some(entry) = entries.iter().find(is_too_much) {
        sheet.blame(
            entry.row,
            Fault(
                "total",
                format!("a sale's totals may add up to {UNITS_MAX} at most"),
            ),
        );
    }
    sheet.check()?;

    let bar = progress("loading", entries.len() as i64);
    for batch in entries.chunks(SCRIPT_ITEMS) {
        let arguments: Vec<_> = batch.iter().map(|entry| &entry.arguments).collect();
        let mut script = sale.script("EVAL", include_str!("lua/load.lua"));
        let refusal: Option<(usize, String)> = sale
            .link
            .query(script.arg(serde_json::to_string(&arguments)?))
            .context("the load did not finish, and is safe to run again")?;
        if let Some((at, refusal)) = refusal {
            anyhow::bail!(
                "row {}: {refusal}. The load stopped there, and is safe to run again",
                batch[at].row
            );
        }
        bar.inc(batch.len() as u64);
    }
    bar.finish_and_clear();
    let (loaded, new) = (
        count(entries.len(), "item"),
        outlook.items - outlook.present.len(),
    );
    Ok(say!(
        "Loaded {loaded}, {new} new. {:?} has {} in all.",
        sale.key,
        count(sum, "unit")
    )?)
}

impl Outlook {
    fn of(sale: &mut Sale) -> Result<Self> {
        let info = sale.try_info()?;
        let present: HashMap<_, _> = sale
            .items()?
            .into_iter()
            .map(|item| (item.item.clone(), item))
            .collect();
        ensure!(
            !present.contains_key(&None),
            "{:?} has an unnamed item, and so cannot have named ones. Load into another key",
            sale.key
        );
        Ok(Self {
            exists: info.is_some(),
            limit: info
                .map_or(Rules::OF_A_NEW_SALE, |info| info.rules)
                .gate
                .limit,
            items: present.len(),
            total: present.values().map(|item| item.stock.total).sum(),
            present,
            rows: HashMap::new(),
        })
    }

    fn admit(&mut self, row: &Row) -> Result<Entry, Fault> {
        let name = row.need("item", sheet::id)?;
        if let Some(first) = self.rows.insert(name.clone(), row.number) {
            return Err(Fault("item", format!("{name:?} is also in row {first}")));
        }
        let present = self.present.get(&Some(name.clone())).cloned();
        if present.is_none() {
            self.items += 1;
            if self.items == ITEMS_MAX + 1 {
                return Err(Fault(
                    "item",
                    format!("a sale has {ITEMS_MAX} items at most"),
                ));
            }
        }
        let Item { stock, gate, .. } = present.unwrap_or_default();
        let (total, taken) = (
            row.need("total", |cell| sheet::whole(cell, 0..=UNITS_MAX))?,
            stock.held + stock.sold,
        );
        if total < taken {
            return Err(Fault(
                "total",
                format!("{total} is below the {taken} units already held or sold"),
            ));
        }
        let mut arguments = vec![total.to_string(), "ITEM".into(), name];
        arguments.extend(self.rules(row, &gate)?);
        Ok(Entry {
            row: row.number,
            added: total - stock.total,
            arguments,
        })
    }

    /// An empty cell lifts a rule. A column that the file lacks leaves it as it is.
    fn rules(&self, row: &Row, present: &Gate) -> Result<Vec<String>, Fault> {
        let rule = |column, parse: fn(&str) -> Result<i64, String>| {
            let or_none = |cell: &str| {
                (!cell.eq_ignore_ascii_case("none"))
                    .then(|| parse(cell))
                    .transpose()
            };
            row.get(column, or_none).map(Option::flatten)
        };
        let limit = rule("limit", |cell| {
            sheet::whole(cell, 1..=UNITS_MAX)
                .map_err(|fault| fault + ". For no limit, leave it empty")
        })?;
        if let Some((limit, most)) = limit.zip(self.limit).filter(|(limit, most)| limit > most) {
            let (whose, command) = if self.exists {
                ("the sale's", "CONFIG")
            } else {
                ("a new sale's", "CREATE")
            };
            return Err(Fault(
                "limit",
                format!(
                    "{limit} is above {whose} limit of {most} for each user over all items. \
                 First run SECKILL.{command} key LIMIT NONE, or a higher number"
                ),
            ));
        }
        let (start, end) = (rule("start", sheet::time)?, rule("end", sheet::time)?);
        let after = |column, new, old| if row.has(column) { new } else { old };
        if after("start", start, present.start)
            .zip(after("end", end, present.end))
            .is_some_and(|(start, end)| end <= start)
        {
            return Err(Fault(
                if row.has("end") { "end" } else { "start" },
                "the item's end must be after its start".into(),
            ));
        }
        let given = [("limit", limit), ("start", start), ("end", end)]
            .into_iter()
            .filter(|(column, _)| row.has(column));
        let pair = |(column, value): (&str, Option<i64>)| {
            [
                column.to_owned(),
                value.map_or("NONE".into(), |value| value.to_string()),
            ]
        };
        Ok(given.flat_map(pair).collect())
    }
}
