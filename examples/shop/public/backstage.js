// What a real shop would not show: a simulated crowd, and the orders in SQL.
/** @import { View } from "./api.js" */
import { pause, wave } from "./api.js";
import { element, explain, field, find, row, say } from "./page.js";

let crowdIsRunning = false;

/** @param {View} view */
export function showBackstage({ flash, sql }) {
  field("#crowd").disabled = flash.info.state !== "open" || crowdIsRunning;
  const counts = sql?.counts.map(({ state, orders }) => `${orders} ${state}`).join(", ");
  say(find("#counts"), sql ? counts || "none yet" : "cannot be read");
  const rows = Object.entries({ mine: sql?.mine, others: sql?.others }).flatMap(([whose, rows = []]) =>
    rows.map(({ user_id, order_id, state }) => row(`${whose} ${state}`, [user_id, order_id, state])),
  );
  find("#rows").replaceChildren(...rows);
}

async function sendCrowd() {
  const crowd = crypto.randomUUID().slice(0, 6);
  const tally = new Map([["OK", 0]]);
  for (let sent = 0; sent < 1000; ) {
    const answers = await wave(`buyer-${crowd}-${sent}`);
    for (const answer of answers) tally.set(answer, (tally.get(answer) ?? 0) + 1);
    sent += answers.length;
    const cells = [...tally].flatMap(([word, n]) => [element("dt", word), element("dd", `${n}`)]);
    find("#tally").replaceChildren(...cells);
    // Slow enough to watch the stock go.
    await pause(120);
  }
}

find("#crowd").addEventListener("click", async () => {
  field("#crowd").disabled = crowdIsRunning = true;
  await sendCrowd().catch((error) => {
    find("#tally").append(element("dt", "Stopped"), element("dd", explain(error)));
  });
  crowdIsRunning = false;
});
