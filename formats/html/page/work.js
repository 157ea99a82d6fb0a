// The work in a range of the timeline, as timeline_select finds it in the library. A call's time counts for it and
// against its caller, which leaves each with its own.
import {
  callerOf, endOf, events, eventsOfKind, firstEndingAfter, firstWhere, hasSamples, lanes, pick,
} from "./events.js";
import { KIND } from "./profile.js";

/** @typedef {import("./costs.js").Samples} Samples */

/** @param {Uint32Array} owners events @param {Float64Array} values @returns {Samples} */
function charge(owners, values) {
  const [node, context] = [events.subject, events.context].map((column) => pick(column, owners, Uint32Array));
  return { node, context, values };
}

/** Of a span's time, what lies after a moment. Rounding may have put a call's end after its caller's.
 * @param {number} span @param {number} ns */
function timeAfter(span, ns) {
  const caller = callerOf[span] ?? -1;
  return Math.max(Math.min(endOf(span), caller < 0 ? Infinity : endOf(caller)) - Math.max(events.start[span], ns), 0);
}

/** @param {number} kind @param {Uint32Array} found events of that kind @param {number} ns @param {number} sign */
function timesOf(kind, found, ns, sign) {
  const values = new Float64Array(found.length);
  for (let i = 0; i < found.length; i++) {
    values[i] = sign * (kind === KIND.sample ? events.value[found[i]] : timeAfter(found[i], ns));
  }
  return values;
}

/** @param {number} kind @param {Uint32Array} found events of that kind @param {number} ns @param {number} sign
 * @returns {Samples[]} */
function chargeTimes(kind, found, ns, sign) {
  const values = timesOf(kind, found, ns, sign);
  if (kind !== KIND.call) return [charge(found, values)];
  const callers = found.map((call) => (callerOf[call] < 0 ? call : callerOf[call]));
  return [charge(found, values), charge(callers, values.map((value, i) => (callers[i] === found[i] ? 0 : -value)))];
}

/** Ready for any range, whose events are then a slice. @param {number} kind */
function gather(kind) {
  return { kind, found: eventsOfKind[kind], times: chargeTimes(kind, eventsOfKind[kind], 0, 1) };
}

const [ofTime, ofLocks] = [hasSamples ? KIND.sample : KIND.call, KIND.lockWait].map(gather);
const rows = lanes.all.flatMap((lane) => lane.rows);

/** The spans of a kind that began before a moment and end after it. @param {number} kind @param {number} ns */
function openAt(kind, ns) {
  const isOpen = (/** @type {number} */ span) => events.kind[span] === kind && events.start[span] < ns;
  return new Uint32Array(rows.map((row) => row.spans[firstEndingAfter(row, ns)]).filter(isOpen));
}

/** @param {string} metric @param {import("./events.js").Range} range @returns {Samples[]} */
export function workIn(metric, [from, to]) {
  const { kind, found, times } = metric.startsWith("lock_") ? ofLocks : ofTime;
  const isCount = metric === "samples" || metric === "calls" || metric === "lock_count";
  const [first, last] = [from, to].map((ns) => firstWhere(found.length, (i) => events.start[found[i]] >= ns));
  const inside = times.map(({ node, context, values }) => ({
    node: node.subarray(first, last),
    context: context.subarray(first, last),
    values: values.subarray(first, last),
  }));
  if (isCount) return [{ ...inside[0], values: new Float64Array(last - first).fill(1) }];
  if (kind === KIND.sample) return inside;
  return [...inside, ...chargeTimes(kind, openAt(kind, from), from, 1), ...chargeTimes(kind, openAt(kind, to), to, -1)];
}
