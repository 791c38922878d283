//! One purchase.

use super::basket::{BASKET, Basket, ONE_LINE, PER_LINE};
use super::picks::{self, PICKS};
use crate::commands::args::{Args, Options};
use crate::commands::call::{Access, Call, Command, Format};
use crate::commands::durability::check_eviction;
use crate::commands::error::Error;
use crate::commands::syntax::{
    Arg, DATA, FORMAT, KEY, Kind, ORDER, PAYMENT, UNTIL, option, positional,
};
use crate::commands::values;
use crate::sale::{Name, Purchase, Terms, Vouching};

const BUYER: Arg = positional("user", Kind::Text);
const CONFIRMED: Arg = option("CONFIRMED", "confirmed", Kind::Flag).required();
const TERMS: Arg = positional("terms", Kind::OneOf(&[UNTIL.required(), CONFIRMED]));

pub const BUY: Command = Command {
    name: "seckill.buy",
    alias_of: None,
    summary: "Checks the user, takes the stock and records the order, all or nothing.",
    complexity: PER_LINE,
    since: "0.1.0",
    arity: -3,
    access: Access::Grow,
    is_fast: true,
    args: &[KEY, BUYER, ORDER, BASKET, DATA, FORMAT, PICKS],
    handler: |call, args| purchase(call, args, |_| Ok(Terms::Sale)),
};

pub const CHECK: Command = Command {
    name: "seckill.check",
    summary: "Answers what a purchase would, without making it.",
    access: Access::Read,
    ..BUY
};

pub const IMPORT: Command = Command {
    name: "seckill.import",
    summary: "Records an order that was won elsewhere, if there is stock for it.",
    args: &[
        KEY, BUYER, ORDER, BASKET, DATA, FORMAT, PICKS, TERMS, PAYMENT,
    ],
    handler: |call, args| {
        purchase(call, args, |options| {
            match options.get(&UNTIL, values::time)? {
                Some(_) if options.has(&PAYMENT) => Err(Error::together("PAYMENT", "UNTIL")),
                Some(until) => Ok(Terms::ImportedUntil(until)),
                None if options.has(&CONFIRMED) => Ok(Terms::ImportedConfirmed(
                    options.get(&PAYMENT, values::name)?,
                )),
                None => Err(options.needs("UNTIL time or CONFIRMED, got neither")),
            }
        })
    },
    ..BUY
};

pub const JOIN: Command = Command {
    name: "seckill.join",
    summary: "Buys one line, or joins the waiting list if there is no stock for it.",
    complexity: "O(log(N)) where N is the number of waiting orders",
    since: "0.2.0",
    args: &[KEY, BUYER, ORDER.required(), ONE_LINE, DATA, FORMAT],
    handler: |call, args| {
        purchase(call, args, |options| {
            options.require(&ORDER, |_, _| Ok(Terms::SaleOrWait))
        })
    },
    ..BUY
};

#[inline(always)]
fn purchase(
    call: &mut Call,
    mut args: Args,
    terms: for<'a> fn(&Options<'a>) -> Result<Terms<'a>, Error>,
) -> Result<(), Error> {
    let user = args.next("user", values::name)?;
    let mut options = Options::of(args);
    options.read()?;
    let mut basket = Basket::default();
    let wants = basket.read_or_one(&options)?;
    let mut names = Vec::new();
    let units = &picks::read(&options, &mut names)?;
    let purchase = Purchase {
        user: user.hashed(),
        id: options.get(&ORDER, values::name)?.map(Name::hashed),
        data: options.get(&DATA, values::data)?,
        terms: terms(&options)?,
    };
    let format = Format::of(&options)?;

    let Some(sale) = call.key.open()? else {
        return call.out.no_sale(format);
    };
    sale.prefetch(purchase.user, purchase.id);
    let (outcome, now) = if call.command.access == Access::Read {
        let now = call.host.now();
        (sale.check(&purchase, wants, units, now)?, now)
    } else {
        let host = call.host;
        let (mut change, durability) = call.out.begin_purchase(sale, call.command, host)?;
        let allow = |vouching| {
            if vouching == Vouching::NewOrder {
                check_eviction(host)?;
            }
            durability.check_vouching()
        };
        (change.buy(&purchase, wants, units, allow)?, change.now())
    };
    call.out.outcome(format, &outcome, Some((sale, now)));
    Ok(())
}
