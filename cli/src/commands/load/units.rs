//! Loads a file of named units: seats, or codes.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::Options;
use super::entries::{ITEMS_MAX, RULES};
use crate::redis::model::Info;
use crate::redis::sale::Sale;
use crate::redis::{bulk, parts};
use crate::sheet::{self, Column, Fault, Known, Row, Sheet};
use crate::terminal::{count, progress, say};

pub const COLUMNS: [Column; 5] = [
    Column::required("unit", "seat"),
    Column::optional("item", "item sku product leg"),
    Column::optional("row", "row 排"),
    Column::secret(
        "secret",
        "secret code pin key password voucher coupon amount 码 密 金额",
    ),
    // A file of totals may have a column for its unit of measure.
    Column::optional(
        "total",
        "total quantity qty stock available inventory 库存 数量",
    ),
];
const UNITS_MAX: usize = 1_000_000;
const BATCH_MAX: usize = 1000;

struct Unit {
    file_row: usize,
    name: String,
    row: Option<String>,
    secret: Option<String>,
}

/// What the file has for one item.
#[derive(Default)]
struct Item {
    name: Option<String>,
    /// The sale's own units, each with its row.
    present: HashMap<String, Option<String>>,
    is_counted: bool,
    names: Known,
    /// The file's row for each name.
    seen: HashMap<String, usize>,
    known: Vec<Unit>,
    new: Vec<Unit>,
}

struct Plan {
    /// The sale's, and then the new ones as the file first names them.
    items: Vec<Item>,
    places: HashMap<Option<String>, usize>,
    names: Known,
    /// The file's row for each, unless they may repeat.
    secrets: Option<HashMap<String, usize>>,
}

pub fn run(sale: &mut Sale, sheet: &mut Sheet, options: &Options) -> Result<()> {
    ensure!(
        !sheet.has("total"),
        "the file has totals, but no item column. Say which to read with --column 'item=HEADING'"
    );
    ensure!(
        options.parts.is_none() && parts::keys_for(sale)?.len() == 1,
        "a sale in parts cannot have named units"
    );
    ensure!(
        !options.sum && !options.overwrite,
        "--sum and --overwrite are for a file of totals, and this one has units"
    );
    ensure!(
        !(sheet.has("row") && sheet.has("secret")),
        "a unit has a row or a secret, not both. Leave one column out with --ignore"
    );
    if let Some(rule) = RULES.into_iter().find(|rule| sheet.also(&[rule])) {
        bail!(
            "a file of units gives its items no rules. Leave the column out with --ignore {rule}, \
             and give the sale's rules after the file's name"
        );
    }
    let is_new = sale.try_info()?.is_none();
    options.check_rules(sale, is_new)?;
    let mut plan = Plan::of(sale, options.repeat_secrets)?;
    sheet.each_row(|row| plan.admit(row)).check()?;
    for item in &plan.items {
        item.compare(sale, options.repeat_secrets)?;
    }

    let sum = |units: fn(&Item) -> usize| plan.items.iter().map(units).sum::<usize>();
    let (known, new) = (sum(|item| item.known.len()), sum(|item| item.new.len()));
    if options.dry_run {
        for item in plan.items.iter().filter(|item| !item.new.is_empty()) {
            let name = item.name.as_ref().map(|name| format!(" to item {name:?}"));
            say!(
                "would add {}{}",
                count(item.new.len(), "unit"),
                name.unwrap_or_default()
            )?;
        }
    } else {
        if is_new {
            options.create(sale, &options.key, 0, None)?;
        }
        let bar = progress("loading", new as i64);
        for item in &plan.items {
            for units in batches(&item.new) {
                let context = || {
                    format!(
                        "the load stopped at row {}, and is safe to run again",
                        units[0].file_row
                    )
                };
                let answer: String =
                    (sale.link.write(&item.adding(sale, units))).with_context(context)?;
                ensure!(answer == "OK", "{}: Redis answered: {answer}", context());
                bar.inc(units.len() as u64);
            }
        }
    }
    let did = if options.dry_run {
        "Would load"
    } else {
        "Loaded"
    };
    Ok(say!(
        "{did} {} into {:?}, {new} new.",
        count(known + new, "unit"),
        options.key
    )?)
}

fn batches(units: &[Unit]) -> impl Iterator<Item = &[Unit]> {
    (units.chunk_by(|a, b| a.row == b.row)).flat_map(|row| row.chunks(BATCH_MAX))
}

impl Plan {
    fn of(sale: &mut Sale, secrets_repeat: bool) -> Result<Self> {
        let has_units = sale.try_info()?.as_ref().is_some_and(are_in);
        let mut items = Vec::new();
        for name in sale.items()?.into_iter().map(|item| item.item) {
            let present = match has_units {
                true => present_units(sale, name.as_deref())?,
                false => HashMap::new(),
            };
            items.push(Item {
                name,
                is_counted: present.is_empty(),
                names: Known::new(present.keys().cloned()),
                present,
                ..Item::default()
            });
        }
        Ok(Self {
            places: items
                .iter()
                .map(|item| item.name.clone())
                .zip(0..)
                .collect(),
            names: Known::new(items.iter().filter_map(|item| item.name.clone())),
            items,
            secrets: (!secrets_repeat).then(HashMap::new),
        })
    }

    fn admit(&mut self, row: &Row) -> Result<(), Fault> {
        let name = row.has("item").then(|| self.names.admit(row, "item"));
        let item = self
            .item(name.transpose()?)
            .map_err(|it| Fault("item", it))?;
        let unit = Unit {
            file_row: row.number(),
            name: self.items[item].names.admit(row, "unit")?,
            row: row.get("row", sheet::id)?,
            secret: row.or(None, "secret", |cell| sheet::secret(cell).map(Some))?,
        };
        let first = (self.secrets.as_mut().zip(unit.secret.clone()))
            .map(|(secrets, secret)| *secrets.entry(secret).or_insert(unit.file_row));
        if let Some(first) = first.filter(|&first| first != unit.file_row) {
            let problem = format!(
                "it is also in row {first}. If secrets may repeat, as amounts do, add --repeat-secrets"
            );
            return Err(Fault("secret", problem));
        }
        self.items[item].admit(unit)
    }

    fn item(&mut self, name: Option<String>) -> Result<usize, String> {
        match self.items.first().map(|first| &first.name) {
            Some(Some(_)) if name.is_none() => {
                return Err("the sale's items have names, so the file needs this column".into());
            }
            Some(None) if name.is_some() => {
                return Err(
                    "the sale's one item has no name. Leave this column out with --ignore".into(),
                );
            }
            _ if self.places.contains_key(&name) => {}
            _ if self.items.len() == ITEMS_MAX => {
                return Err(format!("a sale has {ITEMS_MAX} items at most"));
            }
            _ => {
                self.places.insert(name.clone(), self.items.len());
                self.items.push(Item {
                    name: name.clone(),
                    ..Item::default()
                });
            }
        }
        Some(self.places[&name])
            .filter(|&item| !self.items[item].is_counted)
            .ok_or_else(|| "the item counts its stock, so it cannot have named units".into())
    }
}

impl Item {
    fn admit(&mut self, unit: Unit) -> Result<(), Fault> {
        let first = *self.seen.entry(unit.name.clone()).or_insert(unit.file_row);
        if first != unit.file_row {
            return Err(Fault(
                "unit",
                format!(
                    "{:?} is also in row {first}. If a name takes two columns, join them, as in --column unit=Row+Seat",
                    unit.name
                ),
            ));
        }
        match self.present.get(&unit.name) {
            Some(row) if *row != unit.row => {
                let row = row
                    .as_ref()
                    .map_or("no row".into(), |row| format!("the row {row:?}"));
                return Err(Fault(
                    "row",
                    format!("the sale has {:?} in {row}", unit.name),
                ));
            }
            Some(_) => self.known.push(unit),
            None if self.present.len() + self.new.len() == UNITS_MAX => {
                return Err(Fault(
                    "unit",
                    format!("an item has {UNITS_MAX} units at most"),
                ));
            }
            None => self.new.push(unit),
        }
        Ok(())
    }

    fn adding(&self, sale: &Sale, units: &[Unit]) -> redis::Cmd {
        let mut command = sale.command("SECKILL.UNIT");
        command
            .arg(self.name.as_ref().map(|name| ("ITEM", name)))
            .arg("ADD");
        command.arg(units[0].row.as_ref().map(|row| ("ROW", row)));
        command.arg(units[0].secret.as_ref().map_or("NAMES", |_| "SECRETS"));
        for unit in units {
            command.arg(&unit.name).arg(&unit.secret);
        }
        command
    }

    /// Only the module knows the secrets. Adding a unit that it has changes nothing.
    fn compare(&self, sale: &mut Sale, secrets_repeat: bool) -> Result<()> {
        let (Some(first), Some(old)) = (
            self.new.first().or(self.known.first()),
            self.present.keys().next(),
        ) else {
            return Ok(());
        };
        let (file_row, secret) = (first.file_row, first.secret.clone());
        let probe = [Unit {
            file_row,
            name: old.clone(),
            row: None,
            secret,
        }];
        if let Err(complaint) = bulk::try_write(sale, &self.adding(sale, &probe))? {
            bail!("row {file_row}: {complaint}, so nothing was changed");
        } else if first.secret.is_none() {
            return Ok(());
        }
        let mut is_same =
            |units| anyhow::Ok(sale.link.write::<String>(&self.adding(sale, units))? == "OK");
        for units in batches(&self.known) {
            if is_same(units)? {
                continue;
            }
            for unit in units.chunks(1) {
                ensure!(
                    is_same(unit)?,
                    "row {}: the sale has this unit with another secret, so nothing was changed",
                    unit[0].file_row
                );
            }
        }
        let unseen = self.present.len() - self.known.len();
        ensure!(
            secrets_repeat || unseen == 0 || self.new.is_empty(),
            "row {file_row}: the item has {} that the file lacks, so a secret could be sold twice. \
             Add the new rows to the earlier file, and load that. If secrets may repeat, add --repeat-secrets",
            count(unseen, "unit")
        );
        Ok(())
    }
}

pub fn are_in(sale: &Info) -> bool {
    sale.format > 2
}

pub fn are_in_item(sale: &mut Sale, item: &str) -> Result<bool> {
    let mut command = sale.command("SECKILL.UNITS");
    let first: Vec<redis::Value> = sale.link.query(command.arg(("ITEM", item, "COUNT", 1)))?;
    Ok(!first.is_empty())
}

fn present_units(sale: &mut Sale, item: Option<&str>) -> Result<HashMap<String, Option<String>>> {
    let units = sale.units(item)?;
    Ok(units
        .into_iter()
        .map(|unit| (unit.name, unit.row))
        .collect())
}
