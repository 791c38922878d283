//! `CREATE`, `CONFIG`, `STOCK.SET` and `STOCK.ADD`.

use serde_json::json;

use super::Misuse;
use super::state::{Item, Rules, Sale};
use crate::request::{Rule, SetStock};

const TOTAL_MAX: u64 = 10u64.pow(15);

type Word = Result<&'static str, Misuse>;

impl Sale {
    /// A missing key: version 0, no events, and the rules that a new sale would start from.
    pub(super) fn unborn() -> Self {
        let mut sale = Self::default();
        sale.rules.limit = Some(1);
        sale.rules.rebuy = true;
        sale
    }

    pub(super) fn create(&mut self, rules: &[Rule], now: u64) -> Word {
        if self.version > 0 {
            return Ok("EXISTS");
        }
        self.change(changed(self.rules, rules)?, None, None, now)
    }

    pub(super) fn config(
        &mut self,
        name: &Option<String>,
        if_version: Option<u64>,
        rules: &[Rule],
        now: u64,
    ) -> Word {
        if name.is_some() && self.item(name).is_none() {
            return Ok("NO_ITEM");
        }
        if if_version.is_some_and(|version| version != self.version) {
            return Ok("CONFLICT");
        }
        let Some(mut item) = self.item(name).filter(|_| name.is_some()).cloned() else {
            return self.change(changed(self.rules, rules)?, None, None, now);
        };
        item.rules = self.changed_for_item(item.rules, rules)?;
        self.change(self.rules, Some(item), None, now)
    }

    pub(super) fn set_stock(&mut self, set: &SetStock, now: u64) -> Word {
        if set.nx && self.item(&set.item).is_some() {
            return Ok("EXISTS");
        }
        if set.if_version.is_some_and(|asked| asked != self.version) {
            return Ok("CONFLICT");
        }
        let mut item = self.item(&set.item).cloned().unwrap_or_default();
        (item.name, item.total) = (set.item.clone(), set.total);
        let is_other_kind = |other: &Item| other.name.is_some() != item.name.is_some();
        if self.items.iter().any(is_other_kind) || item.total < item.held + item.sold {
            return Err(Misuse);
        }
        if item.name.is_none() {
            return self.change(changed(self.rules, &set.rules)?, Some(item), None, now);
        }
        item.rules = self.changed_for_item(item.rules, &set.rules)?;
        self.change(self.rules, Some(item), None, now)
    }

    pub(super) fn add_stock(
        &mut self,
        delta: i64,
        name: &Option<String>,
        id: &Option<String>,
        now: u64,
    ) -> Word {
        match id.as_ref().and_then(|id| self.additions.get(id)) {
            Some(done) if *done == (name.clone(), delta) => return Ok("OK"),
            Some(_) => return Ok("CONFLICT"),
            None => {}
        }
        let Some(mut item) = self.item(name).cloned() else {
            return Ok("NO_ITEM");
        };
        if item.available().checked_add_signed(delta).is_none() {
            return Ok("NOT_ENOUGH");
        }
        item.total = item.total.saturating_add_signed(delta);
        self.change(self.rules, Some(item), id.as_deref(), now)
    }

    fn changed_for_item(&self, before: Rules, rules: &[Rule]) -> Result<Rules, Misuse> {
        let above_the_sales = |rule: &Rule| match (rule, self.rules.limit) {
            (Rule::Limit(Some(item)), Some(sale)) => *item > sale,
            _ => false,
        };
        if rules.iter().any(above_the_sales) {
            return Err(Misuse);
        }
        changed(before, rules)
    }

    /// Logs, under one new version, whichever of the sale's rules and the item differ.
    fn change(&mut self, rules: Rules, item: Option<Item>, id: Option<&str>, now: u64) -> Word {
        let version = self.version + 1;
        let mut item_event = None;
        if let Some(item) = item {
            let before = self.item(&item.name).map(|old| (old.total, old.rules));
            let total_before = before.map_or(0, |(total, _)| total);
            if self.sum(|item| item.total) - total_before + item.total > TOTAL_MAX {
                return Err(Misuse);
            }
            if before != Some((item.total, item.rules)) {
                item_event = Some(item.rules.added_to_item(json!({
                    "version": version,
                    "item": item.name,
                    "total": item.total,
                    "delta": item.total as i64 - total_before as i64,
                    "id": id,
                })));
            }
        }
        if version == 1 || rules != self.rules {
            let fields = rules.added_to_sale(json!({"version": version}));
            self.record("rules", now, fields);
        }
        if let Some(fields) = item_event {
            self.record("item", now, fields);
        }
        Ok("OK")
    }
}

fn changed(mut rules: Rules, changes: &[Rule]) -> Result<Rules, Misuse> {
    for change in changes {
        match *change {
            Rule::Limit(units) => rules.limit = units,
            Rule::Start(time) => rules.start = time,
            Rule::End(time) => rules.end = time,
            Rule::Paused(on) => rules.paused = on,
            Rule::HoldMs(ms) => rules.hold_ms = ms,
            Rule::Rebuy(on) => rules.rebuy = on,
        }
    }
    match (rules.start, rules.end) {
        (Some(start), Some(end)) if end <= start => Err(Misuse),
        _ => Ok(rules),
    }
}
