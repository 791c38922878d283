//! What a copy does when Redis lacks events that the database has.

use anyhow::{Result, bail};

use super::{Copier, Role};
use crate::redis::sale::{Page, Sale, frozen};
use crate::retry::{Backlog, Transient, fault};
use crate::sql::{Database, Losses, Place};
use crate::terminal::{count, tell};

impl Copier {
    /// Whether Redis, which shares only so much with the database, may have another sale than that.
    pub(super) fn is_another_sale(&self, sale: &mut Sale, shared: i64) -> Result<bool> {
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
    pub(super) fn keep_apart(
        &mut self,
        sale: &mut Sale,
        database: &mut Database,
    ) -> Result<Backlog> {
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
    pub(super) fn freeze(&mut self, sale: &mut Sale) -> Result<()> {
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

    /// Marks what came after event `shared` as lost, inside the caller's transaction.
    pub(super) fn go_back(
        &mut self,
        sale: &mut Sale,
        database: &mut Database,
        shared: i64,
        cursor: String,
    ) -> Result<()> {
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
