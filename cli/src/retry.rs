//! Keeps work going while a server restarts or fails over, and ends it on a signal.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::terminal::tell;

const IDLE_PAUSE: Duration = Duration::from_millis(50);
const RETRY_PAUSE_MAX: Duration = Duration::from_secs(1);
/// How long a run that is meant to end waits for a server to come back.
pub const OUTAGE_MAX: Duration = Duration::from_secs(30);

const CONNECT_TIMEOUT_MAX: Duration = Duration::from_secs(5);
pub const DEFAULT_TIMEOUT_S: u64 = 30;

static TIMEOUT_S: AtomicU64 = AtomicU64::new(DEFAULT_TIMEOUT_S);

pub fn set_timeout(seconds: u64) {
    TIMEOUT_S.store(seconds, Relaxed);
}

/// How long any server may stay silent over one request.
pub fn reply_timeout() -> Duration {
    Duration::from_secs(TIMEOUT_S.load(Relaxed))
}

pub fn connect_timeout() -> Duration {
    reply_timeout().min(CONNECT_TIMEOUT_MAX)
}

/// A fault that may pass by itself.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Transient(pub String);

pub fn fault(is_transient: bool, message: String) -> anyhow::Error {
    if is_transient {
        Transient(message).into()
    } else {
        anyhow::Error::msg(message)
    }
}

/// The fault of a server that took the connection and did not answer in time.
pub fn silence(message: String) -> anyhow::Error {
    anyhow::Error::new(Silence).context(Transient(message))
}

#[derive(Debug, thiserror::Error)]
#[error("--timeout sets how long to wait")]
pub struct Silence;

/// The fault of a command whose answer the replicas have not acknowledged. A write may stand.
pub fn unsure(message: String) -> anyhow::Error {
    anyhow::Error::new(Unsure(message)).context(Transient("no word from the replicas".into()))
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsure(String);

static IS_STOPPING: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn is_stopping() -> bool {
    IS_STOPPING.load(Relaxed)
}

pub fn stop() {
    IS_STOPPING.store(true, Relaxed);
}

/// Runs work that SIGTERM and Ctrl-C ask to stop. A second signal ends the process at once.
pub fn until_signalled<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let is_signalled = Arc::default();
    for signal in [SIGTERM, SIGINT] {
        flag::register_conditional_default(signal, Arc::clone(&is_signalled))?;
        flag::register(signal, Arc::clone(&is_signalled))?;
        flag::register(signal, IS_STOPPING.clone())?;
    }
    // The first thread takes the signal, which would interrupt a read that has a timeout.
    let ended = std::thread::scope(|scope| scope.spawn(work).join());
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// For work that has been stopped: exit code 0 promises that a run with `--once` has caught up.
pub fn expect_endless(once: bool) -> Result<()> {
    ensure!(!once, "stopped before it had caught up. Run it again");
    Ok(())
}

/// Sleeps, but not past a signal.
pub fn pause(length: Duration) {
    let end = Instant::now() + length;
    while let Some(left) = end
        .checked_duration_since(Instant::now())
        .filter(|_| !is_stopping())
    {
        sleep(left.min(IDLE_PAUSE));
    }
}

/// A run of faults, each of which is told once.
#[derive(Default)]
pub struct Outage {
    since: Option<Instant>,
    told: String,
}

impl Outage {
    /// Gives the pause before the next try, or the error if there is to be none.
    pub fn bear(&mut self, subject: &str, error: anyhow::Error, once: bool) -> Result<Duration> {
        let length = self.since.get_or_insert_with(Instant::now).elapsed();
        if !error.is::<Transient>() || once && length > OUTAGE_MAX {
            return Err(error);
        }
        self.tell(format!("seckill: {subject}trying again: {error:#}"));
        Ok((length / 4).clamp(IDLE_PAUSE, RETRY_PAUSE_MAX))
    }

    pub fn tell(&mut self, message: String) {
        if self.told != message {
            tell(&message);
            self.told = message;
        }
    }

    pub fn end(&mut self, subject: &str) {
        if std::mem::take(self).since.is_some() {
            tell(&format!("seckill: {subject}working again"));
        }
    }
}

/// For a first connection. A refusal may be a mistake in the URL, but a silent server is there.
pub fn through_silence<T>(once: bool, connect: impl FnMut() -> Result<T>) -> Result<T> {
    through(anyhow::Error::is::<Silence>, once, connect)
}

/// Waits for missing replicas, and for the failover that may follow. `work` must be safe to repeat.
pub fn until_sure<T>(work: impl FnMut() -> Result<T>) -> Result<T> {
    through(anyhow::Error::is::<Unsure>, true, work)
}

/// Waits for a server that is gone, too. `work` must be safe to repeat.
pub fn through_outage<T>(work: impl FnMut() -> Result<T>) -> Result<T> {
    through(anyhow::Error::is::<Transient>, true, work)
}

/// Bears an outage that begins with a certain kind of fault.
fn through<T>(
    begins: fn(&anyhow::Error) -> bool,
    once: bool,
    mut work: impl FnMut() -> Result<T>,
) -> Result<T> {
    let mut outage = Outage::default();
    loop {
        match work() {
            Err(error) if begins(&error) || outage.since.is_some() => {
                pause(outage.bear("", error, once)?);
            }
            result => return result.inspect(|_| outage.end("")),
        }
    }
}

pub enum Backlog {
    More,
    CaughtUp,
}

/// Repeats `step` until it is stopped or, with `once`, until it has caught up. A step must start from what
/// is stored, since after a fault nobody knows whether the last one took effect.
pub fn follow(once: bool, mut step: impl FnMut() -> Result<Backlog>) -> Result<()> {
    let mut outage = Outage::default();
    while !is_stopping() {
        match step().inspect(|_| outage.end("")) {
            Ok(Backlog::More) => {}
            Ok(Backlog::CaughtUp) if once => return Ok(()),
            Ok(Backlog::CaughtUp) => pause(IDLE_PAUSE),
            Err(error) => pause(outage.bear("", error, once)?),
        }
    }
    expect_endless(once)
}
