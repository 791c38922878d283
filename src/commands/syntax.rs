//! The shapes that arguments take. The parser, `COMMAND DOCS` and `commands.json` all read these.

use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Key,
    Text,
    Integer,
    /// A token that stands alone.
    Flag,
    OneOf(&'static [Arg]),
    Block(&'static [Arg]),
}

#[derive(Clone, Copy, Debug)]
pub struct Arg {
    pub name: &'static str,
    pub kind: Kind,
    pub token: Option<&'static str>,
    pub optional: bool,
    /// Whether it may come again. Without its token, it takes all the arguments that are left.
    pub multiple: bool,
    pub multiple_token: bool,
    /// Whether it is known by its token, and not by its place.
    pub(super) is_option: bool,
}

impl Kind {
    pub fn parts(self) -> &'static [Arg] {
        match self {
            Self::OneOf(parts) | Self::Block(parts) => parts,
            _ => &[],
        }
    }
}

pub const fn positional(name: &'static str, kind: Kind) -> Arg {
    Arg {
        name,
        kind,
        token: None,
        optional: false,
        multiple: false,
        multiple_token: false,
        is_option: false,
    }
}

pub const fn literal(name: &'static str, token: &'static str) -> Arg {
    Arg {
        token: Some(token),
        ..positional(name, Kind::Flag)
    }
}

pub const fn option(token: &'static str, name: &'static str, kind: Kind) -> Arg {
    Arg {
        token: Some(token),
        is_option: true,
        ..positional(name, kind).optional()
    }
}

impl Arg {
    pub(super) const fn optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }

    pub(super) const fn required(self) -> Self {
        Self {
            optional: false,
            ..self
        }
    }

    pub(super) const fn repeated(self) -> Self {
        Self {
            multiple: true,
            multiple_token: true,
            ..self
        }
    }

    pub(super) const fn to_the_end(self) -> Self {
        Self {
            multiple: true,
            ..self
        }
    }
}

/// As Redis's own reference writes an argument.
impl Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let joined =
            |between| Vec::from_iter(self.kind.parts().iter().map(Arg::to_string)).join(between);
        let is_bare = self.optional && self.token.is_none();
        let value = match self.kind {
            Kind::Flag => None,
            Kind::OneOf(_) if is_bare => Some(joined(" | ")),
            Kind::OneOf(_) => Some(format!("<{}>", joined(" | "))),
            Kind::Block(_) => Some(joined(" ")),
            Kind::Key | Kind::Text | Kind::Integer => Some(self.name.into()),
        };
        let once = Vec::from_iter(self.token.into_iter().chain(value.as_deref())).join(" ");
        let again = match (self.multiple, self.multiple_token, &value) {
            (false, ..) => String::new(),
            (true, false, Some(value)) => format!(" [{value} ...]"),
            (true, ..) => format!(" [{once} ...]"),
        };
        let parts = self.kind.parts();
        let is_group_of_options =
            is_bare && matches!(self.kind, Kind::Block(_)) && parts.iter().all(|it| it.optional);
        match self.optional && !is_group_of_options {
            true => write!(f, "[{once}{again}]"),
            false => write!(f, "{once}{again}"),
        }
    }
}

// What several commands take.
pub const YES_OR_NO: Kind = Kind::OneOf(&[literal("yes", "YES"), literal("no", "NO")]);
pub const KEY: Arg = positional("key", Kind::Key);
pub const ORDER: Arg = option("ORDER", "id", Kind::Text);
pub const USER: Arg = option("USER", "user", Kind::Text);
pub const PAYMENT: Arg = option("PAYMENT", "payment-id", Kind::Text);
pub const DATA: Arg = option("DATA", "text", Kind::Text);
pub const ITEM: Arg = option("ITEM", "item", Kind::Text);
pub const ID: Arg = option("ID", "id", Kind::Text);
pub const UNTIL: Arg = option("UNTIL", "time", Kind::Text);
pub const IFVERSION: Arg = option("IFVERSION", "version", Kind::Integer);
pub const OFFSET: Arg = option("OFFSET", "offset", Kind::Integer);
pub const COUNT: Arg = option("COUNT", "count", Kind::Integer);
pub const FORMAT: Arg = option(
    "FORMAT",
    "format",
    Kind::OneOf(&[literal("map", "MAP"), literal("json", "JSON")]),
);
