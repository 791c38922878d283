//! From a command's arguments to its reply, against any host: a server or the sandbox.
//!
//! A handler parses everything, opens the key, reads the clock once, lets the sale decide and
//! replies. The host then replicates what the [`Report`] says.

mod error;
mod internal;
mod json;
mod manifest;
mod options;
mod ordering;
mod reading;
mod stocking;
mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod values;
mod views;

pub use error::{Error, Quoted};
pub use json::Json;
pub use manifest::manifest;
pub use syntax::{Arg, Kind};
pub use table::{APPLY, Access, COMMANDS, Command, LOAD, SWEEP};

use crate::sale::{Answer, Change, Effect, Sale, UnixMs};
use options::Format;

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

/// What a command leaves for its host. Kept between commands, so that its buffers are reused.
#[derive(Debug, Default)]
pub struct Report {
    /// To replicate as `SECKILL.APPLY key effect`, after an error too, unless it is empty.
    pub effect: Effect,
    /// Whether to replicate the command as it came.
    pub verbatim: bool,
    pub answers: Vec<Answer>,
    /// Nothing was replied: run the command again at the next event, or after this long.
    pub wait_ms: Option<u64>,
    json: Vec<u8>,
}

/// The arguments that follow the key.
pub type Args<'a, 'b> = &'b mut dyn Iterator<Item = &'a [u8]>;

/// One command in progress.
pub struct Call<'a> {
    pub command: &'static Command,
    pub host: &'a dyn Host,
    pub key: &'a mut dyn Key,
    pub out: Output<'a>,
}

pub struct Output<'a> {
    pub sink: &'a mut dyn Sink,
    pub report: &'a mut Report,
}

impl Call<'_> {
    /// Replies through the sink, or gives the error to reply with.
    pub fn run(&mut self, args: &[&[u8]]) -> Result<(), Error> {
        let report = &mut *self.out.report;
        report.effect.clear();
        report.answers.clear();
        (report.verbatim, report.wait_ms) = (false, None);
        (self.command.handler)(self, &mut args.iter().copied())
    }
}

fn begin<'a>(
    sale: &'a mut Sale,
    host: &dyn Host,
    report: &'a mut Report,
) -> Result<Change<'a>, Error> {
    // A writable replica would sell the units that its primary sells too.
    if host.is_replica() {
        return Err(Error::read_only());
    }
    Ok(sale.change(&mut report.effect, host.now(), || host.random())?)
}

impl Output<'_> {
    fn answer(&mut self, answer: Answer) {
        self.report.answers.push(answer);
        self.sink.text(answer.word().as_bytes());
    }

    fn show(&mut self, format: Format, view: impl FnOnce(&mut dyn Sink)) {
        match format {
            Format::Map => view(self.sink),
            Format::Json => {
                self.report.json.clear();
                view(&mut Json::new(&mut self.report.json));
                self.sink.text(&self.report.json);
            }
        }
    }
}
