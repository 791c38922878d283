//! What a user's purchase would be answered now, and why.

use anyhow::Result;
use serde::Deserialize;

use crate::redis::model::{Info, Order, item_label, show_time};
use crate::redis::sale::{Sale, parse};
use crate::terminal::{say, tell};

const ITEMS_MAX: i64 = 20;

#[derive(Deserialize)]
struct Details {
    status: String,
    retry_at: Option<i64>,
    order: Option<Order>,
    item: Option<String>,
    quota: Option<String>,
}

pub fn print(sale: &mut Sale, info: &Info, user: &str, item: &Option<String>) -> Result<()> {
    let mut items = vec![item.clone()];
    if item.is_none() && info.items > 0 {
        let listed = sale.snapshot(ITEMS_MAX)?.1;
        items = listed.into_iter().map(|it| it.item).collect();
    }
    // CHECK knows only the sale's rules. A login that may not run INFO still gets those.
    let mut warning = |subject| sale.warning(subject).unwrap_or_default();
    let refusal = warning("replicas")
        .filter(|_| info.rules.durable != 0)
        .or_else(|| warning("state_file"));
    for item in &items {
        let mut check = sale.command("SECKILL.CHECK");
        check.arg((user, item.as_ref().map(|item| ("ITEM", item, 1))));
        let details: Details = parse(&sale.link.query::<String>(check.arg(("FORMAT", "JSON")))?)?;
        let retry = (details.retry_at).map(|at| format!(" Try again at {}.", show_time(at)));
        let answer = match refusal.as_ref().filter(|_| details.status == "OK") {
            Some(error) => error.replacen(' ', ": ", 1),
            None => format!("{}: {}", details.status, why(&details, info)),
        };
        say!(
            "{}  A purchase of {} would get {answer}.{}",
            sale.key,
            item_label(item.as_deref()),
            retry.unwrap_or_default()
        )?;
    }
    if item.is_none() && info.items > ITEMS_MAX {
        tell(&format!(
            "seckill: note: those are the first {ITEMS_MAX} items. Name any other with --item"
        ));
    }
    Ok(())
}

fn why(details: &Details, info: &Info) -> String {
    let subject = match (&details.item, &details.quota) {
        (Some(item), _) => format!("item {item:?}"),
        (_, Some(quota)) => format!("quota {quota:?}"),
        _ => "the sale".into(),
    };
    match (details.status.as_str(), &details.order) {
        ("OK", _) => "a unit is free, and the rules allow it".into(),
        ("NO_ITEM", _) => "the sale has no such item".into(),
        ("DUPLICATE", Some(order)) => format!("the user has order #{} already", order.number),
        ("NOT_ALLOWED", _) if info.rules.invited == 0 => "the user is banned".into(),
        ("NOT_ALLOWED", _) if details.retry_at.is_some() => "the user is not invited".into(),
        ("NOT_ALLOWED", _) => "the user is banned or not invited. --access tells which".into(),
        ("PAUSED", _) if info.rules.frozen != 0 => "the sale is frozen".into(),
        ("PAUSED", _) => format!("{subject} is paused"),
        ("NOT_STARTED", _) => format!("{subject} has not started"),
        ("ENDED", _) => format!("{subject} has ended"),
        ("DRAWING", _) => "the sale has a draw, which is not over".into(),
        ("OVER_LIMIT", _) => format!("the user has reached the limit of {subject}"),
        ("SOLD_OUT" | "NOT_ENOUGH", _) => format!("{subject} has no unit left"),
        ("PART_EMPTY", _) => "the user's part has no unit, and waits for `seckill balance`".into(),
        ("ALL_HELD", _) => "the last units are held for unpaid or waiting orders".into(),
        _ => "the manual's list of answers explains it".into(),
    }
}
