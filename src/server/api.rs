//! What every call between the module and the server needs.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_int};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use redis_module::raw;

use crate::sale::UnixMs;

/// A function of the module API. Every one used this way exists from Redis 7.0 on.
macro_rules! api {
    ($function:ident) => {
        redis_module::raw::$function.expect(stringify!($function))
    };
}

pub const OK: c_int = raw::REDISMODULE_OK as c_int;
pub const ERR: c_int = raw::REDISMODULE_ERR as c_int;

/// Runs a callback's body. A panic that reached the server would abort it, so it ends here.
#[inline]
pub fn shielded<T>(body: impl FnOnce() -> T) -> Option<T> {
    let result = catch_unwind(AssertUnwindSafe(body)).ok();
    if result.is_none() {
        warn("caught an internal error; please report it with the lines above");
    }
    result
}

/// Never hold a guard across a call into the server that may call back.
pub fn lock<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value that commands read too often for a lock. A thread-local would cost a call in a library.
pub struct Global<T>(pub Cell<T>);

// SAFETY: `free` uses none, and the server's global lock puts all other callbacks one after another.
unsafe impl<T: Send> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }
}

pub fn now() -> UnixMs {
    // SAFETY: takes no argument.
    let millis = unsafe { api!(RedisModule_Milliseconds)() };
    UnixMs(millis.try_into().unwrap_or(0))
}

/// Text for the API. Ours has no NUL, because callers' bytes are escaped before they get into it.
pub fn c_string(text: impl Display) -> CString {
    CString::new(text.to_string()).unwrap_or_default()
}

#[cold]
pub fn warn(message: impl Display) {
    log(c"warning", message);
}

pub fn notice(message: impl Display) {
    log(c"notice", message);
}

fn log(level: &CStr, message: impl Display) {
    let message = c_string(format_args!("seckill: {message}"));
    // SAFETY: the context may be null, and the format takes one C string.
    unsafe {
        api!(RedisModule_Log)(
            ptr::null_mut(),
            level.as_ptr(),
            c"%s".as_ptr(),
            message.as_ptr(),
        )
    }
}
