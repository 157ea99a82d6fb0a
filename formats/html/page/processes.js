// The table of processes, in a profile of several.
import { byId, numberCell } from "./dom.js";
import { chosenMetric, contextCosts, processName } from "./filters.js";
import { isDiff, profile } from "./profile.js";
import { state, update, watch } from "./state.js";
import { Table, nameCell, shareColumn, textColumn, valueColumn } from "./table.js";
import { formatValue } from "./units.js";

const { processes } = profile;

/** @param {number} index */
function processCell(index) {
  const name = processName(index);
  const choose = () => update({ process: state.process === name ? "" : name, thread: "" });
  return nameCell(name, processes[index].arguments, processes[index].arguments || `Show only ${name}`, choose);
}

/** @returns {import("./table.js").Column<number>[]} */
function columns() {
  const metric = chosenMetric();
  const costs = new Float64Array(processes.length);
  contextCosts(metric).forEach((cost, context) => (costs[profile.contexts[context].process] += cost));
  const byPid = new Map(processes.flatMap(({ pid }, index) => (pid ? [[pid, processName(index)]] : [])));
  const parentOf = (/** @type {number} */ index) => processes[index].parentPid;
  const startCell = (/** @type {number} */ index) =>
    numberCell([processes[index].end ? formatValue(processes[index].start, "nanoseconds") : ""]);
  return [
    { title: "Process", text: true, key: processName, cell: processCell },
    textColumn("Parent", (index) => byPid.get(parentOf(index)) ?? (parentOf(index) ? `pid ${parentOf(index)}` : "")),
    { title: "Began at", key: (index) => -processes[index].start, cell: startCell },
    valueColumn("Lasted", (index) => processes[index].end - processes[index].start, "nanoseconds"),
    shareColumn("Cost", (index) => costs[index], metric?.unit ?? "count", costs.reduce((a, b) => a + b, 0)),
  ];
}

/** Returns its tab, if there are several. */
export function showProcesses() {
  if (processes.length < 2 || isDiff) return null;
  const rows = [...processes.keys()];
  /** @type {Table<number>} */
  const table = new Table(byId("processes", HTMLTableElement), { key: "processesSort", usual: "Cost" });
  watch(["metric"], () => table.show(columns(), rows));
  watch(["process"], () => table.mark(rows.find((index) => processName(index) === state.process)));
  return { name: "processes", title: "Processes", count: rows.length };
}
