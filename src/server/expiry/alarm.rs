//! The module's one timer in the server, made safe against steps of the wall clock.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use redis_module::raw;

use crate::server::api::{lock, shielded};
use crate::server::context::Context;

/// The server's timers follow the wall clock. One this late is waiting out a step backwards.
const STUCK_AFTER: Duration = Duration::from_millis(500);
/// The alarm is not moved for less. Two readings of a clock in milliseconds can differ by as much.
const SLACK: Duration = Duration::from_millis(2);

/// When the alarm rings next.
#[derive(Clone, Copy)]
pub enum Next {
    /// Before the server turns to its clients, to go on with the slice that began then.
    AtOnce(Instant),
    AfterMs(u64),
}

/// Does a piece of the slice that began at the instant given.
type Work = fn(Context, Instant) -> Next;

static WORK: OnceLock<Work> = OnceLock::new();
static STATE: Mutex<State> = Mutex::new(State::Off);

enum State {
    Off,
    Set(Setting),
    /// The work that is running says when to ring next.
    Ringing,
}

struct Setting {
    id: raw::RedisModuleTimerID,
    since: Instant,
    next: Next,
}

impl Setting {
    fn new(next: Next) -> Self {
        let period_ms = match next {
            // The server runs every timer that was due when it began to run them.
            Next::AtOnce(_) => -1,
            Next::AfterMs(period_ms) => period_ms.cast_signed(),
        };
        let (context, since) = (Context::detached().raw(), Instant::now());
        // SAFETY: the context is never freed, and `ring` takes no data.
        let id = unsafe {
            api!(RedisModule_CreateTimer)(context, period_ms, Some(ring), ptr::null_mut())
        };
        Self { id, since, next }
    }

    fn period(&self) -> Duration {
        match self.next {
            Next::AtOnce(_) => Duration::ZERO,
            Next::AfterMs(period_ms) => Duration::from_millis(period_ms),
        }
    }

    fn rings_within(&self, wait: Duration) -> bool {
        let (period, elapsed) = (self.period(), self.since.elapsed());
        period <= elapsed + wait + SLACK && elapsed <= period + STUCK_AFTER
    }
}

pub fn install(work: Work) {
    WORK.get_or_init(|| work);
}

/// Brings the alarm forward if need be. Only for the server's main thread.
pub fn ring_within(wait_ms: u64) {
    let mut state = lock(&STATE);
    match &*state {
        State::Off => {}
        State::Set(setting) if !setting.rings_within(Duration::from_millis(wait_ms)) => {
            let context = Context::detached().raw();
            // SAFETY: the timer is ours and has not fired, or `ring` would have taken it.
            unsafe { api!(RedisModule_StopTimer)(context, setting.id, ptr::null_mut()) };
        }
        State::Set(_) | State::Ringing => return,
    }
    *state = State::Set(Setting::new(Next::AfterMs(wait_ms)));
}

unsafe extern "C" fn ring(ctx: *mut raw::RedisModuleCtx, _data: *mut c_void) {
    // SAFETY: the context outlasts this call.
    let context = unsafe { Context::new(ctx) };
    let before = std::mem::replace(&mut *lock(&STATE), State::Ringing);
    let next = match before {
        // The server runs timers until none is due by the time that it read before the first. After
        // a step backwards every new one is, far too early, and it would serve nobody. So the alarm
        // then stays off until it is next asked for.
        State::Set(setting) if setting.since.elapsed() >= setting.period() / 2 => {
            let began = match setting.next {
                Next::AtOnce(began) => began,
                Next::AfterMs(_) => Instant::now(),
            };
            WORK.get()
                .and_then(|work| shielded(|| work(context, began)))
        }
        _ => None,
    };
    *lock(&STATE) = next.map_or(State::Off, |next| State::Set(Setting::new(next)));
}
