// Prints the median milliseconds from each action to the frame that shows it. usage: node use.mjs PAGE
import { argv } from "node:process";
import { pathToFileURL } from "node:url";
import { launchBrowser } from "../../tests/html/browser.mjs";

const ROUNDS = 5;

/** Runs in the page, whose clock starts when it is asked for. */
async function use() {
  const painted = () => new Promise((done) => window.requestAnimationFrame(() => window.setTimeout(done)));
  const time = async (action) => {
    const start = performance.now();
    action();
    await painted();
    return performance.now() - start;
  };
  await painted();
  const open = performance.now();

  const canvas = document.getElementById("flame-canvas");
  const { left, top } = canvas.getBoundingClientRect();
  const click = new window.MouseEvent("click", { clientX: left + 5, clientY: top + 70 });
  const query = Object.assign(document.getElementById("search"), { value: "function_1" });
  return {
    open,
    zoom: await time(() => canvas.dispatchEvent(click)),
    invert: await time(() => document.getElementById("inverted").click()),
    search: await time(() => query.dispatchEvent(new window.Event("input"))),
  };
}

const browser = await launchBrowser();
const rounds = [];
while (rounds.length < ROUNDS) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(pathToFileURL(argv[2]).href);
  rounds.push(await page.evaluate(use));
  await page.close();
}
await browser.close();
const median = (action) => rounds.map((round) => round[action]).sort((a, b) => a - b)[ROUNDS >> 1];
console.log(JSON.stringify(Object.fromEntries(Object.keys(rounds[0]).map((action) => [action, median(action)]))));
