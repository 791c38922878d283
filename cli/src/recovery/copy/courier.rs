//! Decides when the steps in `seckill_pending` are tried.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Shop, expect_same_redis_db};
use crate::redis::sale::Sale;
use crate::sql::{Database, Place};

/// The pause between two rounds doubles, since each try may use up an id and fill a server's log.
const PAUSE_MIN: Duration = Duration::from_secs(1);
const PAUSE_MAX: Duration = Duration::from_secs(60);
/// After a page of a round, new events get so many times as long as it took.
const REST: u32 = 4;

pub struct Courier {
    pub shop: Arc<Shop>,
    /// The last row that this copy has tried at least once.
    pub tried: i64,
    /// The last row of the present round of further tries.
    retried: i64,
    /// `None` in a single run, which tries each row once.
    due: Option<Instant>,
    pause: Duration,
}

impl Courier {
    pub fn new(shop: Arc<Shop>, once: bool) -> Self {
        Self {
            shop,
            tried: 0,
            retried: 0,
            due: (!once).then(|| Instant::now() + PAUSE_MIN),
            pause: PAUSE_MIN,
        }
    }

    /// Commits some of what the statements are owed before any new event, and says whether it has.
    pub fn serve(&mut self, sale: &Sale, database: &mut Database, stored: &Place) -> Result<bool> {
        self.tried = self.tried.min(stored.pending_rows);
        if stored.statements_after.is_none() || self.tried < stored.pending_rows {
            let last = self.try_page(sale, database, self.tried, false)?;
            self.tried = last.unwrap_or(stored.pending_rows);
            return Ok(true);
        }
        let started = Instant::now();
        if stored.pending_rows == 0 || self.due.is_none_or(|due| started < due) {
            return Ok(false);
        }
        // Set first, so that a retry that meets a lock does not keep new events waiting.
        self.due = Some(started + PAUSE_MAX);
        if !database.has_steps(stored.pending_rows)? {
            (self.retried, self.pause) = (0, PAUSE_MIN);
            self.due = Some(started + PAUSE_MIN);
            return Ok(false);
        }
        let last = self.try_page(sale, database, self.retried, true)?;
        self.retried = last.unwrap_or(0);
        if last.is_none() {
            self.pause = PAUSE_MAX.min(2 * self.pause);
        }
        let pause = last.map_or(self.pause, |_| Duration::ZERO);
        self.due = Some(Instant::now() + pause.max(REST * started.elapsed()));
        Ok(true)
    }

    /// Tries the rows after this one. Gives the last that it has tried, if more may follow.
    fn try_page(
        &self,
        sale: &Sale,
        database: &mut Database,
        after: i64,
        is_repeat: bool,
    ) -> Result<Option<i64>> {
        let mut place = database.lock()?;
        expect_same_redis_db(&place, sale)?;
        let last = if place.statements_after.is_none() {
            self.shop.begin(database, &mut place, &sale.key)?;
            Some(0)
        } else {
            let (mut steps, last) = database.steps_after(after)?;
            if !is_repeat {
                // Each start tells of every refusal.
                steps.iter_mut().for_each(|step| step.error = None);
            }
            self.shop.deliver(database, &mut place, &sale.key, steps)?;
            last
        };
        database.commit(&place)?;
        Ok(last)
    }
}
