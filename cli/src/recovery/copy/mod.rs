//! Copies a sale's log into SQL, for `sync` and `restore`.
//!
//! Each step reads the stored cursor, asks Redis for what follows it, and commits the rows with the
//! next cursor, unless another copy has moved it meanwhile. No step relies on the one before, so a
//! kill, a rival, or a commit whose outcome is unknown costs at most one batch done again.

mod batch;
mod courier;
mod follow;
mod loss;
mod lost_rows;
mod shop;
mod steps;

use std::sync::Arc;

use anyhow::Result;

use crate::redis::model::{BEGINNING, Event, Info};
use crate::redis::sale::{PAGE_MAX, Page, Sale, Trimmed};
use crate::retry::{self, Backlog, until_sure};
use crate::sql::{Access, Database, Place};
use crate::terminal::progress;
use courier::Courier;
pub use follow::includes;
pub use loss::expect_same_redis_db;
pub use lost_rows::ROW_ORIGIN;
pub use shop::{Existing, Shop, change_rows, expect_no_statements};

const BATCH_BYTES: usize = 4 << 20;
/// After a smaller batch a follower pauses, so that a trickle does not cost a commit per event.
const TRICKLE_EVENTS: usize = 100;

/// Who copies, which decides what is done about a loss.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Warns and freezes. It cannot tell the loss of a whole sale from another sale under its key.
    Sync,
    /// Freezes, and takes the sale under the key for the database's.
    Restore,
    /// As that, but it changes nothing in Redis.
    DryRun,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub role: Role,
    /// Stop when the database has all that Redis had at the start.
    pub once: bool,
    pub skip_trimmed: bool,
    pub batch_events: usize,
}

/// Brings the database up to date for a restore.
pub fn catch_up(sale: &mut Sale, url: &str) -> Result<()> {
    let (mut copier, mut open) = (Copier::once(Role::Restore), None);
    let bar = progress("syncing", sale.try_info()?.map_or(0, |info| info.events));
    retry::follow(true, || {
        let reopen = || Database::open(url, &sale.key, Access::Write);
        let mut database = open.take().map_or_else(reopen, Ok)?;
        let info = sale.try_info()?;
        let backlog = copier.step(sale, &mut database, info.as_ref())?;
        bar.set_position(copier.place.seq.unsigned_abs());
        open = Some(database);
        Ok(backlog)
    })
}

/// Catches up inside a transaction that the caller never commits, and gives the place reached.
pub fn catch_up_uncommitted(sale: &mut Sale, database: &mut Database) -> Result<Place> {
    let goal = sale.try_info()?.map_or(0, |info| info.events);
    let mut copier = Copier::once(Role::DryRun);
    copier.place = database.lock()?;
    loop {
        match until_sure(|| copier.fetch(sale, goal))? {
            Page::NoSale => break,
            Page::Events { events, .. } if events.is_empty() || copier.place.seq >= goal => break,
            page => copier.apply(sale, database, page)?,
        }
    }
    Ok(copier.place)
}

pub struct Copier {
    settings: Settings,
    courier: Option<Courier>,
    /// As it was last read or written.
    pub place: Place,
    /// The events that this copy has written.
    pub copied: usize,
    /// Where a single run may stop, since a running sale's log has no end.
    goal: Option<i64>,
    /// The latest place that both the database and this Redis are known to have had.
    agreed: Place,
    /// The event by which this copy froze the sale. Until that is copied, a failover may lose it.
    frozen_at: i64,
    has_told_of_absence: bool,
}

impl Copier {
    pub fn new(settings: Settings, shop: Option<Arc<Shop>>) -> Self {
        Self {
            settings,
            courier: shop.map(|shop| Courier::new(shop, settings.once)),
            place: Place::default(),
            copied: 0,
            goal: None,
            agreed: Place::default(),
            frozen_at: 0,
            has_told_of_absence: false,
        }
    }

    fn once(role: Role) -> Self {
        let settings = Settings {
            role,
            once: true,
            skip_trimmed: false,
            batch_events: 5000,
        };
        Self::new(settings, None)
    }

    /// Commits one batch at most. `info` has just been read.
    pub fn step(
        &mut self,
        sale: &mut Sale,
        database: &mut Database,
        info: Option<&Info>,
    ) -> Result<Backlog> {
        let latest = info.map_or(0, |info| info.events);
        let goal = *self.goal.get_or_insert(latest);
        let Some(stored) = database.place()? else {
            self.frozen_at = 0;
            return database.enrol().map(|()| Backlog::More);
        };
        if stored.divergences != self.place.divergences {
            self.frozen_at = 0;
        }
        self.place = stored.clone();
        let was_gone = stored.was_gone();
        if info.is_some_and(|it| it.rules.frozen == 0) && (was_gone || stored.seq < self.frozen_at)
        {
            self.freeze(sale)?;
        }
        if let Some(courier) = &mut self.courier {
            if courier.serve(sale, database, &stored)? {
                return Ok(Backlog::More);
            }
        } else if self.settings.role == Role::Sync {
            expect_no_statements(&stored, &sale.key)?;
        }
        let page = self.fetch(sale, latest)?;
        let mut length = match &page {
            Page::NoSale => return Ok(Backlog::CaughtUp),
            _ if was_gone && info.is_none() => return Ok(Backlog::More),
            &Page::Diverged { shared, .. } if self.is_another_sale(sale, shared)? => {
                return self.keep_apart(sale, database);
            }
            Page::Events { events, .. } => Some(events.len()),
            Page::Diverged { .. } | Page::Trimmed(_) => None,
        };
        if length.is_some() {
            (self.agreed, self.has_told_of_absence) = (stored.clone(), false);
        }
        if length != Some(0) || self.noting(sale, info) != stored {
            if database.lock()? != stored {
                return database.roll_back().map(|()| Backlog::More);
            }
            let is_set_back = self.is_set_back();
            self.apply(sale, database, page)?;
            // In one commit with the first events, or the sale would look as if it had been gone.
            if is_set_back
                && self.place.seq == 0
                && let Page::Events { cursor, events } = self.fetch(sale, latest)?
            {
                length = Some(events.len());
                self.apply(sale, database, Page::Events { cursor, events })?;
            }
            if length.is_some() {
                self.place = self.noting(sale, info);
            }
            database.commit(&self.place)?;
            self.agreed = self.place.clone();
            if let Some(courier) = &mut self.courier {
                courier.tried = self.place.pending_rows;
            }
        }
        self.copied += length.unwrap_or(0);
        Ok(match length {
            Some(0) => Backlog::CaughtUp,
            Some(_) if self.settings.once && self.place.seq >= goal.max(self.frozen_at) => {
                Backlog::CaughtUp
            }
            Some(..TRICKLE_EVENTS) if !self.settings.once => Backlog::CaughtUp,
            _ => Backlog::More,
        })
    }

    /// Stores what `INFO` says now, without copying events.
    pub fn note(&mut self, sale: &mut Sale, database: &mut Database) -> Result<()> {
        let info = sale.try_info()?;
        let noted = self.noting(sale, info.as_ref());
        if noted.trimmed <= self.place.trimmed {
            return Ok(());
        }
        if database.lock()? != self.place {
            return database.roll_back();
        }
        self.place = noted;
        database.commit(&self.place)
    }

    /// The place, with what no event tells and a restore needs.
    fn noting(&self, sale: &Sale, info: Option<&Info>) -> Place {
        let mut place = self.place.clone();
        if let Some(info) = info {
            place.redis_db = Some(sale.link.db());
            place.trimmed = info.trimmed.min(place.seq);
            place.orders = place.orders.max(info.orders);
            place.buyers = place.buyers.max(info.buyers);
        }
        place
    }

    fn is_set_back(&self) -> bool {
        self.place.cursor == BEGINNING && self.place.seq > 0
    }

    /// Several pages as one, so that a backlog takes few commits. It asks for none past event
    /// `latest`, since each of those may wait for the replicas.
    fn fetch(&self, sale: &mut Sale, latest: i64) -> Result<Page> {
        let (mut cursor, mut events, mut bytes) = (self.place.cursor.clone(), Vec::new(), 0);
        if self.is_set_back() {
            // An operator wants missing rows written again, from the oldest event that is kept.
            let oldest = sale.oldest()?;
            if oldest.gone > self.place.seq {
                return Ok(Page::Trimmed(oldest));
            }
            return Ok(Page::Diverged {
                shared: oldest.gone,
                cursor: oldest.cursor,
            });
        }
        while events.len() < self.settings.batch_events
            && bytes < BATCH_BYTES
            && events.last().is_none_or(|last: &Event| last.seq < latest)
        {
            match sale.final_events(&cursor, PAGE_MAX) {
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

    /// Writes what a page means, inside the caller's transaction.
    fn apply(&mut self, sale: &mut Sale, database: &mut Database, page: Page) -> Result<()> {
        match page {
            Page::Events { cursor, events } => {
                let (place, mut next) = (&mut self.place, Vec::new());
                if place.statements_after.is_some()
                    && steps::end_in_a_refund(&events)
                    && sale.try_info()?.map(|it| it.events) > events.last().map(|it| it.seq)
                    && let Page::Events { events, .. } = sale.events(&cursor, PAGE_MAX)?
                {
                    next = events;
                }
                place.cursor = cursor;
                let steps = batch::store(database, place, &events, &next)?;
                match &self.courier {
                    Some(Courier { shop, .. }) => {
                        shop.deliver(database, place, &sale.key, steps)?
                    }
                    None => shop::keep(database, place, steps)?,
                }
            }
            Page::Diverged { shared, cursor } => self.go_back(sale, database, shared, cursor)?,
            Page::Trimmed(trimmed) => {
                let Trimmed { gone, cursor } = sale.skip(trimmed, self.settings.skip_trimmed)?;
                let place = &mut self.place;
                // An operator who has made up for such a loss sets `skipped` to 0.
                place.is_skipped_lost &= place.skipped != 0;
                (place.cursor, place.seq, place.skipped) = (cursor, gone, gone);
            }
            Page::NoSale => {}
        }
        Ok(())
    }
}
