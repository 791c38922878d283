//! `INFO seckill`.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};

use redis_module::raw;

use super::context::{Context, c_string, warn};
use super::{OK, lock, shielded, timer};
use crate::sale::{Answer, EventKind, Tally};

pub static SALES: AtomicI64 = AtomicI64::new(0);
pub static DAMAGED_SALES: AtomicI64 = AtomicI64::new(0);
static ANSWERS: [AtomicI64; Answer::ALL.len()] = [const { AtomicI64::new(0) }; _];
static EVENTS: [AtomicI64; EventKind::ALL.len()] = [const { AtomicI64::new(0) }; _];
static EVICTION_WARNING: Mutex<Option<String>> = Mutex::new(None);

/// Only commands count, and they run one at a time, so this needs no locked instruction.
fn add(counter: &AtomicI64, count: u32) {
    counter.store(
        counter.load(Ordering::Relaxed) + i64::from(count),
        Ordering::Relaxed,
    );
}

pub fn count_answer(answer: Answer) {
    add(&ANSWERS[answer as usize], 1);
}

pub fn count_events(tally: &Tally) {
    tally
        .iter()
        .for_each(|(kind, count)| add(&EVENTS[kind.index()], count));
}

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

fn numbers() -> Vec<(String, i64)> {
    let read = |counter: &AtomicI64| counter.load(Ordering::Relaxed);
    let (backlog, lag_ms) = timer::backlog();
    let mut numbers = vec![
        ("sales".into(), read(&SALES)),
        ("damaged_sales".into(), read(&DAMAGED_SALES)),
        ("expiry_backlog".into(), backlog as i64),
        ("expiry_lag_ms".into(), lag_ms.cast_signed()),
    ];
    for (answer, count) in Answer::ALL.iter().zip(&ANSWERS) {
        numbers.push((
            format!("answers_{}", answer.word().to_lowercase()),
            read(count),
        ));
    }
    for (kind, count) in EventKind::ALL.iter().zip(&EVENTS) {
        match kind {
            EventKind::Order(state) => {
                numbers.push((format!("orders_{}", state.word()), read(count)))
            }
            EventKind::Voided => numbers.push(("ids_voided".into(), read(count))),
            EventKind::Rules | EventKind::Item => {}
        }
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
            unsafe { api!(RedisModule_InfoAddFieldLongLong)(ctx, c_string(name).as_ptr(), number) };
        }
        if let Some(warning) = warning {
            // SAFETY: the section is open, and the server copies the text.
            unsafe {
                api!(RedisModule_InfoAddFieldCString)(ctx, c"warning".as_ptr(), warning.as_ptr())
            };
        }
    });
}
