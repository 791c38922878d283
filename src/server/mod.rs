//! The module as Redis sees it, and all the `unsafe`.
//!
//! The crate's safe wrappers allocate for each argument and reply, and several abort the server on
//! input that clients control, so this layer calls the raw API.
//!
//! The server calls in under its global lock, one call at a time. Only `free` may come from another
//! thread.

/// A function of the module API. Every one used this way exists from Redis 7.0 on.
macro_rules! api {
    ($function:ident) => {
        redis_module::raw::$function.expect(stringify!($function))
    };
}

#[cfg(not(test))]
mod alloc;
mod context;
mod data_type;
mod dispatch;
mod events;
mod hints;
mod info;
mod key;
mod register;
mod strays;
mod timer;

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use redis_module::raw;

use context::Context;

const OK: c_int = raw::REDISMODULE_OK as c_int;
const ERR: c_int = raw::REDISMODULE_ERR as c_int;

/// Runs a callback's body. A panic that reached the server would abort it, so it ends here.
fn shielded<T>(body: impl FnOnce() -> T) -> Option<T> {
    let result = catch_unwind(AssertUnwindSafe(body)).ok();
    if result.is_none() {
        context::warn("caught an internal error; please report it with the lines above");
    }
    result
}

/// Never hold a guard across a call into the server, which may call back.
fn lock<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The entry point that Redis and Valkey look for.
///
/// # Safety
/// Only the server may call this, with the context that it makes for loading a module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RedisModule_OnLoad(
    ctx: *mut raw::RedisModuleCtx,
    _argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    let api_version = raw::REDISMODULE_APIVER_1 as c_int;
    // SAFETY: `ctx` is the loading context. Nothing has allocated yet, as the allocator requires.
    if unsafe {
        raw::Export_RedisModule_Init(ctx, c"seckill".as_ptr(), register::version(), api_version)
    } != OK
    {
        return ERR;
    }
    // SAFETY: the context lives until this function returns.
    let context = unsafe { Context::new(ctx) };
    match shielded(|| register::module(context, argc)) {
        Some(Ok(())) => OK,
        Some(Err(reason)) => {
            context::warn(format_args!("cannot load: {reason}"));
            ERR
        }
        None => ERR,
    }
}
