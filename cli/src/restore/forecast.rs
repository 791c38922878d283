//! How putting orders into a sale would go, if nobody bought meanwhile. It changes nothing.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::orders::{self, Job, Origin, Outcome};
use crate::model::State;
use crate::sale::Sale;

/// The sale as the jobs so far would leave it.
pub struct Forecast {
    pub available: HashMap<Option<String>, i64>,
    /// Whether a user would have a live unnamed order, where a job decides that.
    has_unnamed: HashMap<String, bool>,
    placed_ids: HashSet<String>,
}

impl Forecast {
    pub fn new(available: HashMap<Option<String>, i64>) -> Self {
        Self {
            available,
            has_unnamed: HashMap::new(),
            placed_ids: HashSet::new(),
        }
    }

    /// What [`orders::put`] would give.
    pub fn put(&mut self, sale: &mut Sale, jobs: &[Job]) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for (job, found) in jobs.iter().zip(orders::look(sale, jobs)?) {
            if let (None, Some(id), "placed") = (&job.user, &job.id, found.as_str()) {
                // The voided id has bought since the loss. That order will be cancelled.
                for line in sale.order(id)?.into_iter().flat_map(|order| order.items) {
                    *self.available.entry(line.item).or_default() += line.qty;
                }
            }
            let word = self.put_one(job, self.by_then(job).unwrap_or(&found));
            match (word, &job.id, &job.user) {
                ("OK", Some(id), _) => drop(self.placed_ids.insert(id.clone())),
                ("OK", None, Some(user)) => {
                    self.has_unnamed.insert(user.clone(), job.state.is_live());
                }
                _ => {}
            }
            outcomes.push(job.outcome(word));
        }
        Ok(outcomes)
    }

    /// What a lost order would find in its place, where an earlier job changes that.
    fn by_then(&self, job: &Job) -> Option<&'static str> {
        if !matches!(job.origin, Origin::Database { number: None, .. }) {
            return None;
        }
        let is_taken = match &job.id {
            Some(id) => self.placed_ids.get(id).map(|_| true)?,
            None => *self.has_unnamed.get(job.user.as_ref()?)?,
        };
        Some(if is_taken { "taken" } else { "absent" })
    }

    fn put_one(&mut self, job: &Job, found: &str) -> &'static str {
        let available = &mut self.available;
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
            (None, Placed | Confirmed) | (Some(Expired), Confirmed) if is_short => {
                return "NOT_ENOUGH";
            }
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
}
