// Prints the median milliseconds from each action to the frame that shows it. usage: node use.mjs PAGE ACTION...
import { argv } from "node:process";
import { pathToFileURL } from "node:url";
import { launchBrowser } from "../../tests/html/browser.mjs";

const ROUNDS = 5;

/** Runs in the page, whose clock starts when it is asked for. */
async function use(names) {
  const painted = () => new Promise((done) => window.requestAnimationFrame(() => window.setTimeout(done)));
  const byId = (id) => document.getElementById(id);
  const point = (id, type, share, y) => {
    const { left, top, width } = byId(id).getBoundingClientRect();
    const place = { clientX: left + share * width, clientY: top + y, pointerId: 1 };
    byId(id).dispatchEvent(new window.PointerEvent(type, place));
  };
  const actions = {
    zoom: () => point("flame-canvas", "click", 0.005, 70),
    invert: () => byId("inverted").click(),
    search: () => Object.assign(byId("search"), { value: "function_1" }).dispatchEvent(new window.Event("input")),
    // The widest are the slowest: half of the run, and nearly all of it.
    "zoom the lanes": () => byId("zoom-in").click(),
    "choose a range": () => {
      point("overview", "pointerdown", 0.2, 45);
      for (const type of ["pointermove", "pointerup"]) point("overview", type, 0.95, 45);
    },
    "choose a slow block": () => document.querySelector("#slow tbody button").click(),
  };
  await painted();
  const times = { open: performance.now() };
  for (const name of names.filter((each) => each !== "open")) {
    await new Promise((done) => window.setTimeout(done, 200));
    const [start, address] = [performance.now(), window.location.href];
    actions[name]();
    await painted();
    times[name] = performance.now() - start;
    if (window.location.href === address) throw new Error(`"${name}" changed nothing`);
  }
  return times;
}

const browser = await launchBrowser();
const rounds = [];
while (rounds.length < ROUNDS) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(pathToFileURL(argv[2]).href);
  rounds.push(await page.evaluate(use, argv.slice(3)));
  await page.close();
}
await browser.close();
const median = (action) => rounds.map((round) => round[action]).sort((a, b) => a - b)[ROUNDS >> 1];
console.log(JSON.stringify(Object.fromEntries(Object.keys(rounds[0]).map((action) => [action, median(action)]))));
