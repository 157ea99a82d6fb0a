// How long the blocks of each label, zone and scope took.
import { byId } from "./dom.js";
import { labelName } from "./filters.js";
import { KIND, profile } from "./profile.js";
import { state, update, watch } from "./state.js";
import { Table, nameCell, percentileColumns, percentilesNote, valueColumn } from "./table.js";

/** @typedef {import("./profile.js").Latency} Latency */

/** @param {Latency} latency */
function nameOf({ kind, key, value }) {
  return kind === KIND.label ? labelName(key, value) : value;
}

/** @param {Latency} latency */
function blockCell(latency) {
  const name = nameOf(latency);
  if (latency.kind !== KIND.label) return nameCell(name, latency.kind === KIND.zone ? "zone" : "pass", name, () => {});
  return nameCell(name, "label", `Show only ${name}`, () => {
    update({ label: state.label === name ? "" : name });
    byId("flame", HTMLElement).scrollIntoView({ block: "nearest" });
  });
}

export function showBlocks() {
  const rows = profile.latencies.filter((latency) => latency.function === 0);
  byId("blocks-panel", HTMLElement).hidden = rows.length === 0;
  byId("blocks-note", HTMLElement).textContent = percentilesNote("blocks", "wall");
  /** @type {import("./table.js").Column<Latency>[]} */
  const columns = [
    { title: "Block", text: true, key: nameOf, cell: blockCell },
    valueColumn("Count", ({ count }) => count, "count"),
    ...percentileColumns((/** @type {Latency} */ latency) => latency),
  ];
  /** @type {Table<Latency>} */
  const table = new Table(byId("blocks", HTMLTableElement), { key: "blocksSort", usual: "99th", firstRows: 100 });
  table.show(columns, rows);
  watch(["label"], () => table.mark(rows.find((row) => row.kind === KIND.label && nameOf(row) === state.label)));
}
