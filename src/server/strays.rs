//! Scanning for sales that have holds and no hint.
//!
//! When `RENAME` or `MOVE` takes a sale elsewhere, Redis names the new place in a keyspace event.
//! On Valkey 9, a module that so much as subscribes to those leaves every client that runs `MOVE` or
//! `COPY ... DB` in the wrong database. So there a sale with holds that leaves its name is a stray
//! until it is freed or a scan has found it.
//!
//! A replica can lose hints unawares: it hides a key whose TTL only seems to have run out, and Redis
//! 7.0 names the wrong database during a `swapdb` load. So a promotion starts a full scan.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use redis_module::raw;

use super::context::{Context, Str};
use super::key::{Mode, ServerKey};
use super::{data_type, info, lock, timer};
use crate::commands::Key;

static STRAYS: AtomicUsize = AtomicUsize::new(0);
/// Whether a pass over all databases has yet to begin.
static IS_PASS_OWED: AtomicBool = AtomicBool::new(false);
/// Whether to scan on though no stray is known.
static IS_IN_DOUBT: AtomicBool = AtomicBool::new(false);
static PASS: Mutex<Option<Pass>> = Mutex::new(None);

/// Kept in a sale for as long as nobody knows where it is.
pub struct Stray(());

impl Stray {
    pub fn new() -> Self {
        STRAYS.fetch_add(1, Ordering::Relaxed);
        scan_again();
        Self(())
    }
}

impl Drop for Stray {
    fn drop(&mut self) {
        STRAYS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// For when a stray may have got behind the scan.
pub fn scan_again() {
    IS_PASS_OWED.store(true, Ordering::Relaxed);
}

pub fn doubt_all_hints() {
    IS_IN_DOUBT.store(true, Ordering::Relaxed);
    scan_again();
}

pub fn are_known() -> bool {
    STRAYS.load(Ordering::Relaxed) > 0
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

/// Scans a few keys. False when there is nothing to look for.
pub fn search_on(context: Context) -> bool {
    let pass = lock(&PASS).take();
    let has_sales = info::SALES.load(Ordering::Relaxed) > 0;
    if !are_known() && !IS_IN_DOUBT.fetch_and(has_sales, Ordering::Relaxed) {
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
        .for_each(|name| context.with_string(name, |name| claim(context, name)));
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
    // SAFETY: the name and the key, which may be null, outlast this call; `search_on` lends its list.
    unsafe {
        if key.is_null() || api!(RedisModule_ModuleTypeGetType)(key) == data_type::sale_type() {
            (*names.cast::<Vec<Vec<u8>>>()).push(Str::new(name).bytes().into());
        }
    }
}

fn claim(context: Context, name: Str) {
    let mut key = ServerKey::new(context, name, Mode::Peek);
    if key.open().is_ok()
        && let Some(stored) = key.stored()
    {
        stored.stray = None;
        timer::remind(context.db(), name.bytes(), stored.sale.next_deadline());
    }
}
