//! The timer that expires holds with no client around.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use lazy_static::lazy_static;
use redis_module::raw;

use super::context::{Context, Str, now};
use super::hints::Hints;
use super::key::ServerKey;
use super::{lock, shielded, strays};
use crate::commands::SWEEP;
use crate::sale::UnixMs;

/// The longest that one tick keeps clients waiting, give or take a batch.
const SLICE: Duration = Duration::from_millis(1);
/// Between slices while there is work.
const BUSY_PERIOD_MS: u64 = 1;
/// After a sweep. The server wraps all that one callback replicates in `MULTI`, and most versions
/// drop such a transaction from the AOF as they load it if the default user may not run it. So a
/// callback sweeps once, and the slice goes on in the next.
const NO_PERIOD: u64 = 0;
/// A timer set this far back fires before the server turns to its clients again.
const AT_ONCE_MS: i64 = -1;
/// The timer never stops, because hints also come from callbacks that cannot start one.
const IDLE_PERIOD_MS: u64 = 15;
/// A hint is looked at this often at least, so that those of deleted sales do not pile up.
const REVISIT_MS: u64 = 60 * 60 * 1000;
/// The server's timers follow the wall clock. One this late is waiting out a step backwards.
const STUCK_AFTER: Duration = Duration::from_millis(500);

lazy_static! {
    static ref HINTS: Mutex<Hints> = Mutex::default();
    static ref ARMED: Mutex<Option<(raw::RedisModuleTimerID, Instant)>> = Mutex::default();
    static ref UNFINISHED_SLICE: Mutex<Option<Instant>> = Mutex::default();
}

/// Has the timer look at a key by this deadline, if there is one.
pub fn remind(db: c_int, name: &[u8], deadline: Option<UnixMs>) {
    if let Some(deadline) = deadline {
        lock(&HINTS).add(db, name, capped(deadline, now()));
    }
}

pub fn swap_databases(a: c_int, b: c_int) {
    lock(&HINTS).swap(a, b);
    strays::scan_again();
}

/// How many sales have overdue holds that are not recorded, and for how long the oldest has been.
pub fn backlog() -> (usize, u64) {
    let now = now();
    lock(&HINTS)
        .backlog(now)
        .fold((0, 0), |(sales, lag_ms), time| {
            (sales + 1, lag_ms.max(now.0.saturating_sub(time.0)))
        })
}

fn capped(deadline: UnixMs, now: UnixMs) -> UnixMs {
    deadline.min(UnixMs(now.0 + REVISIT_MS))
}

pub fn start(context: Context) {
    arm(context, IDLE_PERIOD_MS);
}

fn arm(context: Context, period_ms: u64) {
    let period_ms = match period_ms {
        NO_PERIOD => AT_ONCE_MS,
        period_ms => period_ms.cast_signed(),
    };
    // SAFETY: the context is alive, and `tick` takes no data.
    let id = unsafe {
        api!(RedisModule_CreateTimer)(context.raw(), period_ms, Some(tick), ptr::null_mut())
    };
    *lock(&ARMED) = Some((id, Instant::now()));
}

/// Called from the server's cron, which follows a monotonic clock.
pub fn restart_if_stuck(context: Context) {
    let stuck = lock(&ARMED).take_if(|(_, since)| since.elapsed() > STUCK_AFTER);
    if let Some((id, _)) = stuck {
        // SAFETY: the timer is ours and has not fired, or `tick` would have taken it.
        unsafe { api!(RedisModule_StopTimer)(context.raw(), id, ptr::null_mut()) };
        arm(context, BUSY_PERIOD_MS);
    }
}

unsafe extern "C" fn tick(ctx: *mut raw::RedisModuleCtx, _data: *mut c_void) {
    // SAFETY: the context outlasts this call.
    let context = unsafe { Context::new(ctx) };
    *lock(&ARMED) = None;
    let began = lock(&UNFINISHED_SLICE).take().unwrap_or_else(Instant::now);
    // While a replica loads in the background, the hints describe keys that cannot be seen yet.
    let period_ms = shielded(|| {
        if context.is_loading() {
            IDLE_PERIOD_MS
        } else {
            work(context)
        }
    });
    let mut period_ms = period_ms.unwrap_or(IDLE_PERIOD_MS);
    if period_ms == NO_PERIOD {
        if began.elapsed() < SLICE {
            *lock(&UNFINISHED_SLICE) = Some(began);
        } else {
            period_ms = BUSY_PERIOD_MS;
        }
    }
    arm(context, period_ms);
}

/// Works for one slice, and gives the time until the next.
fn work(context: Context) -> u64 {
    let started = Instant::now();
    let period_ms = sweep_due(context, started);
    while strays::search_on(context) {
        if started.elapsed() >= SLICE {
            return BUSY_PERIOD_MS;
        }
    }
    period_ms
}

fn sweep_due(context: Context, started: Instant) -> u64 {
    let now = now();
    let mut is_moving = false;
    let mut stalled = 0;
    while started.elapsed() < SLICE {
        let Some((db, place)) = lock(&HINTS).take_due(now) else {
            let next = lock(&HINTS).next_waiting();
            return next.map_or(IDLE_PERIOD_MS, |next| (next.0 - now.0).min(IDLE_PERIOD_MS));
        };
        let visit = || {
            context
                .select(db)
                .then(|| context.with_string(&place.name, |name| visit(context, name, now)))
        };
        let (deadline, outcome) = shielded(visit)
            .flatten()
            .unwrap_or((None, Visit::NothingDue));

        let mut hints = lock(&HINTS);
        hints.settle(place, deadline.map(|deadline| capped(deadline, now)), now);
        match outcome {
            Visit::Swept => return NO_PERIOD,
            Visit::NothingDue => (is_moving, stalled) = (true, 0),
            Visit::Refused => stalled += 1,
        }
        // A whole round in which nothing could be recorded: a replica, a pause, a slot on the move.
        if stalled > hints.due_count() {
            return IDLE_PERIOD_MS;
        }
    }
    if is_moving {
        BUSY_PERIOD_MS
    } else {
        IDLE_PERIOD_MS
    }
}

enum Visit {
    NothingDue,
    Swept,
    Refused,
}

/// Sweeps one key if it needs it, and gives its next deadline.
fn visit(context: Context, name: Str, now: UnixMs) -> (Option<UnixMs>, Visit) {
    let deadline = ServerKey::peek_deadline(context, name);
    if deadline.is_none_or(|deadline| deadline > now) {
        return (deadline, Visit::NothingDue);
    }
    if context.may_write_unasked() && context.call(SWEEP, name) {
        return (ServerKey::peek_deadline(context, name), Visit::Swept);
    }
    (deadline, Visit::Refused)
}
