// What the run's threads and memory did, as a figure for each column of pixels.
import {
  eventName, events, eventsOfKind, firstWhere, gaps, hasSamples, lanes, mergeRanges, resolutionIn, thinnings,
  timeline,
} from "./events.js";
import { groupBy } from "./names.js";
import { KIND, profile } from "./profile.js";

/** @typedef {import("./axis.js").Axis} Axis @typedef {import("./events.js").Lane} Lane */

const MOST_SMOOTHING = 8; // columns on each side

/** From the bottom of a lane up. */
export const STATES = /** @type {const} */ (["running", "queued", "waiting"]);
const stateOfContext = Uint8Array.from(profile.contexts, ({ state }) => STATES.indexOf(state));

/**
 * @typedef {object} Strip a lane's samples side by side, since reading them from among all events is much slower
 * @property {Uint8Array} states
 * @property {Float64Array} starts of the time that each stands for
 * @property {Float64Array} ends
 * @property {Float64Array} values
 */

/** Each ends at its moment, unless the next one reaches back over that.
 * @param {Uint32Array} samples @returns {Strip} */
function placeSamples(samples) {
  const states = new Uint8Array(samples.length);
  const [starts, ends, values] = [0, 0, 0].map(() => new Float64Array(samples.length));
  for (let i = samples.length - 1, nextStart = Infinity, nextValue = 0; i >= 0; i--) {
    const moment = events.start[samples[i]];
    states[i] = stateOfContext[events.context[samples[i]]];
    ends[i] = Math.max(Math.min(moment, nextStart), moment - nextValue);
    nextValue = values[i] = events.value[samples[i]];
    nextStart = starts[i] = ends[i] - nextValue;
  }
  return { states, starts, ends, values };
}

const slow = mergeRanges(timeline.slow.map(({ start, duration }) => [start, start + duration]));

/** Merged samples don't say when in their interval the thread was in which state, so each is spread over all of it.
 * @param {Uint32Array} samples @param {Strip} strip */
function spreadMergedSamples(samples, { states, starts, ends, values }) {
  const previous = STATES.map(() => 0);
  for (let i = 0, next = 0; i < samples.length; i++) {
    const moment = events.start[samples[i]];
    while (next < slow.length && slow[next][1] <= moment) next++;
    const interval = resolutionIn("samples", moment, moment, next < slow.length && slow[next][0] <= moment);
    if (interval > 0) {
      starts[i] = Math.min(moment - values[i], Math.max(previous[states[i]], moment - 2 * interval));
      ends[i] = moment;
    }
    previous[states[i]] = moment;
  }
}

/** @type {Map<Lane, Strip>} */
const strips = new Map();

/** @param {Lane} lane */
export function stripOf(lane) {
  const strip = strips.get(lane) ?? placeSamples(lane.samples);
  if (!strips.has(lane) && thinnings.length > 0) spreadMergedSamples(lane.samples, strip);
  strips.set(lane, strip);
  return strip;
}

/** The places in a lane's samples from which, and up to which, they may touch the range.
 * @param {Lane} lane @param {number} from @param {number} to */
export function samplesBetween({ samples }, from, to) {
  const past = (/** @type {number} */ ns) => firstWhere(samples.length, (i) => events.start[samples[i]] >= ns);
  return [past(from), Math.min(past(to) + 2 * STATES.length, samples.length)];
}

/** @param {Strip} strip @param {number} first @param {number} last @param {Float64Array[]} shares @param {Axis} axis */
function coverAll({ states, starts, ends, values }, first, last, shares, axis) {
  for (let i = first; i < last; i++) {
    axis.cover(shares[states[i]], starts[i], ends[i], values[i] / (ends[i] - starts[i] || 1));
  }
}

/** For each of STATES, how many of the threads were in it. @param {Lane[]} threads @param {Axis} axis */
export function stateShares(threads, axis) {
  const shares = STATES.map(() => new Float64Array(axis.columns));
  for (const lane of threads) {
    const [first, last] = samplesBetween(lane, axis.from, axis.to);
    coverAll(stripOf(lane), first, last, shares, axis);
  }
  return shares;
}

/** Of the samples of a running thread. @param {Strip} strip */
function sumRunning({ states, values }) {
  const sums = { ns: 0, squares: 0 };
  for (let i = 0; i < states.length; i++) {
    sums.ns += states[i] === 0 ? values[i] : 0;
    sums.squares += states[i] === 0 ? values[i] * values[i] : 0;
  }
  return sums;
}

/** Samples say only roughly when a thread ran, so a column takes the mean over a few of them.
 * @param {Float64Array} running @param {Axis} axis */
function smoothed(running, axis) {
  const sums = lanes.all.map((lane) => sumRunning(stripOf(lane)));
  const total = (/** @type {"ns" | "squares"} */ field) => sums.reduce((sum, each) => sum + each[field], 0);
  const reach = Math.min(Math.round((2 * total("squares")) / (total("ns") || 1) / axis.nsPerPixel), MOST_SMOOTHING);
  return running.map((_, column) => {
    const near = running.subarray(Math.max(column - reach, 0), column + reach + 1);
    return near.reduce((a, b) => a + b) / near.length;
  });
}

/** The cores in use; or without samples, the threads that were inside a span. @param {Axis} axis */
export function busyThreads(axis) {
  const [busy] = stateShares(lanes.all, axis);
  // The times that a thread's samples stand for may overlap, but it never has more than one core.
  if (hasSamples) return smoothed(busy, axis).map((cores) => Math.min(cores, lanes.all.length));
  for (const { rows: [{ spans, ends }] } of lanes.all) {
    spans.forEach((span, i) => axis.cover(busy, events.start[span], ends[i], 1));
  }
  return busy;
}

/** @typedef {{name: string, times: number[], bytes: number[], highest: [time: number, bytes: number]}} Curve */

/** @param {number} event */
function processOf(event) {
  return profile.contexts[events.context[event]].process;
}

/** When each of several processes ended, the latest first. @param {number[]} readings */
function endings(readings) {
  const last = new Float64Array(profile.processes.length).fill(-1);
  for (let i = 0; i < readings.length; i++) last[processOf(readings[i])] = events.start[readings[i]];
  const read = [...last.keys()].filter((process) => last[process] >= 0);
  const ended = read.filter((process) => read.length > 1 && profile.processes[process].end > 0);
  const timed = ended.map((process) => ({ process, ns: Math.max(profile.processes[process].end, last[process]) }));
  return timed.sort((a, b) => b.ns - a.ns);
}

/** Processes add up, each until it ends. @param {number[]} readings */
function sumCurve(readings) {
  /** @type {Curve} */
  const curve = { name: eventName(readings[0]), times: [], bytes: [], highest: [0, 0] };
  const [own, pending] = [new Float64Array(Math.max(profile.processes.length, 1)), endings(readings)];
  let sum = 0;
  /** @param {number} process @param {number} ns @param {number} level */
  const step = (process, ns, level) => {
    curve.times.push(ns);
    curve.bytes.push((sum += level - own[process]));
    own[process] = level;
    if (sum > curve.highest[1]) curve.highest = [ns, sum];
  };
  const endBefore = (/** @type {number} */ ns) => {
    for (let next; (next = pending.at(-1)) && next.ns < ns; pending.pop()) step(next.process, next.ns, 0);
  };
  for (const e of readings) {
    if (pending.length > 0) endBefore(events.start[e]);
    step(processOf(e), events.start[e], events.value[e]);
  }
  endBefore(Infinity);
  return curve;
}

export const curves = [...groupBy(eventsOfKind[KIND.counter], (e) => events.subject[e]).values()]
  .map(sumCurve)
  .sort((a, b) => (a.name < b.name ? -1 : 1));

/** The highest level in each column, so that no spike is lost. @param {Curve} curve @param {Axis} axis */
export function levels({ times, bytes }, axis) {
  const highest = new Float64Array(axis.columns);
  const missing = new Float64Array(axis.columns);
  for (const [from, to] of gaps) axis.cover(missing, from, to, 1);
  for (let column = 0, i = 0, level = 0; column < axis.columns; column++) {
    highest[column] = missing[column] > 0.99 ? 0 : level; // in a gap, a reading says nothing of what followed
    for (const end = axis.time(axis.left + column + 1); i < times.length && times[i] <= end; i++) {
      highest[column] = Math.max(highest[column], (level = bytes[i]));
    }
  }
  return highest;
}
