//! `seckill orders`: a line for each order, or for each invitation and ban.

mod outlook;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;

use super::is_closed_pipe;
use super::selection::{Selection, Target};
use crate::redis::model::{BEGINNING, Body, Line, Order, Standing, State, arguments, show_time};
use crate::redis::parts;
use crate::redis::sale::{PAGE_MAX, Page, Sale};
use crate::terminal::{Verdict, say, tell};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  seckill orders tv --user mei
  seckill orders 'sale:*' --match --order A1001
  seckill orders tv --state placed
  seckill orders tv --access

The lines are for people. For a program, use `seckill export`.")]
pub struct Options {
    #[command(flatten)]
    pub sales: Selection,
    /// Only this user's orders. It also says what a purchase of one unit would be answered now
    #[arg(long, allow_hyphen_values = true)]
    user: Option<String>,
    /// Only the order with this id
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    order: Option<String>,
    /// Only the orders in this state
    #[arg(long, value_parser = PossibleValuesParser::new(State::ALL.map(State::word)))]
    state: Option<String>,
    /// Only the orders with this item
    #[arg(long)]
    item: Option<String>,
    /// List who is invited or banned, in place of the orders
    #[arg(long, conflicts_with_all = ["order", "state", "item"])]
    access: bool,
}

pub fn run(mut sale: Sale, options: &Options) -> Result<Verdict> {
    let (targets, mut failures) = options.sales.find(&mut sale)?;
    let (mut printed, mut is_whole) = (0, true);
    for target in &targets {
        let own = (options.user.as_ref()).map(|user| parts::of_user(&target.keys, user));
        for key in own.map_or(&target.keys[..], std::slice::from_ref) {
            sale.key.clone_from(key);
            let result = match options.access {
                true => list_access(target, &mut sale, options, &mut is_whole),
                false => list_orders(target, &mut sale, options),
            };
            match result {
                Err(error) if is_closed_pipe(&error) => return Err(error),
                result => printed += failures.note(key, result).unwrap_or(0),
            }
        }
    }
    let verdict = failures.report("This list may lack some lines.")?;
    if printed == 0 {
        tell(match options.access {
            true => "No invitation or ban was found.",
            false => "No order was found.",
        });
    }
    Ok(match is_whole {
        true => verdict,
        false => Verdict::NeedsAttention,
    })
}

/// Oldest first. Gives their number.
fn list_orders(target: &Target, sale: &mut Sale, options: &Options) -> Result<usize> {
    let info = target.info(sale)?;
    let (key, mut printed) = (sale.key.clone(), 0);
    let mut print = |order: &Order| {
        let has_item = |line: &Line| options.item.is_none() || line.item == options.item;
        let is_wanted = (options.state.as_ref()).is_none_or(|state| state == order.state.word())
            && order.items.iter().any(has_item);
        printed += usize::from(is_wanted);
        match is_wanted {
            true => say!("{key}  {}", describe(order)),
            false => Ok(()),
        }
    };
    if options.user.is_none() && options.order.is_none() {
        scan(sale, options, print)?;
        return Ok(printed);
    }
    let mut command = sale.command("SECKILL.ORDERS");
    command.arg(options.user.as_ref().map(|user| ("USER", user)));
    command.arg(options.order.as_ref().map(|id| ("ORDER", id)));
    if let (Some(user), Some((name, count))) = (&options.user, parts::whole_of(&key, &info)) {
        let keys = Vec::from_iter((0..count).map(|part| parts::key(name, part)));
        ensure!(
            *parts::of_user(&keys, user) == key,
            "this user belongs to another part. Give the sale's name, {name:?}"
        );
    }
    // A new order pushes one that has been read onto the next page.
    let orders = sale.pages::<Order>(&command)?.into_iter();
    let orders = BTreeMap::from_iter(orders.map(|order| (order.number, order)));
    orders.values().try_for_each(&mut print)?;
    if let Some(user) = &options.user {
        outlook::print(sale, &info, user, &options.item)?;
    }
    Ok(printed)
}

/// Unlike an export, it does not wait for replicas, which may be just what is wrong.
fn scan(
    sale: &mut Sale,
    options: &Options,
    mut print: impl FnMut(&Order) -> std::io::Result<()>,
) -> Result<()> {
    let state = options.state.as_deref().map(|state| ("STATE", state));
    let filters = Vec::from_iter(state.into_iter().chain(arguments::item(&options.item)));
    let mut cursor = BEGINNING.to_owned();
    loop {
        let orders;
        (cursor, orders) = sale.scan(&cursor, &filters)?;
        orders.iter().try_for_each(&mut print)?;
        if cursor == BEGINNING {
            return Ok(());
        }
    }
}

/// Users' text is quoted, so that none can pass for another field. An order holds no secret.
fn describe(order: &Order) -> String {
    let quoted = |text: &Option<String>| text.as_ref().map(|text| format!("{text:?}"));
    let lines = order.items.iter().map(|line| {
        let item = quoted(&line.item).map(|item| format!(" of {item}"));
        let units = line.units.as_ref().map(|names| format!(" {names:?}"));
        let (item, units) = (item.unwrap_or_default(), units.unwrap_or_default());
        format!("{}{item}{units}", line.qty)
    });
    let fields = [
        ("user", Some(format!("{:?}", order.user))),
        ("order", quoted(&order.id)),
        ("qty", Some(Vec::from_iter(lines).join(", "))),
        ("placed", order.placed_at.map(show_time)),
        ("deadline", order.expires_at.map(show_time)),
        ("payment", quoted(&order.payment)),
        ("reason", order.reason.clone()),
    ];
    let fields =
        (fields.into_iter()).filter_map(|(name, value)| Some(format!("{name} {}", value?)));
    let fields = Vec::from_iter(fields).join("  ");
    format!("#{}  {:9}  {fields}", order.number, order.state)
}

/// Only the log tells who is listed. Gives their number.
fn list_access(
    target: &Target,
    sale: &mut Sale,
    options: &Options,
    is_whole: &mut bool,
) -> Result<usize> {
    let (end, mut seq) = (target.info(sale)?.events, 0);
    let (mut cursor, mut users) = (BEGINNING.to_owned(), BTreeMap::new());
    while seq < end {
        let events;
        (cursor, events) = match sale.await_events(&cursor, PAGE_MAX)? {
            Page::Events { cursor, events } if !events.is_empty() => (cursor, events),
            Page::Trimmed(trimmed) => {
                tell(&format!(
                    "seckill: warning: {:?} is trimmed, so invitations and bans up to event {} hold but are not listed. \
                     --user without --access tells whether one user may buy",
                    sale.key, trimmed.gone
                ));
                (seq, *is_whole) = (trimmed.gone, false);
                users.clear();
                (trimmed.cursor, Vec::new())
            }
            _ => anyhow::bail!("it lost events while it was being read. Run this again"),
        };
        for event in events {
            seq = event.seq;
            if let Body::Access(change) = event.body
                && (options.user.as_ref()).is_none_or(|user| *user == change.user)
            {
                match change.access {
                    Some(standing) => users.insert(change.user, standing),
                    None => users.remove(&change.user),
                };
            }
        }
    }
    for (user, standing) in &users {
        let standing = match standing {
            Standing::Invited => "invited",
            Standing::Banned => "banned",
        };
        say!("{}  {standing:7}  user {user:?}", sale.key)?;
    }
    Ok(users.len())
}
