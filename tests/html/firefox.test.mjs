// The page's main path in Firefox. usage: node firefox.test.mjs PATH-OF-PAGES-PROGRAM
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { argv } from "node:process";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launchFirefox } from "./browser.mjs";

const folder = mkdtempSync(join(tmpdir(), "prof-page-"));
const browser = await launchFirefox();
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** Waits for it, and fails with what is there instead. */
async function expectText(page, selector, pattern) {
  const holds = (where, source) => new RegExp(source).test(document.querySelector(where)?.innerText);
  await page.waitForFunction(holds, {}, selector, pattern.source).catch(() => {});
  assert.match(await page.$eval(selector, (each) => each.innerText), pattern);
}

test("a range, a slow block, a zoom and a search outlast a reload, and Back undoes them", async () => {
  const path = join(folder, "frames.html");
  writeFileSync(path, execFileSync(resolve(argv[2]), ["frames"]));
  const [page] = await browser.pages();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.setViewport({ width: 1280, height: 1000 });
  await page.goto(pathToFileURL(path).href);

  const { x, y, width } = await (await page.$("#overview")).boundingBox();
  await page.mouse.move(x + 170 + (width - 170) / 4, y + 45);
  await page.mouse.down();
  await page.mouse.move(x + 170 + (width - 170) / 2, y + 45, { steps: 3 });
  await page.mouse.up();
  await expectText(page, "#flame-status", /^all 2[34]\d ms/);
  await page.click("#slow tbody tr:nth-child(3) button");
  await expectText(page, "#causes", /held by start › save › flush/);
  await page.click("#flame-canvas", { offset: { x: 100, y: 70 } });
  await page.type("#search", "/^fut/");
  await expectText(page, "#matched", /^1 function: 40.0 ms/);

  await page.reload();
  await expectText(page, "#flame-status", /^draw 41.0 ms/);
  await expectText(page, "#matched", /^1 function: 40.0 ms/);
  await expectText(page, "#lanes-status", /^frame 43.0 ms/);
  for (const [steps, status] of [[-2, /^all 43.0 ms/], [-1, /^all 2[34]\d ms/], [-1, /^all 960 ms/]]) {
    await page.evaluate((by) => window.history.go(by), steps);
    await expectText(page, "#flame-status", status);
  }
  assert.deepEqual(errors, []);
});
