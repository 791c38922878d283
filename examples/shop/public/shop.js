// The page asks for the whole state a few times a second, and draws itself from the newest answer.
/** @import { Answer, Fields, Info, View } from "./api.js" */
import { pause, view, write } from "./api.js";
import { showBackstage } from "./backstage.js";
import { Card } from "./card.js";
import { clock, explain, field, find, say } from "./page.js";
import { showRaffle } from "./raffle.js";

const nameBox = field("#user");
const user = () => nameBox.value.trim();
const cards = [...document.querySelectorAll("article")].map((root) => new Card(root, send));

/** @type {{view: View, user: string, receivedAt: number} | undefined} */
let latest;
let outage = "";
let [asked, answered] = [0, 0];
/** @type {Promise<unknown>} */
let writes = Promise.resolve();

/** @type {(info: Info, now: number) => void} */
function showClock({ state, start, end }, now) {
  /** @type {Record<string, [string, number | null]>} */
  const phases = {
    not_started: ["Opens in", start],
    open: end ? ["Ends in", end] : ["Open", null],
    ended: ["Ended", null],
  };
  const [phase, until] = phases[state] ?? ["Paused", null];
  say(find("#phase"), phase);
  say(find("#countdown"), until ? clock(until - now) : "");
}

function draw() {
  const trouble = outage || (latest?.view.problems.join(" ") ?? "");
  say(find("#trouble"), trouble);
  find("#trouble").hidden = !trouble;
  if (!latest) return;

  // Redis's time, carried on by this machine's, so that countdowns run between answers too.
  const now = latest.view.now + performance.now() - latest.receivedAt;
  const isMine = latest.user === user();
  const sales = [latest.view.flash, latest.view.raffle].map((sale) => (isMine ? sale : { ...sale, mine: [] }));
  const orders = sales.flatMap(({ mine }) => mine.map(({ id, state, qty }) => [id, state, qty]));
  const situation = JSON.stringify([user(), outage === "", orders]);
  showClock(latest.view.flash.info, now);
  for (const card of cards) for (const sale of sales) card.show(sale, now, situation);
}

async function refresh() {
  const [turn, name] = [++asked, user()];
  const answer = await view(name).catch(explain);
  if (turn < answered) return;
  answered = turn;
  outage = typeof answer === "string" ? answer : "";
  if (typeof answer !== "string") {
    latest = { view: answer, user: name, receivedAt: performance.now() };
    showRaffle(answer.raffle);
    showBackstage(answer);
  }
  draw();
}

/**
 * Writes go one at a time, so that even on a slow line they arrive as they were pressed.
 * @param {Fields} fields
 * @returns {Promise<Answer>}
 */
function send(fields) {
  const name = user();
  const answer = writes.then(() => write({ ...fields, name })).finally(refresh);
  writes = answer.catch(() => {});
  return answer;
}

nameBox.value = localStorage.getItem("name") ?? `Guest ${crypto.randomUUID().slice(0, 8)}`;
localStorage.setItem("name", nameBox.value);
nameBox.addEventListener("input", () => {
  localStorage.setItem("name", nameBox.value);
  draw();
});

setInterval(draw, 250);
for (;;) {
  await refresh();
  await pause(250);
}
