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

/// Where a reply goes. A map of n fields is followed by n names and values, in turn.
pub trait Sink {
    fn nil(&mut self);
    fn int(&mut self, value: i64);
    fn text(&mut self, utf8: &[u8]);
    fn list(&mut self, len: usize);
    fn map(&mut self, len: usize);
}
