//! Keeping the state file true, and acting on what it says.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use redis_module::raw;

use super::state::{Doubt, Loaded, State};
use crate::sale::Cursor;
use crate::server::api::{lock, warn};
use crate::server::context::Context;
use crate::server::counters::Census;
use crate::server::query::setting;
use crate::server::stored::REGISTER;
use crate::server::{conditions, expiry, replicas};

/// The first format of the releases that keep a state file.
const FIRST_FORMAT_WITH_STATE: c_int = 3;
/// How often the file takes note of the newest change, where a crash is to lose nothing.
const PROGRESS_PERIOD: Duration = Duration::from_secs(1);
/// How long a start or a stop waits for deleted sales to be freed.
const FREEING_MAX: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Guard {
    path: String,
    /// What the file says, if there is one.
    saved: Option<State>,
    /// `None` once the start is over.
    starting: Option<Loaded>,
    is_replica: bool,
    has_caught_up: bool,
    /// Whether its primary has ever counted this replica. A link that is up does not show that. `None`
    /// while the primary may be of a release that does not say.
    is_counted: Option<bool>,
    has_had_sales: bool,
    persists: bool,
    /// Whether the settings have each write synced to the AOF before its reply.
    is_meant_to_sync: bool,
    /// The same, once there is a whole AOF to write to.
    syncs: bool,
    has_stopped: bool,
    frozen_for: Option<Doubt>,
    /// Until each sale's freeze is in its data.
    is_freezing: bool,
    newest_change: Option<String>,
    arrivals: BTreeSet<String>,
    last_cron: Cron,
}

/// What the last cron saw. The server has synced its AOF since.
#[derive(Default)]
struct Cron {
    newest_change: Option<String>,
    unlogged_freezes: u64,
    freed: u64,
    noted_progress_at: Option<Instant>,
}

static GUARD: LazyLock<Mutex<Guard>> = LazyLock::new(Mutex::default);

/// Comes before the server loads its data.
pub fn read_state(context: Context) {
    let mut guard = lock(&GUARD);
    guard.read_settings(context);
    guard.saved = State::read(&guard.path);
    guard.starting = Some(Loaded::default());
    let newest = guard
        .saved
        .as_ref()
        .and_then(|it| it.newest_change.as_ref());
    let mut register = lock(&REGISTER);
    register.sought = newest.and_then(|cursor| Cursor::parse(cursor.as_bytes()));
    register.sought_arrivals = guard.saved.clone().unwrap_or_default().arrivals;
}

pub fn note_format(format: c_int) {
    let (mut guard, is_recent) = (lock(&GUARD), format >= FIRST_FORMAT_WITH_STATE);
    match &mut guard.starting {
        Some(loaded) => loaded.a_recent_format |= is_recent,
        None => guard.is_counted = is_recent.then(|| guard.is_counted == Some(true)),
    }
}

/// The server begins to load: its own files, or a primary's data in place of its own.
pub fn note_loading(context: Context) {
    let mut guard = lock(&GUARD);
    if let Some(loaded) = &mut guard.starting {
        loaded.anything = true;
    }
    // A replica that loads in the background keeps its data until the new is whole.
    guard.has_caught_up &= context.has_any_flag(raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING);
}

/// Comes after the server has loaded its data, and before any client's command.
pub fn finish_start(context: Context) {
    let mut guard = lock(&GUARD);
    let Some(loaded) = guard.starting.take() else {
        return;
    };
    let last = guard.saved.clone().unwrap_or_default();
    guard.is_replica = context.is_meant_as_replica();
    guard.has_caught_up = context.is_linked();
    guard.is_counted = guard.is_counted.max(last.awaits_counting.then_some(false));
    guard.syncs = guard.is_meant_to_sync && !guard.is_replica;
    guard.frozen_for = last.frozen_for;
    replicas::start(last.most_replicas_in_step);
    conditions::update(|it| it.freezes_new_sales |= last.freezes_new_sales);

    await_freeing(context);
    if guard.is_replica {
        replicas::repair_if_damaged();
    }
    let errors = context.server_info(c"stats", c"unexpected_error_replies");
    let loaded = Loaded {
        sales: Census::of_all().sales > 0,
        the_newest_change: find_newest_change(),
        with_errors: errors.is_some_and(|count| count != "0"),
        from_aof: context.has_any_flag(raw::REDISMODULE_CTX_FLAGS_AOF),
        is_throwaway: guard.is_throwaway(),
        ..loaded
    };
    guard.newest_change = last.newest_change.filter(|_| loaded.the_newest_change);
    if let Some(doubt) = State::doubt(guard.saved.as_ref(), loaded).filter(|_| !guard.is_replica) {
        guard.freeze(doubt);
    } else if conditions::get().freezes_new_sales && !guard.is_replica {
        guard.warning().into_iter().for_each(warn);
    }
    guard.save();
}

/// A sale whose TTL ran out while the server was down counts too: it was loaded, and then freed.
fn find_newest_change() -> bool {
    let mut register = lock(&REGISTER);
    let mut missing = std::mem::take(&mut register.sought_arrivals);
    for stored in register.sales() {
        missing.remove(&stored.end());
        stored.make_newest();
    }
    let Some(place) = register.sought.take() else {
        return missing.is_empty();
    };
    let found = register.sales().find(|it| it.sale.has_reached(&place));
    found.map(|stored| stored.make_newest()).is_some() && missing.is_empty()
}

pub fn note_role(is_replica: bool) {
    let mut guard = lock(&GUARD);
    let was_replica = std::mem::replace(&mut guard.is_replica, is_replica);
    if is_replica {
        guard.has_caught_up &= was_replica;
        if !was_replica {
            guard.is_counted = guard.has_had_sales.then_some(false);
            replicas::repair_if_damaged();
        }
        guard.syncs = false;
        for stored in lock(&REGISTER).sales() {
            stored.sale.drop_owed_freeze();
            stored.count();
        }
    } else if !guard.has_caught_up || guard.is_counted == Some(false) {
        guard.freeze(Doubt::StaleReplica);
    }
    guard.save();
}

/// The replica has its primary's data, and will hear whether that one freezes new sales.
pub fn note_caught_up() {
    let mut guard = lock(&GUARD);
    (guard.has_caught_up, guard.frozen_for) = (true, None);
    conditions::update(|conditions| conditions.freezes_new_sales = false);
    guard.save();
}

pub fn note_counted(is_counted: bool) {
    let mut guard = lock(&GUARD);
    guard.is_counted = guard.is_counted.max(Some(is_counted));
}

/// The file must know of the first sale before any client does.
pub fn note_sale() {
    let mut guard = lock(&GUARD);
    if !guard.saved.as_ref().is_some_and(|saved| saved.has_sales) {
        guard.save();
    }
}

/// Writes the file if it is no longer true. `settings` is given if they may have changed.
pub fn save(settings: Option<Context>) {
    let mut guard = lock(&GUARD);
    if let Some(context) = settings {
        guard.read_settings(context);
        guard.check_aof(context);
        // The folder may be another.
        guard.saved = State::read(&guard.path).or(guard.saved.take().map(|_| State::default()));
    }
    guard.save();
}

pub fn on_cron(context: Context) {
    let mut guard = lock(&GUARD);
    let census = Census::of_all();
    guard.check_aof(context);
    guard.has_caught_up |= context.is_linked();
    let unlogged = std::mem::replace(
        &mut guard.last_cron.unlogged_freezes,
        census.unlogged_freezes,
    );
    guard.is_freezing &= unlogged + census.unlogged_freezes > 0;
    if census.frozen_sales == 0 && !conditions::get().freezes_new_sales {
        guard.frozen_for = None;
    }
    guard.note_progress();
    guard.save();
}

/// A deleted sale stays in the register until another thread has freed it.
fn await_freeing(context: Context) {
    let (began, pending) = (Instant::now(), c"lazyfree_pending_objects");
    while Census::of_all().sales > 0
        && (context.server_info(c"memory", pending)).is_some_and(|count| count != "0")
        && began.elapsed() < FREEING_MAX
    {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The server has saved what it was going to. Whether that is all, the next start will see.
pub fn on_shutdown(context: Context) {
    await_freeing(context);
    let mut guard = lock(&GUARD);
    guard.has_stopped = true;
    guard.is_freezing = Census::of_all().unlogged_freezes > 0;
    guard.arrivals = lock(&REGISTER).arrivals();
    guard.newest_change = lock(&REGISTER).newest_change().map(|it| it.to_string());
    guard.save();
}

/// Why sales are frozen and how to go on, if the module froze them.
pub fn warning() -> Option<String> {
    lock(&GUARD).warning()
}

impl Guard {
    fn read_settings(&mut self, context: Context) {
        // Servers that share a folder have different names for their data.
        let data = setting(context, "dbfilename").unwrap_or_else(|| "dump.rdb".into());
        self.path = format!("{data}.seckill");
        let is = |name, value| setting(context, name).is_some_and(|it| it == value);
        self.persists =
            context.has_any_flag(raw::REDISMODULE_CTX_FLAGS_AOF | raw::REDISMODULE_CTX_FLAGS_RDB);
        self.is_meant_to_sync = is("appendonly", "yes")
            && is("appendfsync", "always")
            && is("no-appendfsync-on-rewrite", "no");
    }

    /// An AOF that was just switched on, or a new replica's, is whole only after a rewrite.
    fn check_aof(&mut self, context: Context) {
        let is =
            |field, value| context.server_info(c"persistence", field).as_deref() == Some(value);
        self.syncs = self.is_meant_to_sync
            && !self.is_replica
            && (self.syncs
                || is(c"aof_rewrite_in_progress", "0")
                    && is(c"aof_rewrite_scheduled", "0")
                    && is(c"aof_last_bgrewrite_status", "ok"));
    }

    fn is_throwaway(&self) -> bool {
        !self.persists && !self.is_replica && conditions::get().replicas_needed == 0
    }

    fn note_progress(&mut self) {
        let (mut register, cron) = (lock(&REGISTER), &mut self.last_cron);
        let newest = self.syncs.then(|| register.newest_change()).flatten();
        let synced = std::mem::replace(&mut cron.newest_change, newest.map(|it| it.to_string()));
        if std::mem::replace(&mut cron.freed, register.freed) != register.freed || !self.syncs {
            // A rewrite of the AOF would leave no trace of a sale that is gone.
            self.newest_change = None;
        } else if synced.is_some()
            && synced != self.newest_change
            && cron
                .noted_progress_at
                .is_none_or(|at| at.elapsed() >= PROGRESS_PERIOD)
        {
            (self.newest_change, cron.noted_progress_at) = (synced, Some(Instant::now()));
        }
    }

    /// The sales stop at once. The timer then finds each, and has it log its freeze.
    fn freeze(&mut self, doubt: Doubt) {
        for stored in lock(&REGISTER).sales() {
            stored.sale.freeze();
            stored.count();
        }
        (self.frozen_for, self.is_freezing) = (Some(doubt), true);
        self.last_cron.unlogged_freezes = 1;
        conditions::update(|conditions| conditions.freezes_new_sales = true);
        expiry::search_everywhere();
        self.warning().into_iter().for_each(warn);
    }

    fn warning(&self) -> Option<String> {
        let (frozen, new) = (
            Census::of_all().frozen_sales,
            conditions::get().freezes_new_sales,
        );
        let cause = match self.frozen_for {
            Some(doubt) if frozen > 0 || new => format!("orders may have been lost, since {doubt}"),
            _ if new => "seckill.freeze-new-sales is on".into(),
            _ => return None,
        };
        Some(format!(
            "{cause}. Frozen sales ({frozen} now) answer PAUSED. Put any lost orders back, as seckill \
             restore does; then send SECKILL.CONFIG key FROZEN NO for each sale, and CONFIG SET \
             seckill.freeze-new-sales no"
        ))
    }

    fn state(&self) -> State {
        let doubt = match self.frozen_for.filter(|_| self.is_freezing) {
            _ if self.is_replica => Some(Doubt::StaleReplica),
            None if self.has_had_sales && !self.syncs && !self.has_stopped => Some(Doubt::Crash),
            unlogged => unlogged,
        };
        State {
            doubt,
            has_stopped: self.has_stopped,
            has_sales: Census::of_all().sales > 0,
            newest_change: self.newest_change.clone(),
            arrivals: self.arrivals.clone(),
            is_throwaway: self.is_throwaway(),
            most_replicas_in_step: replicas::most_in_step(),
            awaits_counting: self.is_counted.is_some() || !self.is_replica,
            freezes_new_sales: conditions::get().freezes_new_sales,
            frozen_for: self.frozen_for,
        }
    }

    fn save(&mut self) {
        if self.starting.is_some() {
            return;
        }
        self.has_had_sales |= Census::of_all().sales > 0;
        let state = self.state();
        let matters =
            self.has_had_sales || state.freezes_new_sales || state.most_replicas_in_step > 0;
        let result = match &self.saved {
            Some(saved) if *saved == state => Ok(()),
            None if state.is_throwaway || !matters => Ok(()),
            _ => state.write(&self.path).map(|()| self.saved = Some(state)),
        };
        if let (Err(error), false) = (&result, conditions::get().lacks_state_file) {
            warn(format_args!(
                "cannot write {}, so sales take no writes: {error}",
                self.path
            ));
        }
        conditions::update(|conditions| conditions.lacks_state_file = result.is_err());
    }
}
