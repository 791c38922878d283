//! Splitting a command's arguments as its syntax says: those with a fixed place, and then options in
//! any order and letter case.

use arrayvec::ArrayVec;

use super::error::{Error, Quoted};
use super::syntax::{Arg, Kind};

/// More than any command has.
const OPTIONS_MAX: usize = 16;

type Raw<'a> = &'a [&'a [u8]];

/// The arguments that follow the key.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    command: &'static str,
    syntax: &'static [Arg],
    rest: Raw<'a>,
}

/// Options whose shape is right. Their values are checked as they are asked for.
pub struct Options<'a> {
    args: Args<'a>,
    /// Each token that is there, with the values of its first use.
    given: ArrayVec<(&'static str, Raw<'a>), OPTIONS_MAX>,
}

impl<'a> Args<'a> {
    #[inline]
    pub fn new(command: &'static str, syntax: &'static [Arg], rest: Raw<'a>) -> Self {
        Self {
            command,
            syntax,
            rest,
        }
    }

    pub fn rest(&self) -> Raw<'a> {
        self.rest
    }

    /// For a command that has several forms.
    pub fn in_form(self, syntax: &'static [Arg]) -> Self {
        Self { syntax, ..self }
    }

    /// The next argument that has a fixed place.
    #[inline(always)]
    pub fn next<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str, &'a [u8]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let raw = self
            .rest
            .split_off_first()
            .ok_or_else(|| Error::wrong_arity(self.command))?;
        parse(name, raw)
    }

    /// All that is left.
    pub fn options(self) -> Result<Options<'a>, Error> {
        let mut options = Options::of(self);
        options.read()?;
        Ok(options)
    }

    #[inline(always)]
    fn next_option(&mut self) -> Result<Option<(&'static Arg, Raw<'a>)>, Error> {
        let Some(raw) = self.rest.split_off_first() else {
            return Ok(None);
        };
        let arg = find(self.syntax, raw).ok_or_else(|| self.unknown(raw))?;
        let (count, needs) = match arg.kind {
            _ if arg.multiple && !arg.multiple_token => (self.rest.len().max(1), "a value"),
            Kind::Flag => (0, ""),
            Kind::Block(parts) => (parts.len(), "an item and a quantity"),
            _ => (1, "a value"),
        };
        let values = self.rest.split_off(..count);
        let unfinished = || Error::new(format_args!("{} needs {needs} after it", token(arg)));
        Ok(Some((arg, values.ok_or_else(unfinished)?)))
    }

    #[cold]
    fn unknown(&self, raw: &[u8]) -> Error {
        let mut tokens = Vec::new();
        list_tokens(self.syntax, &mut tokens);
        let takes = if tokens.is_empty() {
            "none".into()
        } else {
            tokens.join(", ")
        };
        let command = self.command.to_uppercase();
        Error::new(format_args!(
            "unknown option {}; {command} takes {takes}",
            Quoted(raw)
        ))
    }
}

impl<'a> Options<'a> {
    /// To be [read](Self::read) where they stand, by a command that cannot afford to move them.
    #[inline(always)]
    pub fn of(args: Args<'a>) -> Self {
        Self {
            args,
            given: ArrayVec::new(),
        }
    }

    #[inline(always)]
    pub fn read(&mut self) -> Result<(), Error> {
        if self.args.rest.is_empty() {
            return Ok(());
        }
        self.gather()
    }

    fn gather(&mut self) -> Result<(), Error> {
        let mut args = self.args;
        while let Some((arg, values)) = args.next_option()? {
            if !self.has(arg) {
                self.given.push((token(arg), values));
            } else if !arg.multiple_token {
                let token = token(arg);
                return Err(Error::new(format_args!(
                    "{token} is given twice; it takes one value"
                )));
            }
        }
        if self.given.len() > 1 {
            self.check_choices(self.args.syntax)?;
        }
        Ok(())
    }

    fn check_choices(&self, syntax: &[Arg]) -> Result<(), Error> {
        for group in syntax.iter().filter(|arg| !arg.is_option) {
            let mut given =
                (group.kind.parts().iter()).filter(|arg| arg.is_option && self.has(arg));
            if let (Kind::OneOf(_), Some(a), Some(b)) = (group.kind, given.next(), given.next()) {
                return Err(Error::together(token(a), token(b)));
            }
            self.check_choices(group.kind.parts())?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn values(&self, arg: &Arg) -> Option<Raw<'a>> {
        for &(given, values) in &self.given {
            if given == token(arg) {
                return Some(values);
            }
        }
        None
    }

    #[inline(always)]
    pub fn has(&self, arg: &Arg) -> bool {
        self.values(arg).is_some()
    }

    #[inline(always)]
    pub fn get<T>(
        &self,
        arg: &Arg,
        parse: impl FnOnce(&str, &'a [u8]) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.values(arg)
            .map(|values| parse(token(arg), values[0]))
            .transpose()
    }

    pub fn require<T>(
        &self,
        arg: &Arg,
        parse: impl FnOnce(&str, &'a [u8]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        (self.get(arg, parse)?)
            .ok_or_else(|| self.needs(format_args!("{} {}, got none", token(arg), arg.name)))
    }

    /// The values of each use of an option that may be repeated.
    pub fn each(&self, arg: &Arg) -> impl Iterator<Item = Raw<'a>> {
        let (mut args, wanted) = (self.args, token(arg));
        std::iter::from_fn(move || args.next_option().ok()?)
            .filter_map(move |(arg, values)| (token(arg) == wanted).then_some(values))
    }

    #[cold]
    pub fn needs(&self, what: impl std::fmt::Display) -> Error {
        Error::new(format_args!(
            "{} needs {what}",
            self.args.command.to_uppercase()
        ))
    }
}

#[inline(always)]
pub fn token(arg: &Arg) -> &'static str {
    arg.token.unwrap_or_default()
}

fn find(syntax: &'static [Arg], raw: &[u8]) -> Option<&'static Arg> {
    syntax.iter().find_map(|arg| match arg.kind {
        _ if arg.is_option => raw
            .eq_ignore_ascii_case(token(arg).as_bytes())
            .then_some(arg),
        Kind::OneOf(parts) | Kind::Block(parts) => find(parts, raw),
        _ => None,
    })
}

fn list_tokens(syntax: &[Arg], tokens: &mut Vec<&str>) {
    for arg in syntax {
        if arg.is_option {
            tokens.push(token(arg));
        } else {
            list_tokens(arg.kind.parts(), tokens);
        }
    }
}
