// All text reaches the page through textContent, so a user's name never becomes markup.
import { buy, pause, settle, view, wave } from "./api.js";

/** @type {Record<string, string>} */
const REFUSALS = {
  DUPLICATE: "One win each, and you have yours.",
  SOLD_OUT: "Sold out.",
  ALL_HELD: "The last ones are waiting for payment. Some may come back.",
  NOT_STARTED: "The sale has not started.",
  ENDED: "The sale is over.",
  PAUSED: "The sale is paused.",
  ORDER_CANCELLED: "Too late: it went to someone else. You have not been charged.",
  ORDER_CONFIRMED: "This order is paid already.",
};

/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
const find = (selector, within = document) =>
  /** @type {HTMLElement} */ (within.querySelector(selector));

/** @type {(tag: string, textContent: string) => HTMLElement} */
const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

const userBox = /** @type {HTMLInputElement} */ (find("#user"));
const cards = [...document.querySelectorAll("article")];
const user = () => userBox.value.trim();
let orderId = "";
let crowdIsRunning = false;

/** @param {number} ms */
function clock(ms) {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  return [Math.floor(seconds / 60), seconds % 60].map((n) => `${n}`.padStart(2, "0")).join(":");
}

/** @param {import("./api.js").View} view */
function showClock({ sale, now }) {
  /** @type {Record<string, [string, number | null]>} */
  const phases = {
    not_started: ["Opens in", sale.start],
    open: sale.end ? ["Ends in", sale.end] : ["Open", null],
    paused: ["Paused", null],
    ended: ["Ended", null],
  };
  const [phase, until] = phases[sale.state];
  find("#phase").textContent = phase;
  find("#countdown").textContent = until ? clock(until - now) : "";
}

/** @param {import("./api.js").View} view */
function showStock({ sale, items }) {
  for (const { item, available, held, sold } of items) {
    const card = cards.find(({ id }) => id === item);
    if (!card) continue;
    for (const [part, units] of Object.entries({ available, held, sold })) {
      find(`.${part}`, card).style.flexGrow = `${units}`;
    }
    const counts = [`${available}\xa0left`, `${held}\xa0held`, `${sold}\xa0sold`];
    find(".stock", card).textContent = counts.join(" · ");
    const button = find("button", card);
    button.textContent = available > 0 ? "Buy" : held > 0 ? "All held" : "Sold out";
    button.toggleAttribute("disabled", sale.state !== "open" || available === 0);
  }
  find("#crowd").toggleAttribute("disabled", sale.state !== "open" || crowdIsRunning);
}

/** @param {import("./api.js").View} view */
function showOrder({ mine: [order], now }) {
  orderId = order?.id;
  find("#checkout").hidden = order?.state !== "placed";
  if (!order) {
    find("#order").textContent = "No order yet.";
    return;
  }
  const [{ item }] = order.items;
  /** @type {Record<string, string>} */
  const states = {
    placed: `is held for you. Pay within ${clock(order.expires_at - now)}.`,
    confirmed: "is paid for. It is yours!",
    expired: "was not paid in time and went back on sale.",
  };
  find("#order").textContent = `Your ${item} order ${states[order.state] ?? `was ${order.state}.`}`;
}

/** @param {import("./api.js").View} view */
function showSql({ counts, latest }) {
  const parts = counts.map(({ state, orders }) => `${orders} ${state}`);
  find("#counts").textContent = parts.join(", ") || "none yet";
  const rows = latest.map(({ user_id, order_id, state }) => {
    const row = Object.assign(document.createElement("tr"), { className: state });
    row.append(...[user_id, order_id, state].map((text) => element("td", text)));
    return row;
  });
  find("#latest").replaceChildren(...rows);
}

/** @param {Map<string, number>} tally */
function showTally(tally) {
  const cells = [...tally].flatMap(([word, n]) => [element("dt", word), element("dd", `${n}`)]);
  find("#tally").replaceChildren(...cells);
}

async function sendCrowd() {
  const crowd = crypto.randomUUID().slice(0, 6);
  const tally = new Map([["OK", 0]]);
  for (let sent = 0; sent < 1000; ) {
    const answers = await wave(`buyer-${crowd}-${sent}`);
    for (const answer of answers) tally.set(answer, (tally.get(answer) ?? 0) + 1);
    sent += answers.length;
    showTally(tally);
    // Slow enough to watch the stock go.
    await pause(120);
  }
}

/** @type {(error: unknown) => string} */
const explain = (error) => (error instanceof Error ? error.message : String(error));

async function refresh() {
  const asked = user();
  try {
    const latest = await view(asked);
    if (asked !== user()) return;
    for (const show of [showClock, showStock, showOrder, showSql]) show(latest);
    find("#trouble").hidden = true;
  } catch (error) {
    Object.assign(find("#trouble"), { hidden: false, textContent: explain(error) });
  }
}

/** @type {(button: HTMLElement, act: () => Promise<string>) => void} */
function onClick(button, act) {
  // Only OK is a success. An answer that this page does not know is a refusal too.
  const describe = (/** @type {string} */ answer) =>
    answer === "OK" ? "" : (REFUSALS[answer] ?? `Refused: ${answer}`);
  button.addEventListener("click", async () => {
    find("#answer").textContent = await act().then(describe, explain);
  });
}

for (const card of cards) {
  onClick(find("button", card), async () => {
    if (user() === "") throw new Error("Type a name first.");
    return buy(user(), crypto.randomUUID(), card.id);
  });
}
onClick(find("#pay"), () => settle("pay", user(), orderId));
onClick(find("#cancel"), () => settle("cancel", user(), orderId));
onClick(find("#crowd"), async () => {
  crowdIsRunning = true;
  find("#crowd").toggleAttribute("disabled", true);
  await sendCrowd().finally(() => (crowdIsRunning = false));
  return "OK";
});
userBox.addEventListener("input", () => {
  find("#answer").textContent = find("#order").textContent = "";
  find("#checkout").hidden = true;
});

for (;;) {
  await refresh();
  await pause(250);
}
