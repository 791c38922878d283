//! `INFO seckill`.

use std::ffi::c_int;
use std::sync::Mutex;

use redis_module::raw;

use super::agenda::Agenda;
use super::api::{OK, c_string, lock, now, shielded, warn};
use super::context::Context;
use super::counters::{self, Census};
use super::expiry;
use crate::sale::{Answer, EventKind, UnixMs};

static EVICTION_WARNING: Mutex<Option<String>> = Mutex::new(None);

/// No key can be pinned against eviction, so all that the module can do is warn.
pub fn check_eviction_policy(context: Context) {
    let policy = context
        .server_info(c"memory", c"maxmemory_policy")
        .filter(|policy| policy != "noeviction");
    let warning = policy.map(|policy| {
        let victim = if policy.starts_with("volatile") {
            "a sale that has a TTL"
        } else {
            "a sale"
        };
        format!("maxmemory-policy {policy} can evict {victim} with all its orders; set noeviction")
    });
    let before = std::mem::replace(&mut *lock(&EVICTION_WARNING), warning.clone());
    if before != warning {
        warning.iter().for_each(warn);
    }
}

pub fn register(context: Context) -> Result<(), String> {
    // SAFETY: the context is the loading one.
    let status = unsafe { api!(RedisModule_RegisterInfoFunc)(context.raw(), Some(report)) };
    if status == OK {
        Ok(())
    } else {
        Err("the server refuses an INFO section".into())
    }
}

fn numbers() -> Vec<(String, u64)> {
    let (census, now) = (Census::of_all(), now());
    let mut numbers = vec![
        ("sales".into(), census.sales),
        ("damaged_sales".into(), census.damaged_sales),
        ("waiting_orders".into(), census.waiting_orders),
    ];

    let agendas = expiry::agendas_due(now);
    let mut backlog = |work: &str, time: fn(&Agenda) -> UnixMs| {
        let lags_ms = agendas
            .iter()
            .filter_map(|agenda| now.0.checked_sub(time(agenda).0));
        numbers.push((format!("{work}_backlog"), lags_ms.clone().count() as u64));
        numbers.push((format!("{work}_lag_ms"), lags_ms.max().unwrap_or(0)));
    };
    backlog("expiry", |agenda| agenda.expiry);
    backlog("serving", |agenda| agenda.queue);

    for &answer in Answer::ALL {
        let name = format!("answers_{}", answer.word().to_lowercase());
        numbers.push((name, counters::answers(answer)));
    }
    for kind in EventKind::ALL {
        let name = match kind {
            _ if kind.is_about_an_order() => format!("orders_{}", kind.word()),
            EventKind::Voided => "ids_voided".into(),
            _ => continue,
        };
        numbers.push((name, counters::events(kind)));
    }
    numbers
}

unsafe extern "C" fn report(ctx: *mut raw::RedisModuleInfoCtx, for_crash_report: c_int) {
    // A crashing server may hold the locks and have a broken heap.
    // SAFETY: the context outlasts this call. The empty name stands for the module's.
    if for_crash_report != 0 || unsafe { api!(RedisModule_InfoAddSection)(ctx, c"".as_ptr()) } != OK
    {
        return;
    }
    shielded(|| {
        let warning = lock(&EVICTION_WARNING).as_ref().map(c_string);
        let risk = ("eviction_risk".into(), warning.is_some().into());
        for (name, number) in numbers().into_iter().chain([risk]) {
            // SAFETY: the section is open, and the server copies the name.
            unsafe {
                api!(RedisModule_InfoAddFieldULongLong)(ctx, c_string(name).as_ptr(), number)
            };
        }
        if let Some(warning) = warning {
            // SAFETY: the section is open, and the server copies the text.
            unsafe {
                api!(RedisModule_InfoAddFieldCString)(ctx, c"warning".as_ptr(), warning.as_ptr())
            };
        }
    });
}
