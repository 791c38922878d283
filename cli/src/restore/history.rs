//! What the stock and rules would be if Redis had lost nothing.
//!
//! The database has the changes of every history that the sale has had. Each is compared with what
//! stood before it in its own history, and only what it altered is carried over.

use std::collections::{HashMap, HashSet};

use crate::db::Change;
use crate::model::{Body, Gate, ItemChange, Rules};

/// Starts the `ID` of each `STOCK.ADD` that `restore` makes for its own ends.
pub const OWN_ID_PREFIX: &str = "seckill-restore:";

#[derive(Default)]
pub struct History {
    pub rules: Option<Rules>,
    /// As Redis has them.
    pub present_rules: Option<Rules>,
    /// Oldest first, as the sale lists them.
    pub items: Vec<ItemHistory>,
    /// The `STOCK.ADD` ids that Redis knows.
    pub present_ids: HashSet<String>,
}

#[derive(Default)]
pub struct ItemHistory {
    pub item: Option<String>,
    pub total: i64,
    pub gate: Gate,
    /// The id and delta of each `STOCK.ADD` that had an id.
    pub restocks: Vec<(String, i64)>,
    pub doubt: Option<Doubt>,
    /// As Redis has it.
    pub present: Option<ItemChange>,
    seen_restocks: HashSet<(String, i64)>,
    has_forked: bool,
}

/// A lost total and a later one, between which the log cannot decide.
#[derive(Clone, Copy)]
pub struct Doubt {
    pub lost: i64,
    pub later: i64,
}

impl History {
    pub fn of(changes: &[Change]) -> Self {
        let (mut history, mut index, mut seen) = (Self::default(), HashMap::new(), HashSet::new());
        // The history that is being read: each change's turn in it, and its item if it has one.
        let mut line: Vec<((i64, bool), Option<usize>)> = Vec::new();
        let (mut rules_line, mut gate_lines) = (Vec::new(), Vec::<Vec<&Gate>>::new());
        for Change {
            event, forgotten, ..
        } in in_order(changes)
        {
            let turn = match event.body {
                Body::Rules { version, .. } => (version, false),
                Body::Item { version, .. } => (version, true),
                _ => continue,
            };
            // A version that comes again starts another history.
            while let Some((_, item)) = line.pop_if(|(last, _)| *last >= turn) {
                if let Some(at) = item {
                    gate_lines[at].pop();
                    history.items[at].has_forked = true;
                } else {
                    rules_line.pop();
                }
            }
            let is_new = seen.insert((event.seq, event.at));
            match &event.body {
                Body::Rules { rules, .. } => {
                    if is_new {
                        let before = rules_line.last().copied();
                        let before = before.unwrap_or(&Rules::OF_A_NEW_SALE);
                        let so_far = history.rules.as_ref().unwrap_or(before);
                        history.rules = Some(overlay_rules(so_far, before, rules));
                    }
                    if !forgotten {
                        history.present_rules = Some(rules.clone());
                    }
                    rules_line.push(rules);
                    line.push((turn, None));
                }
                Body::Item { change, .. } => {
                    let at = *index.entry(&change.item).or_insert_with(|| {
                        gate_lines.push(Vec::new());
                        history.items.push(ItemHistory::default());
                        history.items.len() - 1
                    });
                    if is_new {
                        history.items[at].apply(gate_lines[at].last().copied(), change);
                    }
                    if !forgotten {
                        history.items[at].present = Some(change.clone());
                        history.present_ids.extend(change.id.clone());
                    }
                    gate_lines[at].push(&change.gate);
                    line.push((turn, Some(at)));
                }
                _ => {}
            }
        }
        history
    }
}

/// An event that `sync` has read again has several rows, of which the last speaks for all.
fn in_order(changes: &[Change]) -> Vec<&Change> {
    let key = |change: &Change| (change.event.at, change.event.seq);
    let last: HashMap<_, _> = changes.iter().map(|row| (key(row), row)).collect();
    let mut rows: Vec<_> = changes.iter().map(|row| last[&key(row)]).collect();
    // A row that was deleted and written again has lost its place, so the clock must do.
    if changes.last().map_or(0, |row| row.row_no) != changes.len() as i64 {
        rows.sort_by_key(|row| key(row));
        rows.dedup_by_key(|row| key(row));
    }
    rows
}

impl ItemHistory {
    /// `before` is `None` where the change makes the item.
    fn apply(&mut self, before: Option<&Gate>, change: &ItemChange) {
        let id = change.id.as_ref();
        let is_own = id.is_some_and(|id| id.starts_with(OWN_ID_PREFIX));
        let restock = id.filter(|_| !is_own).map(|id| (id.clone(), change.delta));
        let is_resent = (restock.clone()).is_some_and(|key| !self.seen_restocks.insert(key));
        self.restocks.extend(restock.filter(|_| !is_resent));
        if !self.has_forked {
            (self.item, self.total) = (change.item.clone(), change.total);
            self.gate = change.gate.clone();
            return;
        }
        self.gate = overlay_gate(&self.gate, before.unwrap_or(&Gate::default()), &change.gate);
        if change.delta != 0 && !is_own && !is_resent {
            self.move_total(change, before.is_none());
        }
    }

    /// Without an id, the log does not tell a `STOCK.ADD` from a `STOCK.SET`, nor a new delivery
    /// from one that makes up for the loss. The lowest reading cannot oversell.
    fn move_total(&mut self, change: &ItemChange, makes_item: bool) {
        let (lost, later) = (self.total, change.total);
        let sum = lost + change.delta;
        (self.total, self.doubt) = match change.id {
            _ if sum == later && !makes_item => (later, None),
            Some(_) if sum >= 0 => (sum, self.doubt),
            Some(_) => (0, Some(Doubt { lost, later })),
            None if lost == later => (later, None),
            None if makes_item || sum < 0 => (lost.min(later), Some(Doubt { lost, later })),
            None => (sum.min(later), Some(Doubt { lost, later })),
        };
    }
}

fn pick<T: PartialEq>(so_far: T, before: T, after: T) -> T {
    if before == after { so_far } else { after }
}

fn overlay_gate(so_far: &Gate, before: &Gate, after: &Gate) -> Gate {
    // As one, since a start from here and an end from there may make no window.
    let window = |gate: &Gate| (gate.start, gate.end);
    let (start, end) = pick(window(so_far), window(before), window(after));
    Gate {
        limit: pick(so_far.limit, before.limit, after.limit),
        start,
        end,
        paused: pick(so_far.paused, before.paused, after.paused) | after.paused,
    }
}

fn overlay_rules(so_far: &Rules, before: &Rules, after: &Rules) -> Rules {
    Rules {
        gate: overlay_gate(&so_far.gate, &before.gate, &after.gate),
        hold_ms: pick(so_far.hold_ms, before.hold_ms, after.hold_ms),
        rebuy: pick(so_far.rebuy, before.rebuy, after.rebuy),
        ..after.clone()
    }
}
