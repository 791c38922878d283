//! Buys, confirms and reads events with redis-rs.

use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result};
use redis::cluster::ClusterClient;
use redis::{Client, ConnectionLike, RedisResult, ToRedisArgs, cmd};
use serde_json::Value;

const SALE: &str = "sale:phone";
const PATIENCE: Duration = Duration::from_secs(10);

type Redis = Box<dyn ConnectionLike>;

fn connect() -> RedisResult<Redis> {
    let url = env::var("REDIS_URL").expect("set REDIS_URL");
    Ok(match env::var("REDIS_CLUSTER").as_deref() {
        Ok("1") => Box::new(ClusterClient::new([url])?.get_connection()?),
        _ => Box::new(Client::open(url)?.get_connection()?),
    })
}

/// Resends after UNSURE or a failover. That is safe because every order is named.
fn call(redis: &mut Redis, command: &str, args: impl ToRedisArgs) -> Result<String> {
    let deadline = Instant::now() + PATIENCE;
    let send = |redis: &mut Redis| cmd(command).arg(SALE).arg(&args).query(redis.as_mut());
    let mut reply = send(redis);
    let code = reply.as_ref().err().and_then(|error| error.code());
    let is_lasting = matches!(code, Some("ERR" | "WRONGTYPE" | "OOM" | "NOPERM"));
    while reply.is_err() && !is_lasting {
        if Instant::now() > deadline {
            return reply.context(format!("UNSURE {command} may stand"));
        }
        thread::sleep(Duration::from_millis(100));
        // A broken connection does not mend itself.
        reply = connect().and_then(|new| {
            *redis = new;
            send(redis)
        });
    }
    Ok(reply?)
}

fn buy(redis: &mut Redis, user: &str, order: &str) -> Result<()> {
    // A refusal is no `Err`: read as `()`, SOLD_OUT would pass for a win.
    match call(redis, "SECKILL.BUY", (user, "ORDER", order))?.as_str() {
        "OK" => println!("{user} has {order}"),
        refusal => println!("{user} is refused: {refusal}"),
    }
    Ok(())
}

fn confirm(redis: &mut Redis, order: &str) -> Result<()> {
    match call(redis, "SECKILL.CONFIRM", ("ORDER", order))?.as_str() {
        "OK" => println!("{order} is paid"),
        refusal => println!("{order} is not confirmed: {refusal}"),
    }
    Ok(())
}

fn print_events(redis: &mut Redis) -> Result<()> {
    let mut cursor = "0".to_owned();
    loop {
        let json = call(redis, "SECKILL.EVENTS", (&cursor, "FORMAT", "JSON"))?;
        let page: Value = serde_json::from_str(&json)?;
        let events = page["events"].as_array().context("no events")?;
        if events.is_empty() {
            return Ok(());
        }
        for event in events {
            let kind = event["type"].as_str().context("no type")?;
            println!("event {}: {kind}", event["seq"]);
        }
        cursor = page["cursor"].as_str().context("no cursor")?.to_owned();
    }
}

/// The key that a user buys from, where a sale is split into parts.
fn part_key(name: &str, parts: u32, user: &str) -> String {
    format!("{name}:{}", crc32fast::hash(user.as_bytes()) % parts)
}

fn main() -> Result<()> {
    let redis = &mut connect()?;
    call(redis, "SECKILL.STOCK.SET", (1, "NX", "HOLD", "15m"))?;
    buy(redis, "mei", "order-1")?;
    buy(redis, "mei", "order-1")?; // A resend takes no more stock.
    buy(redis, "raj", "order-2")?;
    confirm(redis, "order-1")?;
    print_events(redis)?;
    for user in ["mei", "小明", "🎉"] {
        println!("{}", part_key("sale:tv", 12, user));
    }
    Ok(())
}
