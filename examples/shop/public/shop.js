/** @import { View } from "./api.js" */
import { pause, sellerKey } from "./api.js";
import { Card } from "./card.js";
import { draw, painters, refresh } from "./live.js";
import { showOrders } from "./orders.js";
import { clock, find, say } from "./page.js";
import { showRaffle } from "./raffle.js";

/** @type {(view: View, now: number) => void} */
function showClock({ sales: [{ info }] }, now) {
  /** @type {Record<string, [string, number?]>} */
  const phases = { not_started: ["Opens in", info.start], open: ["Ends in", info.end], ended: ["Ended"] };
  const [phase, until] = phases[info.state] ?? ["Paused"];
  say(find("#phase"), phase);
  say(find("#countdown"), until ? clock(until - now) : "");
}

const cards = [...document.querySelectorAll("article")].map((root) => new Card(root));
painters.push(showClock, showOrders, showRaffle, (view) => {
  for (const card of cards) for (const sale of view.sales) card.show(sale, view);
});

// A wide screen has room for the orders beside the goods.
find("#orders").toggleAttribute("open", matchMedia("(min-width: 60rem)").matches);
addEventListener("hashchange", () => location.reload());
if (sellerKey) import("./seller.js");

setInterval(draw, 250);
for (;;) {
  await refresh();
  await pause(250);
}
