//! Searching the keyspace for sales that have work ahead and no hint.
//!
//! When `RENAME` or `MOVE` takes a sale elsewhere, Redis names the new place in a keyspace event.
//! On Valkey 9, a module that so much as subscribes to those leaves every client that runs `MOVE` or
//! `COPY ... DB` in the wrong database. So there a sale that leaves its name is [`Unlocated`] until
//! it is freed, written to or found here.
//!
//! A replica can lose hints unawares: it hides a key whose TTL only seems to have run out, and Redis
//! 7.0 names the wrong database during a `swapdb` load. So a promotion starts a full search.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use redis_module::raw;

use crate::server::agenda::Unlocated;
use crate::server::api::lock;
use crate::server::context::{Context, Str};
use crate::server::counters::Census;
use crate::server::stored::sale_type;

/// Whether a pass over all databases has yet to begin.
static IS_PASS_OWED: AtomicBool = AtomicBool::new(false);
/// Whether to search on though no sale is known to be missing.
static IS_IN_DOUBT: AtomicBool = AtomicBool::new(false);
static PASS: Mutex<Option<Pass>> = Mutex::new(None);

/// For when a sale may have got behind the pass that is under way.
pub fn owe_a_pass() {
    IS_PASS_OWED.store(true, Ordering::Relaxed);
}

pub fn doubt_all_hints() {
    IS_IN_DOUBT.store(true, Ordering::Relaxed);
    owe_a_pass();
}

pub fn is_on() -> bool {
    IS_IN_DOUBT.load(Ordering::Relaxed) || Unlocated::any()
}

struct Pass {
    db: c_int,
    cursor: NonNull<raw::RedisModuleScanCursor>,
}

// SAFETY: the cursor is plain memory that only its pass points to.
unsafe impl Send for Pass {}

impl Pass {
    fn over(db: c_int) -> Option<Self> {
        // SAFETY: takes no argument.
        NonNull::new(unsafe { api!(RedisModule_ScanCursorCreate)() })
            .map(|cursor| Self { db, cursor })
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        // SAFETY: the cursor is ours, and this is its last use.
        unsafe { api!(RedisModule_ScanCursorDestroy)(self.cursor.as_ptr()) };
    }
}

/// Scans a few keys, and gives `found` the sales' names. False when there is nothing to look for.
pub fn go_on(context: Context, found: fn(Context, Str)) -> bool {
    let pass = lock(&PASS).take();
    let has_sales = Census::of_all().sales > 0;
    if !Unlocated::any() && !IS_IN_DOUBT.fetch_and(has_sales, Ordering::Relaxed) {
        return false;
    }
    let pass =
        pass.or_else(|| Pass::over(0).filter(|_| IS_PASS_OWED.swap(false, Ordering::Relaxed)));
    let Some(pass) = pass else {
        IS_IN_DOUBT.store(false, Ordering::Relaxed);
        return false;
    };
    if !context.select(pass.db) {
        return true;
    }

    let mut names = Vec::<Vec<u8>>::new();
    // SAFETY: the cursor has been used on this database only, and `collect` gets the list it expects.
    let has_more = unsafe {
        api!(RedisModule_Scan)(
            context.raw(),
            pass.cursor.as_ptr(),
            Some(collect),
            (&raw mut names).cast(),
        ) != 0
    };
    names
        .iter()
        .for_each(|name| context.with_string(name, |name| found(context, name)));
    *lock(&PASS) = if has_more {
        Some(pass)
    } else {
        Pass::over(pass.db + 1)
    };
    true
}

unsafe extern "C" fn collect(
    _ctx: *mut raw::RedisModuleCtx,
    name: *mut raw::RedisModuleString,
    key: *mut raw::RedisModuleKey,
    names: *mut c_void,
) {
    // SAFETY: the name and the key, which may be null, outlast this call; `go_on` lends its list.
    unsafe {
        if key.is_null() || api!(RedisModule_ModuleTypeGetType)(key) == sale_type() {
            (*names.cast::<Vec<Vec<u8>>>()).push(Str::new(name).bytes().into());
        }
    }
}
