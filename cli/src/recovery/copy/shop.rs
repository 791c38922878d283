//! Takes steps to the shop's own tables. Each is either applied or kept in `seckill_pending`, in the
//! transaction that changes its order's row.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::steps;
use crate::redis::model::Order;
use crate::sql::{Database, OrderRow, Place, Statements, Step};
use crate::terminal::{count, tell};

/// A batch that is refused is tried again in so many parts, until the steps at fault stand alone.
const PARTS: usize = 8;
const CHOICE: &str = "If your tables have them, run sync with `--once --existing skip`. \
                      If they do not, run it with `--existing apply`";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Existing {
    /// Your tables lack them, so run the statements
    Apply,
    /// Your tables have them, so run the statements only for their later events. It needs --once
    Skip,
}

pub struct Shop {
    pub statements: Statements,
    pub existing: Option<Existing>,
}

impl Shop {
    /// For the first run with statements on a sale.
    pub fn begin(&self, database: &mut Database, place: &mut Place, key: &str) -> Result<()> {
        match self.existing {
            None if place.order_rows > 0 => bail!(
                "the database has {} of {key:?} from a sync without statements. {CHOICE}",
                count(place.order_rows, "order")
            ),
            Some(Existing::Apply) => {
                let mut past = steps::Past::default();
                database.each_change(|change| {
                    past.note(change);
                    Ok(())
                })?;
                database.each_page_of_orders("TRUE", |database, rows| {
                    let steps = rows.iter().flat_map(|row| past.steps(row));
                    keep(database, place, steps.collect())
                })?;
            }
            _ => {}
        }
        place.statements_after = Some(0);
        Ok(())
    }

    /// The steps are all new, or a page of the pending ones. It does not warn of those that have an error already.
    pub fn deliver(
        &self,
        database: &mut Database,
        place: &mut Place,
        key: &str,
        mut steps: Vec<Step>,
    ) -> Result<()> {
        let first = steps.first().and_then(|step| step.row_no);
        let last_earlier = first.map_or(place.pending_rows, |row_no| row_no - 1);
        let mut held = database.held_orders(&steps, last_earlier)?;
        let (mut due, mut is_done) = (Vec::new(), vec![false; steps.len()]);
        let mut told = HashSet::new();
        for (at, step) in steps.iter_mut().enumerate() {
            told.extend(step.error.take().map(|_| step.row_no));
            step.may_exist &= self.existing != Some(Existing::Apply);
            if step.may_exist && self.existing == Some(Existing::Skip) {
                is_done[at] = true;
            } else if held.contains(&step.order_row) {
                continue;
            } else if step.may_exist {
                step.error = Some(format!("it is among orders from elsewhere. {CHOICE}"));
                held.insert(step.order_row);
            } else {
                due.push(at);
            }
        }
        let (mut parts, mut refused) = (vec![due], HashSet::new());
        while let Some(mut part) = parts.pop() {
            part.retain(|&at| !refused.contains(&steps[at].order_row));
            let tried = Vec::from_iter(part.iter().map(|&at| &steps[at]));
            match (database.apply(&self.statements, &tried)?, part.as_slice()) {
                (None, _) => part.iter().for_each(|&at| is_done[at] = true),
                (error, &[at]) => {
                    steps[at].error = error;
                    refused.insert(steps[at].order_row);
                }
                _ => parts.extend(part.chunks(part.len().div_ceil(PARTS)).rev().map(Vec::from)),
            }
        }
        let mut is_done = is_done.into_iter();
        let done = steps.extract_if(.., |_| is_done.next() == Some(true));
        database.delete_steps(&Vec::from_iter(done.filter_map(|step| step.row_no)))?;
        let news = steps.iter().filter(|it| !told.contains(&it.row_no));
        let mut refused = news.filter_map(|it| Some((it, it.error.as_ref()?)));
        if let Some((Step { kind, order, .. }, error)) = refused.next() {
            tell(&format!(
                "seckill: WARNING: REFUSED. seckill_pending keeps {} of {key:?}. The first is `{kind}` of {}: {error}",
                count(1 + refused.count(), "refused event"),
                order.label()
            ));
        }
        keep(database, place, steps)
    }
}

/// For a `sync` that has none.
pub fn expect_no_statements(place: &Place, key: &str) -> Result<()> {
    ensure!(
        place.statements_after.is_none(),
        "the orders of {key:?} go into your own tables, so sync needs --statements. \
         To end that for good, set its statements_after in seckill_sales to NULL"
    );
    Ok(())
}

/// Leaves steps to a `sync` that has the statements.
pub fn keep(database: &mut Database, place: &mut Place, mut steps: Vec<Step>) -> Result<()> {
    for step in steps.iter_mut().filter(|step| step.row_no.is_none()) {
        place.pending_rows += 1;
        step.row_no = Some(place.pending_rows);
    }
    database.put_steps(&steps)
}

/// Changes rows for which no event will come.
pub fn change_rows(
    database: &mut Database,
    place: &mut Place,
    (mut rows, now): (Vec<OrderRow>, i64),
    mut change: impl FnMut(&mut OrderRow) -> Result<()>,
) -> Result<()> {
    let mut steps = Vec::new();
    for row in &mut rows {
        let old: Option<Order> = place.statements_after.map(|_| row.order.clone());
        change(row)?;
        steps.extend(
            old.iter()
                .flat_map(|old| steps::between(Some(old), row, now)),
        );
    }
    database.put_orders(rows.into_iter())?;
    keep(database, place, steps)
}
