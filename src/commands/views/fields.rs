//! Making fields and lists.

use crate::commands::host::{Sink, Value};
use crate::sale::{Answer, Data, Name, Number, State, UnixMs};

macro_rules! values_from {
    ($($type:ty: $value:ident => $make:expr;)*) => {
        $(impl<'a> From<$type> for Value<'a> {
            fn from($value: $type) -> Self {
                $make
            }
        })*
    };
}

values_from! {
    i64: number => Self::Int(number);
    u64: number => Self::Int(number.cast_signed());
    u32: number => Self::Int(number.into());
    u16: number => Self::Int(number.into());
    u8: number => Self::Int(number.into());
    usize: count => Self::Int(count as i64);
    bool: flag => Self::Int(flag.into());
    UnixMs: time => time.0.into();
    Number: number => number.0.into();
    &'a str: text => Self::Text(text.as_bytes());
    Name<'a>: name => Self::Text(name.bytes());
    Data<'a>: data => Self::Text(data.bytes());
    Answer: answer => answer.word().into();
    State: state => state.word().into();
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, Into::into)
    }
}

/// An array of fields, from `name: value` pairs.
macro_rules! fields {
    ($($name:literal: $value:expr),* $(,)?) => {
        [$(($name, $crate::commands::host::Value::from($value))),*]
    };
}
pub(super) use fields;

pub fn list<T>(
    sink: &mut dyn Sink,
    entries: impl Iterator<Item = T> + Clone,
    view: impl Fn(&mut dyn Sink, T),
) {
    sink.list(entries.clone().count());
    entries.for_each(|entry| view(sink, entry));
}

pub fn name_bytes(name: Option<Name>) -> usize {
    name.map_or(0, |name| name.bytes().len())
}
