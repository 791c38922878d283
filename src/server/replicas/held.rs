//! The clients whose replies wait for a round.
//!
//! A client that leaves needs no care: the server keeps its handle until the round has ended.

use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use redis_module::raw;

use super::tracker::Round;
use crate::commands::Error;
use crate::server::api::{Global, OK, lock, shielded};
use crate::server::blocked::Readers;
use crate::server::context::{Context, Str};
use crate::server::counters;
use crate::server::query::query;
use crate::server::reply::{Recording, Reply};

const WAIT_MAX: Duration = Duration::from_secs(2);
/// How often the server is woken while replies wait. Under `io-threads` a replica's answer does not
/// wake it, and would lie unread until the next cron.
const TICK_MS: i64 = 1;

struct Client {
    handle: NonNull<raw::RedisModuleBlockedClient>,
    id: u64,
    reply: Box<Recording>,
}

// SAFETY: the handle is only passed back to the server, under its lock.
unsafe impl Send for Client {}

enum Waiter {
    Client(Client),
    /// Dropping them lets them read.
    Readers(#[expect(dead_code)] Readers),
}

struct Wait {
    round: Round,
    until: Instant,
    waiter: Waiter,
}

static WAITS: Mutex<VecDeque<Wait>> = Mutex::new(VecDeque::new());
static IS_TICKING: Global<bool> = Global::new(false);
/// The address of the command filter, while it is registered.
static FILTER: Global<usize> = Global::new(0);
/// The reply of the client that `CLIENT UNBLOCK` is about to release.
static FORCED: Global<Option<Box<Recording>>> = Global::new(None);

/// Blocks the running command's client.
pub fn hold(context: Context, round: Round, reply: Box<Recording>) {
    // SAFETY: the context is a command's. The handle lives until `release` gives it back.
    let (handle, id) = unsafe {
        let (ctx, block) = (context.raw(), api!(RedisModule_BlockClient));
        let handle = block(ctx, Some(on_release), Some(on_force), Some(free_reply), 0);
        (handle, api!(RedisModule_GetClientId)(ctx))
    };
    match NonNull::new(handle) {
        Some(handle) => wait(round, Waiter::Client(Client { handle, id, reply })),
        // Valkey blocks no subscriber.
        None => answer_unsure(context, " on a connection that has not subscribed"),
    }
}

/// Keeps the readers of a sale blocked until its new events are acknowledged.
pub fn defer(round: Round, readers: Readers) {
    wait(round, Waiter::Readers(readers));
}

fn wait(round: Round, waiter: Waiter) {
    let until = Instant::now() + WAIT_MAX;
    lock(&WAITS).push_back(Wait {
        round,
        until,
        waiter,
    });
    tick();
}

pub fn count() -> usize {
    let is_reply = |wait: &&Wait| matches!(wait.waiter, Waiter::Client(_));
    lock(&WAITS).iter().filter(is_reply).count()
}

pub(super) fn is_empty() -> bool {
    lock(&WAITS).is_empty()
}

/// Makes sure that the server comes round to sleeping again soon.
pub(super) fn tick() {
    unsafe extern "C" fn on_tick(_ctx: *mut raw::RedisModuleCtx, _data: *mut c_void) {
        IS_TICKING.0.set(false);
    }
    if !IS_TICKING.0.replace(true) {
        let context = Context::detached().raw();
        // SAFETY: the context is never freed, and the callback takes no data.
        unsafe { api!(RedisModule_CreateTimer)(context, TICK_MS, Some(on_tick), ptr::null_mut()) };
    }
}

/// Ends the waits that are acknowledged or have run out by `now`, or all of them.
///
/// The server sends a released reply on its next round of the loop. If it becomes a replica first, it
/// sends an error of its own instead, so where that may be near, `is_urgent` has it answer at once.
pub(super) fn end_waits(acknowledged: Round, now: Option<Instant>, is_urgent: bool) {
    let is_over =
        |wait: &Wait| wait.round <= acknowledged || now.is_none_or(|now| wait.until <= now);
    let next = || {
        let mut waits = lock(&WAITS);
        is_over(waits.front()?).then(|| waits.pop_front())?
    };
    while let Some(wait) = next() {
        if let Waiter::Client(client) = wait.waiter {
            release(client, wait.round <= acknowledged, is_urgent);
        }
    }
}

fn release(client: Client, is_acknowledged: bool, is_urgent: bool) {
    let mut reply = Some(client.reply).filter(|_| is_acknowledged);
    if is_urgent {
        FORCED.0.set(reply);
        let command = ["CLIENT", "UNBLOCK", &client.id.to_string()];
        query(Context::detached(), &command, |_| Some(()));
        reply = FORCED.0.take();
    }
    let reply = reply.map_or(ptr::null_mut(), Box::into_raw);
    // SAFETY: this is the handle's one release, and `free_reply` gets the reply back.
    unsafe { api!(RedisModule_UnblockClient)(client.handle.as_ptr(), reply.cast()) };
}

fn answer(ctx: *mut raw::RedisModuleCtx, reply: Option<&Recording>) -> c_int {
    // SAFETY: both callers pass the context of their own call.
    let context = unsafe { Context::new(ctx) };
    shielded(|| match reply {
        Some(reply) => reply.send(context),
        None => answer_unsure(context, ""),
    });
    OK
}

fn answer_unsure(context: Context, how: &str) {
    counters::UNSURE.add(1);
    Reply::new(context).fail(&Error(format!(
        "UNSURE the replicas have not acknowledged this, so it may stand or be lost; send the \
         command again{how}"
    )));
}

unsafe extern "C" fn on_release(
    ctx: *mut raw::RedisModuleCtx,
    _argv: *mut *mut raw::RedisModuleString,
    _argc: c_int,
) -> c_int {
    // SAFETY: the data is what `release` passed: a reply or null.
    answer(ctx, unsafe {
        let reply = api!(RedisModule_GetBlockedClientPrivateData)(ctx);
        reply.cast::<Recording>().as_ref()
    })
}

/// Called for `CLIENT UNBLOCK`, ours or an operator's.
unsafe extern "C" fn on_force(
    ctx: *mut raw::RedisModuleCtx,
    _argv: *mut *mut raw::RedisModuleString,
    _argc: c_int,
) -> c_int {
    answer(ctx, FORCED.0.take().as_deref())
}

unsafe extern "C" fn free_reply(_ctx: *mut raw::RedisModuleCtx, reply: *mut c_void) {
    // SAFETY: the server passes what `release` did, unless that was null.
    drop(unsafe { Box::from_raw(reply.cast::<Recording>()) });
}

/// `REPLICAOF` ends all waits before any event tells of it. A filter sees it come, but costs every
/// command a little, so it is there only while replies wait.
pub(super) fn watch_for_demotion(context: Context) {
    let (ctx, filter) = (context.raw(), FILTER.0.get());
    // SAFETY: the context is alive, and no filter is running. One is unregistered only once.
    unsafe {
        if is_empty() && filter != 0 {
            let filter = ptr::with_exposed_provenance_mut(FILTER.0.replace(0));
            api!(RedisModule_UnregisterCommandFilter)(ctx, filter);
        } else if !is_empty() && filter == 0 {
            let flags = raw::REDISMODULE_CMDFILTER_NOSELF as c_int;
            let filter = api!(RedisModule_RegisterCommandFilter)(ctx, Some(on_command), flags);
            FILTER.0.set(filter.expose_provenance());
        }
    }
}

unsafe extern "C" fn on_command(filter: *mut raw::RedisModuleCommandFilterCtx) {
    // SAFETY: the filter's context and its arguments outlast this call, and their count is checked.
    let demotes = unsafe {
        let is = |at, word: &[u8]| {
            let arg = Str::new(api!(RedisModule_CommandFilterArgGet)(filter, at));
            arg.bytes().eq_ignore_ascii_case(word)
        };
        api!(RedisModule_CommandFilterArgsCount)(filter) == 3
            && (is(0, b"REPLICAOF") || is(0, b"SLAVEOF"))
            && !is(1, b"NO")
    };
    if demotes {
        shielded(|| end_waits(0, None, true));
    }
}
