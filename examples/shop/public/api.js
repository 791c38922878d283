/**
 * @typedef {{item: string, available: number, held: number, sold: number}} Item
 * @typedef {{id: string, state: string, expires_at: number, items: {item: string}[]}} Order
 * @typedef {object} View
 * @property {number} now
 * @property {{state: string, start: number | null, end: number | null}} sale
 * @property {Item[]} items
 * @property {Order[]} mine
 * @property {{state: string, orders: number}[]} counts
 * @property {{user_id: string, order_id: string, state: string}[]} latest
 */

const ATTEMPTS = 3;

/** @type {(ms: number) => Promise<void>} */
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/**
 * Resends when no answer comes. That is safe because every write names its order.
 * @param {Record<string, string>} fields
 */
async function post(fields) {
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const request = fetch("api.php", { method: "POST", body: new URLSearchParams(fields) });
    const response = await request.catch(() => null);
    if (response?.ok) return response.json();
    if (response?.status === 400) throw new Error(await response.json());
    await pause(200 * attempt);
  }
  throw new Error("The shop does not answer.");
}

/** @type {(user: string) => Promise<View>} */
export const view = (user) => post({ action: "view", user });

/** @type {(user: string, order: string, item: string) => Promise<string>} */
export const buy = (user, order, item) => post({ action: "buy", user, order, item });

/** @type {(action: "pay" | "cancel", user: string, order: string) => Promise<string>} */
export const settle = (action, user, order) => post({ action, user, order });

/** @type {(user: string) => Promise<string[]>} Sends 50 buyers whose names start with `user`. */
export const wave = (user) => post({ action: "wave", user });
