// Buys, confirms and reads events with ioredis.
import { crc32 } from "node:zlib";
import { call, connect } from "./call.js";

const SALE = "sale:phone";
const redis = connect();

/** @param {string} user @param {string} order */
async function buy(user, order) {
  const answer = await call(redis, "SECKILL.BUY", [SALE, user, "ORDER", order]);
  // `if (answer)` would also let SOLD_OUT through.
  console.log(answer === "OK" ? `${user} has ${order}` : `${user} is refused: ${answer}`);
}

/** @param {string} order */
async function confirm(order) {
  const answer = await call(redis, "SECKILL.CONFIRM", [SALE, "ORDER", order]);
  console.log(answer === "OK" ? `${order} is paid` : `${order} is not confirmed: ${answer}`);
}

async function printEvents() {
  for (let cursor = "0"; ; ) {
    const json = await call(redis, "SECKILL.EVENTS", [SALE, cursor, "FORMAT", "JSON"]);
    const page = JSON.parse(String(json));
    if (page.events.length === 0) return;
    for (const event of page.events) console.log(`event ${event.seq}: ${event.type}`);
    cursor = page.cursor;
  }
}

/**
 * The key that a user buys from, where a sale is split into parts.
 * @type {(name: string, parts: number, user: string) => string}
 */
const partKey = (name, parts, user) => `${name}:${crc32(user) % parts}`;

await call(redis, "SECKILL.STOCK.SET", [SALE, 1, "NX", "HOLD", "15m"]);
await buy("mei", "order-1");
await buy("mei", "order-1"); // A resend takes no more stock.
await buy("raj", "order-2");
await confirm("order-1");
await printEvents();
for (const user of ["mei", "小明", "🎉"]) console.log(partKey("sale:tv", 12, user));
await redis.quit();
