// How long each label's blocks took.
import { byId, element } from "./dom.js";
import { labelName, toggleLabel } from "./filters.js";
import { profile } from "./profile.js";
import { Table, percentileColumns, valueColumn } from "./table.js";

/** @typedef {import("./profile.js").Latency} Latency */

/** @param {Latency} latency */
function labelCell({ key, value }) {
  const name = labelName(key, value);
  const onclick = () => {
    toggleLabel(name);
    scrollTo(0, 0);
  };
  const button = element("button", { title: `Show only ${name}`, onclick }, [element("code", {}, [name])]);
  return element("th", { scope: "row", className: "name" }, [button]);
}

export function showLabels() {
  const rows = profile.latencies.filter((latency) => latency.function === 0);
  byId("labels-panel", HTMLElement).hidden = rows.length === 0;
  /** @type {import("./table.js").Column<Latency>[]} */
  const columns = [
    { title: "Label", text: true, key: ({ key, value }) => labelName(key, value), cell: labelCell },
    valueColumn("Count", ({ count }) => count, "count"),
    ...percentileColumns((/** @type {Latency} */ latency) => latency),
  ];
  /** @type {Table<Latency>} */
  const table = new Table(byId("labels", HTMLTableElement), "99th");
  table.show(columns, rows);
}
