//! `seckill restore`: puts back what the database has and Redis forgot.
//!
//! It syncs first, so that it acts on what is still missing, and again afterwards, so that the
//! marks are cleared. That is what makes it safe to repeat, or to kill.

mod forecast;
mod history;
pub mod orders;
mod settings;

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use crate::db::{Access, Database};
use crate::link::key_beside;
use crate::model::State;
use crate::sale::Sale;
use crate::terminal::{count, say, tell};
use crate::{Verdict, copy};
pub use forecast::Forecast;
use orders::{Job, Origin, Outcome};
pub use settings::LostSettings;

/// How long a half-built sale outlives a restore that was killed.
const DRAFT_TTL_S: u64 = 600;

struct Plan {
    settings: LostSettings,
    jobs: Vec<Job>,
}

struct Results {
    outcomes: Vec<Outcome>,
    /// For each setting, why it did not go back in.
    refusals: Vec<Option<String>>,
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
        copy::rehearse(sale, &mut database)?;
    } else {
        copy::catch_up(sale, url)?;
        database = open()?;
        database.snapshot()?;
    }
    let mut plan = Plan::read(sale, &mut database)?;
    database.roll_back()?;

    let mut results = if dry_run {
        plan.foretell(sale)?
    } else if sale.try_info()?.is_some() {
        plan.carry_out(sale, |_| Ok(()))?
    } else {
        plan.rebuild(sale)?
    };
    if !dry_run {
        copy::catch_up(sale, url)?;
        let left = left_over(sale, &mut open()?)?;
        plan.refuse(left, &mut results);
    }
    plan.report(&results, dry_run)
}

/// Ends the overdue holds that did not go back in, and gives the live orders that are still marked.
fn left_over(sale: &mut Sale, database: &mut Database) -> Result<Vec<Job>> {
    let (now, mut jobs) = (orders::server_time(sale)?, Vec::new());
    let place = database.lock()?;
    database.expire_forgotten(now)?;
    database.commit(&place)?;
    database.each_order(true, |row| {
        jobs.extend(row.state.is_live().then(|| Job::of_row(row)));
        Ok(())
    })?;
    Ok(jobs)
}

/// An order that comes back only to end must not take the id of a live one, nor follow the unnamed
/// order that is to be confirmed: only a user's newest can be.
fn give_way_to_live_orders(jobs: &mut Vec<Job>) {
    let name = |job: &Job| {
        (
            job.id.clone(),
            job.user.clone().filter(|_| job.id.is_none()),
        )
    };
    let is_in_redis = |job: &Job| {
        matches!(
            job.origin,
            Origin::Database {
                number: Some(_),
                ..
            }
        )
    };
    let claimed: HashSet<_> = jobs
        .iter()
        .filter(|job| job.state.is_live() && (job.id.is_some() || is_in_redis(job)))
        .map(name)
        .collect();
    jobs.retain(|job| job.state.is_live() || is_in_redis(job) || !claimed.contains(&name(job)));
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
        give_way_to_live_orders(&mut jobs);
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

    /// A total that was lowered may fit only once the orders that had ended have done so again.
    fn before_and_after_settings(&self) -> (&[Job], &[Job]) {
        let endings = self.jobs.partition_point(|job| job.turn() == 0);
        self.jobs.split_at(endings)
    }

    fn foretell(&self, sale: &mut Sale) -> Result<Results> {
        let items = sale.items()?.into_iter();
        let available = items.map(|item| (item.item, item.stock.available));
        let mut forecast = Forecast::new(available.collect());
        let (endings, others) = self.before_and_after_settings();
        let mut outcomes = forecast.put(sale, endings)?;
        let refusals = self.settings.foretell(&mut forecast.available);
        outcomes.extend(forecast.put(sale, others)?);
        Ok(Results { outcomes, refusals })
    }

    fn carry_out(
        &self,
        sale: &mut Sale,
        after_batch: fn(&mut Sale) -> Result<()>,
    ) -> Result<Results> {
        let (endings, others) = self.before_and_after_settings();
        let mut outcomes = orders::put(sale, endings, after_batch)?;
        let refusals = self.settings.put_back(sale)?;
        outcomes.extend(orders::put(sale, others, after_batch)?);
        Ok(Results { outcomes, refusals })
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

    /// Whatever Redis answered, an order that is still marked has not been restored.
    fn refuse(&mut self, left: Vec<Job>, results: &mut Results) {
        let places: HashMap<_, _> = (self.jobs.iter().zip(0..))
            .filter_map(|(job, at)| Some((job.row_no()?, at)))
            .collect();
        for job in left {
            let refusal = Outcome::Refused("Redis still lacks it. Run this again".into());
            match job.row_no().and_then(|row_no| places.get(&row_no)) {
                Some(&at) if matches!(results.outcomes[at], Outcome::Refused(_)) => {}
                Some(&at) => results.outcomes[at] = refusal,
                None => {
                    self.jobs.push(job);
                    results.outcomes.push(refusal);
                }
            }
        }
    }

    fn report(&self, results: &Results, dry_run: bool) -> Result<Verdict> {
        for note in &self.settings.notes {
            tell(&format!("seckill: note: {note}"));
        }
        let (mut orders, mut ids, mut settings, mut refused) = (0, 0, 0, 0);
        for (subject, refusal) in self.settings.subjects().iter().zip(&results.refusals) {
            if let Some(reason) = refusal {
                refused += 1;
                say!("cannot restore {subject}: {reason}")?;
            } else {
                settings += 1;
                if dry_run {
                    say!("would restore {subject}")?;
                }
            }
        }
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
        say!(
            "{} {}, {} and {} of stock or rules.{}",
            if dry_run { "Would restore" } else { "Restored" },
            count(orders, "order"),
            count(ids, "voided id"),
            count(settings, "setting"),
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
