// The table of all functions.
import { functionCosts } from "./costs.js";
import { byId, numberCell } from "./dom.js";
import { changeColumn, isShown } from "./noise.js";
import { isDiff, profile } from "./profile.js";
import { isNamed } from "./search.js";
import { Table, functionColumn, percentileColumns, percentilesNote, shareColumn, valueColumn } from "./table.js";
import { formatGrowth } from "./units.js";

/** @typedef {import("./costs.js").View} View @typedef {import("./table.js").Column<number>} FunctionColumn */

const markup = byId("functions", HTMLTableElement);
const latencies = new Map(profile.latencies.filter((each) => each.function).map((each) => [each.function, each]));

/** @param {View} view @param {import("./costs.js").Costs} old by node */
function diffColumns({ unit, main }, old) {
  const before = functionCosts(old);
  const after = functionCosts(main);
  const whole = Math.max(main.total[0], old.total[0]);
  /** @param {number} f @param {"self" | "total"} cost */
  const shows = (f, cost) => isShown(before[cost][f], after[cost][f], f, cost);
  /** @type {FunctionColumn[]} */
  const columns = [
    changeColumn("Self change", (f) => [before.self[f], after.self[f], f, "self"], unit, whole),
    changeColumn("Total change", (f) => [before.total[f], after.total[f], f, "total"], unit, whole),
    valueColumn("Old total", (f) => before.total[f], unit),
    valueColumn("New total", (f) => after.total[f], unit),
    {
      title: "Growth",
      key: (f) => (shows(f, "total") ? after.total[f] / before.total[f] : 1),
      cell: (f) => numberCell([shows(f, "total") ? formatGrowth(before.total[f], after.total[f]) : ""]),
    },
  ];
  const changed = after.total.map((total, f) => (shows(f, "self") || shows(f, "total") ? total + before.total[f] : 0));
  return { columns, costs: [{ total: changed }] };
}

/** @param {View} view */
function plainColumns({ unit, main, aside, queued, calls }) {
  const costs = functionCosts(main);
  const counts = calls && functionCosts(calls);
  const waiting = aside && functionCosts(aside);
  const inQueue = queued && functionCosts(queued);
  /** @type {FunctionColumn[]} */
  const columns = [
    shareColumn("Self", (f) => costs.self[f], unit, main.total[0]),
    shareColumn("Total", (f) => costs.total[f], unit, main.total[0]),
  ];
  if (waiting) columns.push(valueColumn("Waiting", (f) => waiting.total[f], unit));
  if (inQueue) columns.push(valueColumn("Queued", (f) => inQueue.total[f], unit));
  if (counts) columns.push(valueColumn("Calls", (f) => counts.self[f], "count"));
  if (latencies.size > 0) columns.push(...percentileColumns((/** @type {number} */ f) => latencies.get(f)));
  return { columns, costs: counts ? [costs, counts] : [costs] };
}

/** As the style sheet names it. A diff's columns hold intervals too. @param {number} figures how many columns */
function roomFor(figures) {
  return isDiff || figures >= 7 ? "whole" : figures >= 5 ? "widest" : figures >= 3 ? "wide" : "";
}

export class FunctionTable {
  /** @type {Table<number>} */
  #table = new Table(markup, { key: "sort", usual: isDiff ? "Self change" : "Self" });
  /** @type {FunctionColumn[]} */
  #columns = [];
  /** @type {number[]} */
  #functions = [];
  #names;

  /** @param {(func: number) => void} onSelect */
  constructor(onSelect) {
    this.#names = functionColumn(onSelect);
    const note = byId("latency-note", HTMLElement);
    note.hidden = isDiff || latencies.size === 0;
    note.textContent = percentilesNote("calls", profile.headings[0].latencyClock);
  }

  /** @param {View} view */
  measure(view) {
    const { columns, costs } = isDiff && view.aside ? diffColumns(view, view.aside) : plainColumns(view);
    this.#columns = [this.#names, ...columns];
    byId("main", HTMLElement).dataset.table = roomFor(columns.length);
    this.#functions = [...profile.functions.keys()].filter((f) => costs.some(({ total }) => total[f] > 0));
  }

  /** Returns how many it lists. @param {boolean[] | null} matches @param {string} exact a name to list first */
  show(matches, exact) {
    const functions = this.#functions.filter((f) => matches?.[f] ?? true);
    this.#table.show(this.#columns, functions, (f) => exact !== "" && isNamed(f, exact));
    return functions.length;
  }

  /** The function in the top row, or 0. */
  first() {
    return this.#table.first() ?? 0;
  }

  /** @param {number} func */
  select(func) {
    this.#table.mark(func);
  }
}
