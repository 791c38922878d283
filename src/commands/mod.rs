//! From a command's arguments to its reply, against any host: a server or the sandbox.
//!
//! A handler parses everything, opens the key, reads the clock once, lets the sale decide and
//! replies. The host then replicates what the [`Report`] says.

mod args;
mod call;
mod durability;
mod error;
mod handlers;
mod host;
mod json;
mod manifest;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod values;
mod views;

pub use call::{Access, Call, Command, Output, Report};
pub use error::{Error, Quoted};
pub use host::{Conditions, Field, Host, Key, Sink};
pub use json::Json;
pub use manifest::manifest;
pub use syntax::{Arg, Kind};
pub use table::{APPLY, COMMANDS, LOAD, SWEEP};
