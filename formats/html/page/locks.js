// Each contended lock, with the code that waited for it most, and the code that held it.
import { byId, element } from "./dom.js";
import { LOCK_KEY, labelName } from "./filters.js";
import { isDiff, profile } from "./profile.js";
import { state, update, watch } from "./state.js";
import { Table, nameCell, shareColumn, valueColumn } from "./table.js";
import { formatShare } from "./units.js";

/** @typedef {{name: string, sites: Record<string, Map<number, number>>}} Lock by metric, the cost of each function */

const METRICS = ["lock_wait", "lock_count", "lock_blame"];

/** The innermost function outside the standard library. @param {number} node */
function siteOf(node) {
  const { func, parent } = profile.nodes;
  let site = node;
  while (site > 0 && profile.functions[func[site]].standard) site = parent[site];
  return func[site || node];
}

function findLocks() {
  /** @type {Map<string, Lock>} */
  const locks = new Map();
  const names = profile.contexts.map(({ labels }) => labels.find(([key]) => key === LOCK_KEY)?.[1]);
  for (const { name: metric, values } of profile.metrics.filter(({ name }) => !isDiff && METRICS.includes(name))) {
    values.forEach((value, s) => {
      const name = names[profile.samples.context[s]];
      if (name === undefined || value === 0) return;
      const lock = locks.get(name) ?? { name, sites: Object.fromEntries(METRICS.map((each) => [each, new Map()])) };
      const site = siteOf(profile.samples.node[s]);
      lock.sites[metric].set(site, (lock.sites[metric].get(site) ?? 0) + value);
      locks.set(name, lock);
    });
  }
  return [...locks.values()];
}

/** @param {Lock} lock @param {string} metric */
function totalOf({ sites }, metric) {
  return [...sites[metric].values()].reduce((a, b) => a + b, 0);
}

/** Leads to the flame graph of that side of the lock.
 * @param {string} title @param {string} metric @returns {import("./table.js").Column<Lock>} */
function siteColumn(title, metric) {
  const dearest = (/** @type {Lock} */ { sites }) => [...sites[metric]].sort((a, b) => b[1] - a[1])[0] ?? [0, 0];
  const cell = (/** @type {Lock} */ lock) => {
    const [func, cost] = dearest(lock);
    if (cost === 0) return element("td", {});
    const choose = () => update({ metric, label: labelName(LOCK_KEY, lock.name), function: "" });
    return nameCell(profile.functions[func].name, formatShare(cost, totalOf(lock, metric)), "Show them all", choose);
  };
  return { title, text: true, key: (lock) => profile.functions[dearest(lock)[0]].name, cell };
}

/** Returns its tab, if any lock was waited for. */
export function showLocks() {
  const locks = findLocks();
  if (locks.length === 0) return null;
  const cell = (/** @type {Lock} */ { name }) => nameCell(name, "", `Show only ${name}`, () => {
    const label = labelName(LOCK_KEY, name);
    const metric = METRICS.includes(state.metric) ? state.metric : "lock_wait";
    update(state.label === label ? { label: "" } : { label, metric });
  });
  const whole = locks.reduce((sum, lock) => sum + totalOf(lock, "lock_wait"), 0);
  /** @type {Table<Lock>} */
  const table = new Table(byId("locks", HTMLTableElement), { key: "locksSort", usual: "Wait time" });
  table.show([
    { title: "Lock", text: true, key: ({ name }) => name, cell },
    siteColumn("Held by", "lock_blame"),
    siteColumn("Waited for by", "lock_wait"),
    shareColumn("Wait time", (lock) => totalOf(lock, "lock_wait"), "nanoseconds", whole),
    valueColumn("Waits", (lock) => totalOf(lock, "lock_count"), "count"),
  ], locks);
  watch(["label"], () => table.mark(locks.find(({ name }) => labelName(LOCK_KEY, name) === state.label)));
  return { name: "locks", title: "Locks", count: locks.length };
}
