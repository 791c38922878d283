//! The type `seckill-s`: saving, loading, copying and freeing a sale.

use std::ffi::{c_int, c_void};
use std::ptr;

use redis_module::raw;

use super::api::{now, shielded, warn};
use super::context::{Context, Str};
use super::stored::{Stored, set_sale_type};
use super::{expiry, restart};
use crate::commands::{LOAD, Quoted};
use crate::sale::{Corrupt, FORMAT_VERSION, Progress, Sale};

/// The server frees on another thread above an effort of 64: here, from about a thousand entries.
const ENTRIES_PER_EFFORT: u64 = 16;

pub fn register(context: Context, is_valkey: bool) -> Result<(), String> {
    let mut methods = raw::RedisModuleTypeMethods {
        // What Redis 7.0 knows. No aux data: with it, every RDB would need the module.
        version: 4,
        rdb_load: Some(rdb_load),
        rdb_save: Some(rdb_save),
        aof_rewrite: Some(aof_rewrite),
        mem_usage: Some(mem_usage),
        digest: Some(digest),
        free: Some(free),
        free_effort: Some(free_effort),
        unlink: Some(if is_valkey {
            unlink_unannounced
        } else {
            unlink
        }),
        copy2: Some(copy),
        // SAFETY: the other fields are integers and optional functions, for which zero is none.
        ..unsafe { std::mem::zeroed() }
    };
    // SAFETY: the context is the loading one, and the server copies the methods.
    let created = unsafe {
        api!(RedisModule_CreateDataType)(
            context.raw(),
            c"seckill-s".as_ptr(),
            FORMAT_VERSION.into(),
            &mut methods,
        )
    };
    set_sale_type(created);
    if created.is_null() {
        Err("the type name seckill-s is taken".into())
    } else {
        Ok(())
    }
}

/// # Safety
/// `value` must have come from [`Stored::into_value`] and outlast the reference.
unsafe fn sale<'a>(value: *const c_void) -> &'a Sale {
    // SAFETY: as the caller promises.
    unsafe { &(*value.cast::<Stored>()).sale }
}

/// The value for a sale that is about to appear at this name.
fn store(sale: Sale, db: c_int, name: &[u8]) -> *mut c_void {
    let mut stored = Stored::arrived(sale);
    expiry::track(&mut stored, now(), || (db, name));
    let value = stored.into_value();
    restart::note_sale();
    value
}

unsafe extern "C" fn rdb_load(io: *mut raw::RedisModuleIO, version: c_int) -> *mut c_void {
    // SAFETY: `io` and its key name, if it has one, outlast this call. The name lives on the
    // server's stack, so only its bytes are kept.
    let (db, name) = unsafe {
        let name = api!(RedisModule_GetKeyNameFromIO)(io);
        (
            api!(RedisModule_GetDbIdFromIO)(io),
            if name.is_null() {
                &[][..]
            } else {
                Str::new(name).bytes()
            },
        )
    };
    // SAFETY: `io` is open for reading.
    let loaded = shielded(|| match unsafe { read_chunks(io, version) } {
        Ok(sale) => {
            restart::note_format(version);
            store(sale, db, name)
        }
        Err(corrupt) => {
            warn(format_args!("cannot load key {}: {corrupt}", Quoted(name)));
            ptr::null_mut()
        }
    });
    loaded.unwrap_or(ptr::null_mut())
}

/// # Safety
/// `io` must be open for reading.
unsafe fn read_chunks(io: *mut raw::RedisModuleIO, version: c_int) -> Result<Sale, Corrupt> {
    if !(1..=FORMAT_VERSION.into()).contains(&version) {
        return Err(Corrupt::UnknownFormat(
            version.try_into().unwrap_or(u8::MAX),
        ));
    }
    let mut sale = Sale::default();
    loop {
        let mut len = 0;
        // SAFETY: the server gives null on a failed read, else `len` bytes that are ours to free.
        let progress = unsafe {
            let chunk = api!(RedisModule_LoadStringBuffer)(io, &mut len);
            if chunk.is_null() {
                return Err(Corrupt::Malformed);
            }
            let progress = sale.load(std::slice::from_raw_parts(chunk.cast(), len));
            api!(RedisModule_Free)(chunk.cast());
            progress
        };
        if progress? == Progress::Done {
            return Ok(sale);
        }
    }
}

// The three that save are not shielded. They only copy bytes, and they have no way to report a
// failure: better that the saving process dies than that half a sale replaces a good file.

unsafe extern "C" fn rdb_save(io: *mut raw::RedisModuleIO, value: *mut c_void) {
    // SAFETY: the server passes an open `io` and a value of this type.
    unsafe {
        sale(value).save(|chunk| {
            api!(RedisModule_SaveStringBuffer)(io, chunk.as_ptr().cast(), chunk.len())
        })
    }
}

unsafe extern "C" fn aof_rewrite(
    io: *mut raw::RedisModuleIO,
    name: *mut raw::RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: as for `rdb_save`; the format takes a string, then a buffer and its length.
    unsafe {
        sale(value).save(|chunk| {
            api!(RedisModule_EmitAOF)(
                io,
                LOAD.as_ptr(),
                c"sb".as_ptr(),
                name,
                chunk.as_ptr(),
                chunk.len(),
            )
        });
    }
}

unsafe extern "C" fn digest(digest: *mut raw::RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the server passes a live digest and a value of this type.
    unsafe {
        sale(value).save(|chunk| {
            api!(RedisModule_DigestAddStringBuffer)(digest, chunk.as_ptr().cast(), chunk.len())
        });
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

unsafe extern "C" fn mem_usage(value: *const c_void) -> usize {
    // SAFETY: the server passes a value of this type.
    unsafe { sale(value) }.memory_bytes()
}

unsafe extern "C" fn free_effort(
    _name: *mut raw::RedisModuleString,
    value: *const c_void,
) -> usize {
    // SAFETY: the server passes a value of this type.
    1 + (unsafe { sale(value) }.kept_count() / ENTRIES_PER_EFFORT) as usize
}

unsafe extern "C" fn free(value: *mut c_void) {
    // SAFETY: the server gives the value up.
    unsafe { Stored::free(value) };
}

/// Called when a sale leaves its name, whether for good or for another.
unsafe extern "C" fn unlink(_name: *mut raw::RedisModuleString, value: *const c_void) {
    // SAFETY: the server passes a value of this type, which nothing else is using.
    unsafe { (*value.cast::<Stored>().cast_mut()).readers = None };
}

/// The same where no keyspace event will say where the sale went.
unsafe extern "C" fn unlink_unannounced(name: *mut raw::RedisModuleString, value: *const c_void) {
    // SAFETY: as for `unlink`.
    let stored = unsafe {
        unlink(name, value);
        &mut *value.cast::<Stored>().cast_mut()
    };
    shielded(|| expiry::lose_track(stored));
}

unsafe extern "C" fn copy(
    target: *mut raw::RedisModuleKeyOptCtx,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the server passes a value of this type, and a target whose name outlasts this call.
    let (sale, db, name) = unsafe {
        let name = Str::new(api!(RedisModule_GetToKeyNameFromOptCtx)(target));
        (
            sale(value),
            api!(RedisModule_GetToDbIdFromOptCtx)(target),
            name,
        )
    };
    shielded(|| store(sale.clone(), db, name.bytes())).unwrap_or(ptr::null_mut())
}
