//! Reads from the database the orders and ids that are to go back.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use crate::recovery::adopt::{Expected, Offer, Queue, Stock, would_be_forgotten};
use crate::recovery::copy::{ROW_ORIGIN, includes};
use crate::recovery::lost::LostSettings;
use crate::redis::model::{Info, Order, Quota, State};
use crate::redis::sale::Sale;
use crate::sql::{Absence, Database, OrderRow};

pub struct Plan {
    pub queue: Queue,
    /// Orders that are paid for in both histories, and have gone another way in each.
    pub conflicts: Vec<OrderRow>,
    /// The lost voided ids, each with the unpaid order that has taken it since, if there is one.
    pub voided_ids: Vec<(String, Option<Order>)>,
    /// The rows of the orders that Redis had trimmed, which go back as counters alone.
    pub carried_rows: Vec<i64>,
    /// The first waiting order that joined after a lost draw.
    pub first_latecomer: Option<i64>,
}

impl Plan {
    /// `before` is the sale as the restore found it. Unless this is a dry run, its settings have
    /// gone back since, so that the module can say which trimmed orders they need.
    pub fn read(
        sale: &mut Sale,
        database: &mut Database,
        lost: &mut LostSettings,
        before: &Info,
        is_dry_run: bool,
    ) -> Result<Self> {
        let mut plan = Self {
            queue: Queue::new(sale)?,
            conflicts: Vec::new(),
            voided_ids: Vec::new(),
            carried_rows: Vec::new(),
            first_latecomer: None,
        };
        let quotas = sale.listed::<Quota>("SECKILL.QUOTAS")?.into_iter();
        let quotas = HashSet::<_>::from_iter(quotas.map(|it| it.quota));
        lost.listings.retain(|it| quotas.contains(&it.quota));
        database.each_page_of_orders("forgotten = 1", |_, rows| {
            let mut offers = Vec::new();
            for row in rows {
                offers.extend(plan.offer(row, lost, before)?);
            }
            let trimmed = offers
                .iter()
                .map(|it| &it.1)
                .filter(|it| it.trimmed.is_some());
            let mut forgets = match is_dry_run {
                true => Vec::from_iter(trimmed.map(|_| true)),
                false => would_be_forgotten(sale, trimmed)?,
            }
            .into_iter();
            for (row_no, mut offer, expected) in offers {
                match offer.trimmed.take().and_then(|_| forgets.next()) {
                    Some(true) => plan.carried_rows.push(row_no),
                    _ => plan.queue.push(sale, row_no, offer, expected)?,
                }
            }
            Ok(())
        })?;
        plan.queue.flush(sale)?;
        plan.carry(database, lost)?;
        lost.add_carried();
        for row in database.voided_ids()? {
            // An id that has an order's row comes back as that order.
            if row.absence == Some(Absence::Lost) && !plan.queue.has_id(&row.id) {
                let order = sale.order(&row.id)?;
                let can_void = order.as_ref().is_none_or(|it| it.state <= State::Expired);
                plan.voided_ids.extend(can_void.then_some((row.id, order)));
            }
        }
        Ok(plan)
    }

    fn offer(
        &mut self,
        row: OrderRow,
        lost: &LostSettings,
        before: &Info,
    ) -> Result<Option<(i64, Offer, Expected)>> {
        let (order, redis) = (&row.order, &row.redis);
        ensure!(
            order.state != State::Unknown,
            "{} is {} in the database; correct that first",
            order.label(),
            order.state
        );
        if (redis.order.as_ref()).is_some_and(|it| it.state.is_paid() && !includes(order, it)) {
            self.conflicts.push(row);
            return Ok(None);
        }
        let is_late = lost.draw.as_ref().is_some_and(|it| it.1 < redis.placed_seq);
        if order.state == State::Waiting && is_late {
            self.first_latecomer.get_or_insert(row.row_no);
        }
        let expected = match (redis.absence, redis.number) {
            (None, Some(_)) => Expected::Present,
            _ if before.events > 1 => Expected::Absent,
            _ => Expected::Nothing,
        };
        let mut offer = Offer::from(row.order);
        if offer.id.is_none() && expected != Expected::Present {
            offer.origin = Some(ROW_ORIGIN + row.row_no);
        }
        if !lost.listings.is_empty() && offer.placed_at != Some(None) {
            let last = lost.listings.iter().rfind(|it| it.stamp < row.win.event);
            (offer.won_at, offer.won_after) = (Some(row.win.at), last.map(|it| it.quota.clone()));
            offer.won_after_item = last.and_then(|it| it.item.clone());
        }
        // Once this sale trims too, its counters no longer tell which units were carried.
        let is_trimmed = row.redis.absence == Some(Absence::Trimmed) && before.trimmed == 0;
        offer.trimmed = is_trimmed.then_some(1);
        Ok(Some((row.row_no, offer, expected)))
    }

    /// Counts those of this restore and of earlier ones.
    fn carry(&self, database: &mut Database, lost: &mut LostSettings) -> Result<()> {
        if self.carried_rows.is_empty() {
            return Ok(());
        }
        let mut counts = Stock::new();
        let live = "redis_absence IS NOT NULL AND state IN ('placed', 'confirmed')";
        database.each_page_of_orders(live, |_, rows| {
            let is_carried = |row: &OrderRow| {
                row.redis.absence == Some(Absence::Carried)
                    || self.carried_rows.binary_search(&row.row_no).is_ok()
            };
            for line in (rows.into_iter().filter(is_carried)).flat_map(|it| it.order.items) {
                let count = counts.entry(line.item.clone()).or_default();
                *count += line.qty;
                let carried = lost.carried.entry(line.item).or_default();
                carried.count.wanted = carried.count.wanted.max(*count);
                carried.names.extend(line.units.into_iter().flatten());
            }
            Ok(())
        })
    }
}

/// The row becomes the order that Redis has, if that is paid for, and else it ends.
pub fn give_up(row: &mut OrderRow) {
    let own = &row.order;
    let theirs = row.redis.order.as_deref().unwrap_or(own);
    let mut order = match row.redis.order.is_some() && theirs.state.is_paid() {
        true => theirs.clone(),
        false => Order {
            state: if own.state.is_paid() {
                State::Refunded
            } else {
                State::Cancelled
            },
            placed_at: own.placed_at.or(theirs.placed_at),
            expires_at: None,
            payment: own.payment.clone(),
            ..theirs.clone()
        },
    };
    if row.redis.order.is_none() {
        // Another order may have them by now. The lost change that spent them stays due.
        (order.items.iter_mut()).for_each(|line| line.spent = line.spent.and(Some(0)));
    }
    row.note_lost_units(&order);
    row.order = order;
}
