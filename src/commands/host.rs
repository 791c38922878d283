//! What a server, or the sandbox, provides to a command.

use super::error::Error;
use crate::sale::{Sale, UnixMs};

/// What a command may ask of the server.
pub trait Host {
    fn now(&self) -> UnixMs;
    fn random(&self) -> u64;
    fn is_replica(&self) -> bool;
    fn is_out_of_memory(&self) -> bool;
    /// Whether the command comes from the primary or from the AOF, and not from a client.
    fn is_replaying(&self) -> bool;
    /// Whether the command may leave its reply for later.
    fn may_block(&self) -> bool;
}

/// The one key that a command names. Nothing looks at it before `open`.
pub trait Key {
    fn open(&mut self) -> Result<Option<&mut Sale>, Error>;
    /// Only after `open` has found nothing.
    fn create(&mut self, sale: Sale);
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Nil,
    Int(i64),
    Text(&'a [u8]),
    /// A map or a list, which writes itself.
    Nested(&'a dyn Fn(&mut dyn Sink)),
}

/// Its name has only letters, digits and underscores.
pub type Field<'a> = (&'static str, Value<'a>);

/// Where a reply goes. A list of n entries is followed by n values, none of which is a list.
pub trait Sink {
    fn nil(&mut self);
    fn int(&mut self, value: i64);
    fn text(&mut self, utf8: &[u8]);
    fn list(&mut self, len: usize);
    /// Groups of fields, as one map. It has at least one field.
    fn map(&mut self, groups: &[&[Field]]);
}

impl Value<'_> {
    pub fn write(self, sink: &mut dyn Sink) {
        match self {
            Self::Nil => sink.nil(),
            Self::Int(number) => sink.int(number),
            Self::Text(text) => sink.text(text),
            Self::Nested(write) => write(sink),
        }
    }
}
