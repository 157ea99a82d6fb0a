// What each node and function costs, in the part of the profile that the reader chose.
import { isDiff, profile } from "./profile.js";

/**
 * @typedef {import("./profile.js").Metric} Metric
 * @typedef {{node: Uint32Array, context: Uint32Array, values: Float64Array}} Samples
 * @typedef {{self: Float64Array, total: Float64Array}} Costs by node, or by function
 *
 * @typedef {object} Part of the profile
 * @property {boolean[]} contexts
 * @property {number} through a function that every stack must hold, or 0
 * @property {(metric: Metric | undefined) => Samples[]} samplesIn
 *
 * @typedef {object} View
 * @property {import("./units.js").Unit} unit
 * @property {Costs} main by node; in a diff, the new profile's
 * @property {Costs | null} aside in a diff, the old profile's; otherwise the part of `main` spent waiting, if any
 * @property {Costs | null} queued the part of `main` spent ready to run but without a CPU, if any
 * @property {Costs | null} calls
 */

const { nodes } = profile;

/** Of the whole run. @param {Metric | undefined} metric @returns {Samples[]} */
export function samplesOf(metric) {
  return metric ? [{ ...profile.samples, values: metric.values }] : [];
}

/** Leaves only the cost of the stacks that hold the function. @param {Float64Array} self @param {number} func */
function keepThrough(self, func) {
  let from = 0;
  for (let n = nodes.func.indexOf(func); n > 0; n = nodes.func.indexOf(func, from)) {
    self.fill(0, from, n);
    from = nodes.end[n];
  }
  self.fill(0, from);
}

/** @param {Float64Array} self @param {Samples} samples @param {Float64Array} factors by context */
function addSamples(self, { node, context, values }, factors) {
  for (let s = 0; s < values.length; s++) self[node[s]] += factors[context[s]] * values[s];
}

/** @param {Samples[]} samples @param {boolean[]} wanted by context @param {number} through @returns {Costs} */
function nodeCosts(samples, wanted, through) {
  const self = new Float64Array(nodes.count);
  for (const each of samples) addSamples(self, each, Float64Array.from(wanted, Number));
  if (through) keepThrough(self, through);
  const total = self.slice();
  for (let n = nodes.count - 1; n > 0; n--) total[nodes.parent[n]] += total[n];
  return { self, total };
}

/** @param {Metric | undefined} metric @param {Part} part @returns {View} */
export function makeView(metric, { contexts, through, samplesIn }) {
  const unit = metric?.unit ?? "count";
  const samples = samplesIn(metric);
  const main = nodeCosts(samples, contexts, through);
  if (isDiff) {
    const old = nodeCosts(samplesIn(profile.metrics[0]), contexts, through);
    return { unit, main, aside: old, queued: null, calls: null };
  }

  const inState = (/** @type {string} */ wanted) => {
    const chosen = profile.contexts.map(({ state }, index) => state === wanted && contexts[index]);
    const isSplit = (metric?.name === "time" || metric?.name === "samples") && chosen.includes(true);
    const costs = isSplit ? nodeCosts(samples, chosen, through) : null;
    return costs?.total[0] ? costs : null;
  };
  const calls = profile.metrics.find(({ name }) => name === "calls");
  const counts = calls ? nodeCosts(samplesIn(calls), contexts, through) : null;
  return { unit, main, aside: inState("waiting"), queued: inState("queued"), calls: counts?.total[0] ? counts : null };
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

/** One function's cost, whole and split three ways. @param {View} view @param {number} func */
export function breakDown(view, func) {
  /** @type {Record<"whole" | "callers" | "callees" | "lines", Map<number, Tally>>} */
  const parts = { whole: new Map(), callers: new Map(), callees: new Map(), lines: new Map() };
  const called = [];
  for (let n = nodes.func.indexOf(func); n > 0; n = nodes.func.indexOf(func, n + 1)) {
    const caller = nodes.func[nodes.parent[n]];
    for (let child = n + 1; child < nodes.end[n]; child = nodes.end[child]) called.push(child);
    tallyNode(parts.whole, func, view, n);
    if (caller !== 0) tallyNode(parts.callers, caller, view, n);
    tallyNode(parts.lines, profile.frames.line[nodes.frame[n]], view, n);
  }
  for (const n of new Uint32Array(called).sort()) tallyNode(parts.callees, nodes.func[n], view, n);
  return parts;
}
