//! Reads a file's rows as items, and checks them against the sale.

use std::collections::{HashMap, HashSet};

use super::shares::{share_out, would_undo};
use super::{Options, Target};
use crate::redis::model::arguments::{Rule, or_none};
use crate::sheet::{self, Column, Fault, Faults, Known, Row};

pub const COLUMNS: [Column; 5] = [
    Column::required("item", "sku"),
    Column::required("total", "quantity qty stock"),
    Column::optional("limit", "limit 限购"),
    Column::optional("start", "start begin 开始"),
    Column::optional("end", "end 结束"),
];
pub const RULES: [&str; 3] = ["limit", "start", "end"];
pub const ITEMS_MAX: usize = 100_000;
const UNITS_MAX: i64 = 1_000_000_000_000_000;

/// An item as the file has it.
pub struct Entry {
    pub row: usize,
    pub item: String,
    pub is_new: bool,
    pub total: i64,
    /// The total that the item keeps instead, because it has been adjusted since it was set.
    pub kept: Option<i64>,
    /// For each target.
    pub shares: Vec<i64>,
    /// An empty cell lifts a rule. A column that the file lacks leaves it as it is. Once the
    /// entries are settled, only the rules that change are left.
    pub rules: Vec<(&'static str, Option<i64>)>,
}

impl Entry {
    /// Its rules, as `STOCK.SET` and `CONFIG` take them.
    pub fn arguments(&self) -> Vec<Rule> {
        let rules = self.rules.iter();
        rules.map(|&(rule, value)| (rule, or_none(value))).collect()
    }
}

/// The sale as the rows so far would leave it.
pub struct Outlook<'a> {
    targets: &'a [Target],
    options: &'a Options,
    /// By the first cell of the item: each row's number, total and count of filled cells.
    families: HashMap<String, Vec<(usize, i64, usize)>>,
    known: Known,
    items: usize,
    entries: Vec<Entry>,
    places: HashMap<String, usize>,
}

pub fn rule_of(target: &Target, item: &str, rule: &str) -> Option<i64> {
    let (_, gate) = target.items.get(item)?;
    match rule {
        "limit" => gate.limit,
        "start" => gate.start,
        _ => gate.end,
    }
}

fn is_set(targets: &[Target], item: &str, (rule, value): (&str, Option<i64>)) -> bool {
    targets.iter().all(|it| rule_of(it, item, rule) == value)
}

impl<'a> Outlook<'a> {
    pub fn of(targets: &'a [Target], options: &'a Options) -> Self {
        let names: HashSet<_> = targets.iter().flat_map(|it| it.items.keys()).collect();
        Self {
            targets,
            options,
            families: HashMap::new(),
            items: names.len(),
            known: Known::new(names.into_iter().cloned()),
            entries: Vec::new(),
            places: HashMap::new(),
        }
    }

    pub fn admit(&mut self, row: &Row) -> Result<(), Fault> {
        let item = self.known.admit(row, "item")?;
        let total = row.count("total", 0..=UNITS_MAX)?;
        if self.targets[0].with_units.contains(&item) {
            return Err(Fault(
                "total",
                "the item has named units, and its total follows them".into(),
            ));
        }
        let rules = rules(row)?;
        self.check_rules(&item, &rules)?;
        let (family, filled) = row.outline("item");
        (self.families.entry(family.into()).or_default()).push((row.number(), total, filled));
        if let Some(first) = self.places.get(&item).map(|&at| &mut self.entries[at]) {
            let row = first.row;
            if !self.options.sum {
                // Neither --sum nor a join is named: one of the rows may be the sum of the others.
                let problem = format!(
                    "{item:?} is also in row {row}. Choose the rows that count with --only or --skip. \
                     For variants and warehouses, see the examples in --help"
                );
                return Err(Fault("item", problem));
            } else if let Some((rule, _)) = rules.iter().find(|it| !first.rules.contains(it)) {
                let problem = format!("it differs from row {row}, which is the same item");
                return Err(Fault(rule, problem));
            }
            first.total = (first.total + total).min(UNITS_MAX + 1);
            return Ok(());
        }
        let is_new = !self.targets.iter().any(|it| it.items.contains_key(&item));
        self.items += usize::from(is_new);
        if is_new && self.items == ITEMS_MAX + 1 {
            return Err(Fault(
                "item",
                format!("a sale has {ITEMS_MAX} items at most"),
            ));
        }
        self.places.insert(item.clone(), self.entries.len());
        self.entries.push(Entry {
            row: row.number(),
            item,
            is_new,
            total,
            kept: None,
            shares: Vec::new(),
            rules,
        });
        Ok(())
    }

    /// Checks what needs all the rows. Gives the entries, and the units that the sale will have.
    pub fn settle(mut self, faults: &mut Faults) -> (Vec<Entry>, i64) {
        let families = self
            .families
            .values()
            .filter(|_| !self.options.source.as_written);
        for row in families.filter_map(|rows| row_of_sums(rows)) {
            let problem = "it is the sum of the item's other rows, which say more, so it would count twice. \
                Leave it or them out with --skip or --only";
            faults.blame(row, Fault("total", problem.into()));
        }
        let present = self.targets.iter().flat_map(|target| &target.items);
        let unnamed = present.filter(|(item, _)| !self.places.contains_key(*item));
        let mut units: i64 = unnamed.map(|(_, (share, _))| share.total).sum();
        for (turn, entry) in self.entries.iter_mut().enumerate() {
            (entry.rules).retain(|&rule| !is_set(self.targets, &entry.item, rule));
            let mut blame = |problem| faults.blame(entry.row, Fault("total", problem));
            let present = Vec::from_iter(self.targets.iter().map(|it| it.share(&entry.item)));
            entry.kept = (!self.options.overwrite && would_undo(entry.total, &present))
                .then(|| present.iter().map(|share| share.total).sum());
            let shares = match entry.kept {
                Some(_) => Ok(present.iter().map(|share| share.total).collect()),
                None => share_out(entry.total, &present, turn),
            };
            match shares {
                Ok(shares) => entry.shares = shares,
                Err(least) => blame(format!(
                    "{} is below the {least} units already held or sold{}",
                    entry.total,
                    if present.len() > 1 {
                        ", or moved from the part that was given them"
                    } else {
                        ""
                    }
                )),
            }
            let before = units;
            units = units.saturating_add(entry.kept.unwrap_or(entry.total));
            if before <= UNITS_MAX && units > UNITS_MAX {
                blame(format!("a sale's totals may add up to {UNITS_MAX} at most"));
            }
        }
        (self.entries, units)
    }

    fn check_rules(&self, item: &str, rules: &[(&'static str, Option<i64>)]) -> Result<(), Fault> {
        let given = |rule| rules.iter().find(|it| it.0 == rule).map(|it| it.1);
        for target in self.targets {
            let after = |rule| given(rule).unwrap_or_else(|| rule_of(target, item, rule));
            if (after("start").zip(after("end"))).is_some_and(|(start, end)| end <= start) {
                let column = given("end").map_or("start", |_| "end");
                return Err(Fault(
                    column,
                    "the item's end must be after its start".into(),
                ));
            }
        }
        let rules = self.targets.iter().filter_map(|it| it.rules.as_ref());
        let (most, whose, cure) = match rules.map(|it| it.gate.limit.unwrap_or(UNITS_MAX)).min() {
            Some(most) => (most, "the", "First run seckill config KEY LIMIT NONE"),
            None => (
                self.options.limit(),
                "a new",
                "Add LIMIT NONE after the file's name",
            ),
        };
        match given("limit").flatten() {
            // The sale's limit may have been lowered since the item got its own.
            limit if is_set(self.targets, item, ("limit", limit)) => Ok(()),
            Some(limit) if limit > most => Err(Fault(
                "limit",
                format!(
                    "{limit} is above {whose} sale's limit of {most} for each user over all items. {cure}, or a higher number"
                ),
            )),
            _ => Ok(()),
        }
    }
}

fn rules(row: &Row) -> Result<Vec<(&'static str, Option<i64>)>, Fault> {
    let read = |column| {
        let value = row.get(column, |cell| match column {
            _ if cell.eq_ignore_ascii_case("none") => Ok(None),
            "limit" => sheet::whole(cell, 1..=UNITS_MAX)
                .map(Some)
                .map_err(|fault| fault + ". For no limit, leave it empty"),
            _ => sheet::time(cell).map(Some),
        });
        Ok((column, value?.flatten()))
    };
    RULES
        .into_iter()
        .filter(|it| row.has(it))
        .map(read)
        .collect()
}

/// A listing's own row among those of its variants: it has fewer cells than each, and their sum.
fn row_of_sums(rows: &[(usize, i64, usize)]) -> Option<usize> {
    let &(row, total, filled) = rows.iter().min_by_key(|it| it.2)?;
    let fuller = rows.iter().filter(|it| it.2 > filled);
    let sum = fuller.fold(0, |sum: i64, it| sum.saturating_add(it.1));
    (total > 0 && total == sum).then_some(row)
}
