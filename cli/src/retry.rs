//! Keeps a follower going while a server restarts or fails over.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::terminal::tell;

const IDLE_PAUSE: Duration = Duration::from_millis(50);
const RETRY_PAUSE_MAX: Duration = Duration::from_secs(1);
/// How long a run that is meant to end waits for a server to come back.
const OUTAGE_MAX: Duration = Duration::from_secs(30);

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
#[derive(Debug)]
pub struct Passing(pub String);

impl fmt::Display for Passing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Passing {}

pub fn fault(may_pass: bool, message: String) -> anyhow::Error {
    if may_pass {
        Passing(message).into()
    } else {
        anyhow::Error::msg(message)
    }
}

pub enum Step {
    More,
    CaughtUp,
}

/// Repeats `step` for ever or, with `once`, until it has caught up. A step must start from what
/// is stored, since after a fault nobody knows whether the last one took effect.
pub fn follow(once: bool, mut step: impl FnMut() -> Result<Step>) -> Result<()> {
    let mut outage: Option<(Instant, String)> = None;
    loop {
        match step() {
            Ok(step) => {
                if outage.take().is_some() {
                    tell("seckill: working again");
                }
                match step {
                    Step::More => {}
                    Step::CaughtUp if once => return Ok(()),
                    Step::CaughtUp => sleep(IDLE_PAUSE),
                }
            }
            Err(error) if error.is::<Passing>() => {
                let (since, told) = outage.get_or_insert_with(|| (Instant::now(), String::new()));
                if once && since.elapsed() > OUTAGE_MAX {
                    return Err(error);
                }
                let message = format!("seckill: trying again: {error:#}");
                if *told != message {
                    tell(&message);
                    *told = message;
                }
                sleep((since.elapsed() / 4).clamp(IDLE_PAUSE, RETRY_PAUSE_MAX));
            }
            Err(error) => return Err(error),
        }
    }
}
