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

/// The longest that the timer keeps clients waiting, give or take a batch.
const SLICE: Duration = Duration::from_millis(1);
/// The timer never stops, because hints also come from callbacks that cannot start one.
const IDLE_PERIOD_MS: u64 = 15;
/// A hint is looked at this often at least, so that those of deleted sales do not pile up.
const REVISIT_MS: u64 = 60 * 60 * 1000;
/// The server's timers follow the wall clock. One this late is waiting out a step backwards.
const STUCK_AFTER: Duration = Duration::from_millis(500);

lazy_static! {
    static ref HINTS: Mutex<Hints> = Mutex::default();
    static ref ARMED: Mutex<Option<Armed>> = Mutex::default();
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

/// When the timer fires next.
#[derive(Clone, Copy)]
enum Next {
    /// Before the server turns to its clients, to go on with the slice that began then.
    ///
    /// A callback sweeps only once. The server wraps several writes of one callback in `MULTI`, and
    /// most versions drop that from the AOF as they load it if the default user may not run it.
    AtOnce(Instant),
    AfterMs(u64),
}

const SOON: Next = Next::AfterMs(1);
const IDLE: Next = Next::AfterMs(IDLE_PERIOD_MS);

struct Armed {
    id: raw::RedisModuleTimerID,
    since: Instant,
    next: Next,
}

impl Armed {
    /// Only a step of the wall clock makes a timer this early.
    fn is_early(&self) -> bool {
        matches!(self.next, Next::AfterMs(ms) if self.since.elapsed() < Duration::from_millis(ms) / 2)
    }
}

pub fn start(context: Context) {
    arm(context, IDLE);
}

fn arm(context: Context, next: Next) {
    let period_ms = match next {
        // The server runs every timer that was due when it began to run them.
        Next::AtOnce(_) => -1,
        Next::AfterMs(period_ms) => period_ms.cast_signed(),
    };
    let since = Instant::now();
    // SAFETY: the context is alive, and `tick` takes no data.
    let id = unsafe {
        api!(RedisModule_CreateTimer)(context.raw(), period_ms, Some(tick), ptr::null_mut())
    };
    *lock(&ARMED) = Some(Armed { id, since, next });
}

/// Called from the server's cron, which follows a monotonic clock.
pub fn restart_if_stuck(context: Context) {
    let stuck = lock(&ARMED).take_if(|armed| armed.since.elapsed() > STUCK_AFTER);
    if let Some(Armed { id, .. }) = stuck {
        // SAFETY: the timer is ours and has not fired, or `tick` would have taken it.
        unsafe { api!(RedisModule_StopTimer)(context.raw(), id, ptr::null_mut()) };
    }
    if lock(&ARMED).is_none() {
        arm(context, SOON);
    }
}

unsafe extern "C" fn tick(ctx: *mut raw::RedisModuleCtx, _data: *mut c_void) {
    // SAFETY: the context outlasts this call.
    let context = unsafe { Context::new(ctx) };
    let Some(armed) = lock(&ARMED).take() else {
        return;
    };
    // The server runs timers until none is due by the time that it read before the first. After a
    // step backwards every new one is, and it would serve nobody. So the cron sets the next.
    if armed.is_early() {
        return;
    }
    let began = match armed.next {
        Next::AtOnce(began) => began,
        Next::AfterMs(_) => Instant::now(),
    };
    arm(context, shielded(|| work(context, began)).unwrap_or(IDLE));
}

fn work(context: Context, began: Instant) -> Next {
    // While a replica loads in the background, the hints describe keys that cannot be seen yet.
    if context.is_loading() {
        return IDLE;
    }
    let next = sweep_due(context, began);
    while strays::search_on(context) {
        if began.elapsed() >= SLICE {
            // A search that is only a precaution must not slow a server that has just taken over.
            return if strays::are_known() { SOON } else { next };
        }
    }
    next
}

fn sweep_due(context: Context, began: Instant) -> Next {
    let now = now();
    let mut refusals = 0;
    loop {
        let Some((db, place)) = lock(&HINTS).take_due(now) else {
            let wait_ms = lock(&HINTS).next_waiting().map(|next| next.0 - now.0);
            return wait_ms
                .filter(|&wait_ms| wait_ms < IDLE_PERIOD_MS)
                .map_or(IDLE, Next::AfterMs);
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
        match (outcome, began.elapsed() < SLICE) {
            (Visit::Swept, true) => return Next::AtOnce(began),
            (Visit::NothingDue, true) => {}
            (Visit::Swept | Visit::NothingDue, false) => return SOON,
            (Visit::Refused, true) if refusals < hints.due_count() => refusals += 1,
            // Nothing can be recorded for now: a replica, a pause, a slot on the move.
            (Visit::Refused, _) => return IDLE,
        }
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
