// All text reaches the page through textContent, so a user's name never becomes markup.

/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
export const find = (selector, within = document) =>
  /** @type {HTMLElement} */ (within.querySelector(selector));

/** @type {(selector: string, within?: ParentNode) => HTMLInputElement} */
export const field = (selector, within) => /** @type {HTMLInputElement} */ (find(selector, within));

/** @type {(tag: string, textContent: string) => HTMLElement} */
export const element = (tag, textContent) =>
  Object.assign(document.createElement(tag), { textContent });

/** @type {(className: string, cells: string[]) => HTMLElement} */
export function row(className, cells) {
  const tr = Object.assign(document.createElement("tr"), { className });
  tr.append(...cells.map((text) => element("td", text)));
  return tr;
}

/** @type {(target: HTMLElement, text: string) => void} A screen reader hears only real changes. */
export function say(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** @param {number} ms */
export function clock(ms) {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  return [Math.floor(seconds / 60), seconds % 60].map((n) => `${n}`.padStart(2, "0")).join(":");
}

/** @type {(error: unknown) => string} */
export const explain = (error) => (error instanceof Error ? error.message : String(error));
