/**
 * @typedef {{item: string, available: number, held: number, sold: number, waiting: number}} Item
 * @typedef {object} Order
 * @property {string} id
 * @property {string} state
 * @property {number} qty
 * @property {{item: string, units: string[] | null}[]} items
 * @property {number} revision
 * @property {number | null} placed_at
 * @property {number | null} expires_at
 * @property {string | null} reason
 * @property {number | null} [position]
 * @typedef {{state: string, limit: number, events: number, start: number, end: number}} Rules
 * @typedef {{info: Rules & {draw_at: number | null, seed: string | null}, items: Item[], mine: Order[]}} Sale
 * @typedef {{user: string, round: number, now: number, sales: Sale[], seats: {name: string, state: string}[]}} View
 * @typedef {{status: string, order: Order | null}} Answer
 * @typedef {Record<string, string | number | string[]>} Fields
 */

/** The seller's link ends in #seller=KEY. A browser sends that part to no server by itself. */
export const sellerKey = new URLSearchParams(location.hash.slice(1)).get("seller") ?? "";

/** @type {(ms: number) => Promise<void>} */
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/** The request may or may not have had its effect. */
export class Unsure extends Error {}

/** @type {(fields: Fields, path?: string) => Promise<any>} */
export async function post(fields, path = "api.php") {
  const headers = { "Content-Type": "application/json", "X-Seller-Key": sellerKey };
  const request = { method: "POST", headers, body: JSON.stringify(fields), signal: AbortSignal.timeout(8000) };
  const { status, reply } = await fetch(path, request)
    .then(async (response) => ({ status: response.status, reply: await response.json() }))
    .catch(() => ({ status: 503, reply: "no answer" }));
  if (status === 200) return reply;
  throw status === 503 ? new Unsure(`The shop is not answering (${reply}). Trying again…`) : new Error(reply);
}

/**
 * Sends the very same request until it has an answer, so an error never reads as "not bought".
 * @type {(fields: Fields, onUnsure: () => void, path?: string) => Promise<any>}
 */
export async function insist(fields, onUnsure, path) {
  for (;;) {
    try {
      return await post(fields, path);
    } catch (error) {
      if (!(error instanceof Unsure)) throw error;
      onUnsure();
      await pause(300);
    }
  }
}
