// A function's lines with their costs, and with their text where the page has it.
import { byId, element, numberCell } from "./dom.js";
import { profile } from "./profile.js";
import { shareColumn } from "./table.js";

/** @typedef {Map<number, import("./costs.js").Tally>} Tallies */

const CONTEXT_LINES = 3;
const LONGEST_FILLED_GAP = 12;

/** The lines with a cost, the function's first, and those nearby. @param {number[]} marks @param {object} text */
function linesAround(marks, text) {
  const lines = new Set(marks);
  marks.forEach((mark, i) => {
    const gap = (marks[i + 1] ?? Infinity) - mark;
    const last = mark + (gap <= LONGEST_FILLED_GAP ? gap : CONTEXT_LINES);
    for (let line = i === 0 ? mark : mark - CONTEXT_LINES; line <= last; line++) if (line in text) lines.add(line);
  });
  return [...lines].sort((a, b) => a - b);
}

/** @param {import("./profile.js").Source | undefined} source @param {number[]} lines */
function caveat(source, lines) {
  if (lines.length === 0) return "No line is known. Sampled code needs debug information (-g) for that.";
  if (!lines.some((line) => source && line in source.lines)) return "The page doesn't hold this function's text.";
  return source?.changed ? "The file changed after the profile began, so its lines may have moved." : "";
}

/** @param {import("./costs.js").View} view @param {number} index @param {Tallies} tallies by line */
export function showSource({ unit, main }, index, tallies) {
  const func = profile.functions[index];
  const source = profile.sources.find(({ file }) => file === func.file);
  const text = source?.lines ?? {};
  const marks = [...tallies.keys()].filter((line) => line > 0);
  if (func.line in text) marks.push(func.line);
  const lines = linesAround(marks.sort((a, b) => a - b), text);
  const columns = [
    shareColumn("Self", (/** @type {number} */ line) => tallies.get(line)?.self ?? 0, unit, main.total[0]),
    shareColumn("Total", (/** @type {number} */ line) => tallies.get(line)?.total ?? 0, unit, main.total[0]),
  ];
  const hottest = lines.reduce((most, line) => Math.max(most, tallies.get(line)?.total ?? 0), 0);

  const rows = lines.map((line, i) => {
    const cells = columns.map(({ cell }) => (tallies.has(line) ? cell(line) : numberCell([])));
    const number = element("th", { scope: "row", className: "number muted" }, [String(line)]);
    const code = element("td", {}, [element("code", {}, [text[line] ?? ""])]);
    const row = element("tr", { className: i > 0 && lines[i - 1] < line - 1 ? "gap" : "" }, [...cells, number, code]);
    row.style.setProperty("--heat", `${(100 * (tallies.get(line)?.total ?? 0)) / (hottest || 1)}%`);
    return row;
  });
  byId("lines", HTMLTableElement).tBodies[0].replaceWith(element("tbody", {}, rows));
  byId("lines-box", HTMLElement).hidden = rows.length === 0;
  byId("lines-caveat", HTMLElement).textContent = caveat(source, lines);
}
