//! The changes of stock and rules that Redis forgot.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::json;

use crate::db::Change;
use crate::model::{Body, Gate, ItemChange, Rules, item_label};
use crate::sale::Sale;

/// A change that Redis has made since, to the same rule or the same item, stands: whoever made it
/// may have been making up for the loss, and adding the two together could oversell.
#[derive(Default)]
pub struct LostSettings {
    rules: Option<Rules>,
    /// Oldest first, as the sale lists them.
    pub items: Vec<LostItem>,
}

#[derive(Default)]
pub struct LostItem {
    /// As Redis has it.
    pub present: Option<ItemChange>,
    /// The forgotten changes after that. In [`LostSettings`] there is at least one.
    lost: Vec<ItemChange>,
}

impl LostItem {
    pub fn wanted(&self) -> &ItemChange {
        self.lost
            .last()
            .expect("an item with no lost change is left out")
    }

    fn differs(&self) -> bool {
        let values = |change: &ItemChange| (change.total, change.gate.clone());
        self.lost
            .last()
            .is_some_and(|last| self.present.as_ref().map(values) != Some(values(last)))
            || self.lost.iter().any(|change| change.id.is_some())
    }
}

impl LostSettings {
    pub fn among(changes: &[Change]) -> Self {
        let (mut settings, mut present_rules, mut index) = (Self::default(), None, HashMap::new());
        for Change { event, forgotten } in changes {
            match &event.body {
                Body::Rules { rules, .. } if *forgotten => settings.rules = Some(rules.clone()),
                Body::Rules { rules, .. } => {
                    let before = present_rules
                        .replace(rules)
                        .unwrap_or(&Rules::OF_A_NEW_SALE);
                    settings.rules = settings.rules.map(|lost| overlay(lost, before, rules));
                }
                Body::Item { change, .. } => {
                    let at = *index.entry(&change.item).or_insert(settings.items.len());
                    if at == settings.items.len() {
                        settings.items.push(LostItem::default());
                    }
                    if *forgotten {
                        settings.items[at].lost.push(change.clone());
                    } else {
                        settings.items[at] = LostItem {
                            present: Some(change.clone()),
                            lost: Vec::new(),
                        };
                    }
                }
                _ => {}
            }
        }
        if let Some((lost, present)) = settings.rules.as_mut().zip(present_rules) {
            // Only the operator knows when it is safe to sell again.
            lost.gate.paused |= present.gate.paused;
        }
        settings.rules.take_if(|lost| Some(&*lost) == present_rules);
        settings.items.retain(LostItem::differs);
        settings
    }

    pub fn subjects(&self) -> Vec<String> {
        let items = self
            .items
            .iter()
            .map(|item| item_label(item.wanted().item.as_deref()));
        self.rules
            .iter()
            .map(|_| "the sale's rules".to_owned())
            .chain(items)
            .collect()
    }

    /// Gives a line for each item that could not be made as it was.
    pub fn put_back(&self, sale: &mut Sale) -> Result<Vec<String>> {
        if let Some(rules) = &self.rules {
            let mut arguments = gate_arguments(&rules.gate);
            let hold = rules
                .hold_ms
                .map_or_else(|| "NONE".into(), |ms| format!("{ms}ms"));
            arguments.extend(["HOLD".into(), hold, "REBUY".into(), yes_or_no(rules.rebuy)]);
            for name in ["SECKILL.CREATE", "SECKILL.CONFIG"] {
                sale.link
                    .query::<String>(sale.command(name).arg(&arguments))?;
            }
        }
        let mut failures = Vec::new();
        for items in self.items.chunks(100) {
            let mut command = sale.script("EVAL", include_str!("../lua/restore_items.lua"));
            command.arg(items.iter().map(job).collect::<Vec<_>>());
            for (item, refusal) in items
                .iter()
                .zip(sale.link.query::<Vec<Option<String>>>(&command)?)
            {
                let ItemChange { item, total, .. } = item.wanted();
                let label = item_label(item.as_deref());
                failures.extend(refusal.map(|refusal| {
                    format!("{label}: cannot have its total of {total} back: {refusal}")
                }));
            }
        }
        Ok(failures)
    }
}

/// Lays one change over the lost rules, so that pausing a sale after a loss gives up no other rule.
fn overlay(lost: Rules, before: &Rules, after: &Rules) -> Rules {
    fn pick<T: PartialEq>(all: [&Rules; 3], rule: fn(&Rules) -> T) -> T {
        let [lost, before, after] = all.map(rule);
        if before == after { lost } else { after }
    }
    let all = [&lost, before, after];
    // As one, since a start from here and an end from there may make no window.
    let (start, end) = pick(all, |rules| (rules.gate.start, rules.gate.end));
    Rules {
        gate: Gate {
            limit: pick(all, |rules| rules.gate.limit),
            start,
            end,
            paused: pick(all, |rules| rules.gate.paused),
        },
        hold_ms: pick(all, |rules| rules.hold_ms),
        rebuy: pick(all, |rules| rules.rebuy),
    }
}

/// Numbers go as text, which Lua would otherwise write with an exponent.
fn job(item: &LostItem) -> String {
    let restock = |change: &ItemChange| {
        let before = change.total - change.delta;
        Some(
            json!({"id": change.id.as_ref()?, "before": before.to_string(), "delta": change.delta.to_string()}),
        )
    };
    let wanted = item.wanted();
    let job = json!({
        "item": wanted.item.as_ref().map_or(vec![], |item| vec!["ITEM", item]),
        "total": wanted.total.to_string(),
        "limit": wanted.gate.limit.unwrap_or(0),
        "rules": if wanted.item.is_some() { gate_arguments(&wanted.gate) } else { vec![] },
        "restocks": item.lost.iter().filter_map(restock).collect::<Vec<_>>(),
    });
    job.to_string()
}

fn gate_arguments(gate: &Gate) -> Vec<String> {
    let or_none =
        |value: Option<i64>| value.map_or_else(|| "NONE".into(), |value| value.to_string());
    let rules = [
        ("LIMIT", or_none(gate.limit)),
        ("START", or_none(gate.start)),
        ("END", or_none(gate.end)),
        ("PAUSED", yes_or_no(gate.paused)),
    ];
    rules
        .into_iter()
        .flat_map(|(name, value)| [name.to_owned(), value])
        .collect()
}

fn yes_or_no(flag: i64) -> String {
    if flag == 0 { "NO" } else { "YES" }.into()
}
