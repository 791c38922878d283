//! `seckill load`: a sale's items, or its units, from a file.

mod entries;
mod shares;
mod units;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};

use crate::redis::bulk;
use crate::redis::model::arguments::or_none;
use crate::redis::model::{Gate, Rules, show_time};
use crate::redis::parts;
use crate::redis::sale::{Sale, frozen};
use crate::sheet::{Sheet, Source};
use crate::terminal::{count, progress, say, tell};
use entries::{Entry, Outlook};
use shares::Share;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  seckill load tv items.csv HOLD 15m LIMIT 2 PAUSED YES
  seckill load tv products.xlsx --column 'total=In stock' --skip 'In stock=' --dry-run
  seckill load tv variants.csv --column item=Style+Size --skip Size=  # an item for each size
  seckill load tv stock.csv --only Warehouse=north --only Warehouse=south --sum")]
pub struct Options {
    /// The sale
    pub key: String,
    #[command(flatten)]
    source: Source,
    /// Rules for a new sale, as SECKILL.CREATE takes them, such as HOLD 15m PAUSED YES. A sale that exists keeps its own
    #[arg(value_name = "RULE")]
    rules: Vec<String>,
    /// Add up the rows of one item, as from several warehouses
    #[arg(long)]
    sum: bool,
    /// Make the sale as this many parts, KEY:0 and so on, and share each total out
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=parts::PARTS_MAX))]
    parts: Option<u16>,
    /// Set a total again, even if that undoes a `seckill add`, a STOCK.ADD or a NORESTOCK
    #[arg(long)]
    overwrite: bool,
    /// Do not check that each secret is given once: the amounts of red packets repeat
    #[arg(long)]
    repeat_secrets: bool,
    /// List what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Options {
    fn rule(&self, name: &str) -> Option<&str> {
        let mut rules = self.rules.chunks_exact(2);
        Some(&rules.find(|rule| rule[0].eq_ignore_ascii_case(name))?[1])
    }

    /// The `LIMIT` that a new sale gets.
    fn limit(&self) -> i64 {
        let given = self.rule("LIMIT").map(|it| it.parse().ok());
        (given.unwrap_or(Rules::OF_A_NEW_SALE.gate.limit)).unwrap_or(i64::MAX)
    }

    /// Has the module read the rules, with a command that changes nothing: no sale is at version 0.
    fn check_rules(&self, sale: &mut Sale, is_new: bool) -> Result<()> {
        if self.rules.is_empty() {
            return Ok(());
        }
        for name in ["ITEM", "FROZEN", "IFVERSION"] {
            ensure!(
                self.rule(name).is_none(),
                "{name} is not a rule for a new sale"
            );
        }
        let mut command = sale.command("SECKILL.CONFIG");
        if let Err(complaint) = bulk::try_write(sale, command.arg((&self.rules, "IFVERSION", 0)))? {
            bail!("the words after the file's name must be rules, such as HOLD 15m: {complaint}");
        } else if !is_new {
            tell(
                "seckill: note: the sale exists, so it keeps its own rules. `seckill config` changes them",
            );
        }
        Ok(())
    }

    /// Makes the sale or a part with its rules, before it has anything to sell.
    fn create(&self, sale: &mut Sale, key: &str, part: usize, model: Option<&Rules>) -> Result<()> {
        let mut create = redis::cmd("SECKILL.CREATE");
        create.arg((key, self.parts.map(|parts| ("PART", part, "PARTS", parts))));
        match model {
            Some(rules) => create.arg(rules.arguments_since(&Rules::OF_A_NEW_SALE)),
            None => create.arg(&self.rules),
        };
        sale.link.write::<String>(&create).map(drop)
    }
}

/// The sale's key, or one of its parts, as it stands.
struct Target {
    key: String,
    /// `None` if the key is still to be made.
    rules: Option<Rules>,
    items: HashMap<String, (Share, Gate)>,
    with_units: HashSet<String>,
}

pub fn run(sale: &mut Sale, options: &Options) -> Result<()> {
    // The part would get the whole sale's totals. One that is lost would be made as a sale of its own.
    if let Some((name, count)) = parts::owner(&sale.link, &sale.key) {
        bail!(
            "{:?} is one part of a sale. Load into {name:?}, with --parts {count}",
            sale.key
        );
    }
    let mut sheet = Sheet::read(&options.source, &[&entries::COLUMNS, &units::COLUMNS])?;
    match sheet.has("unit") {
        true => units::run(sale, &mut sheet, options)?,
        false => totals(sale, &sheet, options)?,
    }
    if !options.dry_run && sale.try_info()?.is_some_and(|info| info.rules.frozen != 0) {
        tell(&format!("seckill: note: {}", frozen(&sale.key)));
    }
    Ok(())
}

fn totals(sale: &mut Sale, sheet: &Sheet, options: &Options) -> Result<()> {
    let targets = Target::all(sale, options)?;
    let model = targets.iter().find_map(|target| target.rules.as_ref());
    options.check_rules(sale, model.is_none())?;
    let mut outlook = Outlook::of(&targets, options);
    let mut faults = sheet.each_row(|row| outlook.admit(row));
    let (entries, units) = outlook.settle(&mut faults);
    faults.check()?;

    if !options.dry_run {
        for (part, target) in targets.iter().enumerate().filter(|it| it.1.rules.is_none()) {
            options.create(sale, &target.key, part, model)?;
        }
        load(sale, &targets, &entries).context("the load stopped, and is safe to run again")?;
    }
    for entry in entries.iter().filter(|it| options.dry_run || !it.is_new) {
        show(entry, &targets, options.dry_run)?;
    }
    let (did, has) = match options.dry_run {
        true => ("Would load", "would have"),
        false => ("Loaded", "has"),
    };
    Ok(say!(
        "{did} {}, {} new. {:?} {has} {} in all{}.",
        count(entries.len(), "item"),
        entries.iter().filter(|entry| entry.is_new).count(),
        options.key,
        count(units, "unit"),
        (options.parts).map_or(String::new(), |parts| format!(", in {parts} parts"))
    )?)
}

impl Target {
    fn all(sale: &mut Sale, options: &Options) -> Result<Vec<Self>> {
        let name = &options.key;
        let Some(count) = options.parts.map(usize::from) else {
            let count = parts::keys_for(sale)?.len();
            ensure!(
                count == 1,
                "{name:?} is a sale in parts. Add --parts {count}"
            );
            return Ok(vec![Self::read(sale, None)?]);
        };
        ensure!(
            sale.try_info()?.is_none(),
            "{name:?} is a sale in one piece, and cannot be split. Load into another name"
        );
        let read = |part| {
            sale.key = parts::key(name, part);
            Self::read(sale, Some(count)).with_context(|| format!("{:?}", sale.key))
        };
        let all: Vec<_> = (0..count).map(read).collect::<Result<_>>()?;
        // Every part is made before any gets an item.
        if let Some(lost) = all.iter().find(|it| it.rules.is_none()) {
            ensure!(
                all.iter().all(|it| it.items.is_empty()),
                "the part {:?} is missing, and making it anew would sell its sold units again. \
                 Bring it back with `seckill restore`",
                lost.key
            );
        }
        Ok(all)
    }

    fn read(sale: &mut Sale, parts: Option<usize>) -> Result<Self> {
        let (key, mut info) = (sale.key.clone(), sale.try_info()?);
        if let (Some(count), true) = (parts, info.is_some()) {
            info = Some(parts::expect(&key, count, info)?);
        }
        let has_units = info.as_ref().is_some_and(units::are_in);
        let rules = info.map(|info| info.rules);
        let (mut items, mut with_units) = (HashMap::new(), HashSet::new());
        for item in parts::allotted_items(sale)? {
            let share = Share {
                total: item.stock.total,
                least: (item.stock.total - item.stock.available).max(0),
                adjusted: item.adjusted,
            };
            let name = item.item.with_context(|| {
                format!("{key:?} has an unnamed item, and so cannot have named ones. Load into another key")
            })?;
            if has_units && units::are_in_item(sale, &name)? {
                with_units.insert(name.clone());
            }
            items.insert(name, (share, item.gate));
        }
        Ok(Self {
            key,
            rules,
            items,
            with_units,
        })
    }

    fn share(&self, item: &str) -> Share {
        self.items.get(item).map(|it| it.0).unwrap_or_default()
    }
}

fn load(sale: &mut Sale, targets: &[Target], entries: &[Entry]) -> Result<()> {
    let bar = progress("loading", (entries.len() * targets.len()) as i64);
    // Totals fall before others rise, so that no step passes the limit on their sum.
    for is_rise in [false, true] {
        for (part, target) in targets.iter().enumerate() {
            let is_due = |it: &&Entry| is_rise == (it.shares[part] >= target.share(&it.item).total);
            let (kept, due): (Vec<_>, Vec<_>) = (entries.iter().filter(is_due))
                .partition(|it| it.kept.is_some() && target.items.contains_key(&it.item));
            sale.key.clone_from(&target.key);
            for entry in kept {
                bar.inc(1);
                configure(sale, entry)?;
            }
            let settings = due
                .iter()
                .map(|it| ("ITEM", &it.item, it.shares[part], it.arguments()));
            let head = sale.command("SECKILL.STOCK.SET");
            bulk::in_batches(
                sale,
                &head,
                &Vec::from_iter(settings),
                |sale, at, answer| {
                    bar.inc(1);
                    let is_adjusted = target.share(&due[at].item).adjusted != 0;
                    match answer {
                        Ok(word) if word == "OK" => Ok(()),
                        Ok(word) if word == "CONFLICT" && is_adjusted => reset(sale, due[at], part),
                        Ok(why) | Err(why) => bail!("row {}: Redis answered: {why}", due[at].row),
                    }
                },
            )?;
        }
    }
    Ok(())
}

/// Sets the rules of an item that keeps its total.
fn configure(sale: &mut Sale, entry: &Entry) -> Result<()> {
    if entry.rules.is_empty() {
        return Ok(());
    }
    let mut command = sale.command("SECKILL.CONFIG");
    let answer: String =
        (sale.link).write(command.arg(("ITEM", &entry.item, entry.arguments())))?;
    ensure!(
        answer == "OK",
        "row {}: Redis answered: {answer}",
        entry.row
    );
    Ok(())
}

/// Sets the figure that an adjusted item was set to before, which takes `IFVERSION`.
fn reset(sale: &mut Sale, entry: &Entry, part: usize) -> Result<()> {
    loop {
        let mut command = sale.command("SECKILL.STOCK.SET");
        command.arg((entry.shares[part], "ITEM", &entry.item, entry.arguments()));
        command.arg(("IFVERSION", sale.info()?.version));
        if sale.link.write::<String>(&command)? != "CONFLICT" {
            return Ok(());
        }
    }
}

/// Says how the item differs from what the sale had.
fn show(entry: &Entry, targets: &[Target], is_dry: bool) -> std::io::Result<()> {
    let (keeps, change, then) = match is_dry {
        true => ("would keep", "would change", "now"),
        false => ("keeps", "changed", "was"),
    };
    let item = &entry.item;
    let total = targets.iter().map(|it| it.share(item).total).sum::<i64>();
    let mut changes = Vec::new();
    if entry.is_new {
        changes.push(format!("total {}", entry.total));
    } else if total != entry.total && entry.kept.is_some() {
        say!(
            "item {item:?} {keeps} its total of {total}, which was adjusted after it was set as in the file. \
             To undo that, add --overwrite"
        )?;
    } else if total != entry.total {
        changes.push(format!("total {} ({then} {total})", entry.total));
    }
    for &(rule, value) in &entry.rules {
        let shown = |value: Option<i64>| match value {
            Some(time) if rule != "limit" => show_time(time),
            value => or_none(value),
        };
        let mut present = targets.iter().map(|it| entries::rule_of(it, item, rule));
        changes.extend(
            present
                .find(|now| *now != value)
                .map(|now| match entry.is_new {
                    true => format!("{rule} {}", shown(value)),
                    false => format!("{rule} {} ({then} {})", shown(value), shown(now)),
                }),
        );
    }
    if changes.is_empty() {
        return Ok(());
    }
    let verb = if entry.is_new { "would add" } else { change };
    say!("{verb} item {item:?}: {}", changes.join(", "))
}
