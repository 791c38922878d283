//! Running a command for the server: the one place that replicates.

use std::cell::RefCell;
use std::ffi::{CString, c_int};

use lazy_static::lazy_static;
use redis_module::raw;

use super::context::{Context, Str, c_string, warn};
use super::key::{Mode, ServerKey};
use super::{OK, info, shielded, timer};
use crate::commands::{Access, COMMANDS, Call, Command, Error, Output, Quoted, Report};
use crate::sale::{EventKind, Tally};

thread_local! {
 static REPORT: RefCell<Report> = RefCell::default();
}

lazy_static! {
    static ref NOTIFICATIONS: [CString; EventKind::ALL.len()] =
        EventKind::ALL.map(|kind| c_string(format_args!("seckill.{}", kind.word())));
}

type Entry = unsafe extern "C" fn(
    *mut raw::RedisModuleCtx,
    *mut *mut raw::RedisModuleString,
    c_int,
) -> c_int;

macro_rules! entries {
    ($($index:literal)*) => { [$(entry::<$index>),*] };
}

/// The server passes a handler nothing that tells which command it is, so each has its own.
pub const ENTRIES: [Entry; COMMANDS.len()] = entries!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17);

unsafe extern "C" fn entry<const INDEX: usize>(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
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
    dispatch(&COMMANDS[INDEX], context, args);
    OK
}

fn dispatch(command: &'static Command, context: Context, args: &[Str]) {
    let [_, name, args @ ..] = args else {
        return context.reply_error(&Error::wrong_arity(command.name));
    };
    shielded(|| {
        // Opening a key can expire it, and another module may answer that with a command of ours.
        let tally = REPORT.with(|report| match report.try_borrow_mut() {
            Ok(mut report) => run(command, context, *name, args, &mut report),
            Err(_) => run(command, context, *name, args, &mut Report::default()),
        });
        if !tally.is_empty() {
            announce(command, context, *name, &tally);
        }
    });
}

fn run(
    command: &'static Command,
    context: Context,
    name: Str,
    args: &[Str],
    report: &mut Report,
) -> Tally {
    let writes = command.access != Access::Read;
    let mut key = ServerKey::new(context, name, if writes { Mode::Write } else { Mode::Read });
    let out = Output {
        sink: &mut { context },
        report,
    };
    let mut call = Call {
        command,
        host: &context,
        key: &mut key,
        out,
    };
    let result = shielded(|| call.run(&mut args.iter().map(|arg| arg.bytes())));

    let mut is_sound = result.is_some();
    if let Err(error) =
        result.unwrap_or_else(|| Err(Error::new("internal error; see the server's log")))
    {
        if report.verbatim {
            warn(format_args!(
                "key {} in db {}: {}",
                Quoted(name.bytes()),
                context.db(),
                error.0
            ));
        }
        context.reply_error(&error);
    }
    if let Some(answer) = report.answer {
        info::count_answer(answer);
    }

    if report.verbatim {
        context.replicate_verbatim();
    } else if !report.effect.bytes().is_empty() {
        is_sound &= context.replicate(name, report.effect.bytes());
    } else if is_sound || !writes {
        return Tally::default();
    }
    if let Some(stored) = key.stored() {
        if !is_sound {
            warn(format_args!(
                "key {}: a write broke off or did not replicate; the sale is damaged",
                Quoted(name.bytes())
            ));
            stored.sale.mark_damaged();
        }
        stored.recount();
    }
    if let deadline @ Some(_) = key.earlier_deadline() {
        timer::remind(context.db(), name.bytes(), deadline);
    }
    report.effect.tally
}

fn announce(command: &Command, context: Context, name: Str, tally: &Tally) {
    context.signal_modified(name);
    // Replaying an AOF is no news.
    if command.access == Access::Internal && context.is_loading() {
        return;
    }
    info::count_events(tally);
    if context.notifications_are_on() {
        tally
            .iter()
            .for_each(|(kind, _)| context.notify(&NOTIFICATIONS[kind.index()], name));
    }
}
