//! Copies a sale's log into SQL, for `sync` and `restore`.
//!
//! Each step reads the stored cursor, asks Redis for what follows it, and commits the rows with the
//! next cursor, unless another copy has moved it meanwhile. No step relies on the one before, so a
//! kill, a rival, or a commit whose outcome is unknown costs at most one batch done again.

mod batch;
mod follow;
mod lost_rows;
mod shop;
mod steps;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use crate::redis::model::{BEGINNING, Event, Info};
use crate::redis::sale::{PAGE_MAX, Page, Sale, Trimmed, frozen};
use crate::retry::{self, Backlog, Transient, fault, until_sure};
use crate::sql::{Access, Database, Losses, Place};
use crate::terminal::{count, progress, tell};
pub use follow::includes;
pub use lost_rows::ROW_ORIGIN;
pub use shop::{Existing, Shop, change_rows};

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
    shop: Option<Arc<Shop>>,
    /// The last row of `seckill_pending` that this copy has tried.
    tried: i64,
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
            shop,
            tried: 0,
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
        if self.serve_shop(sale, database)? {
            return Ok(Backlog::More);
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
            (self.agreed, self.tried) = (self.place.clone(), self.place.pending_rows);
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

    /// Commits some of what the shop's statements are owed before any new event, if there is any.
    fn serve_shop(&mut self, sale: &Sale, database: &mut Database) -> Result<bool> {
        let (key, has_begun) = (&sale.key, self.place.statements_after.is_some());
        let Some(shop) = &self.shop else {
            ensure!(
                !has_begun || self.settings.role != Role::Sync,
                "the orders of {key:?} go into your own tables, so sync needs --statements. \
                 To end that for good, set its statements_after in seckill_sales to NULL"
            );
            return Ok(false);
        };
        self.tried = self.tried.min(self.place.pending_rows);
        if has_begun && self.tried == self.place.pending_rows {
            return Ok(false);
        }
        let (mut place, mut tried) = (database.lock()?, 0);
        expect_same_redis_db(&place, sale)?;
        if place.statements_after.is_none() {
            shop.begin(database, &mut place, key)?;
        } else {
            let steps = database.steps_after(self.tried)?;
            tried = (steps.last().and_then(|it| it.row_no)).unwrap_or(place.pending_rows);
            shop.deliver(database, &mut place, key, steps)?;
        }
        database.commit(&place)?;
        self.tried = tried;
        Ok(true)
    }

    /// Whether Redis, which shares only so much with the database, may have another sale than that.
    fn is_another_sale(&self, sale: &mut Sale, shared: i64) -> Result<bool> {
        expect_same_redis_db(&self.place, sale)?;
        if self.settings.role != Role::Sync || self.is_set_back() {
            return Ok(false);
        }
        // If this Redis still has what the two had agreed on, the database has had another's since.
        Ok(shared == 0
            || shared < self.agreed.seq
                && matches!(sale.events(&self.agreed.cursor, 1)?, Page::Events { .. }))
    }

    /// Changes no row, since only a person knows whether the database's sale is lost or over.
    fn keep_apart(&mut self, sale: &mut Sale, database: &mut Database) -> Result<Backlog> {
        if database.place()?.as_ref() != Some(&self.place) {
            return Ok(Backlog::More);
        }
        let (key, seq) = (sale.key.clone(), self.place.seq);
        let head = format!("WARNING: DIVERGED. The database has {key:?} up to event {seq}");
        if sale.try_info()?.is_none() {
            if !std::mem::replace(&mut self.has_told_of_absence, true) {
                tell(&format!(
                    "seckill: {head}, and Redis has none of it. The rows stay as they are."
                ));
            }
            return Ok(Backlog::CaughtUp);
        }
        let (_, news) = try_freeze(sale)?;
        let message = format!(
            "{head}, but Redis has another sale under that key. Nothing is copied, and {news}. \
             If it was made anew after a loss, run `seckill restore`. \
             If the old sale is over, run `seckill sync --once --archive-as NAME`, which keeps its rows under that name. \
             If two servers have this key, give each its own SQL database"
        );
        Err(fault(!self.settings.once, message))
    }

    /// A sale that cannot be frozen is copied all the same.
    fn freeze(&mut self, sale: &mut Sale) -> Result<()> {
        let (seq, news) = try_freeze(sale)?;
        self.frozen_at = seq;
        if self.settings.role == Role::Sync {
            let key = &sale.key;
            tell(&format!(
                "seckill: WARNING: Redis has lost events of {key:?}; {news}."
            ));
        }
        Ok(())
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
                match &self.shop {
                    Some(shop) => shop.deliver(database, place, &sale.key, steps)?,
                    None => shop::keep(database, place, steps)?,
                }
            }
            Page::Diverged { shared, cursor } => {
                expect_same_redis_db(&self.place, sale)?;
                let (role, is_loss) = (self.settings.role, !self.is_set_back());
                if is_loss && role != Role::DryRun {
                    self.freeze(sale)?;
                }
                let place = &mut self.place;
                let losses = database.mark_lost(shared, place.trimmed)?;
                // Before the commit: a kill may then repeat the warning, but never swallow it.
                if is_loss && role == Role::Sync {
                    tell(&warning(&sale.key, place.seq, shared, &losses));
                }
                // Events that are read again, to repair rows, have had their statements.
                place.statements_after = (place.statements_after).map(|seq| match is_loss {
                    true => seq.min(shared),
                    false => seq.max(place.seq),
                });
                (place.cursor, place.seq) = (cursor, shared);
                place.trimmed = place.trimmed.min(shared);
                place.is_skipped_lost |= shared < place.skipped;
                place.divergences += 1;
            }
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

pub fn expect_same_redis_db(place: &Place, sale: &Sale) -> Result<()> {
    let (key, ours) = (&sale.key, sale.link.db());
    if let Some(theirs) = place.redis_db.filter(|&theirs| theirs != ours) {
        bail!(
            "the SQL database has a sale {key:?} from Redis database {theirs}, and this is Redis database {ours}. \
                 Give each its own SQL database, or RENAME one. If the sale has moved, set its redis_db in seckill_sales to {ours}"
        );
    }
    Ok(())
}

/// Gives the event by which the sale is frozen, or 0, and what to say of that.
fn try_freeze(sale: &mut Sale) -> Result<(i64, String)> {
    Ok(match sale.freeze().and_then(|()| sale.try_info()) {
        Ok(Some(info)) => (info.events, frozen(&sale.key)),
        Ok(None) => (0, "sync freezes it if it is made anew".into()),
        Err(error) if error.is::<Transient>() => return Err(error),
        Err(error) => (
            0,
            format!("it cannot be frozen, so its stock may be sold again: {error:#}"),
        ),
    })
}

fn warning(key: &str, seen: i64, shared: i64, losses: &Losses) -> String {
    format!(
        "seckill: WARNING: DIVERGED. The database had {key:?} up to event {seen}, but Redis shares only the first {shared}.\n\
         seckill: WARNING: Redis forgot {}, the last state of {} more, {} and {} of stock or rules.\n\
         seckill: WARNING: Those orders stay in seckill_orders with forgotten = 1. Run `seckill restore` now.",
        count(losses.orders, "order"),
        losses.states,
        count(losses.voided_ids, "voided id"),
        count(losses.changes, "change"),
    )
}
