// How long the blocks of each label, zone and scope took.
import { byId } from "./dom.js";
import { events, eventsOfKind, timeline } from "./events.js";
import { capitalized, labelName } from "./filters.js";
import { KIND, profile } from "./profile.js";
import { goToSpan } from "./selection.js";
import { kindName } from "./spans.js";
import { state, update, watch } from "./state.js";
import { Table, nameCell, percentileColumns, percentilesNote, valueColumn } from "./table.js";

/** @typedef {import("./profile.js").Latency} Latency */

/** @param {Latency} latency */
function nameOf({ kind, key, value }) {
  return kind === KIND.label ? labelName(key, value) : value;
}

/** @param {Latency} latency */
function goToLongest({ kind, value }) {
  const spans = eventsOfKind[kind].filter((e) => timeline.names[events.subject[e]][1] === value);
  if (spans.length > 0) goToSpan(spans.reduce((a, b) => (events.value[b] > events.value[a] ? b : a)));
}

/** @param {Latency} latency */
function blockCell(latency) {
  const [name, kind] = [nameOf(latency), kindName(latency.kind)];
  const toggle = () => update({ label: state.label === name ? "" : name });
  if (latency.kind === KIND.label) return nameCell(name, kind, `Show only ${name}`, toggle);
  const title = events.count > 0 ? "Go to the longest on the timeline" : name;
  return nameCell(name, kind, title, () => goToLongest(latency));
}

/** Returns its tab, if there are any. */
export function showBlocks() {
  // A scope that ran once took as long as the heading says.
  const rows = profile.latencies.filter((each) => each.function === 0 && (each.kind !== KIND.pass || each.count > 1));
  if (rows.length === 0) return null;
  byId("blocks-note", HTMLElement).textContent = percentilesNote("blocks", "wall");
  /** @type {import("./table.js").Column<Latency>[]} */
  const columns = [
    { title: "Block", text: true, key: nameOf, cell: blockCell },
    valueColumn("Count", ({ count }) => count, "count"),
    ...percentileColumns((/** @type {Latency} */ latency) => latency),
  ];
  /** @type {Table<Latency>} */
  const table = new Table(byId("blocks", HTMLTableElement), { key: "blocksSort", usual: "99th" });
  table.show(columns, rows);
  watch(["label"], () => table.mark(rows.find((row) => row.kind === KIND.label && nameOf(row) === state.label)));
  const kinds = [...new Set(rows.map(({ kind }) => kind))].sort().reverse();
  const title = kinds.map((kind) => (kind === KIND.pass ? "passes" : `${kindName(kind)}s`)).join(", ");
  return { name: "blocks", title: capitalized(title), count: rows.length };
}
