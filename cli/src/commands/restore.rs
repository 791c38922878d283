//! `seckill restore`: puts back what the database has and Redis forgot.
//!
//! It freezes the sale and syncs first, so that it acts on what is still missing, and again afterwards,
//! so that the marks are cleared. That is what makes it safe to repeat, or to kill.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use crate::recovery::adopt::{self, Outcome};
use crate::recovery::copy;
use crate::recovery::lost::{LostSettings, Setting, UnitState};
use crate::recovery::restore::{self, Refusal, Results};
use crate::redis::model::{State, item_label};
use crate::redis::sale::{Sale, frozen};
use crate::retry::until_sure;
use crate::sql::{Absence, Access, Database, OrderRow, Place, URL_HELP};
use crate::terminal::{Verdict, count, say, tell};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  seckill restore sale:1111 --from sqlite:orders.db --dry-run")]
pub struct Options {
    /// The sale
    pub key: String,
    #[arg(long, value_name = "URL", help = URL_HELP, env = "SECKILL_DATABASE_URL", hide_env_values = true)]
    from: String,
    /// List what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Settle listed orders, by their rows: each ends, unless Redis has it as paid for
    #[arg(long, value_name = "ROW", value_delimiter = ',')]
    give_up: Vec<i64>,
    /// Settle the listed items: the totals that they now have in Redis are right
    #[arg(long)]
    keep_totals: bool,
}

pub fn run(sale: &mut Sale, options: &Options) -> Result<Verdict> {
    // A missing module, or a key of another type, is the first thing to put right.
    sale.try_info()?;
    let (key, url) = (sale.key.clone(), &options.from);
    let open = || Database::open(url, &key, Access::Write);
    let mut database = open()?;
    ensure!(
        database.place()?.is_some(),
        "the database has no sale {key:?}. Its table seckill_sales lists those that it has"
    );
    if options.dry_run {
        let mut place = copy::catch_up_uncommitted(sale, &mut database)?;
        let lost = prepare(sale, &mut database, &mut place, options)?;
        if !lost.missing_secrets().is_empty() {
            return ask_for_secrets(&key, &lost);
        }
        let paid_twice = with_lost_payments(&mut database)?;
        let results = restore::forecast(sale, &mut database, lost, place)?;
        return report(&results, HashSet::new(), &paid_twice, options);
    }
    // The first shows that this is the database's sale, and the second that the freeze lasts.
    copy::catch_up(sale, url)?;
    until_sure(|| sale.freeze())?;
    copy::catch_up(sale, url)?;
    database = open()?;
    let mut place = database.lock()?;
    let lost = prepare(sale, &mut database, &mut place, options)?;
    database.commit(&place)?;
    drop(database);

    if !lost.missing_secrets().is_empty() {
        // A sale that `load` made would be open, and sell the secrets that have been seen.
        let mut create = sale.command("SECKILL.CREATE");
        sale.link.write::<String>(create.arg(("FROZEN", "YES")))?;
        until_sure(|| sale.freeze())?;
        return ask_for_secrets(&key, &lost);
    }
    let results = restore::carry_out(sale, url, lost)?;
    copy::catch_up(sale, url)?;
    database = open()?;
    let lacking = record(sale, &mut database, &results, options)?;
    let verdict = report(
        &results,
        lacking,
        &with_lost_payments(&mut database)?,
        options,
    )?;
    tell(&format!(
        "seckill: note: {}. Before that, `seckill import` the orders that Redis lost before sync had read \
         them, which only your application or payment provider knows, and run `seckill audit`.",
        frozen(&key)
    ));
    Ok(verdict)
}

fn with_lost_payments(database: &mut Database) -> Result<Vec<OrderRow>> {
    let mut all = Vec::new();
    database.each_page_of_orders("redis_lost_payments IS NOT NULL", |_, rows| {
        all.extend(rows);
        Ok(())
    })?;
    Ok(all)
}

fn ask_for_secrets(key: &str, lost: &LostSettings) -> Result<Verdict> {
    for (item, names) in lost.missing_secrets() {
        say!(
            "cannot restore {}: Redis lacks {} with secrets, from {:?} on, and no secret is in the database",
            item_label(item.as_deref()),
            count(names.len(), "unit"),
            names[0]
        )?;
    }
    say!(
        "Nothing is restored yet. While {key:?} is frozen, as `restore` leaves it, \
         `seckill load` the file of those units again, and then run `restore` again."
    )?;
    Ok(Verdict::NeedsAttention)
}

/// Gives up the rows that the operator has named, and reads what else is lost.
fn prepare(
    sale: &mut Sale,
    database: &mut Database,
    place: &mut Place,
    options: &Options,
) -> Result<LostSettings> {
    let mut rows = database.rows_numbered(&options.give_up)?;
    if let Some(row_no) =
        (options.give_up.iter()).find(|&&it| rows.iter().all(|row| row.row_no != it))
    {
        anyhow::bail!("the sale has no row {row_no} in seckill_orders");
    }
    rows.retain(|row| !row.is_in_step() || !row.lost_payments.is_empty());
    copy::change_rows(database, place, (rows, sale.server_time()?), |row| {
        let (label, was) = (row.order.label(), row.order.state);
        // These alone, since the order itself may need nothing.
        let payments = std::mem::take(&mut row.lost_payments);
        if !payments.is_empty() {
            return Ok(say!(
                "the payments {payments:?} of {label} count as returned"
            )?);
        }
        restore::give_up(row);
        let verb = if options.dry_run {
            "would give"
        } else {
            "giving"
        };
        Ok(say!(
            "{verb} up {label} ({was}), which leaves it {}",
            row.order.state
        )?)
    })?;
    let lost = LostSettings::read(database, place)?;
    if let Some((rules, info)) = lost.rules.as_ref().zip(sale.try_info()?) {
        ensure!(
            (rules.part, rules.parts) == (info.rules.part, info.rules.parts),
            "{:?} was made anew without the PART and PARTS that it had. Delete it, and run this again",
            sale.key
        );
    }
    Ok(lost)
}

/// Stores what no event tells, and gives the rows of the open orders that Redis still lacks.
fn record(
    sale: &mut Sale,
    database: &mut Database,
    results: &Results,
    options: &Options,
) -> Result<HashSet<i64>> {
    let mut place = database.lock()?;
    if place.divergences == results.place.divergences {
        let mut settings = results.settings.iter();
        if !settings.any(|it| matches!(it, (Setting::Carried(..), Some(_)))) {
            database.mark_carried(&results.plan.carried_rows)?;
        }
        let mut unchanged = Vec::new();
        results.plan.queue.each(
            |at| matches!(results.outcomes[at], Outcome::Unchanged | Outcome::Amended),
            |_, entry| {
                unchanged.push(entry.row);
                Ok(())
            },
        )?;
        database.mark_in_step(&unchanged, results.place.seq)?;
        if options.keep_totals {
            let settings = LostSettings::read(database, &place)?.settings.into_iter();
            database.mark_accepted(&Vec::from_iter(settings.flat_map(|it| match it {
                Setting::Item(item) => Vec::from_iter(item.present.map(|it| it.1)),
                Setting::Units { units, .. } => {
                    let dropped = units.bound_for(UnitState::Dropped).into_iter();
                    dropped.map(|name| units.all[name].row_no).collect()
                }
                _ => Vec::new(),
            })))?;
        }
    }
    let now = sale.server_time()?;
    let overdue = format!(
        "redis_absence IN ('lost', 'trimmed') AND state = 'placed' AND expires_at <= {now}"
    );
    database.each_page_of_orders(&overdue, |database, rows| {
        copy::change_rows(database, &mut place, (rows, now), |row| {
            row.order.state = State::Expired;
            Ok(())
        })
    })?;
    database.commit(&place)?;
    let mut lacking = HashSet::new();
    database.each_page_of_orders("forgotten = 1", |_, rows| {
        let is_open = |row: &&OrderRow| {
            (row.order.state.is_live() || row.order.state == State::Waiting)
                && row.redis.absence != Some(Absence::Trimmed)
        };
        lacking.extend(rows.iter().filter(is_open).map(|row| row.row_no));
        Ok(())
    })?;
    Ok(lacking)
}

/// Whatever Redis answered, a row that is still `lacking` has not been restored.
fn report(
    results: &Results,
    mut lacking: HashSet<i64>,
    paid_twice: &[OrderRow],
    options: &Options,
) -> Result<Verdict> {
    let (plan, dry_run) = (&results.plan, options.dry_run);
    let (mut orders, mut ids, mut settings, mut refused) = (0, 0, 0, 0);
    let mut list = |done: &mut usize, subject: &dyn Fn() -> String, refusal: Option<String>| {
        *done += usize::from(refusal.is_none());
        refused += usize::from(refusal.is_some());
        match refusal {
            Some(reason) => say!("cannot restore {}: {reason}", subject()),
            None if dry_run => say!("would restore {}", subject()),
            None => Ok(()),
        }
    };
    if results.place.is_skipped_lost && results.place.skipped != 0 {
        let reason = "they were trimmed before sync had read them, so their stock would be sold again. \
                      Lower its totals before you lift the freeze, \
                      and then set its skipped in seckill_sales to 0";
        list(
            &mut orders,
            &|| "the sale's oldest orders".into(),
            Some(reason.into()),
        )?;
    }
    for (setting, refusal) in &results.settings {
        list(
            &mut settings,
            &|| setting.subject(),
            explain(setting, refusal, options),
        )?;
    }
    for (id, _) in &plan.voided_ids {
        list(&mut ids, &|| format!("the voided id {id:?}"), None)?;
    }
    for row in paid_twice {
        let (payments, row_no) = (&row.lost_payments, row.row_no);
        let subject = || format!("the payments {payments:?} of {}", row.order.label());
        let reason = format!("it was paid twice. Return them, and add --give-up {row_no}");
        list(&mut orders, &subject, Some(reason))?;
    }
    for row in &plan.conflicts {
        lacking.remove(&row.row_no);
        let label = || format!("{} ({})", row.order.label(), row.order.state);
        list(&mut orders, &label, Some(explain_conflict(row)))?;
    }
    plan.queue.each(
        |_| true,
        |at, entry| {
            let is_lacking = lacking.remove(&entry.row);
            let reason = match results.outcomes[at] {
                // Its id can buy no more and it owns nothing, or another restore has put it back meanwhile.
                Outcome::Refused(adopt::Refusal::Taken)
                    if plan.queue.has_ended(at) || !dry_run && !is_lacking =>
                {
                    return Ok(());
                }
                Outcome::Refused(refusal) => Some(refusal.reason(&entry)),
                _ if is_lacking => Some("Redis still lacks it, so run this again"),
                Outcome::Unchanged | Outcome::Surpassed => return Ok(()),
                Outcome::Changed | Outcome::Amended => None,
            };
            let row = entry.row;
            let refusal = reason.map(|reason| {
                format!("{reason}. To end it, pay back what was paid and add --give-up {row}")
            });
            Ok(list(&mut orders, &|| entry.offer.label(), refusal)?)
        },
    )?;
    if !lacking.is_empty() {
        let reason = "Redis lost them during the restore. Run this again";
        list(
            &mut orders,
            &|| count(lacking.len(), "more order"),
            Some(reason.into()),
        )?;
    }
    if dry_run && !plan.carried_rows.is_empty() {
        let trimmed = count(plan.carried_rows.len(), "trimmed order");
        say!(
            "would restore {trimmed} as counters, except those that a limit or a hold still needs"
        )?;
    }
    let (verdict, rest) = match refused {
        0 => (Verdict::Good, String::new()),
        _ => (
            Verdict::NeedsAttention,
            format!(" {refused} cannot be restored."),
        ),
    };
    say!(
        "{} {}, {} and {} of stock or rules.{rest}",
        if dry_run { "Would restore" } else { "Restored" },
        count(orders, "order"),
        count(ids, "voided id"),
        count(settings, "setting"),
    )?;
    Ok(verdict)
}

fn explain(setting: &Setting, refusal: &Option<Refusal>, options: &Options) -> Option<String> {
    Some(match (setting, refusal) {
        (_, Some(Refusal::Answer(answer))) => format!("Redis answered {answer}"),
        (Setting::Units { units, .. }, Some(Refusal::Taken(name))) => {
            let remedy = match units.all[name].state.wanted == Some(UnitState::Spent) {
                true => "its secret could be seen before. Cancel or refund that order",
                false if options.keep_totals => return None,
                false => {
                    "it was dropped. Move or end that order or, if you have the unit, add --keep-totals"
                }
            };
            format!("an order has the unit {name:?}, but {remedy}")
        }
        (_, Some(Refusal::Taken(name))) => {
            format!("another order has the unit {name:?} now. Move or end that order")
        }
        (Setting::Item(_), _) if options.keep_totals => return None,
        (Setting::Item(item), Some(Refusal::NoRoom)) => format!(
            "more than its total of {} is held or sold. End orders or, if you have the units, add --keep-totals",
            item.total
        ),
        (Setting::Item(item), None) => format!(
            "Redis lost a total of {}, and a later change made it {}. \
             Set the right one with SECKILL.STOCK.SET, and add --keep-totals",
            item.conflict?, item.total
        ),
        (_, Some(Refusal::NoRoom)) => {
            "too few units are available. End orders, or STOCK.ADD the units that you have found"
                .into()
        }
        (_, None) => return None,
    })
}

fn explain_conflict(row: &OrderRow) -> String {
    let (own, row_no) = (&row.order, row.row_no);
    let theirs = row.redis.order.as_deref().unwrap_or(own);
    let [ours, theirs_shown] = [own, theirs].map(|order| {
        serde_json::json!({"state": order.state, "items": order.items, "refunds": order.refunds, "payment": order.payment})
    });
    let (what, remedy) = match own.has_another_payment(&theirs.payment) {
        true => (
            "it was paid twice",
            "Return the row's payment unless it is refunded",
        ),
        false => (
            "it has changed in Redis too",
            "Send Redis the refunds that it lacks, or pay the difference back",
        ),
    };
    format!(
        "{what}. The row has {ours}, and Redis {theirs_shown}. {remedy}, and add --give-up {row_no} to keep what Redis has"
    )
}
