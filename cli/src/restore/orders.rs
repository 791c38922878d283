//! Puts orders into a sale, for `restore` and `import`.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::db::OrderRow;
use crate::model::{Line, State, order_label};
use crate::sale::Sale;
use crate::terminal::progress;

/// An order that has ended comes back with a hold no longer than this. `sync` knows it by that.
pub const BRIEF_HOLD_MAX_MS: i64 = 2048;
/// A script stalls other clients, here for a few milliseconds.
const SCRIPT_ORDERS: usize = 100;
/// The least that one `SECKILL.SWEEP` records.
const SWEEP_HOLDS: usize = 32;

/// An order as it should be.
#[derive(Clone)]
pub struct Job {
    /// `None` for an id that is only to be voided.
    pub user: Option<String>,
    pub id: Option<String>,
    pub lines: Vec<Line>,
    pub state: State,
    pub deadline: Option<i64>,
    pub data: Option<String>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A row of the database, and the order's number if Redis still has it.
    Database { row_no: i64, number: Option<i64> },
    /// A row of the voided ids.
    Voided,
    /// A row of a file.
    File(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Changed,
    Unchanged,
    Refused(String),
}

pub const NO_STOCK: &str = "no stock is left for it";

impl Job {
    pub fn of_row(row: OrderRow) -> Self {
        Self {
            origin: Origin::Database {
                row_no: row.row_no,
                number: row.redis.state.and(row.redis.number),
            },
            user: Some(row.user),
            id: row.id,
            lines: row.items,
            state: row.state,
            deadline: row.expires_at,
            data: row.data,
        }
    }

    pub fn to_void(id: String) -> Self {
        Self {
            user: None,
            id: Some(id),
            lines: Vec::new(),
            state: State::Cancelled,
            deadline: None,
            data: None,
            origin: Origin::Voided,
        }
    }

    pub fn row_no(&self) -> Option<i64> {
        match self.origin {
            Origin::Database { row_no, .. } => Some(row_no),
            Origin::Voided | Origin::File(_) => None,
        }
    }

    pub fn label(&self) -> String {
        match &self.user {
            Some(user) => format!("{} ({})", order_label(user, self.id.as_deref()), self.state),
            None => format!("the voided id {:?}", self.id.as_deref().unwrap_or_default()),
        }
    }

    /// A hold whose deadline has passed is an expired order.
    pub fn age(&mut self, now: i64) {
        if self.state == State::Placed && self.deadline.is_some_and(|deadline| deadline <= now) {
            self.state = State::Expired;
        }
    }

    /// Ended orders go first, since they give stock back or need it only for a moment, and then
    /// those that are paid for.
    pub fn turn(&self) -> u8 {
        match (self.state, self.origin) {
            (State::Placed, _) => 3,
            (State::Confirmed, _) => 2,
            (
                _,
                Origin::Database {
                    number: Some(_), ..
                }
                | Origin::Voided,
            ) => 0,
            _ => 1,
        }
    }

    fn json(&self) -> String {
        let mut purchase: Vec<String> = self.user.iter().cloned().collect();
        for (option, value) in [("ORDER", &self.id), ("DATA", &self.data)] {
            purchase.extend(
                value
                    .iter()
                    .flat_map(|value| [option.to_owned(), value.clone()]),
            );
        }
        for line in &self.lines {
            purchase.extend(
                line.item
                    .clone()
                    .map_or(vec!["QTY".into()], |item| vec!["ITEM".into(), item]),
            );
            purchase.push(line.qty.to_string());
        }
        let mut job = json!({
            "user": self.user,
            "id": self.id,
            "lines": self.lines,
            "state": self.state,
            "deadline": self.deadline.map(|deadline| deadline.to_string()),
            "number": if let Origin::Database { number, .. } = self.origin { number } else { None },
            "from_file": matches!(self.origin, Origin::File(_)),
            "purchase": purchase,
        });
        // To Lua a JSON null is a true value, and a missing field a false one.
        job.as_object_mut()
            .expect("it is an object")
            .retain(|_, value| !value.is_null());
        job.to_string()
    }

    pub(super) fn outcome(&self, word: &str) -> Outcome {
        let is_from_file = matches!(self.origin, Origin::File(_));
        Outcome::Refused(match word {
            "OK" => return Outcome::Changed,
            "same" => return Outcome::Unchanged,
            "taken" if !self.state.is_live() && !is_from_file => return Outcome::Unchanged,
            "taken" if self.id.is_some() => {
                "in Redis its id belongs to another user or has other items".into()
            }
            "taken" | "DUPLICATE" => {
                "its user has another order in Redis that stands in its way".into()
            }
            "SOLD_OUT" | "NOT_ENOUGH" | "ALL_HELD" => NO_STOCK.into(),
            "NO_ITEM" => "the sale lacks one of its items".into(),
            "ORDER_CANCELLED" => "it is paid for, but Redis has cancelled it".into(),
            other => format!("Redis answered {other}"),
        })
    }
}

pub fn server_time(sale: &mut Sale) -> Result<i64> {
    Ok(Script::default().call(sale, "look", &[])?.0)
}

/// Gives each job's outcome. `after_batch` runs between the scripts.
pub fn put(
    sale: &mut Sale,
    jobs: &[Job],
    mut after_batch: impl FnMut(&mut Sale) -> Result<()>,
) -> Result<Vec<Outcome>> {
    let bar = progress("putting orders in", jobs.len() as i64);
    let (mut script, mut outcomes) = (Script::default(), Vec::new());
    while outcomes.len() < jobs.len() {
        let batch = &jobs[outcomes.len()..jobs.len().min(outcomes.len() + SCRIPT_ORDERS)];
        let (now, words) = script.call(sale, "put", batch)?;
        outcomes.extend(
            batch
                .iter()
                .zip(&words)
                .map(|(job, word)| job.outcome(word)),
        );
        if words.len() < batch.len() || script.brief_end >= now {
            // The brief holds end before anything else asks for their stock.
            std::thread::sleep(Duration::from_millis(
                (script.brief_end - now).max(0).unsigned_abs() + 1,
            ));
            for _ in 0..SCRIPT_ORDERS.div_ceil(SWEEP_HOLDS) {
                sale.link.query::<String>(&sale.command("SECKILL.SWEEP"))?;
            }
        }
        after_batch(sale)?;
        bar.set_position(outcomes.len() as u64);
    }
    Ok(outcomes)
}

/// Gives the state in which Redis has each job's order, or `absent`, or `taken`.
pub fn look(sale: &mut Sale, jobs: &[Job]) -> Result<Vec<String>> {
    if sale.try_info()?.is_none() {
        return Ok(vec!["absent".into(); jobs.len()]);
    }
    let (bar, mut found) = (progress("checking orders", jobs.len() as i64), Vec::new());
    for batch in jobs.chunks(SCRIPT_ORDERS) {
        found.extend(Script::default().call(sale, "look", batch)?.1);
        bar.set_position(found.len() as u64);
    }
    Ok(found)
}

#[derive(Default)]
struct Script {
    brief_end: i64,
}

impl Script {
    /// Gives the server's time and a word for each of the first jobs.
    fn call(&mut self, sale: &mut Sale, mode: &str, jobs: &[Job]) -> Result<(i64, Vec<String>)> {
        let eval = if mode == "put" { "EVAL" } else { "EVAL_RO" };
        let mut command = sale.script(eval, include_str!("../lua/orders.lua"));
        command.arg(mode).arg(BRIEF_HOLD_MAX_MS).arg(self.brief_end);
        let (now, words);
        (self.brief_end, now, words) = sale
            .link
            .query(command.arg(jobs.iter().map(Job::json).collect::<Vec<_>>()))?;
        Ok((now, words))
    }
}
