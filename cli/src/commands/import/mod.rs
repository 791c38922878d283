//! `seckill import`: orders that were won elsewhere, from a file.

mod table;

use std::io::{BufRead, BufReader};

use anyhow::{Context, Result, ensure};

use crate::recovery::adopt::{self, Expected, Forecast, Offer, Outcome, Queue, Refusal};
use crate::redis::model::State;
use crate::redis::sale::Sale;
use crate::sheet::{Fault, Faults, Format, Source};
use crate::terminal::{Verdict, count, say};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  seckill import tv winners.csv --state confirmed --dry-run
  seckill import tv orders.xlsx --column user_id=Email --map Status:Paid=confirmed --skip Status=Draft")]
pub struct Options {
    /// The sale
    pub key: String,
    #[command(flatten)]
    source: Source,
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
    /// The state of every order, if the file has no column for it
    #[arg(long, value_parser = table::state)]
    state: Option<State>,
    /// Add up the rows that have one order and one item
    #[arg(long)]
    sum: bool,
    /// Check the file and list what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(sale: &mut Sale, options: &Options) -> Result<Verdict> {
    sale.info()?;
    let mut queue = Queue::new(sale)?;
    let mut faults = match options.format {
        Format::Csv => table::read(sale, options, &mut queue)?,
        Format::Jsonl => read_lines(sale, &options.source, &mut queue)?,
    };
    queue.flush(sale)?;
    faults.check()?;
    let mut forecast = Forecast::new(sale, &queue)?;
    let settled = queue.settle(|entries| Ok(forecast.take(entries)))?;
    let stock = forecast.stock.clone();
    let mut outcomes = queue.finish(settled, &stock, |entries| Ok(forecast.take(entries)))?;
    drop(forecast);
    let is_refused = |at: usize| matches!(outcomes[at], Outcome::Refused(_));
    queue.each(is_refused, |at, entry| {
        if let Outcome::Refused(refusal) = outcomes[at] {
            let order = &entry.offer;
            let problem = format!("{}: {}", order.label(), refusal.reason(&entry));
            match options.format {
                Format::Csv => {
                    faults.blame(entry.row as usize, Fault(column(refusal, order), problem))
                }
                Format::Jsonl => faults.add(entry.row as usize, problem),
            }
        }
        Ok(())
    })?;
    faults.check()?;

    if !options.dry_run {
        let keeps_numbers = options.format == Format::Jsonl;
        let mut take = |entries: &[_]| adopt::send(sale, entries, keeps_numbers);
        outcomes = (queue.settle(&mut take))
            .and_then(|settled| queue.finish(settled, &stock, take))
            .context("the import did not finish, and is safe to run again")?;
    }
    report(&queue, &outcomes, options.dry_run)
}

fn column(refusal: Refusal, order: &Offer) -> &'static str {
    match refusal {
        Refusal::NoStock => "qty",
        Refusal::NoItem => "item",
        Refusal::NoUnit => "units",
        Refusal::PaidTwice => "payment_id",
        Refusal::Malformed | Refusal::QueueFull => "state",
        Refusal::Taken | Refusal::Cancelled | Refusal::Amended if order.id.is_some() => "order_id",
        _ => "user_id",
    }
}

fn report(queue: &Queue, outcomes: &[Outcome], dry_run: bool) -> Result<Verdict> {
    let is_listed = |at: usize| match outcomes[at] {
        Outcome::Changed | Outcome::Amended => dry_run,
        Outcome::Unchanged | Outcome::Surpassed => false,
        // Buyers came between the check and the import.
        Outcome::Refused(_) => true,
    };
    queue.each(is_listed, |at, entry| {
        let label = entry.offer.label();
        Ok(match outcomes[at] {
            Outcome::Refused(refusal) => say!("cannot import {label}: {}", refusal.reason(&entry)),
            _ => say!("would import {label}"),
        }?)
    })?;
    let [changed, unchanged] = [
        &[Outcome::Changed][..],
        &[Outcome::Unchanged, Outcome::Surpassed],
    ]
    .map(|wanted| outcomes.iter().filter(|it| wanted.contains(it)).count());
    let did = if dry_run { "Would import" } else { "Imported" };
    say!(
        "{did} {}; {unchanged} in the sale already.",
        count(changed, "order")
    )?;
    Ok(match changed + unchanged == outcomes.len() {
        true => Verdict::Good,
        false => Verdict::NeedsAttention,
    })
}

fn read_lines(sale: &mut Sale, source: &Source, queue: &mut Queue) -> Result<Faults> {
    const NO_ORDER: &str = "it is not one whole order in JSON";
    ensure!(
        *source
            == Source {
                file: source.file.clone(),
                ..Source::default()
            },
        "--encoding, --column, --only and their kind are for tables, such as CSV. JSON is UTF-8, and is read as it is"
    );
    let (mut faults, mut is_empty) = (Faults::of(&source.file), true);
    for (line, row) in BufReader::new(source.open()?).lines().zip(1..) {
        let line = line.with_context(|| format!("cannot read line {row} of {:?}", source.file))?;
        let line = line
            .trim_start_matches('\u{FEFF}')
            .trim()
            .replace('\r', " ");
        is_empty &= line.is_empty();
        match serde_json::from_str::<Offer>(&line) {
            _ if line.is_empty() => {}
            // Serde would read a list's values as the fields, in their order.
            _ if line.starts_with('[') => faults.add(row, format!("{NO_ORDER}: it is a list")),
            Ok(offer) => queue.push(sale, row as i64, offer, Expected::Either)?,
            Err(error) => {
                let error = error.to_string().replace(" line 1 ", " ");
                faults.add(row, format!("{NO_ORDER}: {error}"));
            }
        }
    }
    ensure!(!is_empty, "{:?} is empty", source.file);
    Ok(faults)
}
