// One good. A tap here only ever holds it: paying and cancelling are in orders.js, on another part of the screen.
/** @import { Order, Sale, View } from "./api.js" */
import { Action, newId } from "./live.js";
import { find, label, say } from "./page.js";
import { describe, units, word } from "./words.js";

/** @type {(order: Order) => boolean} */
const isOpen = ({ state }) => state === "placed" || state === "waiting";

export class Card {
  #action = new Action();
  #verb = "buy";

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    this.buttons = [...root.querySelectorAll("button")];
    for (const button of this.buttons) {
      button.addEventListener("click", () => {
        const fields = { action: this.#verb, order: newId(), item: root.id, seat: button.value };
        this.#action.run(fields, (answer) => word(answer, root.id));
      });
    }
  }

  /** @type {(sale: Sale, view: View) => void} */
  show({ info, items, mine }, { seats }) {
    const { root } = this;
    const stock = items.find(({ item }) => item === root.id);
    if (!stock) return;
    const { available, held, sold, waiting } = stock;
    for (const [part, count] of Object.entries({ available, held, sold })) {
      find(`.bar .${part}`, root).style.flexGrow = `${count}`;
    }
    const left = available + held > 0 ? `${available} left · ${held} held` : "Sold out";
    say(find(".stock", root), `${left} · ${sold} sold${waiting > 0 ? ` · ${waiting} waiting` : ""}`);

    const orders = mine.filter(({ items }) => items[0].item === root.id);
    const [owned, open] = [units(orders, "confirmed"), orders.find(isOpen)];
    say(find(".owned", root), owned ? `You own ${owned}` : "");
    const answer = this.#action.message(info.state, available > 0, mine.map(({ state, qty }) => [state, qty]));
    const state = open?.state === "placed" ? "Held for you. Pay under “Your orders”." : open && describe(open);
    say(find(".answer", root), answer);
    say(find(".state", root), answer ? "" : (state ?? ""));

    const isClosed = info.state !== "open" || this.#action.isBusy;
    if (root.id === "seat") return this.#showSeats(seats, orders, isClosed);
    const isRaffle = info.draw_at !== null && info.seed === null;
    this.#verb = available > 0 && !isRaffle ? "buy" : "join";
    const text = isRaffle ? "Enter the raffle" : available > 0 ? "Buy" : "Join the waiting list";
    label(this.buttons[0], text, find("h2", root).textContent);
    this.buttons[0].disabled = isClosed || open !== undefined;
  }

  /** @type {(seats: View["seats"], orders: Order[], isClosed: boolean) => void} */
  #showSeats(seats, orders, isClosed) {
    const live = orders.filter(({ state }) => state === "placed" || state === "confirmed");
    const yours = live.flatMap(({ items }) => items[0].units);
    for (const button of this.buttons) {
      const seat = button.value;
      button.className = yours.includes(seat) ? "yours" : (seats.find(({ name }) => name === seat)?.state ?? "");
      button.disabled = isClosed || button.className !== "free";
      label(button, seat, button.className);
    }
  }
}
