//! Buys, confirms and reads events with redis-rs.

use std::env;

use anyhow::{Context, Result, ensure};
use redis::cluster::ClusterClient;
use redis::{Client, ConnectionLike, cmd};
use serde_json::Value;

const SALE: &str = "sale:phone";

fn buy(redis: &mut dyn ConnectionLike, user: &str, order: &str) -> Result<()> {
    let args = (SALE, user, "ORDER", order);
    // A refusal is no `Err`: read as `()`, SOLD_OUT would pass for a win.
    let answer: String = cmd("SECKILL.BUY").arg(args).query(redis)?;
    match answer.as_str() {
        "OK" => println!("{user} has {order}"),
        refusal => println!("{user} is refused: {refusal}"),
    }
    Ok(())
}

fn confirm(redis: &mut dyn ConnectionLike, order: &str, replicas: u32) -> Result<()> {
    // WAIT covers only its own connection. Packed, both commands reach the sale's node together;
    // a cluster connection refuses `Pipeline::query`.
    let mut both = redis::pipe();
    both.cmd("SECKILL.CONFIRM").arg((SALE, "ORDER", order));
    both.cmd("WAIT").arg((replicas, 1000));
    let replies = redis.req_packed_commands(&both.get_packed_pipeline(), 0, 2)?;
    let replies = redis::Value::Array(replies).extract_error()?;
    let (answer, copies): (String, u32) = redis::from_redis_value(replies)?;
    ensure!(
        copies >= replicas,
        "{order} is not replicated yet: confirm it again"
    );
    match answer.as_str() {
        "OK" => println!("{order} is paid"),
        refusal => println!("{order} is not confirmed: {refusal}"),
    }
    Ok(())
}

fn print_events(redis: &mut dyn ConnectionLike) -> Result<()> {
    let mut cursor = "0".to_owned();
    loop {
        let args = (SALE, &cursor, "FORMAT", "JSON");
        let json: String = cmd("SECKILL.EVENTS").arg(args).query(redis)?;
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
    let url = env::var("REDIS_URL").context("set REDIS_URL")?;
    let replicas = env::var("REDIS_REPLICAS").map_or(Ok(0), |text| text.parse())?;
    let redis: &mut dyn ConnectionLike = if env::var("REDIS_CLUSTER").as_deref() == Ok("1") {
        &mut ClusterClient::new([url])?.get_connection()?
    } else {
        &mut Client::open(url)?.get_connection()?
    };

    let stock = (SALE, 1, "NX", "HOLD", "15m");
    cmd("SECKILL.STOCK.SET").arg(stock).exec(redis)?;
    buy(redis, "mei", "order-1")?;
    buy(redis, "mei", "order-1")?; // A resend takes no more stock.
    buy(redis, "raj", "order-2")?;
    confirm(redis, "order-1", replicas)?;
    print_events(redis)?;
    for user in ["mei", "小明", "🎉"] {
        println!("{}", part_key("sale:tv", 12, user));
    }
    Ok(())
}
