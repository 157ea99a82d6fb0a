// The work in a range of the timeline, as timeline_select finds it in the library. A call's time counts for it and
// against its caller, which leaves each with its own.
import { endOf, events, eventsOfKind, firstEndingAfter, firstWhere, hasSamples, lanes } from "./events.js";
import { KIND } from "./profile.js";

/** @typedef {import("./costs.js").Samples} Samples */

/** @param {number[]} owners events, or -1 for none @param {(index: number) => number} valueAt @returns {Samples} */
function chargeTo(owners, valueAt) {
  const [node, context] = [0, 0].map(() => new Uint32Array(owners.length));
  const values = new Float64Array(owners.length);
  for (let i = 0; i < owners.length; i++) {
    if (owners[i] < 0) continue;
    node[i] = events.subject[owners[i]];
    context[i] = events.context[owners[i]];
    values[i] = valueAt(i);
  }
  return { node, context, values };
}

/** Of a span's time, what lies after a moment. Rounding may have put a call's end after its caller's.
 * @param {number} span @param {number} ns */
function timeAfter(span, ns) {
  const caller = events.caller[span];
  return Math.max(Math.min(endOf(span), caller < 0 ? Infinity : endOf(caller)) - Math.max(events.start[span], ns), 0);
}

/** @param {number} kind @param {number[]} found events of that kind @param {number} ns @param {number} sign */
function chargeTimes(kind, found, ns, sign) {
  const own = chargeTo(found, (i) => sign * (kind === KIND.sample ? events.value[found[i]] : timeAfter(found[i], ns)));
  if (kind !== KIND.call) return [own];
  return [own, chargeTo(found.map((call) => events.caller[call]), (i) => -own.values[i])];
}

/** Ready for any range, whose events are then a slice. @param {number} kind */
function gather(kind) {
  const found = eventsOfKind(kind);
  const times = chargeTimes(kind, found, 0, 1);
  return { kind, found, times, counts: [{ ...times[0], values: new Float64Array(found.length).fill(1) }] };
}

const [ofTime, ofLocks] = [hasSamples ? KIND.sample : KIND.call, KIND.lockWait].map(gather);
const rows = lanes.all.flatMap((lane) => lane.rows);

/** The spans of a kind that began before a moment and end after it. @param {number} kind @param {number} ns */
function openAt(kind, ns) {
  const isOpen = (/** @type {number} */ span) => events.kind[span] === kind && events.start[span] < ns;
  return rows.map((row) => row[firstEndingAfter(row, ns)]).filter(isOpen);
}

/** @param {string} metric @param {import("./events.js").Range} range @returns {Samples[]} */
export function workIn(metric, [from, to]) {
  const { kind, found, times, counts } = metric.startsWith("lock_") ? ofLocks : ofTime;
  const isCount = metric === "samples" || metric === "calls" || metric === "lock_count";
  const [first, last] = [from, to].map((ns) => firstWhere(found.length, (i) => events.start[found[i]] >= ns));
  const inside = (isCount ? counts : times).map(({ node, context, values }) => ({
    node: node.subarray(first, last),
    context: context.subarray(first, last),
    values: values.subarray(first, last),
  }));
  if (isCount || kind === KIND.sample) return inside;
  return [...inside, ...chargeTimes(kind, openAt(kind, from), from, 1), ...chargeTimes(kind, openAt(kind, to), to, -1)];
}
