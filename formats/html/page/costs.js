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

/** @param {Samples} samples @param {(Float64Array | null)[]} sums by context: where its costs go, by node */
function addSamples({ node, context, values }, sums) {
  for (let s = 0; s < values.length; s++) {
    const self = sums[context[s]];
    if (self !== null) self[node[s]] += values[s];
  }
}

/** @param {Float64Array} self @returns {Costs} */
function withTotals(self) {
  const total = self.slice();
  for (let n = nodes.count - 1; n > 0; n--) total[nodes.parent[n]] += total[n];
  return { self, total };
}

/** @param {Float64Array} sum @param {Float64Array} more */
function addTo(sum, more) {
  for (let n = 0; n < sum.length; n++) sum[n] += more[n];
}

/** In one pass over the samples: the whole, and the parts of it in some states, where there are any.
 * @param {Metric | undefined} metric @param {Part} part @param {string[]} states */
function nodeCosts(metric, { contexts, through, samplesIn }, states = []) {
  const isIn = (/** @type {string} */ state) => profile.contexts.some((each, i) => contexts[i] && each.state === state);
  const self = new Float64Array(nodes.count);
  const parts = states.map((state) => (isIn(state) ? new Float64Array(nodes.count) : null));
  const sums = profile.contexts.map(({ state }, i) => (contexts[i] ? (parts[states.indexOf(state)] ?? self) : null));
  for (const each of samplesIn(metric)) addSamples(each, sums);
  for (const part of parts) if (part) addTo(self, part);
  for (const each of [self, ...parts]) if (each && through) keepThrough(each, through);
  return { whole: withTotals(self), parts: parts.map((part) => part && unlessEmpty(withTotals(part))) };
}

/** @param {Costs} costs */
function unlessEmpty(costs) {
  return costs.total[0] ? costs : null;
}

/** @param {Metric | undefined} metric @param {Part} part @returns {View} */
export function makeView(metric, part) {
  const unit = metric?.unit ?? "count";
  const states = !isDiff && (metric?.name === "time" || metric?.name === "samples") ? ["waiting", "queued"] : [];
  const { whole: main, parts: [waiting = null, queued = null] } = nodeCosts(metric, part, states);
  if (isDiff) return { unit, main, aside: nodeCosts(profile.metrics[0], part).whole, queued, calls: null };
  const calls = profile.metrics.find(({ name }) => name === "calls");
  return { unit, main, aside: waiting, queued, calls: calls ? unlessEmpty(nodeCosts(calls, part).whole) : null };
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
