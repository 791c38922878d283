//! What a primary tells its replicas, for the day that one of them takes over:
//!
//! ```text
//! SECKILL.PRIMARY replicas-needed flags
//! ```

use std::ffi::{CStr, c_int};

use redis_module::raw;

use super::watch;
use crate::commands::Error;
use crate::server::api::{Global, OK, c_string, shielded};
use crate::server::context::{Context, Str};
use crate::server::query::query;
use crate::server::reply::Reply;
use crate::server::{conditions, restart};

const PRIMARY: &CStr = c"seckill.primary";

const FREEZES_NEW_SALES: u16 = 1;
/// Whoever reads this has all that was answered so far, and later answers will wait for it.
const COUNTS_ALL_REPLICAS: u16 = 2;

type Notice = (u16, u16);

pub(super) static COUNTS_ALL: Global<bool> = Global::new(false);
/// What the replicas know.
static SENT: Global<Option<Notice>> = Global::new(None);

fn current() -> Notice {
    let conditions = conditions::get();
    let flags = u16::from(conditions.freezes_new_sales) * FREEZES_NEW_SALES
        + u16::from(COUNTS_ALL.0.get()) * COUNTS_ALL_REPLICAS;
    (conditions.replicas_needed, flags)
}

pub(super) fn is_due() -> bool {
    !conditions::is_replica() && SENT.0.get() != Some(current())
}

pub(super) fn repeat() {
    SENT.0.set(None);
}

/// Gives whether it has replicated something.
pub(super) fn send_if_due(context: Context, has_replicas: bool) -> bool {
    let notice @ (needed, flags) = current();
    let sends = SENT.0.replace(Some(notice)) != Some(notice) && has_replicas;
    if sends {
        context.tell_replicas(PRIMARY, [&c_string(needed), &c_string(flags)]);
    }
    sends
}

pub fn register(context: Context) -> Result<(), String> {
    query(context, &["ROLE"], |_| Some(()))
        .ok_or("it needs the command ROLE, under that name, to see the replicas")?;
    let (name, flags) = (PRIMARY.as_ptr(), c"deny-script".as_ptr());
    // SAFETY: the context is the loading one, and the command has no keys.
    let status = unsafe {
        api!(RedisModule_CreateCommand)(context.raw(), name, Some(receive), flags, 0, 0, 0)
    };
    (status == OK)
        .then_some(())
        .ok_or_else(|| "the server refuses the command seckill.primary".into())
}

unsafe extern "C" fn receive(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the server passes a context and `argc` strings that outlast the call.
    let (context, args) = unsafe { (Context::new(ctx), Str::all(argv, argc)) };
    shielded(|| {
        if !context.has_any_flag(raw::REDISMODULE_CTX_FLAGS_REPLICATED) {
            let error = Error::new("SECKILL.PRIMARY is internal: only a primary may send it");
            return Reply::new(context).fail(&error);
        }
        // A later release may add arguments. Nobody reads the reply.
        let number = |at: usize| {
            str::from_utf8(args.get(at)?.bytes())
                .ok()?
                .parse::<u16>()
                .ok()
        };
        if let (Some(needed), Some(flags), true) =
            (number(1), number(2), context.has_replica_role())
        {
            watch::start(needed.saturating_sub(1));
            conditions::update(|it| it.freezes_new_sales = flags & FREEZES_NEW_SALES != 0);
            restart::note_counted(flags & COUNTS_ALL_REPLICAS != 0);
        }
    });
    OK
}
