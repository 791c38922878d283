//! The module's own settings: `seckill.min-replicas` and `seckill.freeze-new-sales`.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use redis_module::raw;

use super::api::{ERR, Global, OK};
use super::context::{Context, Str};
use super::{conditions, replicas};

pub const MIN_REPLICAS: &[u8] = b"seckill.min-replicas";

/// `None` for `auto`.
static MINIMUM: Global<Option<u16>> = Global::new(None);
/// The address of the same as a string, which the server borrows.
static MINIMUM_TEXT: Global<usize> = Global::new(0);

pub fn register(context: Context) -> Result<(), String> {
    let (ctx, flags, no_data) = (
        context.raw(),
        raw::REDISMODULE_CONFIG_DEFAULT,
        ptr::null_mut(),
    );
    // SAFETY: the context is the loading one, and the server copies the names and the default.
    let statuses = unsafe {
        [
            api!(RedisModule_RegisterStringConfig)(
                ctx,
                c"min-replicas".as_ptr(),
                c"auto".as_ptr(),
                flags,
                Some(get_minimum),
                Some(set_minimum),
                None,
                no_data,
            ),
            api!(RedisModule_RegisterBoolConfig)(
                ctx,
                c"freeze-new-sales".as_ptr(),
                0,
                flags,
                Some(get_freezing),
                Some(set_freezing),
                None,
                no_data,
            ),
            api!(RedisModule_LoadConfigs)(ctx),
        ]
    };
    apply_minimum();
    (statuses == [OK; 3])
        .then_some(())
        .ok_or_else(|| "one of its settings has a wrong value".into())
}

/// Follows each `CONFIG SET` of the minimum. The setter does not: it is passed over when `auto` is set
/// again, and is also called to undo a `CONFIG SET` that failed.
pub fn apply_minimum() {
    replicas::set_minimum(MINIMUM.0.get());
}

unsafe extern "C" fn get_minimum(_: *const c_char, _: *mut c_void) -> *mut raw::RedisModuleString {
    ptr::with_exposed_provenance_mut(MINIMUM_TEXT.0.get())
}

unsafe extern "C" fn set_minimum(
    _name: *const c_char,
    value: *mut raw::RedisModuleString,
    _data: *mut c_void,
    error: *mut *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: a string without a context lives until it is freed.
    let string = |text: &[u8]| unsafe {
        api!(RedisModule_CreateString)(ptr::null_mut(), text.as_ptr().cast(), text.len())
    };
    // SAFETY: the value outlasts this call.
    let text = unsafe { Str::new(value) }.bytes();
    match str::from_utf8(text).map(str::parse) {
        _ if text.eq_ignore_ascii_case(b"auto") => MINIMUM.0.set(None),
        Ok(Ok(number)) => MINIMUM.0.set(Some(number)),
        _ => {
            // SAFETY: the server has room for the error there, and frees it.
            unsafe { *error = string(b"it takes auto, or a whole number from 0 to 65535") };
            return ERR;
        }
    }
    let old = MINIMUM_TEXT.0.replace(string(text).expose_provenance());
    if old != 0 {
        // SAFETY: the string is ours, and the server borrows it only for a moment.
        unsafe {
            api!(RedisModule_FreeString)(ptr::null_mut(), ptr::with_exposed_provenance_mut(old))
        };
    }
    OK
}

unsafe extern "C" fn get_freezing(_name: *const c_char, _data: *mut c_void) -> c_int {
    conditions::get().freezes_new_sales.into()
}

unsafe extern "C" fn set_freezing(
    _name: *const c_char,
    value: c_int,
    _data: *mut c_void,
    _error: *mut *mut raw::RedisModuleString,
) -> c_int {
    conditions::update(|conditions| conditions.freezes_new_sales = value != 0);
    OK
}
