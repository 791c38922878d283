//! `seckill draw`: prints a draw's entrants, or draws.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use crate::redis::model::{BEGINNING, Body, Order, State, show_time};
use crate::redis::sale::{PAGE_MAX, Page, Sale, parse};
use crate::terminal::{print_data, say, tell};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  seckill draw shoes --entrants > entrants.txt
  seckill draw shoes --seed '4 8 15 16 23 42'")]
#[command(group(clap::ArgGroup::new("step").required(true)))]
pub struct Options {
    /// The sale
    pub key: String,
    /// Print the list to publish: the user of each entry, oldest first. It is the same after the
    /// draw, unless the sale has been trimmed or restored
    #[arg(long, group = "step")]
    entrants: bool,
    /// Draw, with a public value that nobody could know when entries closed
    #[arg(long, value_name = "TEXT", group = "step", allow_hyphen_values = true)]
    seed: Option<String>,
}

pub fn run(sale: &mut Sale, options: &Options) -> Result<()> {
    let (key, info) = (&options.key, sale.info()?);
    let Some(closing) = info.rules.draw_at else {
        bail!("{key:?} has no draw. The rule DRAW is given before a sale's first order");
    };
    let until = format!("entries are open until {}", show_time(closing));
    let Some(seed) = &options.seed else {
        if sale.server_time()? < closing {
            tell(&format!(
                "seckill: WARNING: {until}, so this list is not final"
            ));
        }
        let users = match info.rules.seed {
            None => waiting(sale)?,
            Some(_) => waiting_at_the_draw(sale)?,
        };
        return Ok(users.iter().try_for_each(|user| print_data(user))?);
    };
    let answer: String = sale.link.write(sale.command("SECKILL.DRAW").arg(seed))?;
    match answer.as_str() {
        "OK" => Ok(say!("{key:?} is drawn with the seed {seed:?}.")?),
        "NOT_STARTED" => bail!("{until}. To close them now, move the rule DRAW into the past"),
        "CONFLICT" => {
            let seed = sale.info()?.rules.seed.unwrap_or_default();
            bail!("{key:?} was drawn with another seed, {seed:?}")
        }
        _ => Err(sale.missing()),
    }
}

fn waiting(sale: &mut Sale) -> Result<Vec<String>> {
    let mut users = Vec::new();
    sale.each_page(|page| {
        for json in page {
            let order: Order = parse(json.get())?;
            users.extend((order.state == State::Waiting).then_some(order.user));
        }
        Ok(true)
    })?;
    // Winners who were served meanwhile would be missing.
    match sale.info()?.rules.seed {
        None => Ok(users),
        Some(_) => waiting_at_the_draw(sale),
    }
}

fn waiting_at_the_draw(sale: &mut Sale) -> Result<Vec<String>> {
    let (mut cursor, mut users) = (BEGINNING.to_owned(), BTreeMap::new());
    let mut is_whole = true;
    while let Page::Events {
        cursor: next,
        events,
    } = sale.await_events(&cursor, PAGE_MAX)?
        && !events.is_empty()
        && is_whole
    {
        cursor = next;
        for event in events {
            match event.body {
                Body::Drawn(_) if is_whole => return Ok(users.into_values().collect()),
                Body::Order { order, .. } if order.state == State::Waiting => {
                    users.insert(order.number, order.user);
                }
                Body::Order { order, .. } => {
                    users.remove(&order.number);
                    // Restored winners come back as winners.
                    is_whole &= !event.adopted || order.placed_at.is_none();
                }
                _ => {}
            }
        }
    }
    bail!(
        "{:?} has been trimmed or restored since its draw, so only the list that was published names the entrants",
        sale.key
    )
}
