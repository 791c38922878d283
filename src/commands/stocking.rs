//! Handlers that change stock and rules.

use super::options::{Options, positional};
use super::syntax::Word;
use super::{Args, Call, Error, begin, values};
use crate::sale::limits::UNITS_MAX;
use crate::sale::{Amendment, Answer, Change, Fault, Guard, Sale};

#[derive(PartialEq, Eq)]
enum IfMissing {
    Create,
    Refuse,
}

pub fn set(call: &mut Call, args: Args) -> Result<(), Error> {
    let total = values::number("total", positional(call.command, args)?, 0..=UNITS_MAX)?;
    let options = Options::parse(call.command, args)?;
    write(call, IfMissing::Create, |change| {
        change.set_stock(options.item, total, guard(&options), &options.rules)
    })
}

pub fn add(call: &mut Call, args: Args) -> Result<(), Error> {
    let delta = values::delta("delta", positional(call.command, args)?)?;
    let options = Options::parse(call.command, args)?;
    write(call, IfMissing::Refuse, |change| {
        change.add_stock(options.item, delta, options.id)
    })
}

pub fn create(call: &mut Call, args: Args) -> Result<(), Error> {
    let options = Options::parse(call.command, args)?;
    write(call, IfMissing::Create, |change| {
        change.create(&options.rules)
    })
}

pub fn config(call: &mut Call, args: Args) -> Result<(), Error> {
    let options = Options::parse(call.command, args)?;
    if options.rules == Amendment::default() {
        return Err(Error::new(
            "SECKILL.CONFIG needs a rule (LIMIT, START, END, PAUSED, HOLD, REBUY), got none",
        ));
    }
    write(call, IfMissing::Refuse, |change| {
        change.configure(options.item, guard(&options), &options.rules)
    })
}

fn guard(options: &Options) -> Guard {
    match options.if_version {
        Some(version) => Guard::IfVersion(version),
        None if options.has(Word::Nx) => Guard::IfNewItem,
        None => Guard::Always,
    }
}

fn write(
    call: &mut Call,
    if_missing: IfMissing,
    decide: impl FnOnce(&mut Change) -> Result<Answer, Fault>,
) -> Result<(), Error> {
    let answer = match call.key.open()? {
        Some(sale) => decide(&mut begin(sale, call.host, call.out.report)?)?,
        None if if_missing == IfMissing::Refuse => Answer::NoSale,
        None => {
            let mut sale = Sale::default();
            let answer = decide(&mut begin(&mut sale, call.host, call.out.report)?)?;
            if answer == Answer::Ok {
                call.key.create(sale);
            }
            answer
        }
    };
    call.out.answer(answer);
    Ok(())
}
