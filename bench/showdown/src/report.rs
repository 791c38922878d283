//! The results as Markdown.

use std::time::Duration;

use crate::contenders::{Contender, MODULE};
use crate::java::SQL_CONNECTIONS;
use crate::scenario::Scenario;
use crate::tally::Tally;

pub struct Row<'a> {
    pub contender: &'a Contender,
    pub tally: Tally,
}

pub fn print_method(hardware: &str, software: &str, rounds: usize) {
    println!(
        "\
Measured on {hardware}, shared by the servers and the crowd, over loopback.
{software}.

- Each figure is the median over the rounds ({rounds} here), which the contenders run in random order.
  Counts come from the buyers' answers, and in every round they matched what the store held.
- Each click under way has a thread and waits for its answer, with no pipelining between buyers.
  Compare a contender with `{MODULE}` from the same driver.
- Purchases a second run from the first click to the last win before closing time. Latency is that
  of every click, won or not, with its retries and its wait for a lock or a connection.
- A rush is over in milliseconds, so its times mostly show which threads the kernel woke first.
  Read the rushes for their counts, and the long sale for speed.
- No server waits for the disk: Redis and MariaDB flush their logs each second, and ZooKeeper
  leaves that to the kernel. MariaDB is reached through a pool of {SQL_CONNECTIONS} connections.
- Nobody gives up: after a conflict a buyer tries again, with random exponential back-off.
- A contender that does not check for repeat buyers is the bare technique, at its fastest. The
  mutex is safe only while the application is one process."
    );
}

pub fn print_table(scenario: &Scenario, rows: &[Row]) {
    println!("\n### {scenario}\n");
    if scenario.closes_after.is_some() {
        println!("What is left unsold here is what the contender had no time to sell.\n");
    }
    println!(
        "| Contender | Driver | Checks repeats | Sold | Oversold | Left unsold | Double winners \
         | Purchases/s | p50 ms | p99 ms | Slowest ms |\n\
         |---|---|---|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    for Row { contender, tally } in rows {
        let cells = [
            bold_if(contender.name == MODULE, contender.name.into()),
            contender.driver.language().into(),
            if contender.promise.checks_repeats() {
                "yes"
            } else {
                "no"
            }
            .into(),
            grouped(tally.sold),
            bold_if(tally.oversold > 0, grouped(tally.oversold)),
            grouped(tally.unsold),
            bold_if(tally.double_winners > 0, grouped(tally.double_winners)),
            grouped(tally.per_second),
            milliseconds(tally.p50),
            milliseconds(tally.p99),
            milliseconds(tally.slowest),
        ];
        println!("| {} |", cells.join(" | "));
    }
}

fn bold_if(notable: bool, text: String) -> String {
    if notable { format!("**{text}**") } else { text }
}

pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

pub fn milliseconds(time: Duration) -> String {
    match time.as_secs_f64() * 1000.0 {
        ms @ ..1.0 => format!("{ms:.2}"),
        ms @ ..10.0 => format!("{ms:.1}"),
        ms => grouped(ms.round() as u64),
    }
}
