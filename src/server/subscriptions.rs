//! What the module must hear of: keys that change place, roles, replicas, settings and the cron.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use redis_module::raw;

use super::api::{Global, OK, shielded};
use super::context::{Context, Str};
use super::{blocked, conditions, expiry, replicas, restart, settings};

const SERVER_EVENTS: [u64; 8] = [
    raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
    raw::REDISMODULE_EVENT_REPLICA_CHANGE,
    raw::REDISMODULE_EVENT_MASTER_LINK_CHANGE,
    raw::REDISMODULE_EVENT_LOADING,
    raw::REDISMODULE_EVENT_SHUTDOWN,
    raw::REDISMODULE_EVENT_SWAPDB,
    raw::REDISMODULE_EVENT_CONFIG,
    raw::REDISMODULE_EVENT_CRON_LOOP,
];

static FOLLOWS_THE_LOOP: Global<bool> = Global::new(false);

pub fn subscribe(context: Context, is_valkey: bool) -> Result<(), String> {
    // SAFETY: the context is the loading one, and the callback has the type that the event takes.
    let to_keys = || unsafe {
        let class = raw::REDISMODULE_NOTIFY_GENERIC;
        api!(RedisModule_SubscribeToKeyspaceEvents)(context.raw(), class, Some(on_key_event)) == OK
    };
    if SERVER_EVENTS.into_iter().all(|id| listen(context, id)) && (is_valkey || to_keys()) {
        Ok(())
    } else {
        Err("the server refuses an event subscription".into())
    }
}

fn listen(context: Context, id: u64) -> bool {
    let event = raw::RedisModuleEvent { id, dataver: 1 };
    // SAFETY: the context is alive, and the callback has the type that each event takes.
    unsafe {
        api!(RedisModule_SubscribeToServerEvent)(context.raw(), event, Some(on_server_event)) == OK
    }
}

/// A server that has no data to load tells of no end to its start, so a timer does.
pub fn await_start(context: Context) {
    unsafe extern "C" fn on_timer(ctx: *mut raw::RedisModuleCtx, _data: *mut c_void) {
        // SAFETY: the context outlasts this call.
        shielded(|| finish_start(unsafe { Context::new(ctx) }));
    }
    // SAFETY: the context is the loading one, and the callback takes no data.
    unsafe { api!(RedisModule_CreateTimer)(context.raw(), 0, Some(on_timer), ptr::null_mut()) };
}

fn finish_start(context: Context) {
    conditions::check_default_user(context);
    restart::finish_start(context);
    // A module that is loaded into a running server may find replicas there.
    let replicas = context.server_info(c"replication", c"connected_slaves");
    if context.is_linked() || replicas.is_some_and(|count| count != "0") {
        on_replica_change(context);
    }
}

/// A server that never replicates does not pay for a callback in each round of its loop.
fn follow_the_loop(context: Context) {
    if !FOLLOWS_THE_LOOP.0.replace(true) {
        listen(context, raw::REDISMODULE_EVENT_EVENTLOOP);
    }
}

fn on_replica_change(context: Context) {
    follow_the_loop(context);
    replicas::on_replica_change();
}

unsafe extern "C" fn on_server_event(
    ctx: *mut raw::RedisModuleCtx,
    event: raw::RedisModuleEvent,
    subevent: u64,
    data: *mut c_void,
) {
    // SAFETY: the context outlasts this call.
    let context = unsafe { Context::new(ctx) };
    shielded(|| {
        match (event.id, subevent) {
            (
                raw::REDISMODULE_EVENT_EVENTLOOP,
                raw::REDISMODULE_SUBEVENT_EVENTLOOP_BEFORE_SLEEP,
            ) => {
                let needed = conditions::get().replicas_needed;
                replicas::before_sleep(context);
                if conditions::get().replicas_needed != needed {
                    restart::save(None);
                }
            }
            (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, _) => {
                on_role_change(subevent == raw::REDISMODULE_EVENT_REPLROLECHANGED_NOW_REPLICA);
            }
            (raw::REDISMODULE_EVENT_REPLICA_CHANGE, _) => on_replica_change(context),
            (
                raw::REDISMODULE_EVENT_MASTER_LINK_CHANGE,
                raw::REDISMODULE_SUBEVENT_MASTER_LINK_UP,
            ) => {
                follow_the_loop(context);
                restart::note_caught_up();
                replicas::on_link_up();
            }
            (raw::REDISMODULE_EVENT_LOADING, raw::REDISMODULE_SUBEVENT_LOADING_ENDED) => {
                finish_start(context);
            }
            (raw::REDISMODULE_EVENT_LOADING, ..raw::REDISMODULE_SUBEVENT_LOADING_ENDED) => {
                restart::note_loading(context);
                replicas::end_repair();
            }
            (raw::REDISMODULE_EVENT_SHUTDOWN, _) => restart::on_shutdown(context),
            (raw::REDISMODULE_EVENT_SWAPDB, _) => {
                // SAFETY: this is the data that the event comes with.
                let swap = unsafe { &*data.cast::<raw::RedisModuleSwapDbInfoV1>() };
                expiry::swap_databases(swap.dbnum_first, swap.dbnum_second);
                blocked::release_all();
            }
            // SAFETY: this is the data that the event comes with.
            (raw::REDISMODULE_EVENT_CONFIG, _) => on_config(context, unsafe { &*data.cast() }),
            (raw::REDISMODULE_EVENT_CRON_LOOP, _) => {
                expiry::check_alarm();
                conditions::check_default_user(context);
                replicas::on_cron();
                restart::on_cron(context);
            }
            _ => {}
        }
        if conditions::get().awaits_replicas {
            follow_the_loop(context);
        }
    });
}

fn on_role_change(is_replica: bool) {
    conditions::note_role(is_replica);
    blocked::release_all();
    replicas::on_role_change();
    restart::note_role(is_replica);
    if !is_replica {
        expiry::search_everywhere();
    }
}

fn on_config(context: Context, change: &raw::RedisModuleConfigChangeV1) {
    // SAFETY: the event comes with this many C strings.
    let name = |at| unsafe { CStr::from_ptr(*change.config_names.add(at)) }.to_bytes();
    if (0..change.num_changes as usize)
        .any(|at| name(at).eq_ignore_ascii_case(settings::MIN_REPLICAS))
    {
        settings::apply_minimum();
    }
    conditions::check_eviction(context);
    conditions::check_default_user(context);
    restart::save(Some(context));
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
