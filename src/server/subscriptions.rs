//! What the module must hear of: keys that change place, roles, settings and the cron.

use std::ffi::{CStr, c_char, c_int, c_void};

use redis_module::raw;

use super::api::{OK, shielded};
use super::context::{Context, Str};
use super::{blocked, expiry, host, info};

const SERVER_EVENTS: [u64; 4] = [
    raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
    raw::REDISMODULE_EVENT_SWAPDB,
    raw::REDISMODULE_EVENT_CONFIG,
    raw::REDISMODULE_EVENT_CRON_LOOP,
];

pub fn subscribe(context: Context, is_valkey: bool) -> Result<(), String> {
    host::note_role(context.has_replica_role());
    // SAFETY: the context is the loading one, and each callback has the type that its event takes.
    let subscribed = unsafe {
        let to_server = |id| {
            let event = raw::RedisModuleEvent { id, dataver: 1 };
            api!(RedisModule_SubscribeToServerEvent)(context.raw(), event, Some(on_server_event))
                == OK
        };
        SERVER_EVENTS.into_iter().all(to_server)
            && (is_valkey
                || api!(RedisModule_SubscribeToKeyspaceEvents)(
                    context.raw(),
                    raw::REDISMODULE_NOTIFY_GENERIC,
                    Some(on_key_event),
                ) == OK)
    };
    if subscribed {
        Ok(())
    } else {
        Err("the server refuses an event subscription".into())
    }
}

unsafe extern "C" fn on_server_event(
    ctx: *mut raw::RedisModuleCtx,
    event: raw::RedisModuleEvent,
    subevent: u64,
    data: *mut c_void,
) {
    // SAFETY: the context outlasts this call.
    let context = unsafe { Context::new(ctx) };
    shielded(|| match event.id {
        raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED => {
            // The flags may not show the new role yet, so the cron settles it.
            host::note_role(true);
            blocked::release_all();
            if subevent == raw::REDISMODULE_EVENT_REPLROLECHANGED_NOW_MASTER {
                expiry::search_everywhere();
            }
        }
        raw::REDISMODULE_EVENT_SWAPDB => {
            // SAFETY: this is the data that the event comes with.
            let swap = unsafe { &*data.cast::<raw::RedisModuleSwapDbInfoV1>() };
            expiry::swap_databases(swap.dbnum_first, swap.dbnum_second);
            blocked::release_all();
        }
        raw::REDISMODULE_EVENT_CONFIG => info::check_eviction_policy(context),
        _ => {
            host::note_role(context.has_replica_role());
            expiry::check_alarm();
        }
    });
}

/// A sale that arrives under a new name needs a hint there. See `expiry/search.rs` for Valkey.
unsafe extern "C" fn on_key_event(
    ctx: *mut raw::RedisModuleCtx,
    _class: c_int,
    event: *const c_char,
    name: *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: the context, the event's C string and the name outlast this call.
    let (context, event, name) =
        unsafe { (Context::new(ctx), CStr::from_ptr(event), Str::new(name)) };
    if matches!(event.to_bytes(), b"rename_to" | b"move_to") {
        shielded(|| expiry::locate(context, name));
    }
    OK
}
