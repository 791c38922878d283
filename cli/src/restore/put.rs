//! Carries a plan out, or rehearses it.

use anyhow::{Result, ensure};

use super::plan::Plan;
use super::settings::{self, Refusal, put_back, send, write};
use crate::finder::DRAFT;
use crate::intake::{Adopting, Outcome, Rehearsal, Shelf, Step, Taker, shelf};
use crate::link::key_beside;
use crate::lost::Setting;
use crate::model::arguments::{item, or_none};
use crate::model::{Order, Rules, State};
use crate::sale::{Sale, parse};

/// How long a half-built sale outlives a restore that was killed.
const DRAFT_TTL_S: u64 = 600;
const TRANSACTION_IDS: usize = 200;

pub struct Results {
    pub outcomes: Vec<Outcome>,
    /// For each setting.
    pub refusals: Vec<Refusal>,
    /// Whether the trimmed orders' counters went in.
    pub has_carried: bool,
}

pub fn rehearse(sale: &mut Sale, plan: &Plan) -> Result<Results> {
    let mut done = vec![0; plan.lost.settings.len()];
    let mut try_settings = |it: &mut Rehearsal| {
        let settings = plan.lost.settings.iter().zip(&mut done);
        Vec::from_iter(
            settings.map(|(setting, done)| settings::rehearse(setting, &mut it.shelf, done)),
        )
    };
    let mut rehearsal = Rehearsal::on(shelf(sale)?);
    let mut outcomes = plan.intake.run(&mut rehearsal, |it| {
        try_settings(it);
        Ok(())
    })?;
    let refusals = try_settings(&mut rehearsal);
    amend(plan, &mut outcomes, |_| Ok(true))?;
    Ok(Results {
        outcomes,
        refusals,
        has_carried: false,
    })
}

pub fn carry_out(sale: &mut Sale, plan: &Plan, is_draft: bool) -> Result<Results> {
    if plan.lacks_history {
        send(sale, &[write(sale, "CONFIG", ("FROZEN", "YES"))])?;
    }
    let (settings, mut refusals) = (&plan.lost.settings, Vec::new());
    let adopting = Adopting {
        sale,
        keeps_numbers: true,
    };
    let mut restoring = Restoring {
        adopting,
        plan,
        is_draft,
    };
    let mut outcomes = plan.intake.run(&mut restoring, |it| {
        for setting in settings {
            refusals.push(put_back(it.adopting.sale, setting, false)?);
        }
        void(it.adopting.sale, &plan.voided_ids)
    })?;
    for (setting, refusal) in settings.iter().zip(&mut refusals) {
        if refusal.is_some() || matches!(setting, Setting::Rules(_) | Setting::Draw { .. }) {
            *refusal = put_back(sale, setting, true)?;
        }
    }
    amend(plan, &mut outcomes, |order| {
        let target = (
            "ORDER",
            &order.id,
            "USER",
            &order.user,
            "IFREVISION",
            order.revision,
        );
        let data = order.data.as_ref().map(|data| ("DATA", data));
        let command = write(
            sale,
            "AMEND",
            (target, "UNTIL", or_none(order.expires_at), data),
        );
        Ok(send(sale, &[command])?.is_none())
    })?;
    let is_carried = |setting: &&Setting| matches!(setting, Setting::Carried(..));
    let has_carried =
        (settings.iter().zip(&refusals)).all(|(it, refusal)| !is_carried(&it) || refusal.is_none());
    if !plan.carried_rows.is_empty() || settings.iter().any(|it| is_carried(&it)) {
        count_trimmed_orders(sale, plan)?;
    }
    Ok(Results {
        outcomes,
        refusals,
        has_carried,
    })
}

struct Restoring<'a> {
    adopting: Adopting<'a>,
    plan: &'a Plan,
    is_draft: bool,
}

impl Taker for Restoring<'_> {
    fn shelf(&mut self) -> Result<Shelf> {
        self.adopting.shelf()
    }

    /// A lost draw is made again between its entrants and those who stand behind them.
    fn take(&mut self, steps: &[Step]) -> Result<Vec<Outcome>> {
        if self.is_draft {
            keep_alive(self.adopting.sale)?;
        }
        let Some(late) = steps
            .iter()
            .position(|step| Some(step.row) == self.plan.first_latecomer)
        else {
            return self.adopting.take(steps);
        };
        let mut outcomes = self.adopting.take(&steps[..late])?;
        if let Some(draw @ Setting::Draw { .. }) = self.plan.lost.settings.last() {
            put_back(self.adopting.sale, draw, true)?;
        }
        outcomes.extend(self.adopting.take(&steps[late..])?);
        Ok(outcomes)
    }
}

fn void(sale: &mut Sale, ids: &[String]) -> Result<()> {
    // In a part, CANCEL needs a user of that part, though a voided id keeps none.
    let rules = sale.info()?.rules;
    let user = rules.part.zip(rules.parts).and_then(|(part, parts)| {
        let mut users = (0..).map(|n: u32| n.to_string());
        users.find(|user| i64::from(crc32fast::hash(user.as_bytes())) % parts == part)
    });
    for ids in ids.chunks(TRANSACTION_IDS) {
        let cancel = |id| {
            write(
                sale,
                "CANCEL",
                ("ORDER", id, user.as_ref().map(|user| ("USER", user))),
            )
        };
        // An order that has taken the id meanwhile and been paid is past voiding.
        send(sale, &Vec::from_iter(ids.iter().map(cancel)))?;
    }
    Ok(())
}

/// `ADOPT` moves an order only forward, which new data or an earlier deadline is not.
fn amend(
    plan: &Plan,
    outcomes: &mut [Outcome],
    mut send: impl FnMut(&Order) -> Result<bool>,
) -> Result<()> {
    let is_left = Vec::from_iter(outcomes.iter().map(|it| *it == Outcome::Unchanged));
    plan.intake.each(
        |at| is_left[at] && !plan.intake.has_ended(at),
        |at, step| {
            let order: Order = parse(step.json.get())?;
            if order.state == State::Placed && order.id.is_some() && send(&order)? {
                outcomes[at] = Outcome::Changed;
            }
            Ok(())
        },
    )
}

/// Last, since no order could keep a number below the count.
fn count_trimmed_orders(sale: &mut Sale, plan: &Plan) -> Result<()> {
    if let Some(any) = sale.items()?.first() {
        let counts = ("ORDERS", plan.place.orders, "BUYERS", plan.place.buyers);
        let command = write(
            sale,
            "ADOPT",
            ("TRIMMED", any.trimmed, item(&any.item), counts),
        );
        sale.link.query::<String>(&command)?;
    }
    Ok(())
}

fn keep_alive(draft: &mut Sale) -> Result<()> {
    draft.link.query(draft.command("EXPIRE").arg(DRAFT_TTL_S))
}

/// Builds the sale under another key and renames it, so that buyers never meet its stock without
/// its orders.
pub fn rebuild(sale: &mut Sale, plan: &Plan) -> Result<Results> {
    let draft = key_beside(&sale.key, &format!("{DRAFT}{:08x}", fastrand::u32(..)));
    let key = std::mem::replace(&mut sale.key, draft);
    let built = build_draft(sale, plan, &key);
    if built.is_err() {
        // If this fails too, the draft expires.
        let _ = sale.link.query::<()>(&sale.command("UNLINK"));
    }
    sale.key = key;
    built
}

fn build_draft(draft: &mut Sale, plan: &Plan, key: &str) -> Result<Results> {
    let rules = plan.lost.rules.clone().unwrap_or(Rules::OF_A_NEW_SALE);
    let part = (rules.part.zip(rules.parts)).map(|(part, parts)| ("PART", part, "PARTS", parts));
    // Frozen, so that its waiting list is not served while orders are missing.
    let create = write(draft, "CREATE", ("FROZEN", "YES", "LIMIT", "NONE", part));
    draft.link.query::<String>(&create)?;
    keep_alive(draft)?;
    let results = carry_out(draft, plan, true)?;
    let thaw = (rules.frozen == 0 && !plan.lacks_history).then_some(("FROZEN", "NO"));
    let finish = write(draft, "CONFIG", ("LIMIT", or_none(rules.gate.limit), thaw));
    draft.link.query::<String>(&finish)?;
    let mut publish = redis::cmd("EVAL");
    publish.arg((include_str!("../lua/publish.lua"), 2, &draft.key, key));
    ensure!(
        draft.link.query::<bool>(&publish)?,
        "someone made {key:?} anew during the restore. Run it again"
    );
    Ok(results)
}
