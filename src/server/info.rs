//! `INFO seckill`.

use std::ffi::c_int;

use redis_module::raw;

use super::agenda::Agenda;
use super::api::{OK, c_string, now, shielded};
use super::context::Context;
use super::counters::{self, Census};
use super::{conditions, expiry, replicas, restart};
use crate::sale::{Answer, EventKind, Fault, UnixMs};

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
    let (census, conditions, now) = (Census::of_all(), conditions::get(), now());
    let mut numbers = vec![
        ("sales".into(), census.sales),
        ("damaged_sales".into(), census.damaged_sales),
        ("waiting_orders".into(), census.waiting_orders),
        ("frozen_sales".into(), census.frozen_sales),
        (
            "freeze_new_sales".into(),
            conditions.freezes_new_sales.into(),
        ),
        (
            "eviction_risk".into(),
            conditions::eviction_warning().is_some().into(),
        ),
        (
            "replicas_in_step".into(),
            conditions.replicas_in_step.into(),
        ),
        (
            "replicas_needed".into(),
            (conditions.replicas_needed * u16::from(conditions.awaits_replicas)).into(),
        ),
        ("held_replies".into(), replicas::held_count() as u64),
        ("errors_noreplicas".into(), counters::NOREPLICAS.get()),
        ("errors_unsure".into(), counters::UNSURE.get()),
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

/// What is wrong, and its cure.
fn warnings() -> impl Iterator<Item = (&'static str, String)> {
    let conditions = conditions::get();
    let no_replicas = Fault::NoReplicas {
        in_step: conditions.replicas_in_step,
        needed: conditions.replicas_needed,
    };
    let fault = |fault: Fault, holds: bool| holds.then(|| fault.to_string());
    [
        ("warning", conditions::eviction_warning()),
        ("warning_frozen", restart::warning()),
        (
            "warning_replicas",
            fault(no_replicas, conditions.lacks_replicas()),
        ),
        (
            "warning_state_file",
            fault(Fault::NoStateFile, conditions.lacks_state_file),
        ),
    ]
    .into_iter()
    .filter_map(|(name, warning)| Some((name, warning?)))
}

unsafe extern "C" fn report(ctx: *mut raw::RedisModuleInfoCtx, for_crash_report: c_int) {
    // A crashing server may hold the locks and have a broken heap.
    // SAFETY: the context outlasts this call. The empty name stands for the module's.
    if for_crash_report != 0 || unsafe { api!(RedisModule_InfoAddSection)(ctx, c"".as_ptr()) } != OK
    {
        return;
    }
    shielded(|| {
        for (name, number) in numbers() {
            // SAFETY: the section is open, and the server copies the name.
            unsafe {
                api!(RedisModule_InfoAddFieldULongLong)(ctx, c_string(name).as_ptr(), number)
            };
        }
        for (name, warning) in warnings() {
            let (name, warning) = (c_string(name), c_string(warning));
            // SAFETY: the section is open, and the server copies both texts.
            unsafe { api!(RedisModule_InfoAddFieldCString)(ctx, name.as_ptr(), warning.as_ptr()) };
        }
    });
}
