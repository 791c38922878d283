// The page asks for the whole state a few times a second, and draws itself from the newest answer.
/** @import { Answer, Fields, View } from "./api.js" */
import { insist, post } from "./api.js";
import { explain, find, say } from "./page.js";

/** @type {((view: View, now: number) => void)[]} */
export const painters = [];
/** @type {View} */
export let latest;
let [asked, answered, receivedAt] = [0, 0, 0];

export function draw() {
  // Redis's time, carried on by this machine's, so that countdowns run between answers too.
  if (latest) for (const paint of painters) paint(latest, latest.now + performance.now() - receivedAt);
}

/** @param {(fields: Fields) => Promise<View>} ask */
export async function refresh(ask = post) {
  const turn = ++asked;
  const answer = await ask({ action: "view" }).catch(explain);
  say(find("#trouble"), typeof answer === "string" ? answer : "");
  if (typeof answer === "string" && !latest) say(find("#phase"), "No news");
  if (typeof answer === "string" || turn < answered) return;
  [latest, answered, receivedAt] = [answer, turn, performance.now()];
  draw();
}

/** An id for an order or a payment. It is made once, before the first attempt. */
export const newId = () => `${latest.user}:${crypto.randomUUID()}`;

/** The one request that a card or an order can have under way, and what there is to say about it. */
export class Action {
  isBusy = false;
  #message = "";
  #situation = "";

  /** @type {(fields: Fields, word: (answer: Answer) => string) => Promise<void>} */
  async run(fields, word) {
    if (this.isBusy) return;
    [this.isBusy, this.#message] = [true, ""];
    draw();
    const onUnsure = () => (this.#message = "No answer yet. Trying again…");
    const outcome = await insist(fields, onUnsure).catch(explain);
    // The buttons stay off until the page shows what the request has done.
    await refresh((view) => insist(view, onUnsure));
    [this.isBusy, this.#message] = [false, typeof outcome === "string" ? outcome : word(outcome)];
    draw();
  }

  /** @param {unknown[]} facts A message lasts only as long as the facts that it was about. */
  message(...facts) {
    const situation = JSON.stringify(facts);
    if (situation !== this.#situation && !this.isBusy) this.#message = "";
    this.#situation = situation;
    return this.#message;
  }
}
