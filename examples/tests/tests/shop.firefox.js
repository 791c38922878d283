// The shop's main path in a stock Firefox, which Playwright cannot drive.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import puppeteer from "puppeteer-core";
import { openSales, PATIENCE_MS, redis, SELLER_URL, write } from "./shop.backstage.js";

const browser = await puppeteer.launch({ browser: "firefox", executablePath: process.env.FIREFOX });
after(() => Promise.all([browser.close(), redis.disconnect()]));
const page = await browser.newPage();
await page.setViewport({ width: 1180, height: 800 });
page.setDefaultTimeout(PATIENCE_MS);
const crashes = [];
page.on("pageerror", (error) => crashes.push(error));

const sees = (selector, text) => page.waitForSelector(`${selector}::-p-text(${text})`);
const click = (selector) => page.locator(selector).click();

test("a visitor buys, changes the quantity, pays, and is still there after a reload", async () => {
  await openSales();
  await page.goto(SELLER_URL);
  await click("#phone .buy");
  await page.waitForSelector("li.placed");
  await page.select("li select", "2");
  await sees("li", "Pay $198");
  await click("li .pay");
  await sees("#phone", "You own 2");
  await page.reload();
  await sees("#phone", "You own 2");
  await page.waitForSelector("#rows .confirmed");
});

test("one who waits gets an offer, and picks a seat", async () => {
  await write("STOCK.SET", "flash", 0, "ITEM", "mug");
  await sees("#mug", "Join the waiting list");
  await click("#mug .buy");
  await sees("#mug", "number 1 in line");
  await write("STOCK.SET", "flash", 1, "ITEM", "mug");
  await click("[data-item=mug].placed .pay");
  await sees("#mug", "You own 1");
  await click("[value=B4]");
  await sees("#orders", "Concert seat B4");
});

test("the raffle is checked, the primary is killed, and no script has failed", async () => {
  await click("#bike .buy");
  await sees("#bike", "in the draw");
  await click("#draw");
  await sees("#bike", "It checks out");
  await sees("#report", "Drawn");
  await click("#kill");
  await sees("#report", "No order was lost");
  assert.deepEqual(crashes, []);
});
