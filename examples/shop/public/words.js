// What the module's answers and states mean to a buyer.
/** @import { Answer, Order } from "./api.js" */
import { latest } from "./live.js";

/** @type {Record<string, string>} Any other answer is a refusal too, and is shown as it is. */
const ANSWERS = {
  OK: "",
  WAITING: "",
  SOLD_OUT: "Sold out.",
  NOT_ENOUGH: "There are not that many left.",
  ALL_HELD: "The last ones are waiting for payment. Some may come back.",
  TAKEN: "Somebody has just taken that seat.",
  QUEUE_FULL: "The waiting list is full.",
  DRAWING: "Entries have closed.",
  NOT_STARTED: "The sale has not started.",
  ENDED: "The sale is over.",
  PAUSED: "The sale is paused.",
  CONFLICT: "The order had changed. Look at it again.",
  ORDER_EXPIRED: "The time to pay has run out.",
  ORDER_CANCELLED: "That order was cancelled.",
  ORDER_CONFIRMED: "It was paid for already.",
  ORDER_REFUNDED: "That order was refunded.",
};

/** @type {(orders: Order[], ...states: string[]) => number} */
export const units = (orders, ...states) =>
  orders.reduce((sum, { state, qty }) => sum + (states.includes(state) ? qty : 0), 0);

/** @type {(answer: Answer, item: string) => string} */
export function word({ status, order }, item) {
  if (status === "PAY_BACK") {
    if (order?.state === "confirmed") return "Your second payment was returned.";
    return `${order?.state === "placed" ? "The order had changed. " : ""}Your payment was returned.`;
  }
  const sale = latest.sales.find(({ items }) => items.some((good) => good.item === item));
  if (sale && ["DUPLICATE", "OVER_LIMIT"].includes(status)) {
    const [have, awaited] = [units(sale.mine, "placed", "confirmed"), units(sale.mine, "waiting")];
    const waiting = awaited ? ` and wait for ${awaited}, which counts too` : "";
    return `The limit is ${sale.info.limit} in all. You have ${have}${waiting}.`;
  }
  return ANSWERS[status] ?? `Refused: ${status}`;
}

/** @param {Order} order */
export function describe({ state, position, placed_at, reason }) {
  if (state === "waiting") return position ? `You are number ${position} in line.` : "You are in the draw.";
  if (state === "placed") return "Held for you.";
  if (state === "confirmed") return "Paid for, and yours.";
  if (state === "expired") return "Not paid in time.";
  if (state === "refunded") return "Refunded.";
  // An order that never had stock was in a waiting list. A reason means that the module cancelled it.
  if (!reason) return placed_at ? "You cancelled it." : "You left the list.";
  if (reason === "NOT_ALLOWED") return "Cancelled: the seller does not sell to you.";
  return placed_at ? "Cancelled: the payment came too late." : "The sale ended before your turn.";
}
