//! Puts back one lost setting. Each step names a value, not a change, so it is safe to repeat.

use anyhow::Result;
use redis::Cmd;

use crate::intake::Shelf;
use crate::lost::{Both, ItemHistory, OWN_ID_PREFIX, Setting};
use crate::model::arguments::{self, Rule, duration, or_none};
use crate::model::{Quota, Rules, Standing};
use crate::parts::Flow;
use crate::sale::Sale;

const CALL_USERS: usize = 1000;
const TRANSACTION_RESTOCKS: usize = 100;
const NO_ROOM: &str =
    "too few units are available. End orders, or STOCK.ADD the units that you have found";

/// Why a setting did not go back in.
pub type Refusal = Option<String>;

/// What [`put_back`] would do to the available units. `done` is what an earlier try has moved.
pub fn rehearse(setting: &Setting, shelf: &mut Shelf, done: &mut i64) -> Refusal {
    let (item, delta) = match setting {
        Setting::Item(it) => (
            &it.item,
            it.total - it.present.as_ref().map_or(0, |it| it.total),
        ),
        Setting::Transfer {
            item,
            sum,
            is_gift: false,
            ..
        } => (item, sum.wanted - sum.present),
        Setting::Transfer { item, sum, .. } | Setting::Carried(item, sum) => {
            (item, sum.present - sum.wanted)
        }
        _ => return None,
    };
    let left = shelf.entry(item.clone()).or_default();
    let (moved, refusal) = match setting {
        _ if *left + delta - *done >= 0 => (delta - *done, None),
        Setting::Item(item) => (-*left, Some(does_not_fit(item))),
        _ => (0, Some(NO_ROOM.into())),
    };
    (*left, *done) = (*left + moved, *done + moved);
    refusal
}

/// Before the orders, `is_last` is false, and what has to follow them is left out.
pub fn put_back(sale: &mut Sale, setting: &Setting, is_last: bool) -> Result<Refusal> {
    let command = match setting {
        Setting::Rules(rules) => return put_rules(sale, rules, is_last),
        Setting::Item(item) => return put_item(sale, item),
        Setting::Quota(name, quota) => return put_quota(sale, name, quota.as_ref()),
        Setting::Access(users) => return put_access(sale, users),
        Setting::Draw { .. } if !is_last => return Ok(None),
        Setting::Draw { seed, .. } => write(sale, "DRAW", seed),
        Setting::Carried(item, units) => write(
            sale,
            "ADOPT",
            ("TRIMMED", units.wanted, arguments::item(item)),
        ),
        Setting::Transfer {
            item,
            peer,
            is_gift,
            sum,
        } => {
            let name = if *is_gift { "GIVE" } else { "TAKE" };
            write(sale, name, (peer, sum.wanted, arguments::item(item)))
        }
    };
    send(sale, &[command])
}

pub fn write(sale: &Sale, name: &str, arguments: impl redis::ToRedisArgs) -> Cmd {
    let mut command = sale.command(&format!("SECKILL.{name}"));
    command.arg(arguments);
    command
}

/// No buyer sees the steps between the commands. Gives the first refusal.
pub fn send(sale: &mut Sale, commands: &[Cmd]) -> Result<Refusal> {
    for reply in sale.link.transaction(commands)? {
        let answer = match &reply {
            redis::Value::ServerError(error) if error.code() == "ERR" => {
                error.details().unwrap_or_default().into()
            }
            _ => sale.link.read::<String>(reply)?,
        };
        match answer.as_str() {
            "OK" | "EXISTS" => {}
            "NOT_ENOUGH" => return Ok(Some(NO_ROOM.into())),
            _ => return Ok(Some(format!("Redis answered {answer}"))),
        }
    }
    Ok(None)
}

/// A pause may have come after the database was read.
fn without_lifting_a_pause(mut rules: Vec<Rule>) -> Vec<Rule> {
    rules.retain(|(rule, value)| !["PAUSED", "FROZEN"].contains(rule) || value != "NO");
    rules
}

fn put_rules(sale: &mut Sale, rules: &Rules, is_last: bool) -> Result<Refusal> {
    let present = sale.info()?.rules;
    let mut changes = without_lifting_a_pause(rules.arguments_since(&present));
    // An item may keep a limit above the sale's, but cannot be given one.
    if !is_last && rules.gate.limit.unwrap_or(i64::MAX) < present.gate.limit.unwrap_or(i64::MAX) {
        changes.retain(|(rule, _)| *rule != "LIMIT");
    }
    let mut configure = |changes: &[Rule]| match changes {
        [] => Ok(None),
        _ => send(sale, &[write(sale, "CONFIG", changes)]),
    };
    let refusal = configure(&changes)?;
    if refusal.is_some() {
        // It is too late to move the draw, which must not cost the other rules.
        changes.retain(|(rule, _)| *rule != "DRAW");
        configure(&changes)?;
    }
    Ok(refusal)
}

fn put_item(sale: &mut Sale, history: &ItemHistory) -> Result<Refusal> {
    let (item, info) = (arguments::item(&history.item), sale.info()?);
    if !history.restocks.is_empty() && info.waiting > 0 && info.state == "open" {
        return Ok(Some(
            "the waiting list would be served while its total moves. First set FROZEN YES".into(),
        ));
    }
    let mut gate = history.gate.clone();
    if gate.limit != history.present.as_ref().and_then(|it| it.gate.limit) {
        gate.limit = gate
            .limit
            .map(|limit| limit.min(info.rules.gate.limit.unwrap_or(limit)));
    }
    let mut rules = without_lifting_a_pause(gate.arguments());
    rules
        .retain(|(rule, _)| *rule != "LIMIT" || gate.limit <= info.rules.gate.limit.or(gate.limit));
    let mut commands = vec![write(sale, "STOCK.SET", (history.total.max(0), item, "NX"))];
    commands.extend(item.map(|item| write(sale, "CONFIG", (item, rules))));
    let mut refusal = send(sale, &commands)?;

    // The id tells a later restore that no stock came or went.
    let shift = |sale: &Sale, delta: i64| {
        let id = format!("{OWN_ID_PREFIX}{:016x}", fastrand::u64(..));
        write(sale, "STOCK.ADD", (delta, item, "ID", id))
    };
    // A resent STOCK.ADD must find its id, or it would add the units again.
    for restocks in history.restocks.chunks(TRANSACTION_RESTOCKS) {
        let pair = |(id, delta): &(String, i64)| {
            let (restock, undoing) = (
                write(sale, "STOCK.ADD", (delta, item, "ID", id)),
                shift(sale, -delta),
            );
            if *delta > 0 {
                [restock, undoing]
            } else {
                [undoing, restock]
            }
        };
        let commands = Vec::from_iter(restocks.iter().flat_map(pair));
        refusal = refusal.or(send(sale, &commands)?);
    }
    let mut setting = write(sale, "STOCK.SET", (history.total, item));
    // STOCK.ADD has taken more off this part than it was allotted, which STOCK.SET cannot say.
    if history.total < 0 {
        let flows = sale.listed::<Flow>("SECKILL.FLOWS")?.into_iter();
        let present = flows
            .filter(|it| it.item == history.item)
            .map(|it| it.allotment);
        match history.total - present.sum::<i64>() {
            0 => return Ok(refusal),
            delta => setting = shift(sale, delta),
        }
    }
    let last = send(sale, &[setting])?;
    if !last.as_ref().is_some_and(|it| it.contains("held or sold")) {
        return Ok(refusal.or(last));
    }
    // More is sold than should have been on offer, so nothing more may be.
    let left =
        |sale: &mut Sale| crate::intake::shelf(sale).map(|it| it.get(&history.item).copied());
    while let Some(left @ 1..) = left(sale)? {
        if send(sale, &[shift(sale, -left)])?.as_deref() != Some(NO_ROOM) {
            break;
        }
    }
    Ok(Some(does_not_fit(history)))
}

fn does_not_fit(item: &ItemHistory) -> String {
    format!(
        "more than its total of {} is held or sold. End orders, or STOCK.ADD the units that you have found",
        item.total
    )
}

fn put_quota(sale: &mut Sale, name: &str, quota: Option<&Quota>) -> Result<Refusal> {
    let removal = write(sale, "QUOTA", (name, "NONE"));
    let Some(quota) = quota else {
        return send(sale, &[removal]);
    };
    let items = Vec::from_iter(quota.items.iter().flatten().map(arguments::item));
    let period = quota
        .from
        .map(|from| ("EVERY", duration(quota.every_ms), "FROM", from));
    let scope = (quota.peruser != 0).then_some("PERUSER");
    let making = write(
        sale,
        "QUOTA",
        (name, or_none(quota.units), items, scope, period),
    );
    match send(sale, std::slice::from_ref(&making))? {
        Some(refusal) if refusal.ends_with("CONFLICT") => send(sale, &[removal, making]),
        refusal => Ok(refusal),
    }
}

fn put_access(sale: &mut Sale, users: &[(String, Both<Option<Standing>>)]) -> Result<Refusal> {
    let mut refusal = None;
    for users in users.chunks(CALL_USERS) {
        let command = |change, is_due: fn(&Both<Option<Standing>>) -> bool| {
            let users = Vec::from_iter(users.iter().filter(|it| is_due(&it.1)).map(|it| &it.0));
            (!users.is_empty()).then(|| write(sale, "ACCESS", (change, users)))
        };
        let commands = [
            command("RESET", |it| it.present > it.wanted),
            command("INVITE", |it| it.wanted == Some(Standing::Invited)),
            command("BAN", |it| it.wanted == Some(Standing::Banned)),
        ];
        refusal = refusal.or(send(sale, &Vec::from_iter(commands.into_iter().flatten()))?);
    }
    Ok(refusal)
}
