//! A command, and one run of it: the steps that all handlers share.

use super::args::{Args, Options};
use super::durability::{Durability, Waits, check_eviction};
use super::error::Error;
use super::handlers::units;
use super::host::{Host, Key, Sink};
use super::json::Json;
use super::syntax::{Arg, FORMAT, Kind};
use super::{values, views};
use crate::sale::limits::{ARGUMENTS_MAX, SPARE_BYTES_MAX};
use crate::sale::{Answer, Change, Effect, Fault, Outcome, RuleChanges, Sale, UnixMs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Goes on at `maxmemory`, where it refuses by itself whatever would start something new.
    Write,
    /// A write that adds orders, ids or items, and so is refused at `maxmemory`.
    Grow,
    /// Comes from the primary or the AOF, and must never be turned away.
    Internal,
}

pub struct Command {
    pub name: &'static str,
    pub alias_of: Option<&'static str>,
    pub summary: &'static str,
    pub complexity: &'static str,
    pub since: &'static str,
    /// As Redis counts it: with the name, and negative for "at least".
    pub arity: i32,
    pub access: Access,
    pub is_fast: bool,
    pub args: &'static [Arg],
    pub(super) handler: fn(&mut Call, Args) -> Result<(), Error>,
}

impl Command {
    /// A command without a key opens none, so hosts let its name stand in that place.
    #[inline]
    pub fn key_index(&self) -> usize {
        matches!(self.args[0].kind, Kind::Key).into()
    }

    /// The syntax, on one line.
    pub fn usage(&self) -> String {
        let args = self.args.iter().map(|arg| format!(" {arg}"));
        self.name.to_uppercase() + &args.collect::<String>()
    }

    /// Whether its arguments are to be hidden, whatever comes of them.
    #[inline]
    pub fn may_carry_secrets(&self) -> bool {
        self.name == units::UNIT.name
    }

    pub fn flags(&self) -> String {
        let access = match self.access {
            Access::Read => "readonly",
            Access::Write => "write",
            Access::Grow => "write deny-oom",
            Access::Internal => "write deny-script",
        };
        format!("{access}{}", if self.is_fast { " fast" } else { "" })
    }

    /// The server's own ACL categories. It does not derive them from the flags.
    pub fn categories(&self) -> String {
        let access = match self.access {
            // Whoever may watch a sale is not thereby meant to see its secrets.
            Access::Read if self.name == units::REVEAL.name => "dangerous",
            Access::Read => "read",
            Access::Write | Access::Grow => "write",
            Access::Internal => "write dangerous",
        };
        format!("{access} {}", if self.is_fast { "fast" } else { "slow" })
    }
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
    pub(super) waits: Waits,
    /// Whether the reply is held if it vouches for anything.
    holds: bool,
    json: Vec<u8>,
}

impl Report {
    /// Whether a write's reply must wait until the replicas have the sale as it is.
    #[inline(always)]
    pub fn is_held(&self) -> bool {
        self.effect.vouches && self.holds
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Map,
    Json,
}

impl Format {
    #[inline(always)]
    pub fn of(options: &Options) -> Result<Option<Self>, Error> {
        options.get(&FORMAT, |name, raw| {
            values::choice(name, raw, [("MAP", Self::Map), ("JSON", Self::Json)])
        })
    }
}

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
    /// Takes the arguments after the key. Replies through the sink, or gives the error to reply with.
    #[inline]
    pub fn run(&mut self, args: &[&[u8]]) -> Result<(), Error> {
        let report = &mut *self.out.report;
        report.effect.clear();
        report.answers.clear();
        report.json.clear();
        (report.verbatim, report.wait_ms, report.waits) = (false, None, Waits::ByRule);
        if args.len() > ARGUMENTS_MAX {
            return Err(Error::too_many_arguments(args.len()));
        }
        (self.command.handler)(self, Args::new(self.command.name, self.command.args, args))
    }

    /// A write that answers in a word.
    pub(super) fn write(
        &mut self,
        decide: impl FnOnce(&mut Change) -> Result<Answer, Fault>,
    ) -> Result<(), Error> {
        self.write_order(None, |change| decide(change).map(Outcome::from))
    }

    /// A write of rules that makes the sale if it is missing.
    pub(super) fn write_or_create(
        &mut self,
        rules: &RuleChanges,
        decide: impl FnOnce(&mut Change) -> Result<Answer, Fault>,
    ) -> Result<(), Error> {
        let answer = self.change_or_create(rules, decide)?;
        self.out.answer(answer);
        Ok(())
    }

    /// The same, with the reply left to the caller.
    pub(super) fn change_or_create(
        &mut self,
        rules: &RuleChanges,
        decide: impl FnOnce(&mut Change) -> Result<Answer, Fault>,
    ) -> Result<Answer, Error> {
        self.out.report.waits = Waits::under(rules);
        if let Some(sale) = self.key.open()? {
            return Ok(decide(&mut self.out.begin(
                sale,
                self.command,
                self.host,
            )?)?);
        }
        let mut sale = Sale::default();
        let mut change = self.out.begin(&mut sale, self.command, self.host)?;
        check_eviction(self.host)?;
        let answer = decide(&mut change)?;
        if answer == Answer::Ok {
            if self.host.conditions().freezes_new_sales {
                change.freeze();
            }
            self.key.create(sale);
        }
        Ok(answer)
    }

    /// A write that can give details.
    #[inline]
    pub(super) fn write_order(
        &mut self,
        format: Option<Format>,
        decide: impl FnOnce(&mut Change) -> Result<Outcome, Fault>,
    ) -> Result<(), Error> {
        let Some(sale) = self.key.open()? else {
            return self.out.no_sale(format);
        };
        let mut change = self.out.begin(sale, self.command, self.host)?;
        let (outcome, now) = (decide(&mut change)?, change.now());
        self.out.outcome(format, &outcome, Some((sale, now)));
        Ok(())
    }

    /// A read. Of a missing key it is nil.
    pub(super) fn read(
        &mut self,
        reply: impl FnOnce(&mut Output, &Sale, UnixMs) -> Result<(), Error>,
    ) -> Result<(), Error> {
        match self.key.open()? {
            Some(sale) => reply(&mut self.out, sale, self.host.now())?,
            None => self.out.sink.nil(),
        }
        Ok(())
    }

    /// A read that gives a structure.
    pub(super) fn show(
        &mut self,
        options: &Options,
        view: impl FnOnce(&mut dyn Sink, &Sale, UnixMs),
    ) -> Result<(), Error> {
        let format = Format::of(options)?;
        self.read(|out, sale, now| {
            out.show(format, |sink| view(sink, sale, now));
            Ok(())
        })
    }
}

impl Output<'_> {
    pub(super) fn begin<'a>(
        &'a mut self,
        sale: &'a mut Sale,
        command: &Command,
        host: &'a dyn Host,
    ) -> Result<Change<'a>, Error> {
        let (change, durability) = self.begin_purchase(sale, command, host)?;
        durability.check_vouching()?;
        Ok(change)
    }

    /// Leaves it to the caller to check before it vouches for anything, since most are refusals.
    #[inline(always)]
    pub(super) fn begin_purchase<'a>(
        &'a mut self,
        sale: &'a mut Sale,
        command: &Command,
        host: &'a dyn Host,
    ) -> Result<(Change<'a>, Durability<'a>), Error> {
        // A writable replica would sell the units that its primary sells too.
        if host.is_replica() {
            return Err(Error::read_only());
        }
        let durability = Durability::check(host, self.report.waits, sale.rules())?;
        self.report.holds = durability.is_held;
        let mut change = sale.change(&mut self.report.effect, host.now(), || host.random())?;
        change.is_out_of_memory = command.access == Access::Write && host.is_out_of_memory();
        Ok((change, durability))
    }

    /// Comes before the reply.
    #[inline(always)]
    fn hold_if_it_vouches(&mut self) {
        if self.report.is_held() {
            self.sink.hold();
        }
    }

    #[inline(always)]
    pub(super) fn answer(&mut self, answer: Answer) {
        self.report.answers.push(answer);
        self.hold_if_it_vouches();
        self.sink.text(answer.word().as_bytes());
    }

    pub(super) fn no_sale(&mut self, format: Option<Format>) -> Result<(), Error> {
        self.outcome(format, &Answer::NoSale.into(), None);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn outcome(
        &mut self,
        format: Option<Format>,
        outcome: &Outcome,
        sale: Option<(&Sale, UnixMs)>,
    ) {
        if format.is_none() {
            return self.answer(outcome.answer);
        }
        self.report.answers.push(outcome.answer);
        self.show(format, |sink| views::outcome(sink, outcome, sale));
    }

    /// As a map, unless JSON is asked for.
    pub(super) fn show(&mut self, format: Option<Format>, view: impl FnOnce(&mut dyn Sink)) {
        self.hold_if_it_vouches();
        if format != Some(Format::Json) {
            return view(self.sink);
        }
        view(&mut Json::new(&mut self.report.json));
        self.sink.text(&self.report.json);
        self.report.json.clear();
        self.report.json.shrink_to(SPARE_BYTES_MAX);
    }
}
