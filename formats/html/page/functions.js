// The table of all functions.
import { functionCosts } from "./costs.js";
import { byId, numberCell } from "./dom.js";
import { isDiff, profile } from "./profile.js";
import { Table, changeColumn, functionColumn, percentileColumns, shareColumn, valueColumn } from "./table.js";
import { formatGrowth } from "./units.js";

/** @typedef {import("./costs.js").View} View @typedef {import("./table.js").Column<number>} FunctionColumn */

const markup = byId("functions", HTMLTableElement);
const latencies = new Map(profile.latencies.filter((each) => each.function).map((each) => [each.function, each]));

/** @param {View} view @param {import("./costs.js").Costs} old by node */
function diffColumns({ unit, main }, old) {
  const before = functionCosts(old);
  const after = functionCosts(main);
  const whole = Math.max(main.total[0], old.total[0]);
  /** @type {FunctionColumn[]} */
  const columns = [
    changeColumn("Self change", (f) => after.self[f] - before.self[f], unit, whole),
    changeColumn("Total change", (f) => after.total[f] - before.total[f], unit, whole),
    valueColumn("Old total", (f) => before.total[f], unit),
    valueColumn("New total", (f) => after.total[f], unit),
    {
      title: "Growth",
      key: (f) => after.total[f] / before.total[f],
      cell: (f) => numberCell([formatGrowth(before.total[f], after.total[f])]),
    },
  ];
  return { columns, costs: [after, before] };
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

export class FunctionTable {
  /** @type {Table<number>} */
  #table = new Table(markup, isDiff ? "Self change" : "Self");
  /** @type {FunctionColumn[]} */
  #columns = [];
  /** @type {number[]} */
  #functions = [];
  #selected = 0;
  #names;

  /** @param {(func: number) => void} onSelect */
  constructor(onSelect) {
    this.#names = functionColumn(onSelect);
    // Sorting makes new rows.
    markup.addEventListener("click", () => this.select(this.#selected));
  }

  /** @param {View} view */
  measure(view) {
    const { columns, costs } = isDiff && view.aside ? diffColumns(view, view.aside) : plainColumns(view);
    this.#columns = [this.#names, ...columns];
    this.#functions = [...profile.functions.keys()].filter((f) => costs.some(({ total }) => total[f] > 0));
  }

  /** Returns how many it lists. @param {boolean[] | null} matches */
  show(matches) {
    const functions = this.#functions.filter((f) => matches?.[f] ?? true);
    this.#table.show(this.#columns, functions);
    this.select(this.#selected);
    return functions.length;
  }

  /** The function in the top row, or 0. */
  first() {
    return Number(markup.tBodies[0].querySelector("button")?.value ?? 0);
  }

  /** @param {number} func */
  select(func) {
    this.#selected = func;
    for (const row of markup.tBodies[0].rows) {
      row.ariaCurrent = row.querySelector("button")?.value === String(func) ? "true" : null;
    }
  }
}
