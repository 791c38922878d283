//! `make showdown`: the same crowd against each well-known way of running a flash sale.

mod arena;
mod chart;
mod contenders;
mod crowd;
mod drivers;
mod failover;
mod on_redis;
mod promise;
mod remote;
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
use crate::report::{Results, Row};
use crate::scenario::{Plan, Scenario};
use crate::tally::Tally;

/// Prints a Markdown table, and fails if a contender errs or breaks its promise.
#[derive(Parser)]
struct Options {
    /// Race the Java and Go batchers against plain BUY and Lua, instead of the alternatives
    #[arg(long)]
    batchers: bool,
    /// Count the orders that each Redis contender loses in a failover, instead
    #[arg(long, conflicts_with_all = ["batchers", "chart"])]
    failover: bool,
    /// Run each contender for a moment, to see that it works; the times then mean little
    #[arg(long)]
    smoke: bool,
    /// Also draw the alternatives' long sale in this SVG file
    #[arg(long, value_name = "FILE", conflicts_with = "batchers")]
    chart: Option<PathBuf>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if options.failover {
        return failover::race(options.smoke);
    }
    eprintln!("Starting the servers and the drivers");
    if options.batchers {
        let (contenders, plan) = (contenders::batchers(), Plan::batchers(options.smoke));
        race(
            Arena::for_batchers()?,
            &contenders,
            &plan,
            "batchers",
            report::batchers,
        )?;
        return Ok(());
    }
    let (contenders, plan) = (
        contenders::alternatives(),
        Plan::alternatives(options.smoke),
    );
    let results = race(
        Arena::for_alternatives()?,
        &contenders,
        &plan,
        "alternatives",
        report::alternatives,
    )?;
    if let (Some(path), Some((long_sale, rows))) = (&options.chart, results.last()) {
        fs::write(path, chart::svg(long_sale, rows))
            .with_context(|| format!("cannot write the chart to {}", path.display()))?;
    }
    Ok(())
}

fn race<'a>(
    mut arena: Arena,
    contenders: &'a [Contender],
    plan: &Plan,
    name: &str,
    report: fn(&Results),
) -> Result<Vec<(Scenario, Vec<Row<'a>>)>> {
    if let Some(warm_up) = &plan.warm_up {
        eprintln!("Warming up");
        for contender in contenders {
            arena.run(contender, warm_up)?;
        }
    }
    let mut results = Vec::new();
    for scenario in &plan.scenarios {
        let rows = measure(&mut arena, contenders, scenario, plan.rounds)?;
        results.push((*scenario, rows));
    }
    figures::block(name, || {
        let (hardware, software) = (figures::hardware(), arena.software.join(", "));
        println!(
            "\nThe median of {} rounds on {hardware}.\n{software}.",
            plan.rounds
        );
        report(&results);
    });
    Ok(results)
}

/// The contenders take turns, so that a slow spell of the machine does not fall on one alone, and
/// in a new order each round, because a heavy one slows the start of the next.
fn measure<'a>(
    arena: &mut Arena,
    contenders: &'a [Contender],
    scenario: &Scenario,
    rounds: usize,
) -> Result<Vec<Row<'a>>> {
    let mut runs: Vec<Vec<_>> = contenders.iter().map(|_| Vec::new()).collect();
    for round in 1..=rounds {
        eprintln!("{scenario}: round {round} of {rounds}");
        let mut turns: Vec<_> = contenders.iter().zip(&mut runs).collect();
        fastrand::shuffle(&mut turns);
        for (contender, so_far) in turns {
            so_far.push(arena.run(contender, scenario)?);
        }
    }
    let row = |(contender, runs): (_, Vec<_>)| {
        let (tallies, mut cpu): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        cpu.sort_unstable();
        Row {
            contender,
            tally: Tally::median(&tallies),
            cpu_each: cpu[rounds / 2],
        }
    };
    Ok(contenders.iter().zip(runs).map(row).collect())
}
