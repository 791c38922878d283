// All text reaches the page through textContent, so it never becomes markup.

/** @type {(selector: string, within?: ParentNode) => HTMLInputElement} Typed as an input, which has all that we use. */
export const find = (selector, within = document) => /** @type {HTMLInputElement} */ (within.querySelector(selector));

/** @type {(target: HTMLElement, text: string) => void} A screen reader hears only real changes. */
export function say(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** @type {(button: HTMLElement, text: string, subject: string) => void} */
export function label(button, text, subject) {
  say(button, text);
  button.setAttribute("aria-label", `${text}: ${subject}`);
}

/** @type {(className: string, cells: string[]) => HTMLElement} */
export function row(className, cells) {
  const tr = Object.assign(document.createElement("tr"), { className });
  for (const text of cells) tr.insertCell().textContent = text;
  return tr;
}

/** @param {number} ms */
export function clock(ms) {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  return [Math.floor(seconds / 60), seconds % 60].map((n) => `${n}`.padStart(2, "0")).join(":");
}

/** @type {(error: unknown) => string} */
export const explain = (error) => (error instanceof Error ? error.message : String(error));
