// Buys, confirms and reads events with ioredis.
import { crc32 } from "node:zlib";
import slotOf from "cluster-key-slot";
import { Cluster, Command, Redis } from "ioredis";

const SALE = "sale:phone";
const REPLICAS = Number(process.env.REDIS_REPLICAS ?? 0);
const url = process.env.REDIS_URL;
if (!url) throw new Error("set REDIS_URL");

const redis = process.env.REDIS_CLUSTER === "1" ? new Cluster([url]) : new Redis(url);

/** ioredis knows no module command's key, so on a cluster `call` starts at a random node. */
class SaleCommand extends Command {
  /** @override */
  getKeys() {
    return [String(this.args[0])];
  }
}

/** @type {(command: string, ...args: (string | number)[]) => unknown} */
const call = (command, ...args) =>
  redis instanceof Cluster
    ? redis.sendCommand(new SaleCommand(command, [SALE, ...args], { replyEncoding: "utf8" }))
    : redis.call(command, SALE, ...args);

/** @param {string} user @param {string} order */
async function buy(user, order) {
  const answer = await call("SECKILL.BUY", user, "ORDER", order);
  // `if (answer)` would also let SOLD_OUT through.
  console.log(answer === "OK" ? `${user} has ${order}` : `${user} is refused: ${answer}`);
}

function primary() {
  if (redis instanceof Redis) return redis;
  const [address] = redis.slots[slotOf(SALE)];
  const node = redis.nodes().find(({ options }) => `${options.host}:${options.port}` === address);
  if (!node) throw new Error(`no connection to ${address}`);
  return node;
}

/** @param {string} order */
async function confirm(order) {
  // WAIT covers only its own connection, and on a cluster it has no key to be routed by.
  const node = primary();
  const [before, answer, copies, after] = await Promise.all([
    node.client("ID"),
    node.call("SECKILL.CONFIRM", SALE, "ORDER", order),
    node.wait(REPLICAS, 1000),
    node.client("ID"), // After a reconnection ioredis resends WAIT alone, which proves nothing.
  ]);
  if (copies < REPLICAS || before !== after) {
    throw new Error(`${order} is not replicated yet: confirm it again`);
  }
  console.log(answer === "OK" ? `${order} is paid` : `${order} is not confirmed: ${answer}`);
}

async function printEvents() {
  for (let cursor = "0"; ; ) {
    const page = JSON.parse(String(await call("SECKILL.EVENTS", cursor, "FORMAT", "JSON")));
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

await call("SECKILL.STOCK.SET", 1, "NX", "HOLD", "15m");
await buy("mei", "order-1");
await buy("mei", "order-1"); // A resend takes no more stock.
await buy("raj", "order-2");
await confirm("order-1");
await printEvents();
for (const user of ["mei", "小明", "🎉"]) console.log(partKey("sale:tv", 12, user));
await redis.quit();
