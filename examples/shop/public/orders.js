// The visitor's orders. A row keeps its place and its size, and nothing here scrolls the page or takes
// the focus. So a second tap, or a key that was meant for something else, never lands on Pay or Cancel.
/** @import { Fields, Order, View } from "./api.js" */
import { Action, latest, newId } from "./live.js";
import { clock, find, label, say } from "./page.js";
import { describe, units, word } from "./words.js";

class Row {
  #action = new Action();
  root = find("li", document.importNode(document.getElementsByTagName("template")[0].content, true));
  pay = find(".pay", this.root);
  cancel = find(".cancel", this.root);
  quantity = find("select", this.root);

  /** @param {Order} order */
  constructor(order) {
    this.order = order;
    this.item = this.root.dataset.item = order.items[0].item;
    this.pay.addEventListener("click", () => this.#act({ action: "pay", payment: newId(), round: latest.round }));
    this.cancel.addEventListener("click", () => this.#act({ action: "cancel" }));
    this.quantity.addEventListener("change", () => this.#act({ action: "amend", quantity: +this.quantity.value }));
    find("#orders ul").append(this.root);
  }

  /** @param {Fields} fields The revision is the one on the screen, so nobody pays for one unit and gets three. */
  #act(fields) {
    const { item, order } = this;
    this.#action.run({ ...fields, item, order: order.id, revision: order.revision }, (answer) => word(answer, item));
  }

  /** @type {(order: Order, now: number) => void} */
  show(order, now) {
    this.order = order;
    const { state, qty, items, expires_at } = order;
    const [card, isHeld, { isBusy }] = [find(`#${this.item}`), state === "placed", this.#action];
    const name = [find("h2", card).textContent, ...(items[0].units ?? [])].join(" ");
    this.root.className = state;
    this.quantity.hidden = !isHeld || ["seat", "bike"].includes(this.item);
    if (!isBusy && this.quantity.value !== `${qty}`) this.quantity.value = `${qty}`;
    say(find("h3", this.root), qty > 1 && !isHeld ? `${qty} × ${name}` : name);
    say(find(".state", this.root), describe(order));
    say(find("[role=timer]", this.root), isHeld && expires_at ? `Pay within ${clock(expires_at - now)}.` : "");
    say(find(".answer", this.root), this.#action.message(state, qty));
    label(this.pay, `Pay $${qty * Number(card.dataset.price)}`, name);
    label(this.cancel, isHeld ? "Cancel" : "Leave", name);
    this.pay.hidden = !isHeld;
    this.cancel.hidden = !isHeld && state !== "waiting";
    this.pay.disabled = this.cancel.disabled = isBusy;
  }
}

/** @type {Map<string, Row>} */
const rows = new Map();

/** @type {(view: View, now: number) => void} */
export function showOrders({ sales }, now) {
  const orders = sales.flatMap(({ mine }) => mine);
  for (const [id, row] of rows) {
    if (!orders.some((order) => order.id === id) && rows.delete(id)) row.root.remove();
  }
  for (const order of orders) {
    const row = rows.get(order.id) ?? new Row(order);
    rows.set(order.id, row);
    row.show(order, now);
  }
  const held = orders.filter(({ state }) => state === "placed");
  const [owned, deadlines] = [units(orders, "confirmed"), held.flatMap(({ expires_at }) => expires_at ?? [])];
  say(find("#due"), `Your orders${held.length ? `: ${held.length} to pay` : owned ? `: you own ${owned}` : ""}`);
  say(find("#deadline"), deadlines.length ? `within ${clock(Math.min(...deadlines) - now)}` : "");
  find("#orders").classList.toggle("due", held.length > 0);
}
