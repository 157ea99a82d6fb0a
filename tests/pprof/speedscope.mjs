// usage: node speedscope.mjs FILE...
// Opens each file in speedscope, and prints the rows of its "sandwich" table as a line of JSON: [total, self, name].
import { argv, stdout } from "node:process";
import { launchBrowser } from "../html/browser.mjs";

const address = import.meta.resolve("speedscope/dist/release/index.html");
const browser = await launchBrowser();
try {
  for (const file of argv.slice(2)) {
    const page = await browser.newPage({ viewport: { width: 1200, height: 1200 }, offline: true });
    await page.goto(address);
    await page.setInputFiles("input[type=file]", file);
    await page.getByText("Sandwich").click();
    await page.locator("td").first().waitFor();
    const rows = await page.$$eval("tr:has(td)", (all) => all.map((row) => [...row.cells].map((c) => c.textContent)));
    stdout.write(`${JSON.stringify(rows)}\n`);
  }
} finally {
  await browser.close();
}
