//! `seckill import`: orders that were won elsewhere, from a CSV file.

use std::collections::HashMap;

use anyhow::{Context, Result};

use crate::Verdict;
use crate::model::{Line, State, item_label};
use crate::restore::Forecast;
use crate::restore::orders::{self, Job, NO_STOCK, Origin, Outcome};
use crate::sale::Sale;
use crate::sheet::{self, Column, Fault, Row, Sheet, Source};
use crate::terminal::{count, say, tell};

const COLUMNS: [Column; 7] = [
    Column::required(&["user_id", "user"]),
    Column::optional(&["order_id", "order"]),
    Column::optional(&["item"]),
    Column::optional(&["qty", "quantity"]),
    Column::optional(&["state", "status"]),
    Column::optional(&["expires_at"]),
    Column::optional(&["data"]),
];
const QTY_MAX: i64 = 1_000_000_000;
const LINES_MAX: usize = 100;

pub fn run(sale: &mut Sale, source: &Source) -> Result<Verdict> {
    let mut sheet = Sheet::read(source, &COLUMNS)?;
    sale.info()?;
    let mut reader = Reader {
        available: sale
            .items()?
            .into_iter()
            .map(|item| (item.item, item.stock.available))
            .collect(),
        now: orders::server_time(sale)?,
        ..Reader::default()
    };
    sheet.each_row(|row| reader.admit(row));
    sheet.check()?;
    let Reader {
        mut jobs,
        available,
        passed_over,
        ..
    } = reader;
    jobs.sort_by_key(Job::turn);
    for (job, outcome) in jobs.iter().zip(Forecast::new(available).put(sale, &jobs)?) {
        if let (Outcome::Refused(reason), Origin::File(row)) = (outcome, job.origin) {
            let column = if reason == NO_STOCK {
                "qty"
            } else if job.id.is_some() {
                "order_id"
            } else {
                "user_id"
            };
            sheet.blame(row, Fault(column, format!("{}: {reason}", job.label())));
        }
    }
    sheet.check()?;
    if passed_over > 0 {
        tell(&format!(
            "seckill: note: passing over {} of unnamed orders that have ended",
            count(passed_over, "row")
        ));
    }

    let outcomes = orders::put(sale, &jobs, |_| Ok(()))
        .context("the import did not finish, and is safe to run again")?;
    let (mut imported, mut unchanged) = (0, 0);
    for (job, outcome) in jobs.iter().zip(outcomes) {
        match outcome {
            Outcome::Changed => imported += 1,
            Outcome::Unchanged => unchanged += 1,
            // Buyers came between the check and the import.
            Outcome::Refused(reason) => say!("cannot import {}: {reason}", job.label())?,
        }
    }
    say!(
        "Imported {}; {unchanged} in the sale already.",
        count(imported, "order")
    )?;
    Ok(if imported + unchanged == jobs.len() {
        Verdict::Good
    } else {
        Verdict::NeedsAttention
    })
}

#[derive(Default)]
struct Reader {
    available: HashMap<Option<String>, i64>,
    now: i64,
    jobs: Vec<Job>,
    /// Each order's place in `jobs`, by its id or else its user, and which of the two that is.
    places: HashMap<(String, bool), usize>,
    passed_over: usize,
}

impl Reader {
    fn admit(&mut self, row: &Row) -> Result<(), Fault> {
        let job = self.read(row)?;
        // It owns no stock and has no id to guard, and a second run could not tell it from a new one.
        if job.id.is_none() && !job.state.is_live() {
            self.passed_over += 1;
            return Ok(());
        }
        let name = job.id.clone().or(job.user.clone()).unwrap_or_default();
        let place = *self
            .places
            .entry((name, job.id.is_some()))
            .or_insert(self.jobs.len());
        match self.jobs.get_mut(place) {
            Some(first) => add_line(first, job),
            None => {
                self.jobs.push(job);
                Ok(())
            }
        }
    }

    fn read(&self, row: &Row) -> Result<Job, Fault> {
        let (user, id) = (
            row.need("user_id", sheet::id)?,
            row.get("order_id", sheet::id)?,
        );
        let item = row.get("item", sheet::id)?;
        if !self.available.contains_key(&item) {
            return Err(Fault(
                "item",
                match item {
                    Some(_) => format!("the sale has no {}", item_label(item.as_deref())),
                    None => "the sale has no unnamed item, so each row must name one".into(),
                },
            ));
        }
        // Where the file has the column, an empty cell is more likely a slip than a wish for the default.
        let qty = if row.has("qty") {
            row.need("qty", |cell| sheet::whole(cell, 1..=QTY_MAX))?
        } else {
            1
        };
        let state = if row.has("state") {
            row.need("state", state)?
        } else {
            State::Placed
        };
        let mut job = Job {
            user: Some(user),
            id,
            lines: vec![Line { item, qty }],
            state,
            deadline: row.get("expires_at", sheet::time)?,
            data: row.get("data", sheet::text)?,
            origin: Origin::File(row.number),
        };
        job.age(self.now);
        Ok(job)
    }
}

fn state(cell: &str) -> Result<State, String> {
    match State::parse(&cell.to_ascii_lowercase().replace("canceled", "cancelled")) {
        State::Unknown => Err(format!(
            "{cell:?} is not placed, confirmed, expired, cancelled or refunded"
        )),
        state => Ok(state),
    }
}

/// Rows of one order each give one of its items, and agree on the rest.
fn add_line(first: &mut Job, next: Job) -> Result<(), Fault> {
    let Origin::File(row) = first.origin else {
        unreachable!("these jobs come from a file")
    };
    let differences = [
        ("user_id", first.user != next.user),
        ("state", first.state != next.state),
        ("expires_at", first.deadline != next.deadline),
        ("data", first.data != next.data),
    ];
    if let Some((column, _)) = differences.into_iter().find(|(_, differs)| *differs) {
        return Err(Fault(
            column,
            format!("it differs from row {row}, which is the same order"),
        ));
    }
    if first
        .lines
        .iter()
        .any(|line| line.item == next.lines[0].item)
    {
        return Err(match first.id {
            Some(_) => Fault(
                "order_id",
                format!("this order, which starts in row {row}, has this item already"),
            ),
            None => Fault(
                "user_id",
                format!(
                    "the user is also in row {row}. To give them two orders, give each an order_id"
                ),
            ),
        });
    }
    if first.lines.len() == LINES_MAX {
        return Err(Fault(
            "item",
            format!("an order has {LINES_MAX} items at most"),
        ));
    }
    first.lines.extend(next.lines);
    Ok(())
}
