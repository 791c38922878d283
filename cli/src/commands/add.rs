//! `seckill add`: one `SECKILL.STOCK.ADD` for each sale, under an id that makes it safe to repeat.

use anyhow::{Result, bail};

use super::balance;
use super::selection::{Selection, Target, at_once, expect_ok};
use crate::redis::model::{arguments, item_label};
use crate::redis::sale::Sale;
use crate::retry::through_outage;
use crate::terminal::{Verdict, say, tell};

/// Buyers or a balancer may take gathered units first.
const GATHERINGS_MAX: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  seckill add tv 50 --item black
  seckill add mugs -3 --id count-2027-03-01")]
pub struct Options {
    #[command(flatten)]
    pub sales: Selection,
    /// The units to add to each sale. A negative number takes available units away
    #[arg(value_name = "N", allow_negative_numbers = true)]
    units: i64,
    /// The item, if the sale's items have names
    #[arg(long)]
    item: Option<String>,
    /// A sale takes each id only once. Without this, a new id is made and printed
    #[arg(long)]
    id: Option<String>,
}

pub fn run(mut sale: Sale, options: &Options) -> Result<Verdict> {
    let (targets, mut failures) = options.sales.find(&mut sale)?;
    let id = options.id.clone().unwrap_or_else(|| {
        let id = format!("add-{:016x}", fastrand::u64(..));
        // Before the first write, since the run may be killed.
        tell(&format!(
            "seckill: note: to repeat this run without adding twice, give it --id {id}"
        ));
        id
    });
    // One command on one part is done whole or not at all. The balancer shares the units out.
    let keys = Vec::from_iter(targets.iter().map(|target| (target, &target.keys[0])));
    let results = at_once(&sale.link, &keys, |target, sale| {
        through_outage(|| add(target, sale, options, &id))
    });
    let (units, item) = (options.units, item_label(options.item.as_deref()));
    for (Target { name, .. }, result) in targets.iter().zip(results) {
        if failures.note(name, result).is_some() {
            say!("{name:?} has counted {units:+} for {item}, once, under the id {id:?}.")?;
        }
    }
    failures.report(&format!(
        "Run this again with --id {id:?}, which adds nothing twice."
    ))
}

fn add(target: &Target, sale: &mut Sale, options: &Options, id: &str) -> Result<()> {
    target.info(sale)?;
    let (name, item) = (&target.name, options.item.as_deref());
    let mut command = sale.command("SECKILL.STOCK.ADD");
    command.arg((options.units, arguments::item(&options.item), "ID", id));
    for _ in 0..GATHERINGS_MAX {
        match sale.link.query::<String>(&command)?.as_str() {
            "CONFLICT" => bail!("{name:?} has had the id {id:?} with another number or item"),
            "NOT_ENOUGH" => {}
            answer => return expect_ok(sale, answer),
        }
        let wanted = options.units.saturating_neg();
        if target.keys.len() == 1 || !balance::gather(&sale.link, name, item, wanted)? {
            break;
        }
    }
    let parts = match target.keys.len() {
        1 => "",
        _ => ". Those in a part that is frozen or out of reach may not count",
    };
    bail!("NOT_ENOUGH: {name:?} has fewer units free to take away, so none was taken{parts}")
}
