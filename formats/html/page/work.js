// The work in a range of the timeline, as timeline_select finds it in the library. A call's time counts for it and
// against its caller, which leaves each with its own.
import {
  callerOf, endOf, events, eventsOfKind, firstEndingAfter, firstWhere, hasSamples, lanes, pick,
} from "./events.js";
import { KIND } from "./profile.js";

/** @typedef {import("./costs.js").Samples} Samples */

/** @typedef {{kind: number, stacks: Uint32Array}} Source the events that have a metric, and by event who pays */

/** @param {Source} source @param {Uint32Array} owners events @param {Float64Array} values @returns {Samples} */
function charge({ stacks }, owners, values) {
  return { node: pick(stacks, owners, Uint32Array), context: pick(events.context, owners, Uint32Array), values };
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

/** @param {Source} source @param {Uint32Array} found its events @param {number} ns @param {number} sign */
function chargeTimes(source, found, ns, sign) {
  const own = charge(source, found, timesOf(source.kind, found, ns, sign));
  if (source.kind !== KIND.call) return [own];
  const callers = found.map((call) => (callerOf[call] < 0 ? call : callerOf[call]));
  return [own, charge(source, callers, own.values.map((value, i) => (callers[i] === found[i] ? 0 : -value)))];
}

/** Ready for any range, whose events are then a slice. @param {Source} source */
function gather(source) {
  return { ...source, times: chargeTimes(source, eventsOfKind[source.kind], 0, 1) };
}

const ofTime = gather({ kind: hasSamples ? KIND.sample : KIND.call, stacks: events.subject });
const [ofWaiters, ofHolders] = [events.subject, events.holder].map((stacks) => gather({ kind: KIND.lockWait, stacks }));
const rows = lanes.all.flatMap((lane) => lane.rows);

/** The spans of a kind that began before a moment and end after it. @param {number} kind @param {number} ns */
function openAt(kind, ns) {
  const isOpen = (/** @type {number} */ span) => events.kind[span] === kind && events.start[span] < ns;
  return new Uint32Array(rows.map((row) => row.spans[firstEndingAfter(row, ns)]).filter(isOpen));
}

/** @param {string} metric @param {import("./events.js").Range} range @returns {Samples[]} */
export function workIn(metric, [from, to]) {
  const source = metric === "lock_blame" ? ofHolders : metric.startsWith("lock_") ? ofWaiters : ofTime;
  const [{ kind, times }, found] = [source, eventsOfKind[source.kind]];
  const isCount = metric === "samples" || metric === "calls" || metric === "lock_count";
  const [first, last] = [from, to].map((ns) => firstWhere(found.length, (i) => events.start[found[i]] >= ns));
  const inside = times.map(({ node, context, values }) => ({
    node: node.subarray(first, last),
    context: context.subarray(first, last),
    values: values.subarray(first, last),
  }));
  if (isCount) return [{ ...inside[0], values: new Float64Array(last - first).fill(1) }];
  if (kind === KIND.sample) return inside;
  const [atStart, atEnd] = [from, to].map((ns) => openAt(kind, ns));
  return [...inside, ...chargeTimes(source, atStart, from, 1), ...chargeTimes(source, atEnd, to, -1)];
}
