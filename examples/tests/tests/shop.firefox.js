// The shop's main path in a stock Firefox, which Playwright cannot drive. shop.rs starts the shop.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Redis } from "ioredis";
import puppeteer from "puppeteer-core";

const { SHOP_URL, REDIS_URL, FIREFOX } = process.env;
assert(SHOP_URL && REDIS_URL && FIREFOX, "run this through make test-shop-firefox");

const redis = new Redis(REDIS_URL);
const write = async (command, ...args) =>
  assert.equal(await redis.call(`SECKILL.${command}`, ...args), "OK");

const browser = await puppeteer.launch({ browser: "firefox", executablePath: FIREFOX });
after(() => Promise.all([browser.close(), redis.quit()]));
const page = await browser.newPage();
page.setDefaultTimeout(60_000);
const crashes = [];
page.on("pageerror", (error) => crashes.push(error));

const sees = (selector, text) => page.waitForSelector(`${selector}::-p-text(${text})`);
const click = (selector) => page.locator(selector).click();

test("a visitor buys, changes the quantity, pays, and is still there after a reload", async () => {
  await write("CONFIG", "shop", "START", "NONE", "HOLD", "30m");
  await page.goto(SHOP_URL);
  await click("#phone .buy");
  await sees("#phone", "1 held for you");
  await page.select("#phone select", "2");
  await sees("#phone", "Pay $198");
  await click("#phone .pay");
  await sees("#phone", "2 paid for");
  await page.reload();
  await sees("#phone", "2 paid for");
  await page.waitForSelector("#rows .mine.confirmed");
});

test("one who waits gets an offer, and the focus", async () => {
  await write("STOCK.SET", "shop", 0, "ITEM", "mug");
  await sees("#mug", "Join the waiting list");
  await click("#mug .buy");
  await sees("#mug", "number 1 in line");
  await write("STOCK.ADD", "shop", 1, "ITEM", "mug");
  await page.waitForSelector("#mug .pay:focus");
  await page.keyboard.press("Enter");
  await sees("#mug", "1 paid for");
});

test("the raffle is drawn and checked, and no script has failed", async () => {
  await click("#bike .buy");
  await sees("#bike", "in the draw");
  await click("#raffle form button");
  await click("#check");
  await sees("#raffle", "It checks out");
  assert.deepEqual(crashes, []);
});
