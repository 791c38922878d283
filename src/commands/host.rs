//! What a server, or the sandbox, provides to a command.

use super::error::Error;
use crate::sale::{Sale, UnixMs};

/// How the server stands, as far as that decides whether an answer can be final.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conditions {
    /// Whether answers wait for replicas: some are needed, or some keep up.
    pub awaits_replicas: bool,
    pub replicas_in_step: u16,
    pub replicas_needed: u16,
    /// Whether a new sale may be one that was lost.
    pub freezes_new_sales: bool,
    /// Whether replaying the AOF would drop what `MULTI` or a script writes to a sale.
    pub drops_transactions: bool,
    pub lacks_state_file: bool,
}

impl Conditions {
    /// A server by itself, with nothing amiss.
    pub const NONE: Self = Self {
        awaits_replicas: false,
        replicas_in_step: 0,
        replicas_needed: 0,
        freezes_new_sales: false,
        drops_transactions: false,
        lacks_state_file: false,
    };

    #[inline]
    pub fn lacks_replicas(self) -> bool {
        self.awaits_replicas && self.replicas_in_step < self.replicas_needed
    }
}

/// What a command may ask of the server.
pub trait Host {
    fn now(&self) -> UnixMs;
    fn random(&self) -> u64;
    fn is_replica(&self) -> bool;
    fn is_out_of_memory(&self) -> bool;
    fn conditions(&self) -> Conditions;
    /// Whether the server's settings let it evict the command's key.
    fn may_evict(&self) -> bool;
    /// Whether the user has the right to write. Asking can cost as much as a refusal does.
    fn may_write(&self) -> bool;
    /// Whether the command is part of a `MULTI` or a script.
    fn is_in_transaction(&self) -> bool;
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
    /// How many of the open sale's events no failover can take back, if there are more.
    fn acknowledged_events(&mut self) -> Option<u64>;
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
    /// Comes first, if the reply must not leave before the replicas have the sale as it is now.
    fn hold(&mut self) {}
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
