// A function's lines with their costs, and with their text where the page has it.
import { byId, element, numberCell } from "./dom.js";
import { profile } from "./profile.js";
import { formatShare, formatValue } from "./units.js";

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

/** @param {import("./profile.js").Source | undefined} source @param {Tallies} tallies */
function caveat(source, tallies) {
  const lines = [...tallies.keys()].filter((line) => line > 0);
  if (tallies.size === 0) return "This function has no cost in this choice of metric and filters.";
  if (lines.length === 0) return "No line has a cost of its own. That takes sampling, and debug information.";
  if (!lines.some((line) => source && line in source.lines)) return "The page doesn't hold this function's text.";
  return source?.changed ? "The file changed after the profile began, so its lines may have moved." : "";
}

/** @param {import("./costs.js").View} view @param {number | undefined} cost */
function costCell({ unit, main }, cost) {
  if (!cost) return numberCell([]);
  const title = `${formatShare(cost, main.total[0])} of all`;
  return Object.assign(numberCell([formatValue(cost, unit)]), { title });
}

/** Scrolls to the dearest line. @param {import("./costs.js").View} view @param {number} index
 * @param {Tallies} tallies by line */
export function showSource(view, index, tallies) {
  const func = profile.functions[index];
  const source = profile.sources.find(({ file }) => file === func.file);
  const text = source?.lines ?? {};
  const marks = [...tallies.keys()].filter((line) => line > 0);
  if (func.line in text) marks.push(func.line);
  const lines = linesAround(marks.sort((a, b) => a - b), text);
  const totals = lines.map((line) => tallies.get(line)?.total ?? 0);
  const hottest = totals.reduce((a, b) => Math.max(a, b), 0);

  const rows = lines.map((line, i) => {
    const row = element("tr", { className: i > 0 && lines[i - 1] < line - 1 ? "gap" : "" }, [
      costCell(view, tallies.get(line)?.self),
      costCell(view, totals[i]),
      element("th", { scope: "row", className: "number muted" }, [String(line)]),
      element("td", {}, [element("code", {}, [text[line] ?? ""])]),
    ]);
    row.style.setProperty("--heat", `${(100 * totals[i]) / (hottest || 1)}%`);
    return row;
  });
  byId("lines", HTMLTableElement).tBodies[0].replaceWith(element("tbody", {}, rows));
  byId("lines-caveat", HTMLElement).textContent = caveat(source, tallies);
  const box = byId("lines-box", HTMLElement);
  box.hidden = rows.length === 0;
  queueMicrotask(() => box.scrollTo(0, (rows[totals.indexOf(hottest)]?.offsetTop ?? 0) - box.clientHeight / 2));
}
