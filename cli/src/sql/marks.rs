//! Marks what Redis has lost, and what it has back. All of it runs inside the caller's transaction.

use anyhow::{Result, ensure};

use super::driver::Table;
use super::schema::{CHANGES, ORDERS, SALES, UNITS, VOIDED_IDS};
use super::{Database, expect_fit, lists};

/// What a divergence took from Redis.
pub struct Losses {
    pub orders: u64,
    pub states: u64,
    pub voided_ids: u64,
    pub changes: u64,
}

impl Database {
    /// Marks the rows of the events after `n`, of which Redis had `trimmed` the first. What those
    /// events said about the orders stays.
    pub fn mark_lost(&mut self, n: i64, trimmed: i64) -> Result<Losses> {
        let absent =
            format!("redis_absence = CASE WHEN seq <= {trimmed} THEN 'trimmed' ELSE 'lost' END");
        let later = format!("seq > {n}");
        let kept = format!("{later} AND redis_absence IS NULL");
        let (mut orders, mut states) = (0, 0);
        self.each_range(&ORDERS, |database, range| {
            let whole = format!("{range} AND {kept} AND placed_seq > {n}");
            orders += database.update(&ORDERS, &format!("{absent}, redis_state = NULL"), &whole)?;
            let behind = format!("redis_state = NULL, seq = {n}");
            states += database.update(&ORDERS, &behind, &format!("{range} AND {kept}"))?;
            Ok(())
        })?;
        Ok(Losses {
            orders,
            states,
            voided_ids: self.update(&VOIDED_IDS, &format!("{absent}, seq = NULL"), &later)?,
            changes: self.update_in_ranges(&CHANGES, "seq = NULL", &later)?,
        })
    }

    /// For trimmed orders that Redis has taken back as counters alone.
    pub fn mark_carried(&mut self, row_nos: &[i64]) -> Result<()> {
        let carried = "redis_absence = 'carried', redis_state = state, redis_number = NULL";
        self.update_rows(&ORDERS, carried, "redis_absence = 'trimmed'", row_nos)
    }

    /// For orders that Redis was found to have as their rows do, at event `seq`.
    pub fn mark_in_step(&mut self, row_nos: &[i64], seq: i64) -> Result<()> {
        let unchanged = format!("redis_absence IS NULL AND seq <= {seq}");
        let in_step = "redis_state = state, redis_order = NULL";
        self.update_rows(&ORDERS, in_step, &unchanged, row_nos)
    }

    pub fn mark_accepted(&mut self, changes: &[i64]) -> Result<()> {
        self.update_rows(&CHANGES, "accepted = 1", "TRUE", changes)
    }

    /// Moves the rows of a sale that has no pending steps to another name, and commits.
    pub fn archive(&mut self, name: &str) -> Result<()> {
        expect_fit(name)?;
        let key = std::mem::replace(&mut self.sale, name.into());
        ensure!(
            self.place()?.is_none(),
            "the database has a sale {name:?} already. Choose another name"
        );
        self.sale = key;
        let new = self.driver.dialect().parameter;
        // PostgreSQL numbers its parameters.
        let old = new.replace('1', "2");
        let names = [name.into(), self.sale.as_str().into()];
        let rename = |database: &mut Self, Table { name, .. }: &Table, rows: &str| {
            let sql = format!("UPDATE {name} SET sale = {new} WHERE sale = {old} AND {rows}");
            database.driver.execute(&sql, &names).map(drop)
        };
        for table in [&ORDERS, &UNITS, &CHANGES] {
            self.each_range(table, |database, range| rename(database, table, range))?;
        }
        rename(self, &VOIDED_IDS, "TRUE")?;
        rename(self, &SALES, "TRUE")?;
        self.driver.run("COMMIT")
    }

    fn update_rows(&mut self, table: &Table, set: &str, only: &str, rows: &[i64]) -> Result<()> {
        for rows in lists(rows) {
            self.update(table, set, &format!("{rows} AND {only}"))?;
        }
        Ok(())
    }

    fn update_in_ranges(&mut self, table: &Table, set: &str, only: &str) -> Result<u64> {
        let mut changed = 0;
        self.each_range(table, |database, range| {
            changed += database.update(table, set, &format!("{range} AND {only}"))?;
            Ok(())
        })?;
        Ok(changed)
    }
}
