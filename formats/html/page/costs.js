// What each node and function costs, in the part of the profile that the reader chose.
import { isDiff, profile } from "./profile.js";

/**
 * @typedef {(context: import("./profile.js").Context) => boolean} Filter
 * @typedef {{self: Float64Array, total: Float64Array}} Costs by node, or by function
 *
 * @typedef {object} View
 * @property {import("./units.js").Unit} unit
 * @property {Costs} main by node; in a diff, the new profile's
 * @property {Costs | null} aside in a diff, the old profile's; otherwise the part of `main` spent waiting, if any
 * @property {Costs | null} queued the part of `main` spent ready to run but without a CPU, if any
 * @property {Costs | null} calls
 */

const { nodes } = profile;

/** @param {import("./profile.js").Metric | undefined} metric @param {Filter} filter @returns {Costs} */
function nodeCosts(metric, filter) {
  const wanted = profile.contexts.map(filter);
  const values = metric?.values ?? [];
  const self = new Float64Array(nodes.count);
  for (let s = 0; s < values.length; s++) {
    if (wanted[profile.samples.context[s]]) self[nodes.ofSample[s]] += values[s];
  }
  const total = self.slice();
  for (let n = nodes.count - 1; n > 0; n--) total[nodes.parent[n]] += total[n];
  return { self, total };
}

/** @param {import("./profile.js").Metric | undefined} metric @param {Filter} filter @returns {View} */
export function makeView(metric, filter) {
  const unit = metric?.unit ?? "count";
  const main = nodeCosts(metric, filter);
  if (isDiff) return { unit, main, aside: nodeCosts(profile.metrics[0], filter), queued: null, calls: null };

  const inState = (/** @type {string} */ state) => {
    const isInState = (/** @type {import("./profile.js").Context} */ each) => each.state === state && filter(each);
    const isSplit = (metric?.name === "time" || metric?.name === "samples") && profile.contexts.some(isInState);
    const costs = isSplit ? nodeCosts(metric, isInState) : null;
    return costs?.total[0] ? costs : null;
  };
  const calls = profile.metrics.find(({ name }) => name === "calls");
  const counts = calls ? nodeCosts(calls, filter) : null;
  return { unit, main, aside: inState("waiting"), queued: inState("queued"), calls: counts };
}

/** A stack counts once in a function's total, however often the function is on it. @param {Costs} costs by node */
export function functionCosts(costs) {
  const self = new Float64Array(profile.functions.length);
  const total = new Float64Array(self.length);
  const countedUntil = new Uint32Array(self.length);
  for (let n = 1; n < nodes.count; n++) {
    const func = nodes.func[n];
    self[func] += costs.self[n];
    if (n < countedUntil[func]) continue;
    total[func] += costs.total[n];
    countedUntil[func] = nodes.end[n];
  }
  return { self, total };
}

/** The cost of the stacks that hold any of the functions. @param {Costs} costs @param {boolean[]} functions */
export function costUnder(costs, functions) {
  let sum = 0;
  for (let n = 1; n < nodes.count; ) {
    const found = functions[nodes.func[n]];
    if (found) sum += costs.total[n];
    n = found ? nodes.end[n] : n + 1;
  }
  return sum;
}

/** @typedef {{self: number, total: number, aside: number, calls: number, countedUntil: number}} Tally */

/** @param {Map<number, Tally>} tallies @param {number} key @param {View} view @param {number} n in rising order */
function tallyNode(tallies, key, view, n) {
  const aside = view.aside?.total[n] ?? 0;
  const calls = view.calls?.self[n] ?? 0;
  if (view.main.total[n] === 0 && aside === 0 && calls === 0) return;
  let tally = tallies.get(key);
  if (!tally) tallies.set(key, (tally = { self: 0, total: 0, aside: 0, calls: 0, countedUntil: 0 }));
  tally.self += view.main.self[n];
  tally.calls += calls;
  if (n < tally.countedUntil) return;
  tally.total += view.main.total[n];
  tally.aside += aside;
  tally.countedUntil = nodes.end[n];
}

/** One function's cost, split three ways. @param {View} view @param {number} func */
export function breakDown(view, func) {
  /** @type {Record<"callers" | "callees" | "lines", Map<number, Tally>>} */
  const parts = { callers: new Map(), callees: new Map(), lines: new Map() };
  const called = [];
  for (let n = nodes.func.indexOf(func); n > 0; n = nodes.func.indexOf(func, n + 1)) {
    const caller = nodes.func[nodes.parent[n]];
    for (let child = n + 1; child < nodes.end[n]; child = nodes.end[child]) called.push(child);
    if (caller !== 0) tallyNode(parts.callers, caller, view, n);
    tallyNode(parts.lines, profile.frames.line[nodes.frame[n]], view, n);
  }
  for (const n of new Uint32Array(called).sort()) tallyNode(parts.callees, nodes.func[n], view, n);
  return parts;
}
