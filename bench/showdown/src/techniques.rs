//! The ways of buying from Redis, each in as few round trips as it allows.
//!
//! Those that take two round trips to be safe also check for repeat buyers, since that adds none.
//! The single commands and the two plain scripts stay bare, which is their fastest form.

use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use redis::{Connection, Pipeline, Script, cmd, pipe};
use testkit::PATIENCE;

use crate::on_redis::{BUYERS, ITEM, STOCK};

const ORDERS: &str = "orders";
pub const LOCK: &str = "lock";

const FIRST_BACK_OFF_US: u64 = 1000;
const DOUBLINGS_MAX: u32 = 7;

pub fn seckill(redis: &mut Connection, user: &str) -> Result<bool> {
    won(cmd("SECKILL.BUY").arg(STOCK).arg(user).query(redis)?)
}

/// Safe to send again.
pub fn seckill_named(redis: &mut Connection, user: &str) -> Result<bool> {
    let args = (STOCK, user, "ORDER", user);
    won(cmd("SECKILL.BUY").arg(args).query(redis)?)
}

fn won(answer: String) -> Result<bool> {
    match answer.as_str() {
        "OK" => Ok(true),
        "SOLD_OUT" | "ALL_HELD" | "DUPLICATE" => Ok(false),
        _ => bail!("BUY answered {answer}"),
    }
}

/// Oversells: everybody who saw the last unit takes it.
pub fn get_then_decr(redis: &mut Connection, _user: &str) -> Result<bool> {
    let left: i64 = cmd("GET").arg(STOCK).query(redis)?;
    if left > 0 {
        cmd("DECR").arg(STOCK).exec(redis)?;
    }
    Ok(left > 0)
}

pub fn pop_token(redis: &mut Connection, _user: &str) -> Result<bool> {
    let token: Option<u64> = cmd("LPOP").arg(STOCK).query(redis)?;
    Ok(token.is_some())
}

pub fn increx(redis: &mut Connection, _user: &str) -> Result<bool> {
    let down_to_zero = ["BYINT", "-1", "LBOUND", "0"];
    let (_left, change): (i64, i64) = cmd("INCREX").arg(STOCK).arg(&down_to_zero).query(redis)?;
    Ok(change == -1)
}

/// A script that is called by its hash, and loaded when the server does not know it.
macro_rules! lua {
    ($source:expr) => {{
        static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new($source));
        &*SCRIPT
    }};
}

pub fn lua_on_string(redis: &mut Connection, _user: &str) -> Result<bool> {
    let script = lua!(
        "if tonumber(redis.call('GET', KEYS[1])) <= 0 then return 0 end
         redis.call('DECR', KEYS[1])
         return 1"
    );
    Ok(script.key(STOCK).invoke(redis)?)
}

pub fn lua_on_hash(redis: &mut Connection, _user: &str) -> Result<bool> {
    let script = lua!(
        "if tonumber(redis.call('HGET', KEYS[1], ARGV[1])) <= 0 then return 0 end
         redis.call('HINCRBY', KEYS[1], ARGV[1], '-1')
         return 1"
    );
    Ok(script.key(STOCK).arg(ITEM).invoke(redis)?)
}

/// The shortest script that neither oversells nor lets anybody win twice.
pub const DEDUP_SCRIPT: &str = include_str!("../../cost/src/shortest.lua");

pub fn lua_with_dedup(redis: &mut Connection, user: &str) -> Result<bool> {
    let script = lua!(DEDUP_SCRIPT);
    Ok(script
        .key(STOCK)
        .key(BUYERS)
        .arg(user)
        .invoke::<u8>(redis)?
        == 1)
}

/// The nearest to what the module does: it also logs the order for a worker to collect.
pub fn lua_with_xadd(redis: &mut Connection, user: &str) -> Result<bool> {
    let script = lua!(
        "if tonumber(redis.call('GET', KEYS[1])) <= 0 then return 0 end
         if redis.call('SADD', KEYS[2], ARGV[1]) == 0 then return 0 end
         redis.call('DECR', KEYS[1])
         redis.call('XADD', KEYS[3], '*', 'user', ARGV[1])
         return 1"
    );
    Ok(script
        .key(&[STOCK, BUYERS, ORDERS])
        .arg(user)
        .invoke(redis)?)
}

pub fn compare_and_set(redis: &mut Connection, user: &str) -> Result<bool> {
    let script = lua!(
        "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return nil end
         if redis.call('SADD', KEYS[2], ARGV[2]) == 0 then return 0 end
         redis.call('DECR', KEYS[1])
         return 1"
    );
    with_back_off(|| {
        let left: i64 = cmd("GET").arg(STOCK).query(redis)?;
        if left <= 0 {
            return Ok(Some(false));
        }
        Ok(script
            .key(&[STOCK, BUYERS])
            .arg(left)
            .arg(user)
            .invoke(redis)?)
    })
}

/// Every purchase changes the stock, so watching that key covers the set of buyers too.
pub fn watch(redis: &mut Connection, user: &str) -> Result<bool> {
    with_back_off(|| {
        let mut first = pipe();
        // A refusal leaves its WATCH behind, to be cleared here without a round trip of its own.
        first
            .cmd("UNWATCH")
            .ignore()
            .cmd("WATCH")
            .arg(STOCK)
            .ignore();
        let (left, repeat): (i64, bool) = look(&mut first, user).query(redis)?;
        if left <= 0 || repeat {
            return Ok(Some(false));
        }
        let done: Option<()> = take(user).query(redis)?;
        Ok(done.map(|()| true))
    })
}

/// Safe only for as long as the application is a single process.
pub fn mutex(redis: &mut Connection, user: &str) -> Result<bool> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().expect("no buyer panics");
    let (left, repeat): (i64, bool) = look(&mut pipe(), user).query(redis)?;
    if left <= 0 || repeat {
        return Ok(false);
    }
    take(user).exec(redis)?;
    Ok(true)
}

/// The reads travel with the attempt to lock, and the release with the writes. A refusal is final
/// with or without the lock, so nobody waits for a sale that is over.
pub fn set_nx_lock(redis: &mut Connection, user: &str) -> Result<bool> {
    let token = fastrand::u64(..);
    let mut release = cmd("DELEX");
    release.arg(LOCK).arg("IFEQ").arg(token);
    with_back_off(|| {
        let mut first = pipe();
        first
            .cmd("SET")
            .arg(LOCK)
            .arg(token)
            .arg(&["NX", "EX", "60"]);
        let (locked, left, repeat): (bool, i64, bool) = look(&mut first, user).query(redis)?;
        let refused = left <= 0 || repeat;
        match (locked, refused) {
            (false, false) => return Ok(None),
            (false, true) => {}
            (true, true) => release.exec(redis)?,
            (true, false) => take(user).add_command(release.clone()).exec(redis)?,
        }
        Ok(Some(!refused))
    })
}

/// Adds the reads that give the units left and whether the user has won before.
fn look<'a>(pipeline: &'a mut Pipeline, user: &str) -> &'a Pipeline {
    pipeline.get(STOCK).sismember(BUYERS, user)
}

fn take(user: &str) -> Pipeline {
    let mut transaction = pipe();
    transaction.atomic().decr(STOCK, 1).sadd(BUYERS, user);
    transaction
}

/// Repeats an attempt until it has an answer, after random pauses that grow exponentially.
fn with_back_off(mut attempt: impl FnMut() -> Result<Option<bool>>) -> Result<bool> {
    let started = Instant::now();
    let mut doublings = 0;
    loop {
        if let Some(won) = attempt()? {
            return Ok(won);
        }
        ensure!(started.elapsed() < PATIENCE, "no answer in {PATIENCE:?}");
        let pause = fastrand::u64(..FIRST_BACK_OFF_US << doublings);
        std::thread::sleep(Duration::from_micros(pause));
        doublings = DOUBLINGS_MAX.min(doublings + 1);
    }
}
