// Uses the page as a reader does. usage: node page.test.mjs PATH-OF-PAGES-PROGRAM
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { argv } from "node:process";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launchBrowser } from "./browser.mjs";

const ROW_HEIGHT = 20;
const folder = mkdtempSync(join(tmpdir(), "prof-page-"));
const source = join(folder, "shop.c");
writeFileSync(source, `${"// filler\n".repeat(7)}\tif (a < b) puts("</script>\u2028");\n\tnext();\n`);
const browser = await launchBrowser();
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

const generate = (name) => execFileSync(resolve(argv[2]), [name, source], { encoding: "utf8", maxBuffer: Infinity });

/** Every test also checks that the page asks for nothing and complains of nothing. */
function pageTest(title, name, body, options = {}) {
  test(title, async () => {
    const path = join(folder, `${name}.html`);
    writeFileSync(path, generate(name));
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, offline: true, ...options });
    page.setDefaultTimeout(90000); // for a busy machine
    const events = [];
    page.on("request", (request) => request.url().startsWith("blob:") || events.push(request.url()));
    page.on("console", (message) => events.push(message.text()));
    page.on("pageerror", (error) => events.push(error.stack));
    const address = pathToFileURL(path).href;
    await page.goto(address);
    assert.deepEqual(events, [address]);
    await body(page);
    assert.deepEqual(events.filter((event) => event !== address), []);
    await page.close();
  });
}

/** Each row as "cell|cell", with a function's name but not its place. */
function rows(page, table) {
  return page.$$eval(`#${table} tbody tr`, (all) =>
    all.map((row) => [...row.cells].map((cell) => (cell.querySelector("code") ?? cell).textContent).join("|")),
  );
}

const names = async (page, table = "functions") => (await rows(page, table)).map((row) => row.split("|")[0]);
const status = (page) => page.textContent("#flame-status");
const matched = (page) => page.locator("#matched", { hasNotText: "Searching" }).textContent();
const scrollOf = (page, table) => page.$eval(`#${table}`, (each) => each.parentElement.scrollTop);
const scroll = (page, table, x, y) => page.$eval(`#${table}`, (each, to) => each.parentElement.scrollTo(...to), [x, y]);

async function choose(page, name) {
  const row = page.locator(`#functions button[title="${name}"]`);
  while ((await row.count()) === 0) await page.click("#functions tfoot button");
  await row.click();
}

/** Whether both its ends are on the screen, neither cut off nor covered. */
function isInView(page, selector) {
  return page.$eval(selector, (each) => {
    const { left, right, top, height } = each.getBoundingClientRect();
    return [left + 2, right - 2].every((x) => each.contains(document.elementFromPoint(x, top + height / 2)));
  });
}

async function pointAt(page, depth, share) {
  const { width } = await page.locator("#flame-canvas").boundingBox();
  return { position: { x: share * width, y: (depth + 0.5) * ROW_HEIGHT } };
}

async function clickBox(page, depth, share) {
  await page.click("#flame-canvas", await pointAt(page, depth, share));
  return status(page);
}

/** Red, green and blue, from above a box's text. */
function colorAt(page, depth, share) {
  return pixelOf(page, "#flame-canvas", share, depth * ROW_HEIGHT + 3);
}

function pixelOf(page, selector, share, top) {
  const read = (canvas, [y, x]) => {
    // Through a copy, since Chromium warns of a canvas that is read twice.
    const copy = document.createElement("canvas").getContext("2d");
    copy.drawImage(canvas, Math.floor(x * canvas.width), y, 1, 1, 0, 0, 1, 1);
    return [...copy.getImageData(0, 0, 1, 1).data];
  };
  return page.$eval(selector, read, [top, share]);
}

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  return status(page);
}

pageTest("the figures equal the model's, through recursion", "tangle", async (page) => {
  const figures = generate("figures").replaceAll(" us", " µs").trim().split("\n");
  assert.deepEqual((await rows(page, "functions")).sort(), figures.filter((line) => !line.includes(">")).sort());
  for (const name of ["function_0", "function_7", "function_29"]) {
    await choose(page, name);
    for (const more = page.locator("#detail tfoot button"); (await more.count()) > 0; ) await more.first().click();
    const callees = (await rows(page, "callees")).map((row) => `${name}>${row}`);
    assert.deepEqual(callees.sort(), figures.filter((line) => line.startsWith(`${name}>`)).sort());
    const callers = (await rows(page, "callers")).map((row) => row.replace("|", `>${name}|`));
    assert.deepEqual(callers.sort(), figures.filter((line) => line.indexOf(`>${name}|`) > 0).sort());
  }
});

pageTest("it shows the heading, notes, calls, latencies and lines", "shop", async (page) => {
  assert.equal(await page.title(), "shop · Profile");
  assert.match(await page.textContent("#facts"), /700 ms/);
  assert.match(await page.textContent("#notes"), /The till was open\./);
  const [first] = await rows(page, "functions");
  assert.equal(first, "parse|400 ms 44.4%|400 ms 44.4%|–|1,234|1.00 ms|5.00 ms|20.0 ms|25.0 ms");
  assert.deepEqual(await rows(page, "blocks"), ["route = /cart|100|1.00 ms|5.00 ms|20.0 ms|25.0 ms"]);
  assert.deepEqual(await rows(page, "callers"), ["serve|400 ms 44.4%|1,234"]);
  assert.deepEqual((await rows(page, "lines")).slice(-2), [
    '300 ms|300 ms|8|\tif (a < b) puts("</script>\u2028");',
    "100 ms|100 ms|9|\tnext();",
  ]);
  assert.match(await page.textContent("#embedded"), /from 1 file.*shop\.c/);
});

pageTest("a click zooms, and the zoom outlasts a filter", "shop", async (page) => {
  await page.hover("#flame-canvas", await pointAt(page, 1, 0.9));
  assert.match(await page.innerText("#tooltip"), /^work\s+300 ms, 33.3% of all, 180 ms waiting/);
  assert.match(await clickBox(page, 2, 0.1), /^serve 400 ms/);
  assert.match(await clickBox(page, 3, 0.95), /^parse 400 ms/);
  assert.equal(await page.textContent("#detail-name"), "parse");
  await page.selectOption("#thread", "shop (10)");
  assert.match(await status(page), /^parse 400 ms, 66.7%/);
  await page.click("#reset");
  assert.match(await status(page), /^all 600 ms/);
});

pageTest("queued time is shown apart, and can be chosen", "queued", async (page) => {
  await page.hover("#flame-canvas", await pointAt(page, 1, 0.9));
  assert.match(await page.innerText("#tooltip"), /^work\s+400 ms, 40.0% of all, 180 ms waiting, 100 ms queued/);
  assert.match(await page.innerText("#functions thead"), /Waiting\s+Queued/);
  await page.selectOption("#state", "Queued");
  assert.match(await status(page), /^all 100 ms/);
});

pageTest("inverted, it starts from where the cost was spent", "shop", async (page) => {
  await page.check("#inverted");
  assert.match(await clickBox(page, 1, 0.7), /^copy 170 ms/);
  assert.match(await clickBox(page, 2, 0.9), /^walk 50.0 ms/);
});

pageTest("a search counts each stack once", "shop", async (page) => {
  const plain = await colorAt(page, 2, 0.55);
  await page.fill("#search", "WALK");
  assert.equal(await page.textContent("#matched"), "1 function: 200 ms, 22.2%");
  assert.notDeepEqual(await colorAt(page, 2, 0.55), plain);
  await page.fill("#search", "/^(walk|copy)$/");
  assert.equal(await matched(page), "2 functions: 320 ms, 35.6%");
  assert.deepEqual(await names(page), ["copy", "walk"]);
});

pageTest("the menus choose a state, a label and a metric", "shop", async (page) => {
  await page.selectOption("#state", "Waiting");
  assert.deepEqual(await names(page), ["sleep", "work"]);
  await page.selectOption("#state", "Running");
  assert.match(await status(page), /^all 720 ms/);
  await page.click("#blocks tbody button");
  assert.match(await status(page), /^all 120 ms/);
  await page.click("#metric [value=alloc_bytes]");
  assert.match(await status(page), /^all 3.00 MiB/);
  await page.selectOption("#thread", "shop (10)");
  assert.ok(await page.isVisible("#flame-empty"));
});

pageTest("the table sorts, and callers lead on", "shop", async (page) => {
  await page.click("#functions th >> text=Total");
  assert.equal((await names(page))[0], "main");
  await page.click("#functions th >> text=Function");
  await page.click("#functions th >> text=Function");
  assert.deepEqual((await names(page)).slice(0, 2), ["work", "walk"]);
  assert.match(await page.textContent("#functions [aria-sort=descending]"), /Function/);
  await choose(page, "copy");
  assert.deepEqual(await names(page, "callers"), ["render", "walk"]);
  await page.click("#callers tbody button");
  assert.match(await page.textContent("#functions [aria-current]"), /^render/);
});

pageTest("a table whose sorting column has gone is back in its usual order", "shop", async (page) => {
  await page.click("#functions th >> text=Waiting");
  await page.selectOption("#state", "Running");
  assert.match(await page.textContent("#functions [aria-sort=descending]"), /Self/);
});

pageTest("the Tab key comes back to the row that it left", "shop", async (page) => {
  await page.focus("#functions tbody button");
  await press(page, "ArrowDown", "ArrowDown", "Tab", "Shift+Tab", "Enter");
  assert.equal(await page.textContent("#detail-name"), (await names(page))[2]);
});

pageTest("no control keeps a value that a page loaded again would not know of", "diff", async (page) => {
  assert.equal(await page.locator(":is(input, select):not([autocomplete=off])").count(), 0);
});

pageTest("it works by keyboard", "shop", async (page) => {
  assert.match(await press(page, "/", "Tab", "ArrowDown", "ArrowRight"), /^work/);
  assert.match(await press(page, "ArrowDown", "Enter", "ArrowRight"), /^sleep/);
  assert.match(await press(page, "Backspace", "ArrowDown", "ArrowRight"), /^render/);
  assert.match(await press(page, "Escape", "i", "ArrowDown"), /^parse/);
  await press(page, "/", "v", "i", "s", "Enter");
  assert.equal(await page.textContent("#detail-name"), "visit");
  await page.fill("#search", "");
  await page.focus("#functions tbody button");
  await press(page, "ArrowDown", "Enter");
  assert.equal(await page.textContent("#detail-name"), "sleep");
});

pageTest("a diff is red where the cost grew and blue where it fell", "diff", async (page) => {
  const table = await rows(page, "functions");
  const parse = /^parse(\|\+100 ms \(\+\d\d.\d ms to \+1\d\d ms\)){2}\|400 ms\|500 ms\|\+25.0%$/;
  assert.ok(table.slice(0, 2).some((row) => parse.test(row)));
  assert.match(table[2], /^audit\|\+30.0 ms .*\|–\|30.0 ms\|new$/);
  assert.ok(!(await names(page)).includes("copy"));
  const [grew, fell] = [await colorAt(page, 2, 0.3), await colorAt(page, 2, 0.92)];
  assert.ok(grew[0] > grew[2] + 20 && fell[2] > fell[0] + 20, `${grew} and ${fell}`);
  assert.match(await clickBox(page, 1, 0.7), /^main 600 ms → 701 ms, \+101 ms \(\+16.8%\), \+\S+ ms to \+\S+ ms/);
  await page.click("#reset");
  await page.selectOption("#widths", "old");
  assert.match(await clickBox(page, 1, 0.7), /^work 300 ms → 230 ms/);
});

pageTest("a diff shows what noise can explain if it is asked to", "diff-all", async (page) => {
  assert.match((await rows(page, "functions")).join("\n"), /^copy\|\+1.00 ms \(−\S+ ms to \+\S+ ms\)/m);
});

pageTest("a diff without a clear change says so", "diff-same", async (page) => {
  assert.match(await page.textContent("#notes"), /^No clear change/);
  assert.deepEqual(await rows(page, "functions"), []);
});

pageTest("odd names stay text", "odd", async (page) => {
  const odd = ["</script><b>bold</b>", "<!--<script>", "say \"it's\" \\ &amp;", "a b", "bad\ufffd", "日本語", "__proto__"];
  assert.deepEqual((await names(page)).sort(), odd.sort());
  assert.match(await clickBox(page, 1, 0.5), /^<\/script><b>bold<\/b>/);
  assert.match(await page.textContent("#label"), /<i> = <\/option>/);
  assert.match(await page.textContent("#notes"), /<em>note<\/em>/);
  assert.equal(await page.locator("b, i, u, s, q, em").count(), 0);
});

pageTest("a long C++ name is short, unlike its namesake's, and whole in its panel", "template", async (page) => {
  assert.deepEqual(await names(page), ["sort‹int›", "sort‹long›", "main"]);
  assert.match(await page.textContent("#detail-full-name"), /^void sort<list<int, .*\(list<int>&\)$/);
});

pageTest("the panel follows the metric until a function is chosen", "shop", async (page) => {
  await page.click("#metric >> text=Allocated bytes");
  assert.equal(await page.textContent("#detail-name"), "render");
  await choose(page, "work");
  await page.click("#metric >> text=Time");
  assert.equal(await page.textContent("#detail-name"), "work");
});

pageTest("an empty profile says so", "empty", async (page) => {
  assert.ok(await page.isVisible("#flame-empty"));
  await press(page, "i", "/", "x", "Enter");
  assert.equal(await page.textContent("#matched"), "No match");
});

pageTest("a narrow, dark window needs no sideways scrolling", "shop", async (page) => {
  assert.equal(await page.$eval("html", (html) => html.scrollWidth - html.clientWidth), 0);
  assert.ok((await colorAt(page, 0, 0.5))[0] < 100);
}, { viewport: { width: 360, height: 700 }, colorScheme: "dark" });

pageTest("a stack 100,000 deep scrolls on, either way up", "deep", async (page) => {
  await page.check("#inverted");
  const height = () => page.$eval("#flame", (flame) => flame.scrollHeight);
  const before = await height();
  await page.$eval("#flame", (flame) => flame.scrollTo(0, flame.scrollHeight));
  await page.evaluate(() => new Promise((done) => window.requestAnimationFrame(() => window.setTimeout(done))));
  assert.ok((await height()) > before);
});

pageTest("100,000 stacks open, and the table grows on request", "large", async (page) => {
  assert.equal((await names(page)).length, 30);
  await page.click("#functions >> text=Show more (4,970 left)");
  assert.equal((await names(page)).length, 60);
  assert.match(await clickBox(page, 3, 0.01), /^function_/);

  const name = await page.textContent("#detail-name");
  await page.click("#functions th >> text=Function");
  assert.equal((await names(page)).indexOf(name), 30, "a chosen row that is behind Show more comes last");
  await page.locator("footer").scrollIntoViewIfNeeded();
  assert.ok(await isInView(page, "#functions [aria-current] th"));
  assert.match(await page.textContent("#detail-cost"), /^self .*, total .*%\)$/);
});

/** All that a reader would call the view. */
async function viewOf(page) {
  const controls = await page.$$eval("select, input, [aria-pressed=true], [aria-sort], #detail-name", (all) =>
    all.map((each) => [each.value ?? each.textContent, each.checked, each.ariaSort].join()),
  );
  return [await status(page), await matched(page), await rows(page, "functions"), controls];
}

pageTest("a reload and a link keep the view, and Back undoes each step", "shop", async (page) => {
  const steps = [
    () => page.click("#metric [value=calls]"),
    () => page.click("#metric [value=time]"),
    () => page.selectOption("#state", "Running"),
    () => page.selectOption("#thread", "shop (10)"),
    () => page.check("#inverted"),
    () => clickBox(page, 1, 0.8),
    () => page.click("#functions th >> text=Function"),
    () => page.locator("#search").pressSequentially("ser"),
    () => choose(page, "serve"),
  ];
  const views = [];
  for (const step of steps) {
    views.push(await viewOf(page));
    await step();
    assert.notDeepEqual(await viewOf(page), views.at(-1));
  }
  await page.click("#through");
  await page.goBack();
  const [last, link] = [await viewOf(page), page.url()];
  await page.reload();
  assert.deepEqual(await viewOf(page), last);
  for (const view of views.reverse()) {
    await page.goBack();
    assert.deepEqual(await viewOf(page), view);
  }
  await page.goto("about:blank");
  await page.goto(link);
  assert.deepEqual(await viewOf(page), last);
});

pageTest("the address has what was typed at once, and a long gesture's end", "shop", async (page) => {
  const type = (search, keys) => {
    for (const key of keys) {
      search.value += key;
      search.dispatchEvent(new window.Event("input"));
    }
    if (keys.length > 20) search.dispatchEvent(new window.Event("blur"));
    return window.location.hash;
  };
  assert.equal(await page.$eval("#search", type, "walk"), "#search=walk");
  assert.equal(await page.$eval("#search", type, "s".repeat(40)), `#search=walk${"s".repeat(40)}`);
});

pageTest("a link to what the profile lacks opens, and says what it chose", "shop", async (page) => {
  await page.goto(`${page.url()}#metric=x&zoom=main;x&function=x&through=x&sort=x&range=x&span=9&window=%`);
  assert.match(await status(page), /^main 600 ms/);
  await page.goto(`${page.url()}&thread=gone`);
  assert.equal(await page.inputValue("#thread"), "gone");
  assert.ok(await page.isVisible("#flame-empty"));
});

pageTest("Escape resets from anywhere, and each way up keeps its zoom", "shop", async (page) => {
  await clickBox(page, 2, 0.1);
  assert.match(await press(page, "i"), /^all/);
  assert.match(await press(page, "i"), /^serve/);
  await choose(page, "copy");
  assert.match(await press(page, "Escape"), /^all/);
});

pageTest("percentiles say what they cover, and a chosen label is marked", "shop", async (page) => {
  await page.selectOption("#label", "route = /cart");
  assert.match(await page.textContent("#blocks [aria-current]"), /^route = \/cart/);
  assert.match(await page.innerText("#latency-note"), /wall time, and cover all calls of the whole run/);
  assert.match(await page.innerText("#blocks-note"), /wall time, and cover all blocks of the whole run/);
});

pageTest("callees have room, and no figure is cut", "database", async (page) => {
  await choose(page, "execute");
  for (const width of [1280, 1366, 1440, 1920]) {
    await page.setViewportSize({ width, height: 900 });
    assert.equal(await page.textContent("#callees tbody td:last-child"), "929,000");
    assert.ok(await isInView(page, "#callees tbody td:last-child"), `at ${width} px`);
    assert.ok(await isInView(page, "#callees tbody tr:nth-child(12) td:last-child"), `at ${width} px`);
  }
});

for (const name of ["queued", "diff"]) {
  pageTest(`the widest tables show every column, and whole names: ${name}`, name, async (page) => {
    for (const width of [1280, 1440, 1700]) {
      await page.setViewportSize({ width, height: 900 });
      assert.ok(await page.$eval("#functions", (table) => table.offsetWidth <= table.parentElement.clientWidth));
      assert.ok(await page.$eval("#functions .name", (cell) => cell.offsetWidth > 200), `at ${width} px`);
    }
  });
}

pageTest("a table shows its first row after a sort, a search or another function", "database", async (page) => {
  await choose(page, "execute");
  for (const [table, action] of [
    ["functions", () => page.click("#functions th >> text=Total")],
    ["functions", () => page.fill("#search", "e")],
    ["callees", () => choose(page, "step").then(() => choose(page, "execute"))],
  ]) {
    await scroll(page, table, 0, 200);
    assert.equal(await scrollOf(page, table), 200);
    await action();
    assert.equal(await scrollOf(page, table), 0);
  }
});

pageTest("a function's cost can be split by outer caller", "database", async (page) => {
  await choose(page, "execute");
  await page.click("#through");
  assert.match(await clickBox(page, 2, 0.1), /^query_domain 74.0 ms, 66.7%/);
  const outer = ["query_domain|–|74.0 ms 66.7%|–", "query_orders|–|37.0 ms 33.3%|–"];
  assert.deepEqual((await rows(page, "functions")).slice(3, 5), outer);
  await page.click("#chips >> text=Only stacks through execute");
  assert.match(await status(page), /^query_domain 124 ms/);
});

pageTest("a search trims, puts the exact name first, and survives any expression", "database", async (page) => {
  await page.fill("#search", "main ");
  assert.deepEqual(await names(page), ["main", "query_domain"]);
  await page.fill("#search", "/(/");
  assert.match(await matched(page), /^Not a valid expression: unterminated group/);
  await page.fill("#search", "/^(.*.*)*!/");
  assert.match(await clickBox(page, 1, 0.5), /^main/);
  assert.match(await matched(page), /takes too long/);
  await page.fill("#search", "/^step$/");
  assert.match(await matched(page), /^1 function: 111 ms/);
});

pageTest("a program behind a link has its colour, and metrics differ by name", "database", async (page) => {
  const [own, library] = [await colorAt(page, 2, 0.1), await colorAt(page, 2, 0.95)];
  assert.ok(own[0] > own[1] && library[1] > library[0], `${own} and ${library}`);
  assert.match(await page.innerText("#metric"), /Lock wait time 1.00 ms\s+Number of lock waits 7/);
});

pageTest("in a narrow window the panel comes into view, and names stay as a table scrolls", "shop", async (page) => {
  await scroll(page, "functions", 300, 0);
  await page.locator("#functions tbody th").first().scrollIntoViewIfNeeded();
  assert.ok(await page.$eval("#functions", (table) => table.parentElement.scrollLeft > 200));
  assert.ok(await isInView(page, "#functions tbody th"));
  await choose(page, "sleep");
  assert.ok(await isInView(page, "#detail-name"));
}, { viewport: { width: 400, height: 600 } });

// The frames run for 480 ms. The game's lane has a strip of states, its zones, and a lock wait.
const NAMES_WIDTH = 170;
const [ZONES_Y, LOCK_Y] = [46, 63];

/** The point on the screen of a share of the time that a canvas shows. */
async function momentOn(page, canvas, share, y) {
  await page.locator(canvas).scrollIntoViewIfNeeded();
  const box = await page.locator(canvas).boundingBox();
  return [box.x + NAMES_WIDTH + share * (box.width - NAMES_WIDTH), box.y + y];
}

async function drag(page, canvas, from, to, y) {
  await page.mouse.move(...(await momentOn(page, canvas, from, y)));
  await page.mouse.down();
  await page.mouse.move(...(await momentOn(page, canvas, to, y)), { steps: 3 });
  await page.mouse.up();
}

const lanesStatus = (page) => page.textContent("#lanes-status");

pageTest("a range and a slow block lead the flame graph, and Back undoes them", "frames", async (page) => {
  await drag(page, "#overview", 0.25, 0.5, 45);
  assert.match(await page.textContent("#chips"), /^Only 1[12]\d ms to 2[34]\d ms/);
  assert.match(await status(page), /^all 2[34]\d ms/);
  assert.ok((await rows(page, "functions")).some((row) => row.startsWith("hash|50.0 ms")));
  await page.click("#slow tbody tr:nth-child(3) button");
  assert.match(await status(page), /^all 43.0 ms, 40.0 ms waiting/);
  assert.match(await page.innerText("#slow-causes"), /number 51 took 43.0 ms, 14.3 times the median of 3.00 ms/);
  assert.match(await page.innerText("#causes"), /\+40.0 ms\s+0\s+lock\s+draw › take\s+held by start › save › flush/);
  await page.mouse.move(...(await momentOn(page, "#lanes-canvas", 0.5, LOCK_Y)));
  assert.match(await page.innerText("#tooltip"), /^lock wait\s+40.0 ms[^]*held by start › save › flush/);
  await page.reload();
  assert.match(await status(page), /^all 43.0 ms/);
  await page.goBack();
  assert.match(await status(page), /^all 2[34]\d ms/);
  await page.goBack();
  assert.match(await status(page), /^all 960 ms/);
});

pageTest("the lanes zoom, pan and choose by mouse", "frames", async (page) => {
  await page.mouse.click(...(await momentOn(page, "#lanes-canvas", 60 / 480, ZONES_Y)));
  assert.match(await lanesStatus(page), /^frame 63.0 ms, slow zone at 30 ms \(12:00:00.030 UTC\), in game \(41\)/);
  assert.deepEqual((await names(page)).slice(0, 3), ["hash", "update", "draw"]);
  assert.match(await page.textContent("#slow [aria-current]"), /63.0 ms/);
  await press(page, "Escape", "w");
  assert.match(await lanesStatus(page), /^240 ms in view, from 120 ms to 360 ms/);
  await drag(page, "#lanes-canvas", 0.75, 0.5, ZONES_Y);
  assert.match(await lanesStatus(page), /from 180 ms to 420 ms/);
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -100);
  await page.locator("#lanes-status", { hasText: "160 ms in view, from 220 ms to 380 ms" }).waitFor();
  await page.keyboard.up("Control");
  assert.match(await status(page), /^all 960 ms/);
  await page.click("#choose-window");
  assert.match(await status(page), /^all 320 ms/);
  await page.click("#lanes-canvas", { position: { x: 20, y: 28 } });
  assert.match(await status(page), /^all 160 ms/);
});

pageTest("a metric without times says that it covers the whole run", "frames", async (page) => {
  await page.goto(`${page.url()}#range=0.27-0.28&metric=lock_wait`);
  assert.match(await status(page), /^all 10.0 ms/);
  assert.ok(await page.isHidden("#time-caveat"));
  await page.click("#metric [value=alloc_bytes]");
  assert.match(await page.innerText("#time-caveat"), /to allocated bytes, so these figures cover the whole run/);
});

pageTest("a range of traced calls has the model's figures, and a gap is told", "traced", async (page) => {
  await page.goto(`${page.url()}#range=1.000123456-1.000654321`);
  const figures = generate("range").replaceAll(" us", " µs").replaceAll("0 ns 0.0%|", "–|").trim().split("\n");
  const shown = (await rows(page, "functions")).map((row) => row.replace(/\|[^|]*$/, ""));
  assert.deepEqual(shown.sort(), figures.filter((line) => !line.includes(">")).sort());
  await page.goto(`${page.url()}&`.replace("1.000123456", "0.75"));
  assert.match(await page.innerText("#time-caveat"), /not kept for 250 ms of this range/);
});

pageTest("the keys reach a call of under a microsecond", "traced", async (page) => {
  await page.focus("#lanes");
  await press(page, ...Array(8).fill("ArrowDown"), "ArrowRight", "Enter");
  assert.match(await lanesStatus(page), /^function_\d 500 ns, call at 1.00\d{6} s .*, in <b> \(1\)/);
  assert.match(await status(page), /^all 500 ns/);
  await page.click("#chips button");
  assert.match(await lanesStatus(page), /^1.00 µs in view/);
});

pageTest("it says what was thinned, and where that matters", "condensed", async (page) => {
  const said = /^The merge thinned the events up to 3\d\d ms: samples were merged to one in .* everything was kept/;
  assert.match(await page.innerText("#thinned"), said);
  await drag(page, "#overview", 0.2, 0.3, 45);
  assert.match(await page.innerText("#time-caveat"), /^Samples were merged/);
  await page.click("#slow tbody button");
  assert.ok(await page.isHidden("#time-caveat"));
  assert.match(await status(page), /^all 63.0 ms/);
});

pageTest("processes have a list, a menu and lanes", "build", async (page) => {
  assert.deepEqual(await rows(page, "processes"), [
    "make (pid 20)||0|100 ms|100 ms 62.5%",
    "cc (pid 21)|make (pid 20)|10.0 ms|60.0 ms|60.0 ms 37.5%",
    "cc (pid 22)|make (pid 20)|80.0 ms|1.00 ms|–",
  ]);
  for (const [share, resident] of [[0.35, /resident 3.00 MiB/], [0.75, /resident 1.00 MiB/]]) {
    await page.mouse.move(...(await momentOn(page, "#overview", share, 45)));
    assert.match(await page.innerText("#tooltip"), resident, "memory adds up, each process's until it ends");
  }
  await page.hover("#lanes-canvas", { position: { x: 20, y: 72 } });
  assert.match(await page.innerText("#tooltip"), /^cc \(pid 22\)\s+cc b.c$/);
  await page.click("#processes >> text=cc '<b>.c'");
  assert.deepEqual(await names(page), ["compile"]);
  assert.equal(await page.inputValue("#process"), "cc (pid 21)");
  await page.mouse.move(...(await momentOn(page, "#lanes-canvas", 0.35, 28)));
  assert.match(await page.innerText("#tooltip"), /^compile\s+running: a sample that stands for 10.0 ms/);
  await page.selectOption("#thread", "cc (21)");
  await page.selectOption("#process", "make (pid 20)");
  assert.deepEqual(await names(page), ["wait"], "another process has other threads");
  await page.click("#list-tabs button");
  assert.ok(await page.isHidden("#processes"));
});

pageTest("a click leads to the peak, and another to a lock's holders", "peak", async (page) => {
  const peak = await momentOn(page, "#overview", 0.5 + 0.0004, 90);
  await page.mouse.move(...peak);
  assert.match(await page.innerText("#tooltip"), /live heap .*\s+Click for what the heap held at its peak/);
  await page.mouse.click(...peak);
  assert.deepEqual(await rows(page, "callers"), ["main|3.00 MiB 100.0%"]);
  await page.click("#list-tabs [value=locks]");
  assert.deepEqual(await rows(page, "locks"), ["table_lock|rehash|look_up|8.00 ms 100.0%|5"]);
  assert.match(await page.innerText("#locks-list"), /cover the whole run/);
  await page.click("#locks >> text=rehash");
  assert.deepEqual(await names(page), ["rehash", "insert", "start"]);
  assert.match(await page.textContent("#locks [aria-current]"), /^table_lock/);
  await page.click("#metric [value=time]");
  assert.match(await status(page), /^all 960 ms/);
  await page.click("#locks >> text=rehash");
  await page.mouse.click(...(await momentOn(page, "#overview", 0.5 + 0.0004, 90)));
  assert.match(await status(page), /^all 3.00 MiB/, "the peak has no lock's name");
});

pageTest("choosing a span lifts the filter that would hide it, and no other", "frames", async (page) => {
  await page.selectOption("#state", "Running");
  for (const chooseSpan of [
    () => page.click("#slow tbody button"),
    async () => page.mouse.click(...(await momentOn(page, "#lanes-canvas", 60 / 480, ZONES_Y))),
  ]) {
    await page.selectOption("#thread", "saver (42)");
    await chooseSpan();
    assert.match(await status(page), /^all 63.0 ms/);
    assert.equal(await page.inputValue("#state"), "Running");
    await press(page, "Escape");
  }
});

pageTest("in a range, the wait that was caused goes to the lock's holder", "peak", async (page) => {
  for (const [range, ms] of [["0.27-0.28", 10], ["0.1-0.4", 40]]) {
    await page.goto(`${page.url().split("#")[0]}#metric=lock_blame&range=${range}`);
    assert.equal((await rows(page, "functions"))[0], `flush|${ms}.0 ms 100.0%|${ms}.0 ms 100.0%`);
  }
  assert.match(await page.innerText("#time-caveat"), /stands for who waited/);
});

pageTest("a small heap has a curve of full height, and what was not recorded has none", "memory", async (page) => {
  const [red, , blue] = await pixelOf(page, "#overview", 0.5, 24);
  assert.ok(red > blue + 50, `${red} and ${blue}`);
  await page.mouse.move(...(await momentOn(page, "#overview", 0.5, 24)));
  assert.match(await page.innerText("#tooltip"), /UTC\s+live heap 1.00 KiB\s+resident 1.00 MiB$/);
  assert.ok(await page.isHidden("#lanes"));
});

pageTest("one thread never uses more than one core", "memory-sampled", async (page) => {
  await page.mouse.move(...(await momentOn(page, "#overview", 0.495, 24)));
  assert.match(await page.innerText("#tooltip"), /\s1.00 cores in use/);
});
