//! The records of format 1. The log in memory, effects and snapshots all hold these same bytes.
//!
//! ```text
//! epoch    0x01  id:8
//! rules    0x02  at:time version:varint gate hold_ms:varint rebuy:1
//! item     0x03  at:time version:varint name:bytes total:varint delta:8 id:bytes gate
//! voided   0x04  at:time id:bytes
//! moved    0x05  at:time number:varint (from << 4 | to):1
//! placed   0x80 | flags  at:time [deadline:time] user:bytes [id:bytes] [lines:bytes] [data:bytes]
//!
//! gate     limit:varint start:varint end:varint paused:1
//! ```
//!
//! In `rules` and `item`, zero and empty stand for none. An epoch is the one record that is no event.

use super::wire::{Reader, Writer};
use super::{Data, Gate, Lines, Name, Number, Placed, Rules, State, UnixMs};

const EPOCH: u8 = 0x01;
const RULES: u8 = 0x02;
const ITEM: u8 = 0x03;
const VOIDED: u8 = 0x04;
const MOVED: u8 = 0x05;
const PLACED: u8 = 0x80;

const HAS_DEADLINE: u8 = 0x01;
const HAS_ID: u8 = 0x02;
const HAS_LINES: u8 = 0x04;
const HAS_DATA: u8 = 0x08;
const IMPORTED: u8 = 0x10;
const PLACED_MAX: u8 = PLACED | 0x1f;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Epoch(u64),
    Rules(RulesSet),
    Item(ItemSet<'a>),
    Voided { at: UnixMs, id: Name<'a> },
    Moved(Moved),
    Placed(Placed<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RulesSet {
    pub at: UnixMs,
    pub version: u64,
    pub rules: Rules,
}

/// An item, in full, just after it was created or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ItemSet<'a> {
    pub at: UnixMs,
    pub version: u64,
    pub name: Option<Name<'a>>,
    pub total: u64,
    pub delta: i64,
    pub restock_id: Option<Name<'a>>,
    pub gate: Gate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moved {
    pub at: UnixMs,
    pub number: Number,
    pub from: State,
    pub to: State,
}

impl<'a> Record<'a> {
    pub fn write(&self, out: &mut Writer) {
        match self {
            Self::Epoch(id) => {
                out.byte(EPOCH);
                out.fixed(*id);
            }
            Self::Rules(set) => {
                out.byte(RULES);
                out.time(set.at);
                out.varint(set.version);
                write_gate(&set.rules.gate, out);
                out.varint(set.rules.hold_ms.unwrap_or(0));
                out.byte(set.rules.rebuy.into());
            }
            Self::Item(set) => {
                out.byte(ITEM);
                out.time(set.at);
                out.varint(set.version);
                out.bytes(set.name.map_or(&[], Name::bytes));
                out.varint(set.total);
                out.fixed(set.delta.cast_unsigned());
                out.bytes(set.restock_id.map_or(&[], Name::bytes));
                write_gate(&set.gate, out);
            }
            Self::Voided { at, id } => {
                out.byte(VOIDED);
                out.time(*at);
                out.bytes(id.bytes());
            }
            Self::Moved(moved) => {
                out.byte(MOVED);
                out.time(moved.at);
                out.varint(moved.number.get().into());
                out.byte((moved.from as u8) << 4 | moved.to as u8);
            }
            Self::Placed(placed) => write_placed(placed, out),
        }
    }

    /// Reads the shape only. Whether the values make sense is for `replay` to say.
    pub fn read(input: &mut Reader<'a>) -> Option<Self> {
        Some(match input.byte()? {
            EPOCH => Self::Epoch(input.fixed()?),
            RULES => Self::Rules(RulesSet {
                at: input.time()?,
                version: input.varint()?,
                rules: Rules {
                    gate: read_gate(input)?,
                    hold_ms: unless_zero(input.varint()?),
                    rebuy: input.flag()?,
                },
            }),
            ITEM => Self::Item(ItemSet {
                at: input.time()?,
                version: input.varint()?,
                name: unless_empty(input.bytes()?),
                total: input.varint()?,
                delta: input.fixed()?.cast_signed(),
                restock_id: unless_empty(input.bytes()?),
                gate: read_gate(input)?,
            }),
            VOIDED => Self::Voided {
                at: input.time()?,
                id: Name(input.bytes()?),
            },
            MOVED => {
                let (at, number, states) = (input.time()?, input.varint32()?, input.byte()?);
                let state = |bits: u8| State::ALL.get(usize::from(bits)).copied();
                let (from, to) = (state(states >> 4)?, state(states & 0x0f)?);
                Self::Moved(Moved {
                    at,
                    number: Number::new(number)?,
                    from,
                    to,
                })
            }
            tag @ PLACED..=PLACED_MAX => Self::Placed(read_placed(tag, input)?),
            _ => return None,
        })
    }
}

fn write_placed(placed: &Placed, out: &mut Writer) {
    let lines = (!matches!(placed.lines, Lines::SINGLE)).then_some(placed.lines.0);
    let flag = |flag: u8, present: bool| if present { flag } else { 0 };
    out.byte(
        PLACED
            | flag(HAS_DEADLINE, placed.deadline.is_some())
            | flag(HAS_ID, placed.id.is_some())
            | flag(HAS_LINES, lines.is_some())
            | flag(HAS_DATA, placed.data.is_some())
            | flag(IMPORTED, placed.imported),
    );
    out.time(placed.at);
    if let Some(deadline) = placed.deadline {
        out.time(deadline);
    }
    out.bytes(placed.user.bytes());
    for field in [
        placed.id.map(Name::bytes),
        lines,
        placed.data.map(Data::bytes),
    ]
    .into_iter()
    .flatten()
    {
        out.bytes(field);
    }
}

#[inline]
pub(super) fn read_placed<'a>(tag: u8, input: &mut Reader<'a>) -> Option<Placed<'a>> {
    let has = |flag: u8| tag & flag != 0;
    Some(Placed {
        at: input.time()?,
        deadline: if has(HAS_DEADLINE) {
            Some(input.time()?)
        } else {
            None
        },
        user: Name(input.bytes()?),
        id: if has(HAS_ID) {
            Some(Name(input.bytes()?))
        } else {
            None
        },
        lines: if has(HAS_LINES) {
            Lines(input.bytes()?)
        } else {
            Lines::SINGLE
        },
        data: if has(HAS_DATA) {
            Some(Data(input.bytes()?))
        } else {
            None
        },
        imported: has(IMPORTED),
    })
}

fn write_gate(gate: &Gate, out: &mut Writer) {
    out.varint(gate.limit.unwrap_or(0));
    out.varint(gate.start.map_or(0, |time| time.0));
    out.varint(gate.end.map_or(0, |time| time.0));
    out.byte(gate.paused.into());
}

fn read_gate(input: &mut Reader) -> Option<Gate> {
    Some(Gate {
        limit: unless_zero(input.varint()?),
        start: unless_zero(input.varint()?).map(UnixMs),
        end: unless_zero(input.varint()?).map(UnixMs),
        paused: input.flag()?,
    })
}

fn unless_zero(value: u64) -> Option<u64> {
    (value != 0).then_some(value)
}

fn unless_empty(bytes: &[u8]) -> Option<Name<'_>> {
    (!bytes.is_empty()).then_some(Name(bytes))
}
