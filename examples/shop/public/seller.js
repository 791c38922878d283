// The seller's desk: a simulated crowd, the failover drill, the draw, and the orders in SQL.
/** @import { Fields } from "./api.js" */
import { insist, pause, post } from "./api.js";
import { latest, refresh } from "./live.js";
import { explain, find, row, say } from "./page.js";

const PATH = "api.php?seller";
const report = (/** @type {string} */ text) => say(find("#report"), text);
/** @type {(fields: Fields) => Promise<any>} */
const send = (fields) => insist(fields, () => report("Redis gives no answer. Sending the same again…"), PATH);

/**
 * 50 new buyers buy, and two winners in three pay. Nobody who has had an answer is sent again,
 * since that would make a lost order anew, and so hide the loss.
 * @type {(place: string) => AsyncGenerator<{buyer: string, action: string, answer: string, primary: string}>}
 */
async function* wave(place) {
  const name = `buyer-${crypto.randomUUID().slice(-12)}`;
  /** @type {Record<string, string[]>} */
  const queues = { buy: Array.from({ length: 50 }, (_, n) => `${name}-${n}`), pay: [] };
  for (const [action, buyers] of Object.entries(queues)) {
    while (buyers.length > 0) {
      const { primary, answers } = await send({ action, buyers, in: place });
      for (const [n, buyer] of buyers.splice(0, answers.length).entries()) {
        if (action === "buy" && answers[n] === "OK" && n % 3 !== 2) queues.pay.push(buyer);
        yield { buyer, action, answer: answers[n], primary };
      }
    }
  }
}

async function crowd() {
  const tally = new Map([["OK", 0]]);
  const heard = () => [...tally].map(([answer, count]) => `${count} ${answer}`).join(", ");
  for (let waves = 0; waves < 20; waves++) {
    for await (const { action, answer } of wave("shop")) {
      if (action === "buy") tally.set(answer, (tally.get(answer) ?? 0) + 1);
    }
    report(`The crowd is buying: ${heard()}.`);
    // Slow enough to watch the stock go.
    await pause(100);
  }
  return `1,000 buyers heard: ${heard()}. Two winners in three have paid.`;
}

async function kill() {
  /** @type {Map<string, string>} The state that each buyer was promised. */
  const promised = new Map();
  /** @type {Map<string, number>} How many orders each primary has acknowledged. */
  const taken = new Map();
  /** @type {Promise<string> | undefined} */
  let killing;
  async function keepBuying() {
    while (taken.size < 2) {
      for await (const { buyer, action, answer, primary } of wave("drill")) {
        if (answer === "NOT_SETTLED") continue;
        if (answer !== "OK") throw new Error(`The drill has stopped, because a buyer heard ${answer}.`);
        promised.set(buyer, action === "pay" ? "confirmed" : "placed");
        if (action === "buy") taken.set(primary, (taken.get(primary) ?? 0) + 1);
      }
      report(`A crowd is buying stickers. ${promised.size} buyers have heard OK.`);
      if (promised.size >= 100) await (killing ??= send({ action: "kill" }));
      if (promised.size >= 50_000) throw new Error("The primary did not die. Did “make shop” start this shop?");
    }
  }
  // Several at once, so that the server is at work when it dies.
  await Promise.all([keepBuying(), keepBuying(), keepBuying()]);
  const { primary, states } = await send({ action: "drilled" });
  const lost = [...promised].filter(([buyer, state]) => states[buyer] !== state).length;
  const [[dead, before]] = taken;
  const verdict = lost ? `Orders lost: ${lost}!` : "No order was lost.";
  return `${verdict} ${promised.size} buyers heard OK, ${before} of them before ${dead} was killed.
    The new primary, ${primary}, has ${promised.size - lost} of their orders, with their payments.`;
}

async function reset() {
  await send({ action: "reset", round: latest.round });
  return "A new sale is set up. The orders of the last one stay in Redis and in SQL.";
}

async function draw() {
  const answer = await send({ action: "draw", seed: find("#seed").value });
  return answer === "OK" ? "Drawn. A real seed is a public value that nobody knew in advance." : "It was drawn already.";
}

for (const [id, job] of Object.entries({ crowd, kill, reset, draw })) {
  find(`#${id}`).addEventListener("click", async (event) => {
    event.preventDefault();
    find("fieldset").disabled = true;
    const outcome = await job().catch(explain);
    await refresh();
    report(outcome);
    find("fieldset").disabled = false;
  });
}

/** @param {{behind: number, counts: [number, string][], newest: string[][]}} sql */
function showSql({ behind, counts, newest }) {
  say(find("#counts"), counts.map((count) => count.join(" ")).join(", ") || "none yet");
  find("#rows").replaceChildren(...newest.map((cells) => row(cells[2], cells)));
  return behind > 0 ? `This list lacks the last changes (${behind}). If that lasts, seckill sync has stopped.` : "";
}

for (const panel of document.querySelectorAll(".seller")) panel.removeAttribute("hidden");
for (;;) {
  say(find("#behind"), await post({ action: "sql" }, PATH).then(showSql, explain));
  await pause(500);
}
