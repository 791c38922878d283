// The check of the draw that a buyer can make without trusting the shop's arithmetic.
/** @import { View } from "./api.js" */
/** @typedef {{type: string, from: string | null, number: number, user: string, state: string, seed: string}} Event */
import { insist } from "./api.js";
import { explain, find, row, say } from "./page.js";

/** @type {Record<string, string>} */
const RESULTS = { placed: "may pay now", confirmed: "won", expired: "did not pay", cancelled: "is out" };

/** @param {string} text */
async function sha256(text) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @type {(events: Event[], me: string) => Promise<[string, HTMLElement[]]>} */
async function check(events, me) {
  const drawn = events.findIndex(({ type }) => type === "drawn");
  if (drawn < 0) return ["", []];
  const [before, { seed }, after] = [events.slice(0, drawn), events[drawn], events.slice(drawn)];
  /** @type {(events: Event[], wanted: string) => number[]} The orders that stopped waiting that way. */
  const numbers = (events, wanted) =>
    events.filter(({ type, from }) => type === wanted && from === "waiting").map(({ number }) => number);

  const entrants = before
    .filter(({ type, number }) => type === "waiting" && !numbers(before, "cancelled").includes(number))
    .map(async (entry) => ({ ...entry, hash: await sha256(`${seed}\n${entry.user}`) }));
  const ranking = (await Promise.all(entrants)).sort((a, b) => (a.hash < b.hash ? -1 : 1));

  const [offered, left] = [numbers(after, "placed"), numbers(after, "cancelled")];
  const due = ranking.filter(({ number }) => !left.includes(number)).slice(0, offered.length);
  const verdict = due.every(({ number }, place) => number === offered[place])
    ? `It checks out: with the seed “${seed}”, the offers followed this ranking.`
    : `It does not check out: with the seed “${seed}”, the offers did not follow this ranking.`;
  const states = new Map(events.map(({ number, state }) => [number, state]));
  const rows = ranking.map(({ number, user, hash }) => {
    const state = states.get(number) ?? "";
    return row(state, [user === me ? `You, ${user}` : user, hash, RESULTS[state] ?? state]);
  });
  return [verdict, rows];
}

let checked = "";

/** @param {View} view Checks again whenever the raffle has changed. */
export async function showRaffle({ round, user, sales: [, , { info }] }) {
  const version = `${round} ${info.seed === null ? 0 : info.events}`;
  if (version === checked) return;
  checked = version;
  const log = info.seed === null ? Promise.resolve([]) : insist({ action: "log" }, () => {});
  const [verdict, rows = []] = await log.then((events) => check(events, user)).catch((error) => [explain(error)]);
  if (version !== checked) return;
  say(find("#verdict"), verdict);
  find("#ranking").replaceChildren(...rows);
}
