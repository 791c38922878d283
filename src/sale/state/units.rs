//! What an order stands for, in units. Every account is a sum of these postings.

use std::ops::{Add, Sub};

use crate::sale::terms::{Order, State};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Units {
    pub held: u64,
    pub sold: u64,
    pub waiting: u64,
    /// Had once and given back, which is usage under `REBUY NO`.
    pub ended: u64,
}

/// Whether postings are put on their accounts or taken off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    On,
    Off,
}

/// Gives what an order posts for each of its items.
#[inline(always)]
pub fn postings(order: &Order, mut post: impl FnMut(u32, Units)) {
    let body = &order.body;
    for line in body.lines.iter() {
        let mut units = Units::default();
        *match order.state {
            State::Placed if body.deadline.is_some() => &mut units.held,
            State::Placed | State::Confirmed => &mut units.sold,
            State::Waiting => &mut units.waiting,
            _ if body.has_had_stock => &mut units.ended,
            _ => return,
        } = line.qty.into();
        post(line.item, units);
    }
    for line in body
        .refunds
        .partial()
        .flat_map(|refund| refund.lines.iter())
    {
        let ended = line.qty.into();
        post(
            line.item,
            Units {
                ended,
                ..Units::default()
            },
        );
    }
}

impl Units {
    #[inline(always)]
    pub fn owned(self) -> u64 {
        self.held + self.sold
    }

    #[inline(always)]
    pub fn live(self) -> u64 {
        self.owned() + self.waiting
    }

    /// What a user's limits are held against.
    #[inline(always)]
    pub fn usage(self, rebuy: bool) -> u64 {
        self.live() + if rebuy { 0 } else { self.ended }
    }

    /// Only what takes stock.
    #[inline]
    pub fn in_stock(self) -> Self {
        Self {
            waiting: 0,
            ended: 0,
            ..self
        }
    }

    #[inline]
    pub(super) fn post(&mut self, side: Side, units: Self) {
        *self = match side {
            Side::On => *self + units,
            Side::Off => *self - units,
        };
    }
}

/// Posts to one of many accounts, of which only those with something in them are kept.
pub fn post_in<K: Ord + Copy>(
    accounts: &mut std::collections::BTreeMap<K, Units>,
    key: K,
    side: Side,
    units: Units,
) {
    let account = accounts.entry(key).or_default();
    account.post(side, units);
    if *account == Units::default() {
        accounts.remove(&key);
    }
}

impl Add for Units {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            held: self.held + other.held,
            sold: self.sold + other.sold,
            waiting: self.waiting + other.waiting,
            ended: self.ended + other.ended,
        }
    }
}

impl Sub for Units {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self {
            held: self.held - other.held,
            sold: self.sold - other.sold,
            waiting: self.waiting - other.waiting,
            ended: self.ended - other.ended,
        }
    }
}
