//! What an event about an order changes.

use super::checks::lines_before_refund;
use super::orders::PackedOrder;
use super::{Flaw, Replay};
use crate::redis::model::State::{Confirmed, Expired, Waiting};
use crate::redis::model::{Event, Line, Order, State, same_goods};

impl Replay {
    pub(super) fn change_order(
        &mut self,
        event: &Event,
        from: Option<State>,
        order: &Order,
        was: Option<&[Line]>,
    ) {
        let users = self.orders.users.count();
        let mut after = self.orders.pack(order);
        self.buyers += (self.orders.users.count() - users) as i64;
        let before = match from {
            None => {
                self.check_new(event, order);
                None
            }
            Some(from) => {
                let Some(before) = self.find(event, from, order, was) else {
                    let label = self.orders.label(&after);
                    return self
                        .faults
                        .add(Flaw::WrongStep, format!("{label} was never placed"));
                };
                self.check_change(event, from, &before, order, was);
                if !event.adopted {
                    self.check_time(event, &before, order);
                    self.check_refund(&before, &after, order);
                }
                Some(before)
            }
        };
        if order.qty != order.items.iter().map(|line| line.qty).sum::<i64>() {
            let number = order.number;
            self.faults.add(
                Flaw::BrokenLog,
                format!("the lines of order number {number} do not add up to its qty"),
            );
        }
        if order.state == Expired {
            self.last_expiry = (event.at, event.seq);
        }

        let grown = self.grown_items(before.as_ref(), &after);
        let had = before.map_or_else(Vec::new, |it| self.orders.owned_units(&it).to_vec());
        let mut units = self.orders.owned_units(&after).iter();
        let wins = !grown.is_empty() || units.any(|unit| had.binary_search(unit).is_err());
        (after.won_at, after.listings_at_win) = match (wins, before) {
            // It may have moved to any period, so it is counted in none.
            _ if event.adopted => (0, 0),
            (true, _) => (event.at, self.ledger.listings),
            (_, Some(before)) => (before.won_at, before.listings_at_win),
            (_, None) => (0, 0),
        };
        let waited = before.filter(|before| before.state == Waiting);
        let turn = waited.and_then(|before| self.lists.leave(&self.orders, &before));
        // IMPORT passes over the list and the rules.
        let is_ruled = !event.adopted
            && match from {
                None => !after.imported,
                Some(Expired) => self.has_no_late_import,
                Some(_) => true,
            };
        if is_ruled && !grown.is_empty() {
            self.check_turn(event, before.as_ref(), &after, &grown, turn);
        }
        if let Some(before) = &before {
            self.count(before, -1);
        }
        self.count(&after, 1);
        self.orders.put(after);
        if after.state == Waiting {
            self.lists.join(&self.orders, &after);
        }

        if event.adopted {
            self.mark_periods_inexact(&after);
        }
        if event.adopted && from.is_none() {
            self.adopting = Some((order.number, grown));
            return;
        }
        grown.iter().for_each(|&item| self.check_stock(item));
        if self.adopting.is_none() {
            self.check_units(&had, &after);
        }
        if !event.adopted && (from.is_none() || !grown.is_empty()) {
            self.check_quotas(before.as_ref(), &after, is_ruled, event.at);
            self.check_user(from, &after, is_ruled);
        }
    }

    /// Counts an order that stood so before the log's start.
    pub fn add_older(&mut self, order: PackedOrder) {
        self.count(&order, 1);
        self.orders.put(order);
        self.units.add_older(self.orders.owned_units(&order));
        for &(item, qty) in &self.orders.shape(&order).lines {
            if let Some(account) = self.ledger.accounts.get_mut(item) {
                account.least -= qty * i64::from(order.state.is_live());
            }
        }
    }

    /// The order as it stood before the event.
    fn find(
        &mut self,
        event: &Event,
        from: State,
        order: &Order,
        was: Option<&[Line]>,
    ) -> Option<PackedOrder> {
        if self.orders.by_number(order.number).is_none() && !self.is_whole() {
            let mut before = order.clone();
            before.state = from;
            if let Some(was) = was {
                before.items = was.to_vec();
            } else if event.kind == "returned" {
                before.items = lines_before_refund(order);
            }
            let has_changed = !same_goods(&before.items, &order.items);
            before.revision -= i64::from(has_changed);
            before.exchanges -= i64::from(has_changed && was.is_some() && from == Confirmed);
            // Nothing tells which units an adoption has replaced.
            if event.adopted && was.is_none() {
                before.items.iter_mut().for_each(|line| line.units = None);
            }
            let before = self.orders.pack(&before);
            // The trim may have cut an adoption in two, whose `placed` never had stock.
            if event.adopted && event.seq == self.trimmed + 1 {
                self.count(&before, 1);
                self.orders.put(before);
            } else {
                self.add_older(before);
            }
        }
        Some(self.orders.all()[self.orders.by_number(order.number)?])
    }

    fn count(&mut self, order: &PackedOrder, sign: i32) {
        self.ledger.post(&self.orders, order, sign.into());
        self.units.post(self.orders.owned_units(order), sign);
        self.unnamed.resize(self.orders.users.count(), 0);
        self.usage.resize(self.orders.users.count(), 0);
        if order.state.is_live() || order.state == Waiting {
            let units: i64 = self
                .orders
                .shape(order)
                .lines
                .iter()
                .map(|line| line.1)
                .sum();
            self.usage[order.user.index()] += i64::from(sign) * units;
        }
        if order.id.is_none() && order.state.is_live() {
            self.unnamed[order.user.index()] += sign;
        }
    }

    /// The items of which it owns more than before.
    fn grown_items(&self, before: Option<&PackedOrder>, after: &PackedOrder) -> Vec<usize> {
        let owned = |order: &PackedOrder| match order.state.is_live() {
            true => &self.orders.shape(order).lines[..],
            false => &[],
        };
        let had = before.map(owned).unwrap_or_default();
        let has_grown =
            |line: &&(usize, i64)| !had.iter().any(|it| it.0 == line.0 && it.1 >= line.1);
        owned(after)
            .iter()
            .filter(has_grown)
            .map(|line| line.0)
            .collect()
    }

    fn mark_periods_inexact(&mut self, order: &PackedOrder) {
        let lines = self.orders.shape(order).lines.iter();
        for &(item, _) in lines.filter(|_| order.state.is_live()) {
            for quota in self.ledger.quotas_of(item).to_vec() {
                let counted = &mut self.ledger.quotas[quota];
                counted.is_exact &= counted.terms.every_ms.is_none();
            }
        }
    }
}
