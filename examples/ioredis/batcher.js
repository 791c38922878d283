import { call } from "./call.js";

const BATCH_MAX = 1000;
const QUEUE_MAX = 10_000;

/**
 * @typedef {object} Purchase
 * @property {string} user
 * @property {string} order
 * @property {number} since
 * @property {(answer: string) => void} resolve
 * @property {(error: unknown) => void} reject
 */

/** Nothing was sent. After any other error the order may stand. */
export class QueueFullError extends Error {}

/**
 * Gathers the purchases of many requests into SECKILL.MBUY. One batch is in flight while the next
 * gathers, so a lone purchase leaves at once. It needs no closing.
 */
export class Batcher {
  /** @type {Purchase[]} */
  #queue = [];
  #sending = false;
  #redis;
  #head;
  #patienceMs;

  /**
   * @param {import("ioredis").Redis | import("ioredis").Cluster} redis
   * @param {string} sale
   * @param {number} patienceMs A batch is resent until its oldest purchase has waited so long.
   * @param {(string | number)[]} lines What each buys, as "ITEM", "phone", 1; none is one unit.
   */
  constructor(redis, sale, patienceMs = 10_000, ...lines) {
    this.#redis = redis;
    this.#head = [sale, ...lines, "ORDERS"];
    this.#patienceMs = patienceMs;
  }

  /**
   * @param {string} user
   * @param {string} order
   * @returns {Promise<string>} BUY's answer.
   */
  buy(user, order) {
    return new Promise((resolve, reject) => {
      // An array from a request's body would spread, and shift the other buyers' arguments.
      if (typeof user !== "string" || typeof order !== "string") return resolve("INVALID");
      if (this.#queue.length === QUEUE_MAX) throw new QueueFullError("the queue is full");
      this.#queue.push({ user, order, since: performance.now(), resolve, reject });
      if (!this.#sending) this.#drain();
    });
  }

  async #drain() {
    this.#sending = true;
    do {
      await new Promise(setImmediate); // The other requests of this turn of the event loop join in.
      await this.#send(this.#queue.splice(0, BATCH_MAX));
    } while (this.#queue.length > 0);
    this.#sending = false;
  }

  /** @param {Purchase[]} batch */
  async #send(batch) {
    const args = [...this.#head, ...batch.flatMap(({ user, order }) => [user, order])];
    const leftMs = batch[0].since + this.#patienceMs - performance.now();
    try {
      const answers = /** @type {string[]} */ (await call(this.#redis, "SECKILL.MBUY", args, leftMs));
      batch.forEach(({ resolve }, index) => resolve(answers[index]));
    } catch (error) {
      batch.forEach(({ reject }) => reject(error));
    }
  }
}
