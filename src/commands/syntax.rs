//! The shapes that arguments take. The parser, `COMMAND DOCS` and `commands.json` all read these.

/// What an option means. `Item` and `Line` are both spelled `ITEM`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Order,
    User,
    Qty,
    Line,
    Data,
    Until,
    Confirmed,
    Late,
    Format,
    Item,
    Id,
    Nx,
    IfVersion,
    Limit,
    Start,
    End,
    Paused,
    Hold,
    Rebuy,
    Offset,
    Count,
}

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
    /// Whether it may come again, token and all.
    pub multiple: bool,
    pub(super) word: Option<Word>,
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
        word: None,
    }
}

const fn literal(name: &'static str, token: &'static str) -> Arg {
    Arg {
        token: Some(token),
        ..positional(name, Kind::Flag)
    }
}

const fn option(word: Word, token: &'static str, name: &'static str, kind: Kind) -> Arg {
    Arg {
        token: Some(token),
        word: Some(word),
        ..positional(name, kind).optional()
    }
}

impl Arg {
    const fn optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }

    const fn required(self) -> Self {
        Self {
            optional: false,
            ..self
        }
    }
}

const YES_OR_NO: Kind = Kind::OneOf(&[literal("yes", "YES"), literal("no", "NO")]);

pub const KEY: Arg = positional("key", Kind::Key);
pub const ORDER: Arg = option(Word::Order, "ORDER", "id", Kind::Text);
pub const USER: Arg = option(Word::User, "USER", "user", Kind::Text);
pub const DATA: Arg = option(Word::Data, "DATA", "text", Kind::Text);
pub const LATE: Arg = option(Word::Late, "LATE", "late", Kind::Flag);
pub const ITEM: Arg = option(Word::Item, "ITEM", "item", Kind::Text);
pub const ID: Arg = option(Word::Id, "ID", "id", Kind::Text);
pub const IFVERSION: Arg = option(Word::IfVersion, "IFVERSION", "version", Kind::Integer);
pub const LIMIT: Arg = option(Word::Limit, "LIMIT", "limit", Kind::Text);
pub const START: Arg = option(Word::Start, "START", "start-time", Kind::Text);
pub const END: Arg = option(Word::End, "END", "end-time", Kind::Text);
pub const PAUSED: Arg = option(Word::Paused, "PAUSED", "paused", YES_OR_NO);
pub const HOLD: Arg = option(Word::Hold, "HOLD", "duration", Kind::Text);
pub const REBUY: Arg = option(Word::Rebuy, "REBUY", "rebuy", YES_OR_NO);
pub const OFFSET: Arg = option(Word::Offset, "OFFSET", "offset", Kind::Integer);
pub const COUNT: Arg = option(Word::Count, "COUNT", "count", Kind::Integer);
pub const FORMAT: Arg = option(
    Word::Format,
    "FORMAT",
    "format",
    Kind::OneOf(&[literal("map", "MAP"), literal("json", "JSON")]),
);

const QTY: Arg = option(Word::Qty, "QTY", "quantity", Kind::Integer).required();
const LINE_PARTS: Kind = Kind::Block(&[
    positional("item", Kind::Text),
    positional("quantity", Kind::Integer),
]);
const LINE: Arg = Arg {
    multiple: true,
    ..option(Word::Line, "ITEM", "line", LINE_PARTS).required()
};
pub const BASKET: Arg = positional("basket", Kind::OneOf(&[QTY, LINE])).optional();

const NX: Arg = option(Word::Nx, "NX", "nx", Kind::Flag).required();
pub const GUARD: Arg = positional("condition", Kind::OneOf(&[NX, IFVERSION.required()])).optional();

const UNTIL: Arg = option(Word::Until, "UNTIL", "time", Kind::Text).required();
const CONFIRMED: Arg = option(Word::Confirmed, "CONFIRMED", "confirmed", Kind::Flag).required();
pub const TERMS: Arg = positional("terms", Kind::OneOf(&[UNTIL, CONFIRMED]));
