//! Puts orders into a sale, for `restore` and `import`, or foretells how that would go.

use std::collections::HashMap;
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
    Database(Option<i64>),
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
            origin: Origin::Database(row.redis.state.and(row.redis.number)),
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
            origin: Origin::Database(None),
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
            (_, Origin::Database(Some(_))) => 0,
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
            "number": if let Origin::Database(number) = self.origin { number } else { None },
            "from_file": matches!(self.origin, Origin::File(_)),
            "purchase": purchase,
        });
        // To Lua a JSON null is a true value, and a missing field a false one.
        job.as_object_mut()
            .expect("it is an object")
            .retain(|_, value| !value.is_null());
        job.to_string()
    }

    fn outcome(&self, word: &str) -> Outcome {
        let is_from_file = matches!(self.origin, Origin::File(_));
        Outcome::Refused(match word {
            "OK" => return Outcome::Changed,
            "same" => return Outcome::Unchanged,
            "taken" if !self.state.is_live() && !is_from_file => return Outcome::Unchanged,
            "taken" if self.id.is_some() => "in Redis its id belongs to another user or has other items".into(),
            "taken" | "DUPLICATE" => "its user has another order in Redis that stands in its way".into(),
            "SOLD_OUT" | "NOT_ENOUGH" | "ALL_HELD" => NO_STOCK.into(),
            "NO_ITEM" => "the sale lacks one of its items".into(),
            "ORDER_CANCELLED" => "it is paid for, but Redis has cancelled it".into(),
            "PAUSED" => "an expired unnamed order cannot be confirmed during a pause; run this again after it".into(),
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

/// What [`put`] would give if nobody bought meanwhile. It changes nothing.
pub fn foretell(
    sale: &mut Sale,
    jobs: &[Job],
    mut available: HashMap<Option<String>, i64>,
) -> Result<Vec<Outcome>> {
    let bar = progress("checking orders", jobs.len() as i64);
    let exists = sale.try_info()?.is_some();
    let (mut outcomes, mut freed_users) = (Vec::new(), std::collections::HashSet::new());
    for batch in jobs.chunks(SCRIPT_ORDERS) {
        let found = if exists {
            Script::default().call(sale, "look", batch)?.1
        } else {
            vec!["absent".into(); batch.len()]
        };
        for (job, found) in batch.iter().zip(&found) {
            if let (None, Some(id), "placed") = (&job.user, &job.id, found.as_str()) {
                // The voided id has bought since the loss. That order will be cancelled.
                for line in sale.order(id)?.into_iter().flat_map(|order| order.items) {
                    *available.entry(line.item).or_default() += line.qty;
                }
            }
            let is_freed = job.id.is_none()
                && job.origin == Origin::Database(None)
                && freed_users.contains(&job.user);
            let word = foretell_one(job, if is_freed { "absent" } else { found }, &mut available);
            if word == "OK" && job.id.is_none() && job.turn() == 0 {
                freed_users.insert(&job.user);
            }
            outcomes.push(job.outcome(word));
        }
        bar.set_position(outcomes.len() as u64);
    }
    Ok(outcomes)
}

fn foretell_one(
    job: &Job,
    found: &str,
    available: &mut HashMap<Option<String>, i64>,
) -> &'static str {
    use State::{Cancelled, Confirmed, Expired, Placed, Refunded};
    let present = (found != "absent").then(|| State::parse(found));
    let is_short = job.lines.iter().any(|line| {
        available
            .get(&line.item)
            .is_none_or(|&left| left < line.qty)
    });
    let taken = match (present, job.state) {
        _ if found == "taken" => return "taken",
        (Some(Cancelled), Confirmed) => return "ORDER_CANCELLED",
        (None, Placed | Confirmed) | (Some(Expired), Confirmed) if is_short => return "NOT_ENOUGH",
        (None, Placed | Confirmed) | (Some(Expired), Confirmed) => 1,
        (None, _) if is_short && job.id.is_none() => return "same",
        (None, _) | (Some(Placed), Confirmed) | (Some(Expired), Cancelled | Refunded) => 0,
        (Some(Placed), Cancelled | Refunded) | (Some(Confirmed), Refunded) => -1,
        _ => return "same",
    };
    for line in &job.lines {
        available
            .entry(line.item.clone())
            .and_modify(|left| *left -= taken * line.qty);
    }
    "OK"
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
