//! Handlers that place and settle orders.

use super::options::{Format, Options, Wants, positional};
use super::syntax::Word;
use super::{Args, Call, Error, Output, begin, values, views};
use crate::sale::{Answer, Name, Outcome, Purchase, Sale, Settlement, Target, Terms, UnixMs, Want};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Intent {
    Buy,
    Check,
    Import,
}

pub fn buy(call: &mut Call, args: Args) -> Result<(), Error> {
    purchase(call, args, Intent::Buy)
}

pub fn check(call: &mut Call, args: Args) -> Result<(), Error> {
    purchase(call, args, Intent::Check)
}

pub fn import(call: &mut Call, args: Args) -> Result<(), Error> {
    purchase(call, args, Intent::Import)
}

fn purchase(call: &mut Call, args: Args, intent: Intent) -> Result<(), Error> {
    let user = values::name("user", positional(call.command, args)?)?;
    let mut options = Options::default();
    let mut wants = Wants::new();
    options.read(call.command, args, &mut wants)?;
    if wants.is_empty() {
        wants.push(Want {
            item: None,
            qty: options.qty.unwrap_or(1),
        });
    }
    let terms = match intent {
        Intent::Buy | Intent::Check => Terms::Sale,
        Intent::Import if options.has(Word::Confirmed) => Terms::ImportedConfirmed,
        Intent::Import if options.has(Word::Until) => Terms::ImportedUntil(options.until),
        Intent::Import => {
            return Err(Error::new(
                "SECKILL.IMPORT needs UNTIL time or CONFIRMED, got neither",
            ));
        }
    };
    let purchase = Purchase {
        user: user.hashed(),
        id: options.order.map(Name::hashed),
        wants: &wants,
        data: options.data,
        terms,
    };

    let Some(sale) = call.key.open()? else {
        return no_sale(&mut call.out, options.format);
    };
    sale.prefetch(&purchase);
    let (outcome, now) = if intent == Intent::Check {
        let now = call.host.now();
        (sale.check(&purchase, now)?, now)
    } else {
        let mut change = begin(sale, call.host, call.out.report)?;
        (change.buy(&purchase)?, change.now())
    };
    reply(&mut call.out, options.format, &outcome, Some((sale, now)));
    Ok(())
}

pub fn confirm(call: &mut Call, args: Args) -> Result<(), Error> {
    let options = Options::parse(call.command, args)?;
    settle(
        call,
        &options,
        Settlement::Confirm {
            late: options.has(Word::Late),
        },
    )
}

pub fn cancel(call: &mut Call, args: Args) -> Result<(), Error> {
    settle(
        call,
        &Options::parse(call.command, args)?,
        Settlement::Cancel,
    )
}

pub fn refund(call: &mut Call, args: Args) -> Result<(), Error> {
    settle(
        call,
        &Options::parse(call.command, args)?,
        Settlement::Refund,
    )
}

fn settle(call: &mut Call, options: &Options, settlement: Settlement) -> Result<(), Error> {
    let target = Target {
        id: options.order,
        user: options.user,
    };
    if target.id.is_none() && target.user.is_none() {
        let command = call.command.name.to_uppercase();
        return Err(Error::new(format_args!(
            "{command} needs ORDER id or USER user, got neither"
        )));
    }
    let Some(sale) = call.key.open()? else {
        return no_sale(&mut call.out, options.format);
    };
    let mut change = begin(sale, call.host, call.out.report)?;
    let (outcome, now) = (
        change.settle(target, settlement, || call.host.is_out_of_memory())?,
        change.now(),
    );
    reply(&mut call.out, options.format, &outcome, Some((sale, now)));
    Ok(())
}

pub fn sweep(call: &mut Call, args: Args) -> Result<(), Error> {
    Options::parse(call.command, args)?;
    let Some(sale) = call.key.open()? else {
        return no_sale(&mut call.out, None);
    };
    begin(sale, call.host, call.out.report)?.sweep();
    // Left out of the count of answers, which the timer's calls would swamp.
    call.out.sink.text(Answer::Ok.word().as_bytes());
    Ok(())
}

fn no_sale(out: &mut Output, format: Option<Format>) -> Result<(), Error> {
    reply(out, format, &Answer::NoSale.into(), None);
    Ok(())
}

#[inline]
fn reply(
    out: &mut Output,
    format: Option<Format>,
    outcome: &Outcome,
    sale: Option<(&Sale, UnixMs)>,
) {
    let Some(format) = format else {
        return out.answer(outcome.answer);
    };
    out.report.answers.push(outcome.answer);
    let order = sale
        .zip(outcome.order)
        .map(|((sale, now), number)| (sale, sale.order(number).seen_at(now)));
    out.show(format, |sink| views::outcome(sink, outcome, order));
}
