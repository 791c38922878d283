//! All that Redis has lost of a sale other than orders, for `restore` to put back and `audit` to list.

mod history;
mod item;
mod quota;
mod units;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::redis::model::{Gate, Quota, Rules, Standing, item_label};
use crate::sql::{Database, Place};
use crate::terminal::count;
use history::History;
pub use history::{Both, Carried};
pub use item::{ItemHistory, OWN_ID_PREFIX};
use quota::{MadeQuota, Stamp};
pub use units::{UnitState, Units};

pub enum Setting {
    Rules(Rules),
    /// With only the restocks whose ids Redis lacks.
    Item(ItemHistory),
    /// An item with named units, of which it has only the lost ones.
    Units {
        item: Option<String>,
        units: Units,
        gate: Both<Gate>,
    },
    Transfer {
        item: Option<String>,
        peer: i64,
        is_gift: bool,
        sum: Both<i64>,
    },
    Quota {
        name: String,
        /// Redis has another quota of this name, which has to go first.
        removes: bool,
        quota: Option<Quota>,
    },
    Access(Vec<(String, Both<Option<Standing>>)>),
    Carried(Option<String>, Carried),
    Draw(String),
}

/// The making of a quota with `EVERY`, or its gain of some items, of which it names one.
pub struct Listing {
    pub stamp: Stamp,
    pub quota: String,
    pub item: Option<String>,
}

#[derive(Default)]
pub struct LostSettings {
    /// Those that go back before the orders, in an order in which they can.
    pub settings: Vec<Setting>,
    /// The seed and `seq` of a lost draw.
    pub draw: Option<(String, i64)>,
    /// Lost or not.
    pub rules: Option<Rules>,
    /// Lost or not, in the order in which Redis will have had them.
    pub listings: Vec<Listing>,
    pub carried: BTreeMap<Option<String>, Carried>,
}

impl LostSettings {
    pub fn read(database: &mut Database, place: &Place) -> Result<Self> {
        let mut lost = Self::default();
        if place.divergences == 0 {
            return Ok(lost);
        }
        let mut history = History::read(database)?;
        if history.units.values().any(|it| it.have_secrets) {
            database.each_page_of_orders("redis_lost_units IS NOT NULL", |_, rows| {
                for (item, name) in rows.into_iter().flat_map(|row| row.lost_units) {
                    history.units.entry(item).and_modify(|it| it.spend(&name));
                }
                Ok(())
            })?;
        }
        lost.add_rules(&mut history);
        lost.add_items(&mut history);
        for ((is_gift, item, peer), sum) in history.transfers {
            let transfer = Setting::Transfer {
                item,
                peer,
                is_gift,
                sum,
            };
            lost.add(sum.wanted > sum.present, transfer);
        }
        lost.add_quotas(history.quotas, &history.listing_rows);
        history.access.retain(|_, it| it.wanted != it.present);
        let mut access = Vec::from_iter(history.access);
        access.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        lost.add(!access.is_empty(), Setting::Access(access));
        lost.draw = history
            .draw
            .wanted
            .filter(|_| history.draw.present.is_none());
        lost.carried = history.carried;
        Ok(lost)
    }

    /// Adds the sold units that Redis lacks and has no orders for.
    pub fn add_carried(&mut self) {
        for (item, units) in std::mem::take(&mut self.carried) {
            self.add(
                units.count.wanted > units.count.present,
                Setting::Carried(item, units),
            );
        }
    }

    pub fn add_draw(&mut self) {
        (self.settings).extend(self.draw.take().map(|(seed, _)| Setting::Draw(seed)));
    }

    pub fn subjects(mut self) -> Vec<String> {
        self.add_carried();
        self.add_draw();
        self.settings.iter().map(Setting::subject).collect()
    }

    fn add(&mut self, is_lost: bool, setting: Setting) {
        self.settings.extend(is_lost.then_some(setting));
    }

    fn add_rules(&mut self, history: &mut History) {
        let Some(mut rules) = history.rules.wanted.take() else {
            return;
        };
        let present = history.rules.present.as_ref();
        if let Some(present) = present {
            // Only the operator knows when it is safe to sell again.
            rules.gate.paused |= present.gate.paused;
            if history.draw.present.is_some() {
                rules.draw_at = present.draw_at;
            }
        }
        let is_lost = present.is_none_or(|present| !rules.arguments_since(present).is_empty());
        self.add(is_lost, Setting::Rules(rules.clone()));
        self.rules = Some(rules);
    }

    fn add_items(&mut self, history: &mut History) {
        for (_, mut item) in history.items.drain(..) {
            // Its total follows from its units.
            if let Some(mut units) = history.units.remove(&item.item) {
                let present = item.present.map(|it| it.0.gate).unwrap_or_default();
                item.gate.paused |= present.paused;
                let (item, wanted) = (item.item, item.gate);
                units.keep_lost();
                let is_lost = wanted != present || !units.all.is_empty();
                let gate = Both { wanted, present };
                self.add(is_lost, Setting::Units { item, units, gate });
                continue;
            }
            (item.restocks).retain(|(id, _)| history.present_ids.insert(id.clone()));
            let is_lost = item.present.clone().is_none_or(|(present, _)| {
                item.gate.paused |= present.gate.paused;
                !item.agrees_with(&present) || present.gate != item.gate
            });
            let is_due = is_lost || item.conflict.is_some() || !item.restocks.is_empty();
            self.add(is_due, Setting::Item(item));
        }
    }

    /// In the order of time, since a win counts only in what came before it.
    fn add_quotas(
        &mut self,
        quotas: BTreeMap<String, Both<Option<MadeQuota>>>,
        listing_rows: &HashMap<Stamp, i64>,
    ) {
        let mut steps = Vec::new();
        for (name, Both { wanted, present }) in quotas {
            for made in wanted.iter().filter(|it| it.is_periodic()) {
                let gains = made.listed.iter().map(|(item, at)| (*at, item.clone()));
                let stamps = BTreeMap::from_iter(gains.chain([(made.made, None)]));
                self.listings
                    .extend(stamps.into_iter().map(|(stamp, item)| {
                        let quota = name.clone();
                        Listing { stamp, quota, item }
                    }));
            }
            if wanted == present {
                continue;
            }
            let same = (present.as_ref()).filter(|it| wanted.iter().any(|own| own.made == it.made));
            let mut removes = present.is_some() && same.is_none();
            let own = wanted.iter().flat_map(|it| it.steps(same)).map(Some);
            for step in own.chain(wanted.is_none().then_some(None)) {
                let ((stamp, quota), name) = (step.unzip(), name.clone());
                let removes = std::mem::take(&mut removes);
                steps.push((
                    stamp,
                    Setting::Quota {
                        name,
                        removes,
                        quota,
                    },
                ));
            }
        }
        steps.sort_by_key(|(stamp, _)| *stamp);
        self.settings.extend(steps.into_iter().map(|(_, it)| it));
        let row_no = |it: &Listing| *listing_rows.get(&it.stamp).unwrap_or(&i64::MAX);
        self.listings.sort_by_key(|it| (row_no(it), it.stamp));
    }

    /// Each item that lacks units with secrets, and their names. Only their file can bring those back.
    pub fn missing_secrets(&self) -> Vec<(&Option<String>, Vec<&String>)> {
        let missing = self.settings.iter().filter_map(|setting| match setting {
            Setting::Units { item, units, .. } if units.have_secrets => {
                Some((item, Vec::from_iter(units.missing().map(|it| it.0))))
            }
            _ => None,
        });
        missing.filter(|(_, names)| !names.is_empty()).collect()
    }
}

impl Setting {
    pub fn subject(&self) -> String {
        let label = |item: &Option<String>| item_label(item.as_deref());
        match self {
            Self::Rules(_) => "the sale's rules".into(),
            Self::Item(ItemHistory { item, .. }) | Self::Units { item, .. } => label(item),
            Self::Transfer {
                item,
                peer,
                is_gift,
                ..
            } => {
                let way = if *is_gift { "given to" } else { "taken from" };
                format!("the units of {} {way} part {peer}", label(item))
            }
            Self::Quota { name, .. } => format!("quota {name:?}"),
            Self::Access(users) => format!("the access of {}", count(users.len(), "user")),
            Self::Carried(item, _) => format!("the trimmed units of {}", label(item)),
            Self::Draw(_) => "the draw".into(),
        }
    }

    /// The item whose available units it moves, and by how many.
    pub fn stock_change(&self) -> Option<(&Option<String>, i64)> {
        Some(match self {
            Self::Item(it) => (
                &it.item,
                it.total - it.present.as_ref().map_or(0, |it| it.0.total),
            ),
            Self::Transfer {
                item,
                sum,
                is_gift: false,
                ..
            } => (item, sum.wanted - sum.present),
            Self::Transfer { item, sum, .. } | Self::Carried(item, Carried { count: sum, .. }) => {
                (item, sum.present - sum.wanted)
            }
            Self::Units { item, units, .. } => (item, units.delta()),
            _ => return None,
        })
    }
}
