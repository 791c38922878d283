//! The items of a sale and their stock.

use super::limits::{ITEMS_MAX, UNITS_MAX};
use super::store::{Hash, Index, Paged};
use super::{Fault, Gate, Lines, Name, Order, State};

/// What is available is not stored, so `total = available + held + sold` cannot drift.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stock {
    pub total: u64,
    pub held: u64,
    pub sold: u64,
}

/// Which part of the stock an order's units count under.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pile {
    Available,
    Held,
    Sold,
}

impl Pile {
    pub fn of(order: &Order) -> Self {
        match order.state {
            State::Placed if order.placed.deadline.is_some() => Self::Held,
            State::Placed | State::Confirmed => Self::Sold,
            State::Cancelled | State::Expired | State::Refunded => Self::Available,
        }
    }
}

impl Stock {
    pub fn available(&self) -> u64 {
        self.total - self.taken()
    }

    fn taken(&self) -> u64 {
        self.held + self.sold
    }

    fn shift(&mut self, units: u64, from: Pile, to: Pile) {
        match from {
            Pile::Available => {}
            Pile::Held => self.held -= units,
            Pile::Sold => self.sold -= units,
        }
        match to {
            Pile::Available => {}
            Pile::Held => self.held += units,
            Pile::Sold => self.sold += units,
        }
        debug_assert!(self.taken() <= self.total);
    }
}

#[derive(Clone, Debug)]
pub struct Item {
    /// Empty for the unnamed item.
    name: Box<[u8]>,
    pub stock: Stock,
    pub gate: Gate,
}

impl Item {
    pub fn name(&self) -> Option<Name<'_>> {
        (!self.name.is_empty()).then_some(Name(&self.name))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Items {
    list: Paged<Item>,
    by_name: Index,
    name_bytes: usize,
    sum: Stock,
}

impl Items {
    pub fn count(&self) -> usize {
        self.list.len()
    }

    /// The stock of all items together.
    pub fn sum(&self) -> &Stock {
        &self.sum
    }

    pub fn get(&self, item: u32) -> &Item {
        &self.list[item as usize]
    }

    #[inline]
    pub fn find(&self, name: Option<Name>) -> Option<u32> {
        match name {
            None => (self.count() == 1 && self.get(0).name().is_none()).then_some(0),
            Some(Name(name)) => self
                .by_name
                .find(Hash::of(name), |item| *self.get(item).name == *name),
        }
    }

    pub(super) fn available_for(&self, lines: Lines) -> u64 {
        lines
            .iter()
            .map(|line| self.get(line.item).stock.available())
            .sum()
    }

    pub(super) fn can_supply(&self, lines: Lines) -> bool {
        lines
            .iter()
            .all(|line| u64::from(line.qty) <= self.get(line.item).stock.available())
    }

    /// Checks that an item, new or not, can have this total, and gives the change.
    pub(super) fn check_total(&self, name: Option<Name>, total: u64) -> Result<i64, Fault> {
        let stock = match self.find(name) {
            Some(item) => self.get(item).stock,
            None if self.count() > 0 && name.is_none() => return Err(Fault::ItemsAreNamed),
            None if self.find(None).is_some() => return Err(Fault::ItemIsUnnamed),
            None if self.count() == ITEMS_MAX => return Err(Fault::TooManyItems),
            None => Stock::default(),
        };
        if total < stock.taken() {
            return Err(Fault::TotalBelowTaken {
                total,
                taken: stock.taken(),
            });
        }
        let sum = total.saturating_add(self.sum.total - stock.total);
        if sum > UNITS_MAX {
            return Err(Fault::TotalsTooLarge { sum });
        }
        Ok(total.cast_signed() - stock.total.cast_signed())
    }

    pub(super) fn set(&mut self, name: Option<Name>, total: u64, gate: Gate) {
        let item = self.find(name).unwrap_or_else(|| self.add(name));
        let item = &mut self.list[item as usize];
        self.sum.total = self.sum.total - item.stock.total + total;
        (item.stock.total, item.gate) = (total, gate);
    }

    fn add(&mut self, name: Option<Name>) -> u32 {
        let item = self.count() as u32;
        if let Some(Name(name)) = name {
            self.by_name.insert(Hash::of(name), item);
            self.name_bytes += name.len().next_multiple_of(16);
        }
        let name = name.map_or(&[][..], Name::bytes).into();
        self.list.push(Item {
            name,
            stock: Stock::default(),
            gate: Gate::default(),
        });
        item
    }

    pub(super) fn shift(&mut self, lines: Lines, from: Pile, to: Pile) {
        for line in lines.iter() {
            self.list[line.item as usize]
                .stock
                .shift(line.qty.into(), from, to);
            self.sum.shift(line.qty.into(), from, to);
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.list.heap_bytes() + self.by_name.heap_bytes() + self.name_bytes
    }
}
