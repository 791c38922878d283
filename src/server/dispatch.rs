//! Running a command for the server: the one place that replicates.

use std::ffi::{CString, c_int};
use std::sync::LazyLock;

use arrayvec::ArrayVec;
use redis_module::raw;
use seq_macro::seq;

use super::api::{Global, OK, c_string, shielded, warn};
use super::blocked::{self, Readers};
use super::context::{Context, Str};
use super::host::ServerHost;
use super::key::{Mode, ServerKey};
use super::reply::{Recording, Reply};
use super::stored::Stored;
use super::{counters, expiry, replicas, restart, rights};
use crate::commands::{Access, COMMANDS, Call, Command, Error, Host, Output, Quoted, Report, Sink};
use crate::sale::{EventKind, Tally};

/// A command with more arguments than this, such as a batch, allocates a list for them.
const ARGS_ON_STACK_MAX: usize = 32;

static NOTIFICATIONS: LazyLock<[CString; EventKind::ALL.len()]> =
    LazyLock::new(|| EventKind::ALL.map(|kind| c_string(format_args!("seckill.{}", kind.word()))));

/// The buffers that one command leaves to the next.
static SPARE: Global<Option<Box<Report>>> = Global::new(None);

type Argv = *mut *mut raw::RedisModuleString;
type Entry = unsafe extern "C" fn(*mut raw::RedisModuleCtx, Argv, c_int) -> c_int;

/// The server passes a handler nothing that tells which command it is, so each row of the table has
/// an entry point of its own. Those past the table's end are never registered.
pub const ENTRIES: [Entry; 64] = seq!(ROW in 0..64 { [#(entry::<ROW, false>,)*] });
const _: () = assert!(COMMANDS.len() <= ENTRIES.len());

/// Called for a new command, and once more, with the same arguments, if it has waited.
unsafe extern "C" fn entry<const ROW: usize, const HAS_WAITED: bool>(
    ctx: *mut raw::RedisModuleCtx,
    argv: Argv,
    argc: c_int,
) -> c_int {
    // SAFETY: the server passes a context and `argc` strings that outlast the call.
    let (context, args) = unsafe { (Context::new(ctx), Str::all(argv, argc)) };
    const TABLE: &[Command] = &COMMANDS;
    let Some(command) = TABLE.get(ROW) else {
        return OK;
    };
    match args.get(command.key_index()..) {
        Some([key, args @ ..]) => {
            let host = &ServerHost::new(context, *key, HAS_WAITED);
            if command.may_carry_secrets() {
                context.redact(args.len());
            }
            match HAS_WAITED {
                true => resume(command, host, args),
                false => dispatch(command, host, args, Some(entry::<ROW, true>)),
            }
        }
        _ => Reply::new(context).fail(&Error::wrong_arity(command.name)),
    }
    OK
}

fn resume(command: &'static Command, host: &ServerHost, args: &[Str]) {
    let context = host.context;
    blocked::end_wait(context);
    // The server has not routed this second run. A sale that has moved must not look deleted.
    if context.is_in_cluster() && ServerKey::peek(context, host.key).stored().is_none() {
        return Reply::new(context).fail(&Error(
            "TRYAGAIN the sale left this node during the wait".into(),
        ));
    }
    dispatch(command, host, args, None);
}

fn dispatch(
    command: &'static Command,
    host: &ServerHost,
    args: &[Str],
    after_waiting: raw::RedisModuleCmdFunc,
) {
    shielded(|| {
        if let Err(error) = rights::check_alias(command, host.context, host.key) {
            return Reply::new(host.context).fail(&error);
        }
        let (mut few, many): (ArrayVec<_, ARGS_ON_STACK_MAX>, Vec<_>);
        let bytes = args.iter().map(|arg| arg.bytes());
        let args: &[&[u8]] = if args.len() <= ARGS_ON_STACK_MAX {
            few = ArrayVec::new();
            few.extend(bytes);
            &few
        } else {
            many = bytes.collect();
            &many
        };

        // None is spare if this command runs inside another of ours: another module may answer a
        // notification that way.
        let mut report = SPARE.0.take().unwrap_or_default();
        if run(command, host, args, &mut report, after_waiting) {
            announce(command, host, &report.effect.tally);
        }
        SPARE.0.set(Some(report));
    });
}

/// Gives whether the sale has changed. The key is closed afterwards.
fn run(
    command: &'static Command,
    host: &ServerHost,
    args: &[&[u8]],
    report: &mut Report,
    after_waiting: raw::RedisModuleCmdFunc,
) -> bool {
    let context = host.context;
    let writes = command.access != Access::Read;
    let mut key = ServerKey::new(
        context,
        host.key,
        if writes { Mode::Write } else { Mode::Read },
    );
    let mut reply = Reply::new(context);
    let mut call = Call {
        command,
        host,
        key: &mut key,
        out: Output {
            sink: &mut reply,
            report,
        },
    };
    let result = shielded(|| call.run(args));

    let is_sound = result.is_some();
    let has_failed = !matches!(result, Some(Ok(())));
    if has_failed {
        fail(host, report, &mut reply, result.and_then(Result::err));
    }
    counters::count_answers(&report.answers);

    let has_secrets = |stored: &mut Stored| stored.sale.items().have_secrets();
    if report.verbatim && (has_failed || key.stored().is_some_and(has_secrets)) {
        context.redact(args.len());
    }
    if report.verbatim && is_lost_on_replica(host, &mut key, has_failed) {
        if let Some(stored) = key.stored() {
            stored.sale.mark_damaged();
            stored.note_change();
        }
        replicas::stop_following();
        return false;
    }
    if writes && (report.verbatim || !report.effect.bytes().is_empty() || !is_sound) {
        publish(host, &mut key, report, is_sound);
    } else if let Some(wait_ms) = report.wait_ms.filter(|_| is_sound)
        && let Some(stored) = key.stored()
    {
        let events = stored.sale.event_count();
        let readers = stored.readers.get_or_insert_with(|| Readers::new(events));
        if let Err(error) = readers.add(context, wait_ms, after_waiting) {
            reply.fail(&error);
        }
    }
    if let Some(recording) = reply.into_recording() {
        match key.stored().and_then(|stored| stored.marks.awaited()) {
            Some(round) => replicas::hold(context, round, recording),
            None => recording.send(context),
        }
    }
    !report.effect.tally.is_empty()
}

/// There is no error if the command broke off.
#[cold]
fn fail(host: &ServerHost, report: &Report, reply: &mut Reply, error: Option<Error>) {
    let error = error.unwrap_or_else(|| Error::new("internal error; see the server's log"));
    // Nobody reads the reply to what a primary or an AOF sent. On an error, a replica would log the
    // last bytes that it was sent, which may be secrets.
    if report.verbatim {
        let (key, db) = (Quoted(host.key.bytes()), host.context.db());
        warn(format_args!("key {key} in db {db}: {}", error.0));
        return reply.nil();
    }
    counters::NOREPLICAS.add(error.0.starts_with("NOREPLICAS").into());
    // A deposed primary would call its successor's events lost.
    if error.0.starts_with("DIVERGED")
        && host.may_block()
        && let Some(round) = replicas::fresh_round()
    {
        return replicas::hold(host.context, round, Recording::of_error(&error));
    }
    reply.fail(&error);
}

/// Replicates a write, and brings all that this server keeps about the sale up to date.
#[inline(always)]
fn publish(host: &ServerHost, key: &mut ServerKey, report: &Report, mut is_sound: bool) {
    let (context, name) = (host.context, host.key);
    if report.verbatim {
        context.replicate_verbatim();
    } else if !report.effect.bytes().is_empty() {
        is_sound &= context.replicate(name, report.effect.bytes());
    }
    let Some(stored) = key.stored() else {
        return;
    };
    if !is_sound {
        warn(format_args!(
            "key {}: a write broke off or did not replicate; the sale is damaged",
            Quoted(name.bytes())
        ));
        stored.sale.mark_damaged();
    }
    if !report.effect.tally.is_empty() || report.verbatim || !is_sound {
        stored.note_change();
    }
    expiry::track(stored, host.now(), || (context.db(), name.bytes()));
    if key.is_new {
        restart::note_sale();
    }
}

/// Whether a replica has just been sent a change that it could not apply.
#[inline]
fn is_lost_on_replica(host: &ServerHost, key: &mut ServerKey, has_failed: bool) -> bool {
    let is_damaged = |stored: &mut Stored| stored.sale.is_damaged_for_good();
    (has_failed || key.stored().is_some_and(is_damaged)) && host.is_replica() && !host.is_loading()
}

fn announce(command: &Command, host: &ServerHost, tally: &Tally) {
    let (context, name) = (host.context, host.key);
    context.signal_modified(name);
    // Replaying an AOF is no news.
    if command.access == Access::Internal && host.is_loading() {
        return;
    }
    counters::count_events(tally);
    if context.notifications_are_on() {
        tally
            .iter()
            .for_each(|(kind, _)| context.notify(&NOTIFICATIONS[kind.index()], name));
    }
}
