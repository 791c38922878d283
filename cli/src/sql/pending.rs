//! `seckill_pending`: the steps that the shop's statements have yet to apply.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::driver::{Cell, Lookup};
use super::rows::{Cells, json};
use super::schema::PENDING;
use super::{Database, lists};
use crate::redis::model::Order;

const PAGE_STEPS: usize = 1000;

/// One change of an order, as the shop's tables are told of it. It needs nothing that Redis may trim.
#[derive(Deserialize, Serialize)]
pub struct Step {
    /// Its own row in `seckill_pending`, if it has one.
    #[serde(skip)]
    pub row_no: Option<i64>,
    #[serde(skip)]
    pub error: Option<String>,
    pub order_row: i64,
    #[serde(rename = "type")]
    pub kind: String,
    pub at: i64,
    pub order: Order,
    pub refund: Option<String>,
    /// The units of each item that it takes from the stock, or gives back if negative.
    pub taken: Vec<(Option<String>, i64)>,
    /// It did not happen in this sale's sight, so the shop's tables may have it already.
    pub may_exist: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Pending {
    pub refused: i64,
    /// Behind a refused event of their order, or for the next `sync`.
    pub waiting: i64,
}

impl Database {
    pub fn pending(&mut self) -> Result<Pending> {
        if self.version < 3 {
            return Ok(Pending::default());
        }
        let counts = self.select(&PENDING, "COUNT(error), COUNT(*) - COUNT(error)", "TRUE")?;
        let mut cells = Cells::of(counts.concat());
        let (refused, waiting) = (cells.int()?, cells.int()?);
        Ok(Pending { refused, waiting })
    }

    /// The next page, and its last row if more may follow. It locks the rows, or one that an
    /// operator deletes meanwhile would be written again.
    pub fn steps_after(&mut self, row_no: i64) -> Result<(Vec<Step>, Option<i64>)> {
        let lock = self.driver.dialect().for_update;
        let page = format!("row_no > {row_no} ORDER BY row_no LIMIT {PAGE_STEPS} {lock}");
        let mut steps = Vec::new();
        for record in self.select(&PENDING, "row_no, event, error", &page)? {
            let mut cells = Cells::of(record);
            let row_no = cells.int()?;
            let mut step: Step = serde_json::from_str(&cells.text()?)
                .with_context(|| format!("row_no {row_no} of seckill_pending is damaged"))?;
            (step.row_no, step.error) = (Some(row_no), cells.maybe_text()?);
            steps.push(step);
        }
        let last = steps.get(PAGE_STEPS - 1).and_then(|step| step.row_no);
        Ok((steps, last))
    }

    /// Whether any step up to this row is pending.
    pub fn has_steps(&mut self, last: i64) -> Result<bool> {
        let any = format!("row_no <= {last} LIMIT 1");
        Ok(last > 0 && !self.select(&PENDING, "row_no", &any)?.is_empty())
    }

    /// Those of the steps' orders that have a pending step up to this row.
    pub fn held_orders(&mut self, steps: &[Step], last: i64) -> Result<HashSet<i64>> {
        if steps.is_empty() || !self.has_steps(last)? {
            return Ok(HashSet::new());
        }
        let orders = HashSet::<_>::from_iter(steps.iter().map(|step| step.order_row));
        let records = self.driver.look_up(&Lookup {
            table: &PENDING,
            sale: &self.sale,
            column: "order_row",
            condition: &format!("row_no <= {last}"),
            keys: &Vec::from_iter(orders.into_iter().map(Cell::from)),
        })?;
        let order_row = |record: Vec<Cell>| Cells::of(record[2..3].to_vec()).int();
        records.into_iter().map(order_row).collect()
    }

    pub fn put_steps(&mut self, steps: &[Step]) -> Result<()> {
        let record = |step: &Step| {
            vec![
                self.sale.as_str().into(),
                step.row_no.into(),
                step.order_row.into(),
                step.order.user.as_str().into(),
                step.order.id.clone().into(),
                step.kind.as_str().into(),
                json(step).into(),
                step.error.clone().into(),
            ]
        };
        self.put(&PENDING, &Vec::from_iter(steps.iter().map(record)))
    }

    pub fn delete_steps(&mut self, row_nos: &[i64]) -> Result<()> {
        lists(row_nos).try_for_each(|rows| self.delete(&PENDING, &rows))
    }
}
