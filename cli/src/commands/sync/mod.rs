//! `seckill sync`: follows sales into SQL.

mod trim;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::recovery::copy::{
    Copier, Existing, Role, Settings, Shop, expect_no_statements, expect_same_redis_db,
};
use crate::redis::follow::{self, Job, Position};
use crate::redis::model::Info;
use crate::redis::sale::{Page, Sale};
use crate::retry::{self, Backlog};
use crate::sql::{Access, Database, Statements, URL_HELP};
use crate::terminal::{Verdict, count, say};
use trim::Trimmer;

const EXAMPLE: &str = "\
Example:
  seckill sync sale:1111 --to mysql://shop@db/shop --statements shop.sql

where shop.sql is:
  -- on placed
  INSERT INTO t_order (id, user_id, qty, status) VALUES (:order_id, :user_id, :qty, :state);
  -- on amended, confirmed, cancelled, expired, returned, refunded
  UPDATE t_order SET qty = :qty, status = :state WHERE id = :order_id;
  -- on stock
  UPDATE t_good SET stock = stock - :taken WHERE id = :item;";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    pub follow: follow::Options,
    #[arg(long, value_name = "URL", help = URL_HELP, env = "SECKILL_DATABASE_URL", hide_env_values = true)]
    to: String,
    /// Also run this file's SQL on your own tables, once for each event. What they refuse is kept and retried
    #[arg(long, value_name = "FILE")]
    statements: Option<PathBuf>,
    /// What to do with orders that your tables may have already: those that are imported, or were synced without statements
    #[arg(long, value_enum, requires = "statements")]
    existing: Option<Existing>,
    /// Drop from Redis the events that are in the database and older than this, such as 30d
    #[arg(long, value_name = "AGE", value_parser = trim::parse_age)]
    trim: Option<Duration>,
    /// If the database has an earlier sale under this key, first move that one's rows to this name
    #[arg(long, value_name = "NAME", conflicts_with = "is_glob")]
    archive_as: Option<String>,
}

struct Syncer<'a> {
    options: &'a Options,
    shop: Option<Arc<Shop>>,
    /// The sales that may have pending events.
    to_count: Mutex<BTreeSet<String>>,
}

pub fn run(sale: &mut Sale, options: &Options) -> Result<Verdict> {
    let (follow, url, existing) = (&options.follow, &options.to, options.existing);
    ensure!(
        follow.once || existing != Some(Existing::Skip),
        "--existing skip needs --once, or it would also skip every order that is imported later"
    );
    let statements = options.statements.as_deref().map(Statements::read);
    let statements = statements.transpose()?;
    if follow.is_glob {
        sale.link.expect_module()?;
    } else if sale.try_info()?.is_none() {
        // A sale that the database knows is lost or over, not misspelled.
        let known =
            Database::open(url, &sale.key, Access::Read).and_then(|mut database| database.place());
        if !matches!(known, Ok(Some(_))) {
            return Err(sale.missing());
        }
    }
    let mut database = retry::through_silence(follow.once, || {
        Database::open(url, options.sole_key(), Access::Create)
    })?;
    if let Some(statements) = &statements {
        database.check(statements)?;
    }
    if let Some(name) = &options.archive_as {
        archive(sale, &mut database, name, statements.is_some())?;
    }
    drop(database);
    let syncer = Syncer {
        options,
        shop: statements.map(|statements| {
            Arc::new(Shop {
                statements,
                existing,
            })
        }),
        to_count: Mutex::default(),
    };
    let summary = follow::run(&syncer, sale, follow)?;
    let events = count(summary.copied, "event");
    if follow.is_glob {
        say!("Synced {events} of {}.", count(summary.sales, "sale"))?;
    } else {
        say!(
            "Synced {events}. The database has {:?} up to event {}.",
            sale.key,
            summary.seq
        )?;
    }
    let mut verdict = Verdict::Good;
    for key in syncer.to_count.into_inner()? {
        let pending = Database::open(url, &key, Access::Read)?.pending()?;
        if pending.refused + pending.waiting > 0 {
            verdict = Verdict::NeedsAttention;
            say!(
                "seckill_pending has {} of {key:?}, and {} waiting. Mend the cause, and run this again.",
                count(pending.refused, "refused event"),
                pending.waiting
            )?;
        }
    }
    Ok(verdict)
}

/// It leaves the rows of a sale that goes on, so it is safe to repeat.
fn archive(
    sale: &mut Sale,
    database: &mut Database,
    name: &str,
    has_statements: bool,
) -> Result<()> {
    if database.place()?.is_none() {
        return Ok(());
    }
    let place = database.lock()?;
    expect_same_redis_db(&place, sale)?;
    let page = retry::until_sure(|| sale.final_events(&place.cursor, 1))?;
    if !matches!(page, Page::Diverged { shared: 0, .. }) && !place.was_gone() {
        return database.roll_back();
    }
    let key = &sale.key;
    if !has_statements {
        expect_no_statements(&place, key)?;
    }
    // No sync would look for them under the new name.
    ensure!(
        !database.has_steps(place.pending_rows)?,
        "seckill_pending has events of the earlier {key:?} that your tables lack. \
         Mend their cause and run this without --archive-as, or delete their rows"
    );
    database.archive(name)?;
    Ok(say!(
        "The rows of the earlier {key:?} now have the name {name:?}."
    )?)
}

impl Options {
    fn sole_key(&self) -> &str {
        if self.follow.is_glob {
            ""
        } else {
            &self.follow.key
        }
    }
}

impl Job for Syncer<'_> {
    type Destination = Database;
    type Progress = (Copier, Option<Trimmer>);

    fn open(&self) -> Result<Database> {
        // Never creating: a file or tables that have gone must not come back empty.
        let mut database =
            Database::open(&self.options.to, self.options.sole_key(), Access::Write)?;
        if self.options.follow.is_glob {
            database.shorten_lock_wait()?;
        }
        Ok(database)
    }

    fn start(&self) -> Self::Progress {
        let follow = &self.options.follow;
        let settings = Settings {
            once: follow.once,
            role: Role::Sync,
            skip_trimmed: follow.skip_trimmed,
            // Short turns, where others wait for theirs.
            batch_events: if follow.is_glob { 1000 } else { 5000 },
        };
        (
            Copier::new(settings, self.shop.clone()),
            self.options.trim.map(Trimmer::new),
        )
    }

    fn step(
        &self,
        database: &mut Database,
        sale: &mut Sale,
        info: Option<&Info>,
        (copier, trimmer): &mut Self::Progress,
    ) -> Result<Backlog> {
        database.turn_to(&sale.key)?;
        let step = copier.step(sale, database, info)?;
        let once = self.options.follow.once;
        if once && copier.place.pending_rows > 0 {
            let mut keys = self.to_count.lock().expect("no holder panics");
            keys.insert(sale.key.clone());
        }
        let (Some(trimmer), Some(Info { damaged: 0, .. })) = (trimmer, info) else {
            return Ok(step);
        };
        let is_last = once && matches!(step, Backlog::CaughtUp);
        if !is_last && (once || !trimmer.is_due()) {
            return Ok(step);
        }
        let trimming = trimmer.step(sale, &copier.place.cursor)?;
        // No event tells of a trim, and a restore needs to know.
        copier.note(sale, database)?;
        Ok(if matches!(trimming, Backlog::More) {
            trimming
        } else {
            step
        })
    }

    fn position((copier, _): &Self::Progress) -> Position<'_> {
        Position {
            cursor: &copier.place.cursor,
            seq: copier.place.seq,
            copied: copier.copied,
        }
    }
}
