//! Putting back orders, each given as `ORDERS ... FORMAT JSON` gave it.

use std::collections::HashSet;

use super::order_json::parse;
use super::picks::{self, UNIT};
use crate::commands::args::{Args, Options, token};
use crate::commands::call::{Access, Call, Command, Format};
use crate::commands::durability::check_eviction;
use crate::commands::error::Error;
use crate::commands::syntax::{Arg, FORMAT, ITEM, KEY, Kind, option, positional};
use crate::commands::{values, views};
use crate::sale::limits::{ADOPT_BYTES_MAX, ADOPTED_MAX, BATCH_MAX, COUNTER_MAX, PREFETCH_GROUP};
use crate::sale::{Answer, Change, Counters, Outcome};

const KEEPNUMBER: Arg = option("KEEPNUMBER", "keepnumber", Kind::Flag);
const DRYRUN: Arg = option("DRYRUN", "dryrun", Kind::Flag);
const AN_ORDER: &[Arg] = &[positional("json", Kind::Text), KEEPNUMBER, DRYRUN, FORMAT];

const JSONS: Arg = option("ORDERS", "json", Kind::Text).required().to_the_end();
const MANY_ORDERS: &[Arg] = &[KEEPNUMBER, DRYRUN, FORMAT, JSONS];

const TRIMMED: Arg = option("TRIMMED", "units", Kind::Integer).required();
const ORDERS: Arg = option("ORDERS", "orders", Kind::Integer);
const BUYERS: Arg = option("BUYERS", "buyers", Kind::Integer);
const SPENT: Arg = option("SPENT", "spent-name", Kind::Text).repeated();
const COUNTERS: &[Arg] = &[TRIMMED, ITEM, ORDERS, BUYERS, UNIT, SPENT];

const FORMS: Kind = Kind::OneOf(&[
    positional("order", Kind::Block(AN_ORDER)),
    positional("orders", Kind::Block(MANY_ORDERS)),
    positional("counters", Kind::Block(COUNTERS)),
]);

pub const ADOPT: Command = Command {
    name: "seckill.adopt",
    alias_of: None,
    summary: "Puts orders back exactly as they were, or the counters of a trimmed sale.",
    complexity: "O(N) where N is the number of items in all the orders",
    since: "0.2.0",
    arity: -3,
    access: Access::Grow,
    is_fast: true,
    args: &[KEY, positional("what", FORMS)],
    handler: |call, args| {
        let starts_with = |arg: &Arg| {
            (args.rest().first()).is_some_and(|it| it.eq_ignore_ascii_case(token(arg).as_bytes()))
        };
        if starts_with(&TRIMMED) {
            counters(call, args.in_form(COUNTERS))
        } else if MANY_ORDERS.iter().any(starts_with) {
            orders(call, args.in_form(MANY_ORDERS))
        } else {
            order(call, args.in_form(AN_ORDER))
        }
    },
};

fn counters(call: &mut Call, args: Args) -> Result<(), Error> {
    let options = args.options()?;
    let count = |arg| options.get(arg, |name, raw| values::number(name, raw, 0..=COUNTER_MAX));
    let counters = Counters {
        orders: count(&ORDERS)?.unwrap_or(0).min(ADOPTED_MAX),
        buyers: count(&BUYERS)?.unwrap_or(0).min(ADOPTED_MAX),
        item: options.get(&ITEM, values::name)?,
        trimmed: options.require(&TRIMMED, values::units)?,
        sold: &picks::names(&options, &UNIT)?,
        spent: &picks::names(&options, &SPENT)?,
    };
    call.write(|change| change.carry(&counters))
}

fn order(call: &mut Call, mut args: Args) -> Result<(), Error> {
    let order = args.next("json", parse)?;
    let options = args.options()?;
    let adoption = order.adoption(options.has(&KEEPNUMBER), options.has(&DRYRUN))?;
    let host = call.host;
    call.write_order(Format::of(&options)?, |change| {
        check_eviction(host)?;
        change.prefetch(&adoption);
        change.adopt(&adoption, &mut 0)
    })
}

fn orders(call: &mut Call, args: Args) -> Result<(), Error> {
    let options = args.options()?;
    let (format, jsons) = (Format::of(&options)?, options.values(&JSONS));
    let jsons = jsons.ok_or_else(|| options.needs("ORDERS json, got none"))?;
    if jsons.len() > BATCH_MAX {
        return Err(Error::new(format_args!(
            "a batch takes {BATCH_MAX} orders at most, got {}",
            jsons.len()
        )));
    }
    let (outcomes, shown) = match call.key.open()? {
        Some(sale) => {
            let mut change = call.out.begin(sale, call.command, call.host)?;
            check_eviction(call.host)?;
            let (outcomes, now) = (adopt_some(&mut change, jsons, &options)?, change.now());
            (outcomes, Some((&*sale, now)))
        }
        None => (vec![Answer::NoSale.into(); jsons.len()], None),
    };
    let answers = outcomes.iter().map(|outcome| outcome.answer);
    call.out.report.answers.extend(answers);
    call.out.show(format, |sink| {
        views::list(sink, outcomes.iter(), |sink, outcome| match format {
            None => sink.text(outcome.answer.word().as_bytes()),
            Some(_) => views::outcome(sink, outcome, shown),
        })
    });
    Ok(())
}

/// Goes as far as a bound on work allows. An order that is an error ends the batch too, and is its
/// error only if it is the first, so that a batch that fails has adopted nothing.
fn adopt_some(
    change: &mut Change,
    jsons: &[&[u8]],
    options: &Options,
) -> Result<Vec<Outcome>, Error> {
    let (keeps_number, is_dry_run) = (options.has(&KEEPNUMBER), options.has(&DRYRUN));
    let mut bytes = 0;
    let readable = jsons.iter().take_while(|json| {
        bytes += json.len();
        bytes <= ADOPT_BYTES_MAX
    });
    let jsons = &jsons[..readable.count().max(1)];
    let (mut outcomes, mut work) = (Vec::with_capacity(jsons.len()), 0);
    let mut shown = options.has(&FORMAT).then(HashSet::new);
    for group in jsons.chunks(PREFETCH_GROUP) {
        let orders = Vec::from_iter(group.iter().map(|json| parse("json", json)));
        let adoptions = Vec::from_iter(orders.iter().map(|order| {
            (order.as_ref().map_err(Error::clone)?).adoption(keeps_number, is_dry_run)
        }));
        adoptions
            .iter()
            .flatten()
            .for_each(|it| change.prefetch(it));
        for (adoption, json) in adoptions.into_iter().zip(group) {
            let outcome = match adoption.and_then(|it| Ok(change.adopt(&it, &mut work)?)) {
                Ok(outcome) => outcome,
                Err(error) if outcomes.is_empty() => return Err(error),
                Err(_) => return Ok(outcomes),
            };
            outcomes.push(outcome);
            work += json.len();
            // Details show an order as the batch leaves it, which may be far larger than was counted.
            let is_repeat =
                (shown.as_mut().zip(outcome.order)).is_some_and(|(shown, it)| !shown.insert(it.0));
            if is_repeat || work > ADOPT_BYTES_MAX {
                return Ok(outcomes);
            }
        }
    }
    Ok(outcomes)
}
