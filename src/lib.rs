//! A Redis module for flash sales.
//!
//! - `sale`: the rules and their storage. Pure.
//! - `commands`: the command table, parsing and replies.
//! - `server`: everything that touches Redis, and all the `unsafe`.

mod commands;
mod sale;
mod sandbox;
#[allow(unsafe_code)]
mod server;

pub use commands::{Conditions, manifest};
pub use sandbox::Sandbox;
