//! `seckill restore`: puts back what the database has and Redis forgot.
//!
//! It syncs first, so that it acts on what is still missing, and again afterwards, so that the
//! marks are cleared. That is what makes it safe to repeat, or to kill.

pub mod orders;
mod settings;

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use crate::db::{Access, Database};
use crate::link::key_beside;
use crate::model::State;
use crate::sale::Sale;
use crate::sync::Mode;
use crate::terminal::{count, say};
use crate::{Verdict, sync};
pub use orders::BRIEF_HOLD_MAX_MS;
use orders::{Job, Outcome};
pub use settings::LostSettings;

/// How long a half-built sale outlives a restore that was killed.
const DRAFT_TTL_S: u64 = 600;

struct Plan {
    settings: LostSettings,
    jobs: Vec<Job>,
}

struct Results {
    outcomes: Vec<Outcome>,
    failed_items: Vec<String>,
}

pub fn run(sale: &mut Sale, url: &str, dry_run: bool) -> Result<Verdict> {
    // A missing module, or a key of another type, is the first thing to put right.
    sale.try_info()?;
    let key = sale.key.clone();
    let open = || Database::open(url, &key, Access::Write);
    let mut database = open()?;
    ensure!(
        database.place()?.is_some(),
        "the database has no sale {key:?}. Its table seckill_sales lists those that it has"
    );
    if dry_run {
        sync::rehearse(sale, &mut database)?;
    } else {
        sync::copy(sale, url, database, Mode::ForRestore)?;
        database = open()?;
        database.snapshot()?;
    }
    let plan = Plan::read(sale, &mut database)?;
    database.roll_back()?;

    let results = if dry_run {
        plan.foretell(sale)?
    } else if sale.try_info()?.is_some() {
        plan.carry_out(sale, |_| Ok(()))?
    } else {
        plan.rebuild(sale)?
    };
    let verdict = plan.report(&results, dry_run)?;
    if !dry_run {
        sync::copy(sale, url, open()?, Mode::ForRestore)?;
    }
    Ok(verdict)
}

impl Plan {
    fn read(sale: &mut Sale, database: &mut Database) -> Result<Self> {
        let now = orders::server_time(sale)?;
        let mut jobs = Vec::new();
        database.each_order(true, |row| {
            ensure!(
                row.state != State::Unknown,
                "{} is {} in the database; correct that first",
                row.label(),
                row.state
            );
            jobs.push(Job::of_row(row));
            Ok(())
        })?;
        jobs.iter_mut().for_each(|job| job.age(now));
        // An id that has an order's row comes back as that order.
        let named: HashSet<_> = jobs.iter().filter_map(|job| job.id.clone()).collect();
        let voided = database
            .voided_ids()?
            .into_iter()
            .filter(|row| row.forgotten && !named.contains(&row.id));
        jobs.extend(voided.map(|row| Job::to_void(row.id)));
        jobs.sort_by_key(Job::turn);
        Ok(Self {
            settings: LostSettings::among(&database.changes()?),
            jobs,
        })
    }

    fn foretell(&self, sale: &mut Sale) -> Result<Results> {
        let items = sale.items()?.into_iter();
        let mut available: HashMap<_, _> = items
            .map(|item| (item.item, item.stock.available))
            .collect();
        for item in &self.settings.items {
            let added =
                item.wanted().total - item.present.as_ref().map_or(0, |present| present.total);
            *available.entry(item.wanted().item.clone()).or_default() += added;
        }
        Ok(Results {
            outcomes: orders::foretell(sale, &self.jobs, available)?,
            failed_items: Vec::new(),
        })
    }

    fn carry_out(
        &self,
        sale: &mut Sale,
        after_batch: fn(&mut Sale) -> Result<()>,
    ) -> Result<Results> {
        // A total that was lowered may fit only once the orders that had ended have done so again.
        let (endings, others) = self
            .jobs
            .split_at(self.jobs.partition_point(|job| job.turn() == 0));
        let mut outcomes = orders::put(sale, endings, after_batch)?;
        let failed_items = self.settings.put_back(sale)?;
        outcomes.extend(orders::put(sale, others, after_batch)?);
        Ok(Results {
            outcomes,
            failed_items,
        })
    }

    /// Builds the sale under another key and renames it, so that buyers never meet its stock
    /// without its orders.
    fn rebuild(&self, sale: &mut Sale) -> Result<Results> {
        let draft = key_beside(&sale.key, &format!("restoring-{:08x}", fastrand::u32(..)));
        let key = std::mem::replace(&mut sale.key, draft);
        let built = self.build_draft(sale, &key);
        if built.is_err() {
            // If this fails too, the draft expires.
            let _ = sale.link.query::<()>(&sale.command("UNLINK"));
        }
        sale.key = key;
        built
    }

    fn build_draft(&self, draft: &mut Sale, key: &str) -> Result<Results> {
        let keep_alive = |draft: &mut Sale| {
            draft
                .link
                .query::<()>(draft.command("EXPIRE").arg(DRAFT_TTL_S))
        };
        draft.link.query::<()>(&draft.command("SECKILL.CREATE"))?;
        keep_alive(draft)?;
        let results = self.carry_out(draft, keep_alive)?;
        let mut publish = redis::cmd("EVAL");
        publish
            .arg(include_str!("../lua/publish.lua"))
            .arg(2)
            .arg(&draft.key)
            .arg(key);
        ensure!(
            draft.link.query::<bool>(&publish)?,
            "someone made {key:?} anew during the restore. Run it again"
        );
        Ok(results)
    }

    fn report(&self, results: &Results, dry_run: bool) -> Result<Verdict> {
        let subjects = self.settings.subjects();
        if dry_run {
            subjects
                .iter()
                .try_for_each(|subject| say!("would restore {subject}"))?;
        }
        let (mut orders, mut ids, mut refused) = (0, 0, results.failed_items.len());
        for (job, outcome) in self.jobs.iter().zip(&results.outcomes) {
            match outcome {
                Outcome::Unchanged => {}
                Outcome::Changed => {
                    *(if job.user.is_some() {
                        &mut orders
                    } else {
                        &mut ids
                    }) += 1;
                    if dry_run {
                        say!("would restore {}", job.label())?;
                    }
                }
                Outcome::Refused(reason) => {
                    refused += 1;
                    say!("cannot restore {}: {reason}", job.label())?;
                }
            }
        }
        results
            .failed_items
            .iter()
            .try_for_each(|failure| say!("{failure}"))?;
        say!(
            "{} {}, {} and {} of stock or rules.{}",
            if dry_run { "Would restore" } else { "Restored" },
            count(orders, "order"),
            count(ids, "voided id"),
            count(subjects.len() - results.failed_items.len(), "setting"),
            if refused > 0 {
                format!(" {refused} cannot be restored.")
            } else {
                String::new()
            },
        )?;
        Ok(if refused > 0 {
            Verdict::NeedsAttention
        } else {
            Verdict::Good
        })
    }
}
