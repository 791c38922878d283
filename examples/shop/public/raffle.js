// The draw, and the check that a buyer can make without trusting the shop's arithmetic.
/** @import { Event, Sale } from "./api.js" */
import { raffleLog, write } from "./api.js";
import { explain, field, find, row, say } from "./page.js";

/** @param {string} text */
async function sha256(text) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {Event[]} events */
async function check(events) {
  const drawn = events.findIndex(({ type }) => type === "drawn");
  const [before, { seed }, after] = [events.slice(0, drawn), events[drawn], events.slice(drawn)];
  /** @type {(events: Event[], wanted: string) => string[]} The ids that stopped waiting that way. */
  const ids = (events, wanted) =>
    events.filter(({ type, from }) => type === wanted && from === "waiting").map(({ order }) => order.id);

  const entrants = before
    .filter(({ type, order }) => type === "waiting" && !ids(before, "cancelled").includes(order.id))
    .map(async ({ order }) => ({ ...order, hash: await sha256(`${seed}\n${order.user}`) }));
  const ranking = (await Promise.all(entrants)).sort((a, b) => (a.hash < b.hash ? -1 : 1));

  const [offered, left] = [ids(after, "placed"), ids(after, "cancelled")];
  const due = ranking.filter(({ id }) => !left.includes(id)).slice(0, offered.length);
  const isFair = due.every(({ id }, place) => id === offered[place]);
  const rows = ranking.map(({ id, user, hash }) => {
    const result = offered.includes(id) ? "offered" : left.includes(id) ? "left" : "waiting";
    return row(result, [user, hash, result]);
  });
  find("#raffle tbody").replaceChildren(...rows);
  find("#raffle table").hidden = false;
  return isFair
    ? `It checks out: with the seed “${seed}”, the offers so far followed this ranking.`
    : `It does not check out: with the seed “${seed}”, the offers did not follow this ranking.`;
}

/** @param {Sale} sale */
export function showRaffle({ info }) {
  find("#raffle form").hidden = info.seed !== null;
  find("#check").hidden = info.seed === null;
}

find("#raffle form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const drawing = write({ action: "draw", seed: field("#seed").value });
  const verdict = drawing.then(({ status }) => (status === "OK" ? "Drawn." : "It was drawn already."));
  say(find("#verdict"), await verdict.catch(explain));
});

find("#check").addEventListener("click", async () => {
  say(find("#verdict"), await raffleLog().then(check).catch(explain));
});
