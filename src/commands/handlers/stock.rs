//! Stock and rules.

use super::rules::{self, RULES, with_rules};
use crate::commands::args::{Args, Options, token};
use crate::commands::call::{Access, Call, Command};
use crate::commands::durability::Waits;
use crate::commands::error::Error;
use crate::commands::syntax::{Arg, ID, IFVERSION, ITEM, KEY, Kind, option, positional};
use crate::commands::values;
use crate::sale::limits::PARTS_MAX;
use crate::sale::{Guard, Part, RuleChanges};

const NX: Arg = option("NX", "nx", Kind::Flag).required();
const GUARD: Arg = positional("condition", Kind::OneOf(&[NX, IFVERSION.required()])).optional();
const PART: Arg = option("PART", "part", Kind::Integer).required();
const PARTS: Arg = option("PARTS", "parts", Kind::Integer).required();
const SHARE: Arg = positional("share", Kind::Block(&[PART, PARTS])).optional();

pub const SET: Command = Command {
    name: "seckill.stock.set",
    summary: "Sets an item's total on offer, creating the sale and the item if needed.",
    complexity: "O(1)",
    since: "0.1.0",
    arity: -3,
    access: Access::Grow,
    is_fast: true,
    args: &with_rules::<16>(&[KEY, positional("total", Kind::Integer), ITEM, GUARD]),
    handler: |call, mut args| {
        let total = args.next("total", values::units)?;
        let options = args.options()?;
        let (item, guard, rules) = (
            options.get(&ITEM, values::name)?,
            guard(&options)?,
            rules::read(&options)?,
        );
        call.write_or_create(&rules, |change| {
            change.set_stock(item, total, guard, &rules)
        })
    },
};

pub const ADD: Command = Command {
    name: "seckill.stock.add",
    summary: "Adds units to an item, or takes available ones away.",
    args: &[KEY, positional("delta", Kind::Integer), ITEM, ID],
    handler: |call, mut args| {
        let delta = args.next("delta", values::delta)?;
        let options = args.options()?;
        let (item, id) = (
            options.get(&ITEM, values::name)?,
            options.get(&ID, values::name)?,
        );
        call.write(|change| change.add_stock(item, delta, id))
    },
    ..SET
};

pub const GET: Command = Command {
    name: "seckill.stock.get",
    summary: "Returns the units that can be bought of an item, or those available of all items.",
    arity: -2,
    access: Access::Read,
    args: &[KEY, ITEM],
    handler: |call, args| {
        let name = args.options()?.get(&ITEM, values::name)?;
        call.read(|out, sale, now| {
            let of_all = name.is_none().then(|| sale.items().sum().available());
            match sale
                .items()
                .find(name)
                .map(|item| sale.buyable(item, now))
                .or(of_all)
            {
                Some(units) => out.sink.text(units.to_string().as_bytes()),
                None => out.sink.nil(),
            }
            Ok(())
        })
    },
    ..SET
};

pub const CREATE: Command = Command {
    name: "seckill.create",
    summary: "Creates a sale, or one part of a sale, with rules and no items.",
    arity: -2,
    args: &with_rules::<14>(&[KEY, SHARE]),
    handler: |call, args| {
        let options = args.options()?;
        let rules = RuleChanges {
            part: part(&options)?,
            ..rules::read(&options)?
        };
        call.write_or_create(&rules, |change| change.create(&rules))
    },
    ..SET
};

pub const CONFIG: Command = Command {
    name: "seckill.config",
    summary: "Changes the rules of a sale or of one item.",
    arity: -2,
    access: Access::Write,
    args: &with_rules::<15>(&[KEY, ITEM, IFVERSION]),
    handler: config,
    ..SET
};

fn config(call: &mut Call, args: Args) -> Result<(), Error> {
    let options = args.options()?;
    let (item, guard, rules) = (
        options.get(&ITEM, values::name)?,
        guard(&options)?,
        rules::read(&options)?,
    );
    if rules == RuleChanges::default() {
        let all = RULES.map(|rule| token(&rule)).join(", ");
        return Err(options.needs(format_args!("a rule ({all}), got none")));
    }
    call.out.report.waits = match rules.only_stop(call.host.now()) {
        true => Waits::Never,
        false => Waits::under(&rules),
    };
    call.write(|change| change.configure(item, guard, &rules))
}

fn guard(options: &Options) -> Result<Guard, Error> {
    Ok(match options.get(&IFVERSION, values::count)? {
        Some(version) => Guard::IfVersion(version),
        None if options.has(&NX) => Guard::IfNewItem,
        None => Guard::Always,
    })
}

fn part(options: &Options) -> Result<Option<Part>, Error> {
    if !options.has(&PART) && !options.has(&PARTS) {
        return Ok(None);
    }
    let count = options.require(&PARTS, |name, raw| values::number(name, raw, 2..=PARTS_MAX))?;
    let index = options.require(&PART, |name, raw| values::number(name, raw, 0..=count - 1))?;
    Ok(Some(Part {
        index: index as u16,
        count: count as u16,
    }))
}
