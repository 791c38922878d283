//! Reading the options that a command's table entry allows, in any order and letter case.

use arrayvec::ArrayVec;

use super::syntax::{Arg, Word};
use super::{Args, Command, Error, Quoted, values};
use crate::sale::limits::{LINES_MAX, PAGE_COUNT_MAX, QUANTITY_MAX};
use crate::sale::{Amendment, Data, Name, UnixMs, Want};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Map,
    Json,
}

/// An order's `ITEM` lines. Apart from [`Options`] because it is large and must never be moved.
pub type Wants<'a> = ArrayVec<Want<'a>, LINES_MAX>;

#[derive(Debug, Default)]
pub struct Options<'a> {
    given: u32,
    pub order: Option<Name<'a>>,
    pub user: Option<Name<'a>>,
    pub item: Option<Name<'a>>,
    pub id: Option<Name<'a>>,
    pub data: Option<Data<'a>>,
    pub qty: Option<u32>,
    pub until: Option<UnixMs>,
    pub format: Option<Format>,
    pub if_version: Option<u64>,
    pub rules: Amendment,
    pub offset: usize,
    pub count: Option<usize>,
}

/// The next argument that has a fixed place.
pub fn positional<'a>(command: &Command, args: Args<'a, '_>) -> Result<&'a [u8], Error> {
    args.next().ok_or_else(|| Error::wrong_arity(command.name))
}

impl<'a> Options<'a> {
    /// For a command that takes no `ITEM` lines.
    pub fn parse(command: &Command, args: Args<'a, '_>) -> Result<Self, Error> {
        let mut options = Self::default();
        options.read(command, args, &mut Wants::new())?;
        Ok(options)
    }

    pub fn read(
        &mut self,
        command: &Command,
        args: Args<'a, '_>,
        wants: &mut Wants<'a>,
    ) -> Result<(), Error> {
        while let Some(raw) = args.next() {
            let (word, token) = find(command.args, raw).ok_or_else(|| unknown(command, raw))?;
            if self.has(word) && word != Word::Line {
                return Err(Error::new(format_args!(
                    "{token} is given twice; it takes one value"
                )));
            }
            self.given |= 1 << word as u32;
            self.take(word, token, args, wants)?;
        }
        if self.given.count_ones() > 1 {
            self.exclude((Word::Qty, "QTY"), (Word::Line, "ITEM"))?;
            self.exclude((Word::Nx, "NX"), (Word::IfVersion, "IFVERSION"))?;
            self.exclude((Word::Until, "UNTIL"), (Word::Confirmed, "CONFIRMED"))?;
            self.exclude(
                (Word::Hold, "HOLD, a rule of the whole sale,"),
                (Word::Item, "ITEM"),
            )?;
            self.exclude(
                (Word::Rebuy, "REBUY, a rule of the whole sale,"),
                (Word::Item, "ITEM"),
            )?;
        }
        if wants.len() > 1 {
            merge(wants)?;
        }
        Ok(())
    }

    pub fn has(&self, word: Word) -> bool {
        self.given & 1 << word as u32 != 0
    }

    fn exclude(&self, (a, a_name): (Word, &str), (b, b_name): (Word, &str)) -> Result<(), Error> {
        if self.has(a) && self.has(b) {
            return Err(Error::new(format_args!(
                "{a_name} cannot be given together with {b_name}"
            )));
        }
        Ok(())
    }

    fn take(
        &mut self,
        word: Word,
        token: &str,
        args: Args<'a, '_>,
        wants: &mut Wants<'a>,
    ) -> Result<(), Error> {
        let needs = if word == Word::Line {
            "an item and a quantity"
        } else {
            "a value"
        };
        let mut value = || {
            args.next()
                .ok_or_else(|| Error::new(format_args!("{token} needs {needs} after it")))
        };
        let any_count = 0..=i64::MAX.cast_unsigned();
        match word {
            Word::Confirmed | Word::Late | Word::Nx => {}
            Word::Order => self.order = Some(values::name(token, value()?)?),
            Word::User => self.user = Some(values::name(token, value()?)?),
            Word::Item => self.item = Some(values::name(token, value()?)?),
            Word::Id => self.id = Some(values::name(token, value()?)?),
            Word::Data => self.data = Some(values::data(token, value()?)?),
            Word::Qty => self.qty = Some(values::quantity(token, value()?)?),
            Word::Line => {
                let item = Some(values::name(token, value()?)?);
                let qty = values::quantity("ITEM quantity", value()?)?;
                wants.try_push(Want { item, qty }).map_err(|_| {
                    Error::new(format_args!(
                        "an order takes {LINES_MAX} ITEM lines at most, got more"
                    ))
                })?;
            }
            Word::Until => self.until = values::time(token, value()?)?,
            Word::Format => {
                self.format = Some(values::choice(
                    token,
                    value()?,
                    [("MAP", Format::Map), ("JSON", Format::Json)],
                )?);
            }
            Word::IfVersion => self.if_version = Some(values::number(token, value()?, any_count)?),
            Word::Limit => self.rules.limit = Some(values::limit(token, value()?)?),
            Word::Start => self.rules.start = Some(values::time(token, value()?)?),
            Word::End => self.rules.end = Some(values::time(token, value()?)?),
            Word::Paused => self.rules.paused = Some(values::yes_or_no(token, value()?)?),
            Word::Hold => self.rules.hold_ms = Some(values::duration_ms(token, value()?)?),
            Word::Rebuy => self.rules.rebuy = Some(values::yes_or_no(token, value()?)?),
            Word::Offset => self.offset = values::number(token, value()?, any_count)? as usize,
            Word::Count => {
                self.count =
                    Some(values::number(token, value()?, 1..=PAGE_COUNT_MAX as u64)? as usize)
            }
        }
        Ok(())
    }
}

fn find(args: &[Arg], raw: &[u8]) -> Option<(Word, &'static str)> {
    args.iter().find_map(|arg| match arg.word.zip(arg.token) {
        Some((word, token)) => raw
            .eq_ignore_ascii_case(token.as_bytes())
            .then_some((word, token)),
        None => find(arg.kind.parts(), raw),
    })
}

#[cold]
fn unknown(command: &Command, raw: &[u8]) -> Error {
    let nested = command
        .args
        .iter()
        .flat_map(|arg| std::iter::once(arg).chain(arg.kind.parts()));
    let tokens: Vec<_> = nested.filter_map(|arg| arg.word.and(arg.token)).collect();
    let takes = if tokens.is_empty() {
        "none".into()
    } else {
        tokens.join(", ")
    };
    Error::new(format_args!(
        "unknown option {}; {} takes {takes}",
        Quoted(raw),
        command.name.to_uppercase()
    ))
}

/// Adds up the lines that name one item.
fn merge(wants: &mut Wants) -> Result<(), Error> {
    wants.sort_unstable_by_key(|want| want.item);
    let mut merged = Wants::new();
    for lines in wants.chunk_by(|a, b| a.item == b.item) {
        let (item, qty) = (
            lines[0].item,
            lines.iter().map(|line| u64::from(line.qty)).sum::<u64>(),
        );
        if qty > QUANTITY_MAX {
            return Err(Error::new(format_args!(
                "ITEM quantity takes {QUANTITY_MAX} at most, got lines for {} that add up to {qty}",
                Quoted(item.map_or(&[], Name::bytes))
            )));
        }
        merged.push(Want {
            item,
            qty: qty as u32,
        });
    }
    *wants = merged;
    Ok(())
}
