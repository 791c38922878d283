//! `seckill sync`: follows a sale's log into SQL.
//!
//! Each step reads the stored cursor, asks Redis for what follows it, and commits the rows with the
//! next cursor, unless another copy has moved it meanwhile. No step relies on the one before, so a
//! kill, a rival, or a commit whose outcome is unknown costs at most one batch done again.

mod batch;
mod returning;

use anyhow::Result;
use indicatif::ProgressBar;

use crate::db::{Access, Database, Losses, Place};
use crate::model::Event;
use crate::retry::{Step, follow};
use crate::sale::{BEGINNING, PAGE_MAX, Page, Sale};
use crate::terminal::{count, progress, say, tell};

const BATCH_EVENTS: usize = 5000;
const BATCH_BYTES: usize = 4 << 20;
/// After a smaller batch the follower pauses, so that a trickle does not cost a commit per event.
const TRICKLE_EVENTS: usize = 100;

pub fn run(sale: &mut Sale, url: &str, once: bool) -> Result<()> {
    if sale.try_info()?.is_none() {
        // A sale that the database knows is lost, not misspelled, and its rows must be marked.
        let known =
            Database::open(url, &sale.key, Access::Read).and_then(|mut database| database.place());
        if !matches!(known, Ok(Some(_))) {
            return Err(sale.missing());
        }
    }
    let database = Database::open(url, &sale.key, Access::Create)?;
    let mode = if once { Mode::Once } else { Mode::Follow };
    let (copied, seq) = copy(sale, url, database, mode)?;
    Ok(say!(
        "Synced {}. The database has {:?} up to event {seq}.",
        count(copied, "event"),
        sale.key
    )?)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Follow,
    /// Until the database has all that Redis had at the start.
    Once,
    /// The same, without the warnings that ask for a restore.
    ForRestore,
}

/// Gives the number of events that this call copied, and the last event that the database has.
pub fn copy(sale: &mut Sale, url: &str, database: Database, mode: Mode) -> Result<(usize, i64)> {
    let mut copier = Copier {
        goal: sale.try_info()?.map_or(0, |info| info.events),
        bar: progress("syncing", 0),
        sale,
        mode,
        copied: 0,
        place: Place::default(),
        is_missing: false,
    };
    let mut open = Some(database);
    follow(mode != Mode::Follow, || {
        let reopen = || Database::open(url, &copier.sale.key, Access::Create);
        let mut database = open.take().map_or_else(reopen, Ok)?;
        let step = copier.step(&mut database)?;
        open = Some(database);
        Ok(step)
    })?;
    Ok((copier.copied, copier.place.seq))
}

/// Catches up inside a transaction that the caller never commits.
pub fn rehearse(sale: &mut Sale, database: &mut Database) -> Result<()> {
    let goal = sale.try_info()?.map_or(0, |info| info.events);
    let mut place = database.lock()?;
    loop {
        match fetch(sale, &place)? {
            Page::Diverged { shared, cursor } => {
                rewind(database, &mut place, shared, cursor)?;
            }
            Page::Events { cursor, events } if !events.is_empty() && place.seq < goal => {
                advance(sale, database, &mut place, &events, cursor)?;
            }
            _ => return Ok(()),
        }
    }
}

struct Copier<'a> {
    sale: &'a mut Sale,
    mode: Mode,
    /// Where a single run may stop, since a running sale's log has no end.
    goal: i64,
    copied: usize,
    place: Place,
    is_missing: bool,
    bar: ProgressBar,
}

impl Copier<'_> {
    fn step(&mut self, database: &mut Database) -> Result<Step> {
        let Some(place) = database.place()? else {
            return database.enrol().map(|()| Step::More);
        };
        self.place = place;
        self.bar
            .set_length(self.goal.max(self.place.seq).unsigned_abs());
        self.bar.set_position(self.place.seq.unsigned_abs());

        let page = fetch(self.sale, &self.place)?;
        let was_missing = std::mem::replace(&mut self.is_missing, matches!(page, Page::NoSale));
        match page {
            Page::NoSale if !was_missing && self.mode != Mode::ForRestore => {
                let key = &self.sale.key;
                tell(&format!(
                    "seckill: WARNING: Redis has no sale {key:?} any more. `seckill restore` rebuilds it."
                ));
            }
            Page::NoSale => {}
            Page::Trimmed(trimmed) => return Err(trimmed.into()),
            Page::Events { events, .. } if events.is_empty() => {}
            _ if database.lock()? != self.place => {
                return database.roll_back().map(|()| Step::More);
            }
            Page::Events { cursor, events } => {
                advance(self.sale, database, &mut self.place, &events, cursor)?;
                database.commit(&self.place)?;
                self.copied += events.len();
                let is_done = match self.mode {
                    Mode::Follow => events.len() < TRICKLE_EVENTS,
                    Mode::Once | Mode::ForRestore => self.place.seq >= self.goal,
                };
                return Ok(if is_done { Step::CaughtUp } else { Step::More });
            }
            Page::Diverged { shared, cursor } => {
                let (seen, was_reset) = (self.place.seq, self.place.cursor == BEGINNING);
                let losses = rewind(database, &mut self.place, shared, cursor)?;
                // Before the commit: a kill may then repeat the warning, but never swallow it.
                if !was_reset && self.mode != Mode::ForRestore {
                    tell(&warning(&self.sale.key, seen, shared, &losses));
                }
                database.commit(&self.place)?;
                return Ok(Step::More);
            }
        }
        Ok(Step::CaughtUp)
    }
}

/// Several pages as one, so that a backlog takes few commits.
fn fetch(sale: &mut Sale, place: &Place) -> Result<Page> {
    let (mut cursor, mut events, mut bytes) = (place.cursor.clone(), Vec::new(), 0);
    if cursor == BEGINNING && place.seq > 0 {
        // An operator has set the cursor back, to have missing rows written again.
        return Ok(Page::Diverged { shared: 0, cursor });
    }
    while events.len() < BATCH_EVENTS && bytes < BATCH_BYTES {
        match sale.events(&cursor, PAGE_MAX) {
            Ok(Page::Events { events: page, .. }) if page.is_empty() => break,
            Ok(Page::Events {
                cursor: next,
                events: page,
            }) => {
                bytes += page.iter().map(|event| event.json.len()).sum::<usize>();
                events.extend(page);
                cursor = next;
            }
            other if events.is_empty() => return other,
            // These events may now exist nowhere else. The next step meets the fault again.
            _ => break,
        }
    }
    Ok(Page::Events { cursor, events })
}

fn advance(
    sale: &mut Sale,
    database: &mut Database,
    place: &mut Place,
    events: &[Event],
    cursor: String,
) -> Result<()> {
    place.cursor = cursor;
    batch::store(sale, database, place, events)
}

fn rewind(
    database: &mut Database,
    place: &mut Place,
    shared: i64,
    cursor: String,
) -> Result<Losses> {
    *place = Place {
        cursor,
        seq: shared,
        divergences: place.divergences + 1,
        ..*place
    };
    database.rewind(shared)
}

fn warning(key: &str, seen: i64, shared: i64, losses: &Losses) -> String {
    format!(
        "seckill: WARNING: DIVERGED. The database had {key:?} up to event {seen}, but Redis shares only the first {shared}.\n\
         seckill: WARNING: Redis forgot {}, the last state of {} more, {} and {} of stock or rules.\n\
         seckill: WARNING: Those orders stay in seckill_orders with forgotten = 1, and their stock may be on sale \
         again. Run `seckill restore` now.",
        count(losses.orders, "order"),
        losses.states,
        count(losses.voided_ids, "voided id"),
        count(losses.changes, "change"),
    )
}
