//! Puts back the stock and rules that Redis forgot.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::json;

use super::history::{Doubt, History, ItemHistory, OWN_ID_PREFIX};
use crate::db::Change;
use crate::model::{Gate, Rules, item_label};
use crate::sale::Sale;

/// Where Redis differs from what it would be without its losses.
pub struct LostSettings {
    rules: Option<Rules>,
    /// Each with only the restocks whose ids Redis lacks.
    items: Vec<ItemHistory>,
    /// The totals that had to be chosen.
    pub notes: Vec<String>,
}

impl LostSettings {
    pub fn among(changes: &[Change]) -> Self {
        let History {
            mut rules,
            present_rules,
            mut items,
            present_ids: mut ids,
        } = History::of(changes);
        let notes = items.iter().filter_map(note).collect();
        // Only the operator knows when it is safe to sell again.
        if let Some((rules, present)) = rules.as_mut().zip(present_rules.as_ref()) {
            rules.gate.paused |= present.gate.paused;
        }
        items.retain_mut(|item| {
            item.restocks.retain(|(id, _)| ids.insert(id.clone()));
            item.present.as_ref().is_none_or(|present| {
                item.gate.paused |= present.gate.paused;
                (present.total, &present.gate) != (item.total, &item.gate)
                    || !item.restocks.is_empty()
            })
        });
        Self {
            rules: rules.filter(|rules| Some(rules) != present_rules.as_ref()),
            items,
            notes,
        }
    }

    pub fn subjects(&self) -> Vec<String> {
        let items = self
            .items
            .iter()
            .map(|item| item_label(item.item.as_deref()));
        self.rules
            .iter()
            .map(|_| "the sale's rules".to_owned())
            .chain(items)
            .collect()
    }

    /// What [`Self::put_back`] would give, and do to the available units.
    pub fn foretell(&self, available: &mut HashMap<Option<String>, i64>) -> Vec<Option<String>> {
        let mut refusals = Vec::from_iter(self.rules.as_ref().map(|_| None));
        for item in &self.items {
            let left = available.entry(item.item.clone()).or_default();
            *left += item.total - item.present.as_ref().map_or(0, |present| present.total);
            refusals.push((*left < 0).then(|| does_not_fit(item)));
            *left = (*left).max(0);
        }
        refusals
    }

    /// Gives for each of [`Self::subjects`] why it could not be made as it was.
    pub fn put_back(&self, sale: &mut Sale) -> Result<Vec<Option<String>>> {
        let mut refusals = Vec::new();
        if let Some(rules) = &self.rules {
            let mut arguments = gate_arguments(&rules.gate);
            let hold = rules
                .hold_ms
                .map_or_else(|| "NONE".into(), |ms| format!("{ms}ms"));
            let rebuy = if rules.rebuy == 0 { "NO" } else { "YES" };
            arguments.extend(["HOLD".into(), hold, "REBUY".into(), rebuy.into()]);
            for name in ["SECKILL.CREATE", "SECKILL.CONFIG"] {
                sale.link
                    .query::<String>(sale.command(name).arg(&arguments))?;
            }
            refusals.push(None);
        }
        for items in self.items.chunks(100) {
            let mut command = sale.script("EVAL", include_str!("../lua/restore_items.lua"));
            command.arg(OWN_ID_PREFIX);
            command.arg(items.iter().map(job).collect::<Vec<_>>());
            let answers = sale.link.query::<Vec<String>>(&command)?;
            let refusal = |(item, answer): (_, String)| match answer.as_str() {
                "OK" => None,
                "NOT_ENOUGH" => Some(does_not_fit(item)),
                _ => Some(format!("Redis answered {answer}")),
            };
            refusals.extend(items.iter().zip(answers).map(refusal));
        }
        Ok(refusals)
    }
}

fn does_not_fit(item: &ItemHistory) -> String {
    format!(
        "more than its total of {} is held or sold. End orders, or STOCK.ADD the units that you have found",
        item.total
    )
}

fn note(item: &ItemHistory) -> Option<String> {
    let Doubt { lost, later } = item.doubt?;
    Some(format!(
        "{}: Redis lost a total of {lost}, and a later change made it {later}. It counts as {}, \
         which cannot oversell. If that is wrong, set the total after the restore",
        item_label(item.item.as_deref()),
        item.total
    ))
}

/// Numbers go as text, which Lua would otherwise write with an exponent.
fn job(item: &ItemHistory) -> String {
    let restock = |(id, delta): &(String, i64)| json!({"id": id, "delta": delta.to_string()});
    let job = json!({
        "item": item.item.as_ref().map_or(vec![], |item| vec!["ITEM", item]),
        "total": item.total.to_string(),
        "limit": item.gate.limit.unwrap_or(0),
        "rules": if item.item.is_some() { gate_arguments(&item.gate) } else { vec![] },
        "restocks": item.restocks.iter().map(restock).collect::<Vec<_>>(),
    });
    job.to_string()
}

/// Never `PAUSED NO`, which would lift a pause that came after the database was read.
fn gate_arguments(gate: &Gate) -> Vec<String> {
    let or_none =
        |value: Option<i64>| value.map_or_else(|| "NONE".into(), |value| value.to_string());
    let rules = [
        ("LIMIT", or_none(gate.limit)),
        ("START", or_none(gate.start)),
        ("END", or_none(gate.end)),
    ];
    rules
        .into_iter()
        .chain((gate.paused != 0).then(|| ("PAUSED", "YES".into())))
        .flat_map(|(name, value)| [name.to_owned(), value])
        .collect()
}
