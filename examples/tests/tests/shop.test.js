// Each test has a new round of the sale and a new visitor. None measures time: each waits for what it expects.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { createHash } from "node:crypto";
import { renameSync } from "node:fs";
import { createServer } from "node:http";
import { after, afterEach, beforeEach, test } from "node:test";
import { Redis } from "ioredis";
import { chromium } from "playwright-core";
import { call, expire, nextRound, openSales, read, redis, until, write } from "./shop.backstage.js";
import { PATIENCE_MS, SELLER_KEY, SELLER_URL, SHOP_URL } from "./shop.backstage.js";

const { SHOP_DATABASE, SYNC_PID, SCREENSHOTS, CHROMIUM } = process.env;
const [API, DESK] = [`${SHOP_URL}api.php`, `${SHOP_URL}api.php?seller`];
const DESKTOP = { width: 1180, height: 800 };

const browser = await chromium.launch({
  executablePath: CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => Promise.all([browser.close(), redis.disconnect()]));

const crashes = [];
/** The orders and payments that the pages have asked for. A resend is not counted again. */
const sent = new Set();
const actions = () => [...sent].map((body) => JSON.parse(body).action);

/** A browser of its own, in which storage is blocked. A new one is slow, so the tests share two. */
async function newBrowser() {
  const tab = await browser.newPage({ hasTouch: true });
  tab.setDefaultTimeout(PATIENCE_MS);
  tab.on("pageerror", (error) => crashes.push(error));
  tab.on("request", (request) => /^\{.*"order"/.test(request.postData()) && sent.add(request.postData()));
  await tab.addInitScript(() => {
    for (const name of ["localStorage", "sessionStorage"]) {
      Object.defineProperty(globalThis, name, { get: () => JSON.parse("blocked") });
    }
  });
  return tab;
}
const [page, stranger] = [await newBrowser(), await newBrowser()];
/** The user in `page`. */
let me;

async function visit(url = SHOP_URL, viewport = DESKTOP) {
  await page.setViewportSize(viewport);
  await page.goto(url);
  me = await page.textContent("#user");
}

/** Posts as the page would, and gives the status and the reply. */
async function post(data, { from = page, url = API, headers } = {}) {
  const reply = await from.request.post(url, { data, headers });
  return [reply.status(), await reply.json()];
}
const settled = (...args) => until(async () => ((reply) => reply[0] !== 503 && reply)(await post(...args)));

let round;
beforeEach(async () => {
  await nextRound(async (last) => {
    const headers = { "Content-Type": "application/json", "X-Seller-Key": SELLER_KEY };
    const body = JSON.stringify({ action: "reset", round: last });
    await until(async () => (await fetch(DESK, { method: "POST", headers, body })).ok);
    round = last + 1;
  });
  await openSales();
});
afterEach(async () => {
  for (const tab of [page, stranger]) {
    await tab.unrouteAll({ behavior: "ignoreErrors" });
    if (!tab.url().endsWith(".svg")) await tab.goto(`${SHOP_URL}goods.svg`);
    await tab.context().clearCookies();
  }
  sent.clear();
  assert.deepEqual(crashes.splice(0), []);
});

const sees = (selector, hasText, tab = page) => tab.locator(selector, { hasText }).first().waitFor();
const loses = (selector) => page.locator(selector).waitFor({ state: "hidden" });
const shoot = (name, fullPage = true) => page.screenshot({ path: `${SCREENSHOTS}/${name}.png`, fullPage });
const mine = (sale = "flash") => read("ORDERS", sale, "USER", me);
const states = async (sale) => (await mine(sale)).map(({ state }) => state).reverse();
const held = (item) => `[data-item=${item}].placed`;
const complaints = async () => (await page.locator("#trouble, article .answer, li .answer").allTextContents()).join("");
/** By the time that the page asks for the second time, it has drawn an answer that is newer than this call. */
async function redrawn() {
  for (let n = 0; n < 2; n++) await page.waitForRequest((request) => request.postDataJSON()?.action === "view");
}

async function hold(item) {
  await page.click(`#${item} .buy`);
  await page.locator(`${held(item)} .pay:enabled`).waitFor({ state: "attached" });
}

async function own(item) {
  await hold(item);
  await page.click(`${held(item)} .pay`);
  await loses(held(item));
}

async function waitFor(item) {
  await write("STOCK.SET", "flash", 0, "ITEM", item);
  await page.locator(`#${item} .buy`, { hasText: "Join the waiting list" }).click();
  await sees(`#${item} .state`, "in line");
}
const offer = (item) => write("STOCK.SET", "flash", 1, "ITEM", item);

/** From now on the page's requests for `action` go through `handle`. */
const intercept = (action, handle) =>
  page.route("**/api.php*", (route) => (route.request().postDataJSON().action === action ? handle(route) : route.fallback()));

async function whileStopped(pid, steps) {
  process.kill(Number(pid), "SIGSTOP");
  await steps().finally(() => process.kill(Number(pid), "SIGCONT"));
}

test("the goods wait behind a countdown, which opens the sale", async () => {
  await write("CONFIG", "flash", "START", Date.now() + 1_790_000);
  await visit();
  await sees("#phase", "Opens in");
  await sees("#countdown", /^2\d:\d\d$/);
  assert.equal(await page.locator(".buy:disabled").count(), 4);
  await shoot("countdown");
  await write("CONFIG", "flash", "START", Date.now() + 300);
  await sees("#phase", "Ends in");
  for (const good of ["Pocket phone", "Quiet headphones", "Clicky keyboard", "Very large mug"]) {
    assert(await page.getByRole("button", { name: `Buy: ${good}` }).isEnabled());
  }
});

for (const height of [720, 664]) {
  test(`at 390x${height}, a second tap on the same point neither pays nor cancels`, async () => {
    await visit(SHOP_URL, { width: 390, height });
    /** Taps twice at once, and again when the page shows the outcome. Nothing may have moved by then. */
    async function tapOver(selector, outcome) {
      const target = page.locator(`${selector}:enabled`).first();
      await target.evaluate((button) => button.closest("li") ?? button.scrollIntoView(false));
      const places = () =>
        page.$$eval("article button, li", (all) => all.map((it) => JSON.stringify(it.getBoundingClientRect())));
      const [{ x, y, width, height }, before] = [await target.boundingBox(), await places()];
      const tap = () => page.touchscreen.tap(x + width / 2, y + height - 6);
      await tap();
      await tap();
      await page.locator(outcome).waitFor({ state: "attached" });
      await redrawn();
      await tap();
      const now = await places();
      assert.deepEqual(before.filter((place) => JSON.parse(place).height > 0 && !now.includes(place)), []);
    }
    await tapOver("#keyboard .buy", held("keyboard"));
    await tapOver("#mug .buy", held("mug"));
    if (height === 720) await shoot("phone-held", false);
    await tapOver("[value=D4]", held("seat"));
    if (height === 720) await shoot("phone-seats", false);
    await tapOver("#bike .buy", "[data-item=bike].waiting");
    assert.deepEqual(actions(), ["buy", "buy", "buy", "join"]);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 390);

    for (let tap = 0; tap < 3; tap++) await page.tap("summary");
    const list = await page.locator("#orders").boundingBox();
    assert.deepEqual([list.width, list.height], [390, height], "the open list covers every Buy button");
    if (height === 720) await shoot("phone-orders", false);
    await tapOver(`${held("keyboard")} .cancel`, "li.cancelled");
    await tapOver(`${held("mug")} .pay`, "li.confirmed");
    await redrawn();
    assert.deepEqual(actions().slice(4), ["cancel", "pay"]);
    assert.deepEqual([await states(), await states("concert")], [["cancelled", "confirmed"], ["placed"]]);
  });
}

test("Enter twice only holds, and Enter twice on Pay pays once", async () => {
  await visit();
  for (const [button, outcome] of [["#mug .buy", held("mug")], ["li .pay", "li.confirmed"]]) {
    await page.press(`${button}:enabled`, "Enter");
    await page.keyboard.press("Enter");
    await sees(outcome);
    await redrawn();
    await page.keyboard.press("Enter");
    await redrawn();
  }
  assert.deepEqual([actions(), await states()], [["buy", "pay"], ["confirmed"]]);
});

test("an offer is announced, but takes no focus, so a key just after it pays nothing", async () => {
  await visit();
  await waitFor("mug");
  await page.click("h1");
  await page.keyboard.press("Space");
  await page.waitForFunction("scrollY > 0");
  await offer("mug");
  await sees("summary", /1 to pay within \d\d:\d\d/);
  assert.equal(await page.evaluate("document.activeElement.tagName"), "BODY");
  for (const key of ["Space", "Enter"]) await page.keyboard.press(key);
  await redrawn();
  assert.deepEqual([actions(), await states()], [["join"], ["placed"]]);
});

test("a visitor sees all that they own, whatever they did last, and after a reload", async () => {
  await visit();
  await own("phone");
  await hold("phone");
  await page.click(`${held("phone")} .cancel`);
  await sees("li.cancelled", "You cancelled it");
  await sees("#phone .owned", "You own 1");
  await own("phone");
  await sees("#phone .owned", "You own 2");
  await sees("#phone .stock", "8 left · 0 held · 2 sold");

  // More orders than one page of ORDERS holds.
  await write("CONFIG", "flash", "LIMIT", "NONE");
  const mugs = Array.from({ length: 101 }, (_, n) => [me, `mug-${n}`]).flat();
  await until(async () => (await call("MBUY", "flash", "ITEM", "mug", 1, "ORDERS", ...mugs)).at(100) === "OK");
  await page.reload();
  await sees("summary", "101 to pay");
  await sees("#phone .owned", "You own 2");
});

test("a quantity that is refused goes back, and a stale one is not paid for", async () => {
  await visit();
  await hold("mug");
  await hold("keyboard");
  await page.selectOption(`${held("keyboard")} select`, "3");
  await sees(`${held("keyboard")} .answer`, "The limit is 3 in all. You have 2.");
  assert.equal(await page.inputValue(`${held("keyboard")} select`), "1");

  const [{ id }] = await mine();
  await intercept("pay", (route) => write("AMEND", "flash", "ORDER", id, "ITEM", "keyboard", 2).then(() => route.continue()));
  await page.click(`${held("keyboard")} .pay`);
  await sees(`${held("keyboard")} .answer`, "The order had changed. Your payment was returned.");
  await shoot("returned", false);
  await page.locator(".pay", { hasText: "Pay $38" }).click();
  await sees("#keyboard .owned", "You own 2");
  assert.equal(await complaints(), "");
});

test("the limit says that a place in a list counts, and leaving the list says so", async () => {
  await visit();
  await waitFor("phone");
  await own("mug");
  await hold("keyboard");
  await page.selectOption(`${held("keyboard")} select`, "2");
  await sees("li .answer", "You have 2 and wait for 1");
  await page.click("#headphones .buy");
  await sees("#headphones .answer", "The limit is 3 in all. You have 2 and wait for 1, which counts too.");
  await shoot("limit");
  await page.getByRole("button", { name: "Leave: Pocket phone" }).click();
  await sees("li.cancelled", "You left the list.");
  await loses("#headphones .answer");
});

test("every order that has ended says why", async () => {
  await visit();
  await hold("mug");
  await expire("flash", (await mine())[0].id);
  await sees("li.expired", "Not paid in time.");

  await hold("phone");
  const [{ id }] = await mine();
  await intercept("pay", async (route) => {
    await expire("flash", id);
    await write("STOCK.SET", "flash", 0, "ITEM", "phone");
    await route.continue();
  });
  await page.click(`${held("phone")} .pay`);
  await sees("[data-item=phone]", /the payment came too late.*Your payment was returned/);

  assert.equal(await call("JOIN", "flash", "ahead", "ORDER", "ahead", "ITEM", "phone", 1), "WAITING");
  await page.click("#phone .buy");
  await sees("li.waiting", "number 2 in line");
  await write("CONFIG", "flash", "END", Date.now() - 1000);
  await sees("li", "The sale ended before your turn.");
});

test("a lost answer is asked for again, buys once, pays once, and leaves no error behind", async () => {
  await visit();
  for (const [action, button, outcome] of [["buy", "#mug .buy", held("mug")], ["pay", "li .pay", "li.confirmed"]]) {
    let isLost = true;
    await intercept(action, (route) => (isLost ? route.fetch().then(() => route.abort()) : route.continue()).catch(() => {}));
    await page.click(button);
    await sees(outcome);
    await sees(".answer", "No answer yet");
    isLost = false;
    await until(async () => (await complaints()) === "");
  }
  assert.deepEqual([actions(), await states()], [["buy", "pay"], ["confirmed"]]);
  assert.equal(await redis.sismember("provider:paid-back", (await mine())[0].payment), 0);
});

test("offline, the page warns and counts on, and the payment lands afterwards", async () => {
  await visit();
  await hold("mug");
  await page.context().setOffline(true);
  await page.click("li .pay");
  await sees("#trouble", "not answering");
  await page.locator("#deadline", { hasNotText: await page.textContent("#deadline") }).waitFor();
  await page.context().setOffline(false);
  await sees("#mug .owned", "You own 1");
  await until(async () => (await complaints()) === "");
});

test("after UNSURE, NOREPLICAS and TRYAGAIN the same request is sent until it has an answer", async () => {
  await visit();
  const hears = (error) =>
    page.waitForResponse(async (reply) => reply.status() === 503 && error.test(await reply.text()));
  const [, , [[host, port]]] = await redis.role();
  const replica = new Redis(port, host);
  const [, pid] = (await replica.info("server")).match(/process_id:(\d+)/);
  replica.disconnect();
  await sees("#mug .buy:enabled");
  await whileStopped(pid, async () => {
    await Promise.all([hears(/UNSURE|NOREPLICAS/), page.click("#mug .buy")]);
    await sees("#mug .answer", "No answer yet");
    await Promise.all([hears(/NOREPLICAS/), page.click("#phone .buy")]);
  });
  await sees(held("phone"));
  await until(async () => (await complaints()) === "");

  // A late payment has to wait while the sale is paused.
  const { id } = (await mine()).find(({ items }) => items[0].item === "mug");
  await write("CONFIG", "flash", "PAUSED", "YES");
  await intercept("pay", (route) => expire("flash", id).then(() => page.unrouteAll()).then(() => route.continue()).catch(() => {}));
  await Promise.all([hears(/TRYAGAIN/), page.click(`${held("mug")} .pay`)]);
  await write("CONFIG", "flash", "PAUSED", "NO");
  await sees("#mug .owned", "You own 1");
  assert.deepEqual([actions(), (await states()).sort()], [["buy", "buy", "pay"], ["confirmed", "placed"]]);
});

test("the callback keeps one payment, returns any other once, and fails if nothing is decided", async () => {
  await visit();
  const payment = (name, order = "twice") =>
    ({ action: "pay", item: "mug", round, order: `${me}:${order}`, revision: 1, payment: `${me}:${name}` });
  const notify = async (name) => (await settled(payment(name)))[1].status;
  await redis.del("provider:paid-back");
  await write("BUY", "flash", me, "ORDER", `${me}:twice`, "ITEM", "mug", 1);
  for (let repeat = 0; repeat < 2; repeat++) {
    assert.deepEqual([await notify("first"), await notify("second")], ["OK", "PAY_BACK"]);
  }
  await write("REFUND", "flash", "ORDER", `${me}:twice`);
  assert.equal(await notify("first"), "ORDER_REFUNDED");
  assert.equal((await post(payment("third", "unknown")))[0], 503);
  assert.deepEqual(await redis.smembers("provider:paid-back"), [`${me}:second`]);
});

test("the shop needs no local storage, and says so if it gets no cookie", async () => {
  await visit();
  await assert.rejects(page.evaluate("localStorage"));
  await own("mug");
  await page.context().clearCookies();
  await sees("#trouble", "Allow cookies");
  const body = await (await fetch(SHOP_URL)).text();
  await page.route(SHOP_URL, (route) => route.fulfill({ contentType: "text/html", body }));
  await page.reload();
  await sees("#trouble", "Allow cookies");
  await sees("#phase", "No news");
});

test("a visitor can neither see nor touch the order of another, and bad input buys nothing", async () => {
  await visit();
  await hold("mug");
  await page.click("#bike .buy");
  await sees("li.waiting");
  const [{ id }] = await mine();
  const from = stranger;
  await from.goto(SHOP_URL);
  const other = await from.textContent("#user");
  assert.notEqual(other, me);
  for (const action of ["view", "log"]) {
    const [status, reply] = await settled({ action, user: me, name: me }, { from });
    assert.deepEqual([status, JSON.stringify(reply).includes(`${me}:`)], [200, false]);
  }
  const { events } = await read("INFO", "flash");
  const fields = { item: "mug", user: me, round, revision: 1, quantity: 2, payment: `${other}:1` };
  for (const action of ["buy", "join", "amend", "cancel", "pay"]) {
    for (const order of [id, `${me}:future`]) {
      assert.deepEqual(await post({ ...fields, action, order }, { from }), [403, "That order is not yours."]);
    }
  }
  const bad = [{ order: [id] }, { order: `${id}\t` }, { order: id.repeat(9) }, { item: "<b>" }, { quantity: 0 }];
  for (const fault of bad) assert.equal((await post({ ...fields, action: "amend", order: id, ...fault }))[0], 400);
  assert.equal((await read("INFO", "flash")).events, events);
});

test("the seller's actions are closed to visitors, and every action to another site", async (t) => {
  await visit(`${SHOP_URL}#seller=guess`);
  await page.click("#draw");
  await sees("#report", "Only the seller");
  for (const action of ["draw", "reset", "kill", "buy", "pay", "drilled", "sql"]) {
    const data = { action, seed: "mine", round, buyers: ["x"], in: "shop" };
    assert.equal((await post(data, { url: DESK }))[0], 403);
    assert.equal((await post(data))[0], 400);
  }

  // Another port is another origin, but gets our cookie. Its form's text is good JSON.
  const site = createServer((_, reply) => reply.setHeader("Content-Type", "text/html").end("<form method=post></form>"));
  await new Promise((listening) => site.listen(0, "127.0.0.1", listening));
  t.after(() => site.close().closeAllConnections());
  await page.goto(SELLER_URL.replace("#", "index.php#"));
  await sees("#counts", "waiting");
  for (const [url, fields] of [[DESK, { action: "draw", seed: "x" }], [API, { action: "buy", item: "mug", order: `${me}:x` }]]) {
    await page.goto(`http://127.0.0.1:${site.address().port}/`);
    const submit = async (form, [action, body]) => {
      await fetch(action, { method: "POST", body, credentials: "include", headers: { "Content-Type": "application/json" } })
        .catch(() => {});
      form.append(Object.assign(form.ownerDocument.createElement("input"), { name: `${body.slice(0, -1)},"x":"`, value: '"}' }));
      Object.assign(form, { action, enctype: "text/plain" }).submit();
    };
    await page.$eval("form", submit, [url, JSON.stringify(fields)]);
    await sees("body", "own page may call this");
  }
  assert.deepEqual([(await read("INFO", "raffle")).seed, await mine()], [null, []]);
});

test("seats that others pick show at once, and of two who pick one seat only one gets it", async () => {
  await visit();
  await stranger.goto(SHOP_URL);
  await stranger.click("[value=A1]");
  await sees("[value=A1].yours", "A1", stranger);
  await sees("[value=A1].held:disabled");
  await stranger.click("li .pay");
  await sees("[value=A1].sold:disabled");

  await intercept("buy", async (route) => {
    await write("BUY", "concert", "quick", "ORDER", "quick", "ITEM", "seat", 1, "UNIT", "B2");
    await route.continue();
  });
  await page.click("[value=B2]");
  await sees("#seat .answer", "just taken that seat");
  await page.click("[value=B3]");
  await sees(held("seat"), /Concert seat B3.*Pay \$12/s);
  await sees("[value=B3].held", "B3", stranger);
  await page.click("li .cancel");
  await sees("[value=B3].free:enabled", "B3", stranger);
});

test("the raffle's table says what became of each offer, and a false seed is found out", async () => {
  await visit(SELLER_URL);
  const sha256 = (text) => createHash("sha256").update(text).digest("hex");
  const entrants = [me, ...Array.from({ length: 9 }, (_, n) => `entrant-${n + 1}`)];
  const ranked = (seed) => entrants.map((user) => [sha256(`${seed}\n${user}`), user]).sort().map(([, user]) => user);
  let seed = "<img src=x> d’été";
  for (let n = 0; ranked(seed)[3] !== me; n++) seed = `<img src=x> d’été ${n}`;

  await page.click("#bike .buy");
  await sees("#bike .state", "in the draw");
  await page.fill("#seed", seed);
  await page.press("#seed", "Enter");
  await sees("#bike .state", "number 1 in line");
  for (const user of ranked(seed).slice(0, 3)) await expire("raffle", user.replace("entrant", "entry"));
  await page.click(`${held("bike")} .pay`);
  await sees("#ranking tr", /^You.*won$/);
  await sees("#verdict", `It checks out: with the seed “${seed}”`);
  const column = (n) => page.locator(`#ranking td:nth-child(${n})`).allTextContents();
  assert.deepEqual(await column(1), ranked(seed).with(3, `You, ${me}`));
  const results = [Array(3).fill("did not pay"), "won", Array(2).fill("may pay now"), Array(4).fill("waiting")];
  assert.deepEqual(await column(3), results.flat());
  await shoot("raffle");

  const [, events] = await settled({ action: "log" });
  await intercept("log", (route) => route.fulfill({ json: events.map((event) => ({ ...event, seed: "another" })) }));
  await page.reload();
  await sees("#verdict", "does not check out");
});

test("the list from SQL warns while sync is stopped or its file is missing, and selling goes on", async () => {
  await visit(SELLER_URL);
  await sees("#counts", "9 waiting");
  await loses("#behind");
  await whileStopped(SYNC_PID, async () => {
    await own("mug");
    await sees("#behind", /lacks the last changes.*sync has stopped/);
    renameSync(SHOP_DATABASE, `${SHOP_DATABASE}.away`);
    await sees("#behind", `${SHOP_DATABASE} is missing`)
      .then(() => own("phone"))
      .finally(() => renameSync(`${SHOP_DATABASE}.away`, SHOP_DATABASE));
  });
  await sees("#counts", "2 confirmed");
  await sees("#rows .confirmed", me);
  await loses("#behind");
});

test("1,000 buyers take exactly what is left, and a new sale loses no payment of the last", async () => {
  await visit(SELLER_URL);
  await hold("mug");
  await page.click("#crowd");
  await sees("#report", "1,000 buyers heard");
  const tally = [...(await page.textContent("#report")).matchAll(/(\d+) [A-Z]/g)].map(([, count]) => Number(count));
  const [goods, seats] = [await read("INFO", "flash"), await read("INFO", "concert")];
  assert.deepEqual([tally[0], tally.reduce((a, b) => a + b)], [199 + seats.held + seats.sold, 1000]);
  assert.equal(goods.available, 0);

  const [{ id }] = await mine();
  await nextRound(() => page.click("#reset"));
  await sees("#mug .stock", "120 left");
  assert.equal(await page.locator("li").count(), 0);
  const [, late] = await settled({ action: "pay", item: "mug", round, order: id, revision: 1, payment: `${me}:late` });
  assert.equal(late.order.state, "confirmed");
});

test("the primary is killed under the crowd, twice, and the page tells a loss from none", async () => {
  await visit(SELLER_URL);
  const server = async () => (await redis.info("server")).match(/run_id:(\w+)/)[1];
  const servers = new Set([await server()]);
  await own("phone");
  await page.click("[value=B4]");
  await sees(held("seat"));
  await page.click("#kill");
  await sees("#report", "No order was lost");
  const [heard, before, found] = (await page.textContent("#report")).match(/(?<= )\d+(?= )/g).map(Number);
  assert(before >= 100 && heard > before, "both primaries have sold");
  assert.deepEqual([found, (await read("INFO", "drill")).orders], [heard, heard]);
  servers.add(await server());

  await page.click(`${held("seat")} .pay`);
  await sees("summary", "you own 2");
  await hold("headphones");
  const picks = ["A3", "A4", "A5", "B5", "B6", "C2", "C3"];
  for (const [n, seat] of picks.entries()) {
    await write("IMPORT", "concert", seat, "ORDER", seat, "ITEM", "seat", 1, "UNIT", seat, ...(n < 5 ? ["CONFIRMED"] : ["UNTIL", Date.now() + 1e6]));
  }
  await sees("#rows", "C3");
  await page.setViewportSize({ ...DESKTOP, height: 1125 });
  await shoot("desktop", false);
  await page.setViewportSize({ width: 390, height: 720 });
  await page.click("summary");
  await shoot("phone-seller");

  // One buyer hears OK for an order that Redis never gets, and goes on to pay. Another's payment vanishes.
  const [, primary] = (await page.textContent("#report")).match(/new primary, (\S+),/);
  let ghost;
  await intercept("buy", (route) => {
    ghost ??= route.request().postDataJSON().buyers[0];
    if (route.request().postDataJSON().buyers[0] !== ghost) return route.continue();
    return route.fulfill({ json: { primary, answers: ["OK"] } });
  });
  await intercept("drilled", async (route) => {
    const response = await route.fetch();
    if (!response.ok()) return route.fulfill({ response });
    const json = await response.json();
    json.states[Object.keys(json.states).findLast((id) => json.states[id] === "confirmed")] = "placed";
    await route.fulfill({ json });
  });
  await page.click("#kill");
  await sees("#report", "Orders lost: 2!");
  assert.equal(servers.add(await server()).size, 3);
  await sees("#phone .owned", "You own 1");
});
