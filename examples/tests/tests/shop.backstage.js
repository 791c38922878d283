// What the browser tests do behind the page's back. shop.rs starts the shop.
import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { Redis } from "ioredis";

export const { SELLER_URL, REDIS_URL } = process.env;
assert(SELLER_URL && REDIS_URL, "run this through make test-shop");
export const [SHOP_URL, SELLER_KEY] = SELLER_URL.split("#seller=");
export const PATIENCE_MS = 60_000;

const { hostname: host, port, pathname } = new URL(REDIS_URL);
export const redis = new Redis({ sentinels: [{ host, port }], name: pathname.slice(1), maxRetriesPerRequest: null });
// It connects again by itself after a kill.
redis.on("error", () => {});

/** Tries until `attempt` gives something. */
export async function until(attempt) {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await pause(25)) {
    const result = await attempt();
    if (result) return result;
  }
  assert.fail(`gave up waiting for ${attempt}`);
}

let round = 1;
/** A slow disk can bring UNSURE or NOREPLICAS at any time. */
export const call = (command, sale, ...args) =>
  until(() =>
    redis.call(`SECKILL.${command}`, `shop:${round}:${sale}`, ...args).catch((error) => {
      if (!/^(UNSURE|NOREPLICAS|TRYAGAIN)/.test(error.message)) throw error;
    }),
  );
export const write = async (...args) => assert.equal(await call(...args), "OK");
export const read = async (...args) => JSON.parse(await call(...args, "FORMAT", "JSON"));

/** Opens this round's sales, with holds that outlast any test. */
export async function openSales() {
  for (const sale of ["flash", "concert", "raffle"]) await write("CONFIG", sale, "START", "NONE", "HOLD", "30m");
}

/** Has `reset` start a new round, and follows it there. */
export async function nextRound(reset) {
  await reset(round);
  round++;
}

/** A deadline can pass before the command that sets it arrives, so each try allows longer. */
export async function expire(sale, id) {
  for (let ms = 50; ; ms *= 2) {
    const amend = call("AMEND", sale, "ORDER", id, "UNTIL", Date.now() + ms);
    if (await amend.catch((error) => assert.match(error.message, /UNTIL/))) break;
  }
  await until(async () => (await read("ORDERS", sale, "ORDER", id))[0].state !== "placed");
}
