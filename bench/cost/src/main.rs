//! Measures what the module costs the server, and prints it as Markdown. It asserts replies, never
//! times. Run it on an idle machine, and compare figures only within one run.

mod commands;
mod expiry;
mod meter;
mod scale;
mod tool;

use clap::{Parser, ValueEnum};

use commands::Setup;

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Plain,
    Aof,
    Replica,
    Unpipelined,
    Memory,
    Growth,
    Independence,
    Expiry,
}

#[derive(Parser)]
struct Options {
    /// The parts to run; all of them if none is named
    parts: Vec<Part>,
    /// Run for a moment only, to see that the benchmark works
    #[arg(long)]
    smoke: bool,
    /// Measure this build of the seckill tool instead of the module
    #[arg(long, value_name = "BINARY", conflicts_with = "parts")]
    tool: Option<std::path::PathBuf>,
}

pub struct Size {
    rounds: usize,
    divisor: usize,
}

impl Size {
    fn of(&self, full: usize) -> usize {
        full.div_ceil(self.divisor)
    }
}

fn main() {
    let options = Options::parse();
    let size = if options.smoke {
        Size {
            rounds: 1,
            divisor: 200,
        }
    } else {
        Size {
            rounds: 5,
            divisor: 1,
        }
    };
    if let Some(binary) = options.tool {
        println!("{}; one run of each.", machine());
        return tool::report(&binary, &size);
    }
    println!("{}; the median of {} rounds.", machine(), size.rounds);
    for part in if options.parts.is_empty() {
        Part::value_variants()
    } else {
        &options.parts
    } {
        match part {
            Part::Plain => commands::report(Setup::Plain, &size),
            Part::Aof => commands::report(Setup::Aof, &size),
            Part::Replica => commands::report(Setup::Replica, &size),
            Part::Unpipelined => commands::report(Setup::Unpipelined, &size),
            Part::Memory => scale::memory(&size),
            Part::Growth => scale::growth(&size),
            Part::Independence => scale::independence(&size),
            Part::Expiry => expiry::report(&size),
        }
    }
}

fn machine() -> String {
    let server = meter::plain_server();
    let (name, field) = if server.is_valkey() {
        ("Valkey", "valkey_version")
    } else {
        ("Redis", "redis_version")
    };
    let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let models: Vec<_> = cpus
        .lines()
        .filter_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1))
        .collect();
    format!(
        "{name} {} on {} cores of {}",
        server.client().info("server", field),
        models.len(),
        models.first().unwrap_or(&"an unknown CPU")
    )
}
