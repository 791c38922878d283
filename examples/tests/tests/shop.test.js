// One sale from its countdown to its sell-out, so the steps run in order. shop.rs starts the shop.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { after, test } from "node:test";
import { Redis } from "ioredis";
import { chromium } from "playwright-core";

const { SHOP_URL, REDIS_URL, SCREENSHOTS, CHROMIUM } = process.env;
assert(SHOP_URL && REDIS_URL && SCREENSHOTS, "run this through make test-shop");

const redis = new Redis(REDIS_URL);
const configure = async (...rules) =>
  assert.equal(await redis.call("SECKILL.CONFIG", "shop", ...rules), "OK");
const ordersOf = async (user) =>
  JSON.parse(await redis.call("SECKILL.ORDERS", "shop", "USER", user, "FORMAT", "JSON"));

const browser = await chromium.launch({
  executablePath: CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => Promise.all([browser.close(), redis.quit()]));

const page = await browser.newPage({ viewport: { width: 1180, height: 800 } });
page.setDefaultTimeout(120_000);
const crashes = [];
page.on("pageerror", (error) => crashes.push(error));

const sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const shoot = (name) => page.screenshot({ path: `${SCREENSHOTS}/${name}.png`, fullPage: true });

async function buy(user, item) {
  await page.fill("#user", user);
  await page.click(`#${item} button`);
}

test("the goods wait behind a countdown, which opens the sale", async () => {
  await configure("START", Date.now() + 1_800_000, "HOLD", "30m");
  await page.goto(SHOP_URL);
  await sees("#phase", "Opens in");
  await sees("#countdown", /^2\d:\d\d$/);
  assert.equal(await page.locator("article button:disabled").count(), 4);
  await shoot("1-countdown");

  await configure("START", Date.now() + 500);
  await sees("#phase", "Ends in");
  assert.equal(await page.locator("article button:enabled").count(), 4);
});

test("a user wins once over all the goods, pays, and reaches SQL", async () => {
  await buy("Mei", "phone");
  await sees("#order", "Pay within");
  await sees("#phone .stock", "9 left · 1 held · 0 sold");
  await buy("Mei", "mug");
  await sees("#answer", "One win each");
  await sees("#order", "Pay within");
  await shoot("2-held");

  await page.click("#pay");
  await sees("#order", "It is yours");
  await sees("#phone .stock", "9 left · 0 held · 1 sold");
  await sees("#mug .stock", "120 left");
  await sees("#latest tr.confirmed", "Mei");
});

test("an unpaid hold lapses, and its unit and the user's chance return", async () => {
  await configure("HOLD", "1s");
  await buy("Raj", "keyboard");
  await sees("#order", "not paid in time");
  await sees("#latest tr.expired", "Raj");
  await sees("#keyboard .stock", "40 left · 0 held");

  await configure("HOLD", "30m");
  await buy("Raj", "keyboard");
  await page.click("#cancel");
  await sees("#latest tr.cancelled", "Raj");
});

test("a purchase whose reply is lost is resent and takes one unit", async () => {
  const bought = [];
  await page.route("**/api.php", async (route) => {
    const body = route.request().postData();
    if (!body.includes("action=buy") || bought.push(body) > 1) return route.continue();
    await route.fetch();
    await route.abort();
  });
  const resend = page.waitForResponse((reply) => reply.request().postData()?.includes("=buy"));
  await buy("Ada", "headphones");
  assert.equal(await (await resend).json(), "OK");
  await page.unrouteAll({ behavior: "wait" });
  assert.deepEqual(bought, [bought[0], bought[0]]);
  assert.equal((await ordersOf("Ada")).length, 1);
});

test("a user's name stays text", async () => {
  for (const name of ["<img src=x onerror=alert(1)>", `张三 "&amp;'); DROP TABLE x;--`]) {
    await buy(name, "mug");
    await sees("#latest td", name);
    assert.equal((await ordersOf(name))[0].user, name);
  }
  assert.equal(await page.locator("img").count(), 0);
});

test("bad input gets a message and buys nothing", async () => {
  await buy(" ", "mug");
  await sees("#answer", "Type a name");
  await buy("<b>".repeat(100), "mug");
  await sees("#answer", "256");
  await sees("#trouble", "256");
  assert.equal(await page.locator("b").count(), 0);

  const form = { action: "buy", "user[]": "Eve", order: "1", item: "mug" };
  const reply = await page.request.post(`${SHOP_URL}api.php`, { form });
  assert.deepEqual([reply.status(), await reply.json()], [400, "user is missing"]);
  assert.equal(await redis.call("SECKILL.STOCK.GET", "shop", "ITEM", "mug"), "118");
  await page.fill("#user", "Mei");
  await page.locator("#trouble").waitFor({ state: "hidden" });
});

test("1,000 buyers take exactly what is left", async () => {
  const left = Number(await redis.call("SECKILL.STOCK.GET", "shop"));
  await page.click("#crowd");
  await page.locator("#tally dd").first().waitFor();
  await page.locator("#crowd:enabled").waitFor();
  const [won, ...refused] = (await page.locator("#tally dd").allTextContents()).map(Number);
  assert.deepEqual([won, refused.reduce((a, b) => a + b)], [left, 1000 - left]);

  const { available, held, sold } = JSON.parse(
    await redis.call("SECKILL.INFO", "shop", "FORMAT", "JSON"),
  );
  assert.deepEqual([available, held + sold], [0, 200]);
  await sees("#counts", `1 cancelled, ${sold} confirmed, 1 expired, ${held} placed`);
  assert.equal(await page.locator("article button:disabled").count(), 4);
  await shoot("3-crowd");
});

test("the page fits a phone, and no script has failed", async () => {
  await page.setViewportSize({ width: 375, height: 700 });
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 375);
  await shoot("4-phone");
  assert.deepEqual(crashes, []);
});
