//! Sweeping each sale when its time comes. The timer sleeps until then.

use std::ffi::c_int;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::alarm::{self, Next};
use super::hints::Hints;
use super::search;
use crate::commands::SWEEP;
use crate::sale::UnixMs;
use crate::server::agenda::{Agenda, Unlocated};
use crate::server::api::{lock, now, shielded};
use crate::server::context::{Context, Str};
use crate::server::key::ServerKey;
use crate::server::stored::Stored;

/// The longest that the timer keeps clients waiting, give or take a batch.
const SLICE: Duration = Duration::from_millis(1);
/// The pause between two slices.
const SOON_MS: u64 = 1;
/// The pause after work that could not be done, or that is only a precaution.
const RETRY_MS: u64 = 15;
/// A hint is looked at this often at least, so that those of deleted sales do not pile up.
/// Redis 7.0 spins while its next timer is over 35 minutes away, since it counts that in 32 bits.
const REVISIT_MS: u64 = 30 * 60 * 1000;

static HINTS: Mutex<Hints> = Mutex::new(Hints::new(REVISIT_MS));

pub fn start() {
    alarm::install(work);
    check_alarm();
}

/// Called from the server's cron, which follows a monotonic clock and so outlasts any step.
pub fn check_alarm() {
    alarm::ring_within(wait_ms());
}

/// Makes sure that the timer comes in time to a sale that is new or has changed.
#[inline]
pub fn track<'a>(stored: &mut Stored, now: UnixMs, location: impl FnOnce() -> (c_int, &'a [u8])) {
    let agenda = Agenda::of(&stored.sale, now);
    stored.unlocated = None;
    if agenda.merged(stored.hinted) != stored.hinted {
        stored.hinted = agenda;
        let (db, name) = location();
        lock(&HINTS).add(db, name, agenda, now);
        alarm::ring_within(until(agenda.first(), now));
    }
}

/// For a name under which a sale may have arrived.
pub fn locate(context: Context, name: Str) {
    if let Some(stored) = ServerKey::peek(context, name).stored() {
        stored.hinted = Agenda::EMPTY;
        track(stored, now(), || (context.db(), name.bytes()));
    }
}

/// For a sale that leaves its name, on a server that does not say where it goes.
pub fn lose_track(stored: &mut Stored) {
    let agenda = Agenda::of(&stored.sale, now());
    stored.hinted = Agenda::EMPTY;
    if agenda != Agenda::EMPTY {
        stored.unlocated = Some(Unlocated::new(agenda));
        search::owe_a_pass();
        alarm::ring_within(SOON_MS);
    }
}

pub fn search_everywhere() {
    search::doubt_all_hints();
    alarm::ring_within(SOON_MS);
}

pub fn swap_databases(a: c_int, b: c_int) {
    lock(&HINTS).swap(a, b);
    search::owe_a_pass();
}

/// The agenda of each sale that has work left undone.
pub fn agendas_due(now: UnixMs) -> Vec<Agenda> {
    let mut agendas = Unlocated::agendas();
    agendas.retain(|agenda| agenda.first() <= now);
    agendas.extend(lock(&HINTS).agendas_due(now));
    agendas
}

fn until(time: UnixMs, now: UnixMs) -> u64 {
    time.0.saturating_sub(now.0).clamp(SOON_MS, REVISIT_MS)
}

fn wait_ms() -> u64 {
    let hints = lock(&HINTS);
    let wait_ms = hints
        .next_waiting()
        .map_or(REVISIT_MS, |time| until(time, now()));
    if hints.due_count() > 0 || search::is_on() {
        wait_ms.min(RETRY_MS)
    } else {
        wait_ms
    }
}

fn work(context: Context, began: Instant) -> Next {
    // While a replica loads in the background, the hints describe keys that cannot be seen yet.
    if context.is_loading() {
        return Next::AfterMs(RETRY_MS);
    }
    let next = sweep_due(context, began);
    while search::go_on(context, locate) {
        if began.elapsed() >= SLICE {
            // A search that is only a precaution must not slow a server that has just taken over.
            if Unlocated::any() {
                return Next::AfterMs(SOON_MS);
            }
            break;
        }
    }
    next.unwrap_or_else(|| Next::AfterMs(wait_ms()))
}

/// Says when to go on, unless all that was due is done.
fn sweep_due(context: Context, began: Instant) -> Option<Next> {
    let now = now();
    let mut refusals = 0;
    loop {
        let (db, location) = lock(&HINTS).take_due(now)?;
        let visit = || {
            context
                .select(db)
                .then(|| context.with_string(&location.name, |name| visit(context, name, now)))
        };
        let (agenda, outcome) = shielded(visit)
            .flatten()
            .unwrap_or((Agenda::EMPTY, Visit::NothingDue));

        let mut hints = lock(&HINTS);
        hints.settle(location, agenda, now);
        match (outcome, began.elapsed() < SLICE) {
            // A callback sweeps only once. The server wraps several writes of one callback in
            // `MULTI`, and most versions drop that from the AOF as they load it if the default user
            // may not run it.
            (Visit::Swept, true) => return Some(Next::AtOnce(began)),
            (Visit::NothingDue, true) => {}
            (Visit::Swept | Visit::NothingDue, false) => return Some(Next::AfterMs(SOON_MS)),
            (Visit::Refused, true) if refusals < hints.due_count() => refusals += 1,
            // Nothing can be recorded for now: a replica, a pause, a slot on the move.
            (Visit::Refused, _) => return Some(Next::AfterMs(RETRY_MS)),
        }
    }
}

enum Visit {
    NothingDue,
    Swept,
    Refused,
}

/// Sweeps one key if it needs it, and gives the agenda that its hint must have from now on.
fn visit(context: Context, name: Str, now: UnixMs) -> (Agenda, Visit) {
    let look = || match ServerKey::peek(context, name).stored() {
        Some(stored) => {
            stored.unlocated = None;
            stored.hinted = Agenda::of(&stored.sale, now);
            stored.hinted
        }
        None => Agenda::EMPTY,
    };
    let agenda = look();
    if agenda.first() > now {
        (agenda, Visit::NothingDue)
    } else if context.may_write_unasked() && context.call(SWEEP, name) {
        (look(), Visit::Swept)
    } else {
        (agenda, Visit::Refused)
    }
}
