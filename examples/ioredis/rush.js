// Buys through the batcher for each "user order" of its input, and prints "order answer".
import { createInterface } from "node:readline";
import { Batcher } from "./batcher.js";
import { connect } from "./call.js";

const redis = connect();
const batcher = new Batcher(redis, "sale:phone", 1000 * Number(process.env.PATIENCE_SECONDS ?? 10));

const buyers = [];
for await (const line of createInterface({ input: process.stdin })) {
  const [user, order] = line.split(" ");
  const answered = batcher.buy(user, order).catch((error) => `failed: ${error.message}`);
  buyers.push(answered.then((answer) => console.log(order, answer)));
}
await Promise.all(buyers);
redis.disconnect();
