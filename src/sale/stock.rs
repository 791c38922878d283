//! `CREATE`, `CONFIG`, `STOCK.SET` and `STOCK.ADD`.

use super::record::{ItemSet, Record, RulesSet};
use super::{Amendment, Answer, Change, Fault, Gate, Name, Rules, Sale, Target};

/// A condition that a change of stock or rules goes ahead under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Always,
    IfNewItem,
    IfVersion(u64),
}

/// An item as it is to be.
struct ItemPlan<'a> {
    name: Option<Name<'a>>,
    total: u64,
    gate: Gate,
    restock_id: Option<Name<'a>>,
}

impl Sale {
    fn blocked_by(&self, guard: Guard, item: Option<u32>) -> Option<Answer> {
        match guard {
            Guard::IfNewItem if item.is_some() => Some(Answer::Exists),
            Guard::IfVersion(version) if version != self.version => Some(Answer::Conflict),
            _ => None,
        }
    }
}

impl Change<'_> {
    pub fn create(&mut self, rules: &Amendment) -> Result<Answer, Fault> {
        self.catch_up(Target::default());
        if self.sale.version > 0 {
            return Ok(Answer::Exists);
        }
        self.revise(self.sale.rules.amended(rules)?, None)
    }

    pub fn configure(
        &mut self,
        name: Option<Name>,
        guard: Guard,
        rules: &Amendment,
    ) -> Result<Answer, Fault> {
        let item = name.map(|_| self.sale.items.find(name));
        if let Some(Some(item)) = item {
            return self.set_stock(name, self.sale.items.get(item).stock.total, guard, rules);
        }
        self.catch_up(Target::default());
        match item
            .map(|_| Answer::NoItem)
            .or(self.sale.blocked_by(guard, None))
        {
            Some(refusal) => Ok(refusal),
            None => self.revise(self.sale.rules.amended(rules)?, None),
        }
    }

    /// `rules` are the item's if it is named, else the sale's.
    pub fn set_stock(
        &mut self,
        name: Option<Name>,
        total: u64,
        guard: Guard,
        rules: &Amendment,
    ) -> Result<Answer, Fault> {
        self.catch_up(Target::default());
        let sale = &*self.sale;
        let item = sale.items.find(name);
        if let Some(refusal) = sale.blocked_by(guard, item) {
            return Ok(refusal);
        }
        let gate = item
            .map(|item| sale.items.get(item).gate)
            .unwrap_or_default();
        let (rules, gate) = match name {
            Some(_) => (sale.rules, sale.rules.amended_item(&gate, rules)?),
            None => (sale.rules.amended(rules)?, gate),
        };
        self.revise(
            rules,
            Some(ItemPlan {
                name,
                total,
                gate,
                restock_id: None,
            }),
        )
    }

    pub fn add_stock(
        &mut self,
        name: Option<Name>,
        delta: i64,
        restock_id: Option<Name>,
    ) -> Result<Answer, Fault> {
        self.catch_up(Target::default());
        let sale = &*self.sale;
        match restock_id.and_then(|id| sale.look_up_restock(id)) {
            Some(done) if (done.name, done.delta) == (name, delta) => {
                return self.revise(sale.rules, None);
            }
            Some(_) => return Ok(Answer::Conflict),
            None => {}
        }
        let Some(item) = sale.items.find(name).map(|item| sale.items.get(item)) else {
            return Ok(Answer::NoItem);
        };
        if delta < 0 && delta.unsigned_abs() > item.stock.available() {
            return Ok(Answer::NotEnough);
        }
        if restock_id.is_some() && !sale.book.log.has_room() {
            return Err(Fault::Full);
        }
        let total = item.stock.total.saturating_add_signed(delta);
        self.revise(
            sale.rules,
            Some(ItemPlan {
                name,
                total,
                gate: item.gate,
                restock_id,
            }),
        )
    }

    /// Logs what differs from the present, all under one new version.
    fn revise(&mut self, rules: Rules, plan: Option<ItemPlan>) -> Result<Answer, Fault> {
        let sale = &*self.sale;
        let (at, version) = (self.now, sale.version + 1);
        let mut item_set = None;
        if let Some(ItemPlan {
            name,
            total,
            gate,
            restock_id,
        }) = plan
        {
            let delta = sale.items.check_total(name, total)?;
            if delta != 0
                || sale
                    .items
                    .find(name)
                    .is_none_or(|item| sale.items.get(item).gate != gate)
            {
                item_set = Some(ItemSet {
                    at,
                    version,
                    name,
                    total,
                    delta,
                    restock_id,
                    gate,
                });
            }
        }
        if sale.version == 0 || rules != sale.rules {
            self.commit(Record::Rules(RulesSet { at, version, rules }));
        }
        if let Some(set) = item_set {
            self.commit(Record::Item(set));
        }
        self.vouch();
        Ok(Answer::Ok)
    }
}
