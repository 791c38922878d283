//! `make showdown`: the same crowd against each well-known way of running a flash sale.

mod arena;
mod chart;
mod contenders;
mod crowd;
mod java;
mod on_redis;
mod report;
mod scenario;
mod tally;
mod techniques;
mod zookeeper;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

use crate::arena::Arena;
use crate::contenders::Contender;
use crate::report::Row;
use crate::scenario::{Plan, Scenario};
use crate::tally::Tally;

/// Prints Markdown tables, and fails if a contender errs or breaks its promise.
#[derive(Parser)]
struct Options {
    /// Run each contender for a moment, to see that it works; the times then mean little
    #[arg(long)]
    smoke: bool,
    /// Also draw the long sale in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let plan = if options.smoke {
        Plan::smoke()
    } else {
        Plan::full()
    };
    let contenders = contenders::all();
    let hardware = arena::hardware()?;
    eprintln!("Starting Redis, MariaDB, ZooKeeper and the Java driver");
    let mut arena = Arena::start()?;
    let software = arena.software()?;

    if let Some(warm_up) = &plan.warm_up {
        eprintln!("Warming up");
        for contender in &contenders {
            arena.run(contender, warm_up)?;
        }
    }
    let mut tables = Vec::new();
    for scenario in &plan.scenarios {
        tables.push((
            scenario,
            measure(&mut arena, &contenders, scenario, plan.rounds)?,
        ));
    }

    report::print_method(&hardware, &software, plan.rounds);
    for (scenario, rows) in &tables {
        report::print_table(scenario, rows);
    }
    if let (Some(path), Some((long_sale, rows))) = (&options.chart, tables.last()) {
        fs::write(path, chart::svg(long_sale, &hardware, rows))
            .with_context(|| format!("cannot write the chart to {}", path.display()))?;
    }
    Ok(())
}

/// The contenders take turns, so that a slow spell of the machine does not fall on one alone, and
/// in a new order each round, because a heavy one slows the start of the next.
fn measure<'a>(
    arena: &mut Arena,
    contenders: &'a [Contender],
    scenario: &Scenario,
    rounds: usize,
) -> Result<Vec<Row<'a>>> {
    let mut tallies: Vec<Vec<Tally>> = contenders.iter().map(|_| Vec::new()).collect();
    for round in 1..=rounds {
        eprintln!("{scenario}: round {round} of {rounds}");
        let mut turns: Vec<_> = contenders.iter().zip(&mut tallies).collect();
        fastrand::shuffle(&mut turns);
        for (contender, so_far) in turns {
            so_far.push(arena.run(contender, scenario)?);
        }
    }
    let medians = tallies.iter().map(|rounds| Tally::median(rounds));
    let row = |(contender, tally)| Row { contender, tally };
    Ok(contenders.iter().zip(medians).map(row).collect())
}
