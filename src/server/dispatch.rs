//! Running a command for the server: the one place that replicates.

use std::cell::Cell;
use std::ffi::{CString, c_int};
use std::sync::LazyLock;

use arrayvec::ArrayVec;
use redis_module::raw;
use seq_macro::seq;

use super::api::{OK, c_string, shielded, warn};
use super::blocked::{self, Readers};
use super::context::{Context, Str};
use super::host::ServerHost;
use super::key::{Mode, ServerKey};
use super::reply::Reply;
use super::{counters, expiry};
use crate::commands::{Access, COMMANDS, Call, Command, Error, Host, Output, Quoted, Report};
use crate::sale::{EventKind, Tally};

/// A command with more arguments than this, such as a batch, allocates a list for them.
const ARGS_ON_STACK_MAX: usize = 32;

static NOTIFICATIONS: LazyLock<[CString; EventKind::ALL.len()]> =
    LazyLock::new(|| EventKind::ALL.map(|kind| c_string(format_args!("seckill.{}", kind.word()))));

/// The buffers that one command leaves to the next. A thread-local would cost a call in a library.
struct Spare(Cell<Option<Box<Report>>>);

// SAFETY: only commands use it, and the server's global lock puts those one after another.
unsafe impl Sync for Spare {}

static SPARE: Spare = Spare(Cell::new(None));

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
    // SAFETY: the server passes a context and `argc` strings that outlast the call, and `Str` is
    // laid out as the pointer that it wraps.
    let (context, args) = unsafe {
        (
            Context::new(ctx),
            std::slice::from_raw_parts(argv.cast::<Str>(), argc as usize),
        )
    };
    const TABLE: &[Command] = &COMMANDS;
    match TABLE.get(ROW) {
        Some(command) if HAS_WAITED => resume(command, context, args),
        Some(command) => dispatch(
            command,
            &ServerHost::new(context),
            args,
            Some(entry::<ROW, true>),
        ),
        None => {}
    }
    OK
}

fn resume(command: &'static Command, context: Context, args: &[Str]) {
    blocked::end_wait(context);
    // The server has not routed this second run. A sale that has moved must not look deleted.
    let is_gone = |name: &Str| ServerKey::peek(context, *name).stored().is_none();
    if context.is_in_cluster() && args.get(1).is_some_and(is_gone) {
        return Reply::new(context).fail(&Error(
            "TRYAGAIN the sale left this node during the wait".into(),
        ));
    }
    dispatch(command, &ServerHost::after_waiting(context), args, None);
}

fn dispatch(
    command: &'static Command,
    host: &ServerHost,
    args: &[Str],
    after_waiting: raw::RedisModuleCmdFunc,
) {
    let [_, name, args @ ..] = args else {
        return Reply::new(host.context).fail(&Error::wrong_arity(command.name));
    };
    shielded(|| {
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
        if run(command, host, *name, args, &mut report, after_waiting) {
            announce(command, host, *name, &report.effect.tally);
        }
        SPARE.0.set(Some(report));
    });
}

/// Gives whether the sale has changed. The key is closed afterwards.
fn run(
    command: &'static Command,
    host: &ServerHost,
    name: Str,
    args: &[&[u8]],
    report: &mut Report,
    after_waiting: raw::RedisModuleCmdFunc,
) -> bool {
    let context = host.context;
    let writes = command.access != Access::Read;
    let mut key = ServerKey::new(context, name, if writes { Mode::Write } else { Mode::Read });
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

    let mut is_sound = result.is_some();
    match result {
        Some(Ok(())) => {}
        Some(Err(error)) => {
            // Nobody reads the reply to what a primary or an AOF sent.
            if report.verbatim {
                let (key, db) = (Quoted(name.bytes()), context.db());
                warn(format_args!("key {key} in db {db}: {}", error.0));
            }
            reply.fail(&error);
        }
        None => reply.fail(&Error::new("internal error; see the server's log")),
    }
    counters::count_answers(&report.answers);

    if !writes {
        if let Some(wait_ms) = report.wait_ms.filter(|_| is_sound)
            && let Some(stored) = key.stored()
        {
            let events = stored.sale.event_count();
            let readers = stored.readers.get_or_insert_with(|| Readers::new(events));
            readers.add(context, wait_ms, after_waiting);
        }
        return false;
    }
    if report.verbatim {
        context.replicate_verbatim();
    } else if !report.effect.bytes().is_empty() {
        is_sound &= context.replicate(name, report.effect.bytes());
    } else if is_sound {
        return false;
    }
    if let Some(stored) = key.stored() {
        if !is_sound {
            warn(format_args!(
                "key {}: a write broke off or did not replicate; the sale is damaged",
                Quoted(name.bytes())
            ));
            stored.sale.mark_damaged();
        }
        stored.note_change();
        expiry::track(stored, host.now(), || (context.db(), name.bytes()));
    }
    !report.effect.tally.is_empty()
}

fn announce(command: &Command, host: &ServerHost, name: Str, tally: &Tally) {
    let context = host.context;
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
