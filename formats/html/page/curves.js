// What the run's threads and memory did, as a figure for each column of pixels.
import {
  endOf, eventName, events, eventsOfKind, firstWhere, gaps, hasSamples, lanes, mergeRanges, resolutionIn, thinnings,
  timeline,
} from "./events.js";
import { groupBy } from "./names.js";
import { KIND, profile } from "./profile.js";

/** @typedef {import("./axis.js").Axis} Axis @typedef {import("./events.js").Lane} Lane */

const MOST_SMOOTHING = 8; // columns on each side

/** From the bottom of a lane up. */
export const STATES = /** @type {const} */ (["running", "queued", "waiting"]);
const stateOfContext = Uint8Array.from(profile.contexts, ({ state }) => STATES.indexOf(state));

/** By sample: the time that it stands for. It ends at its moment, unless the next one reaches back over that. */
const [sampleStarts, sampleEnds] = [0, 0].map(() => new Float64Array(hasSamples ? events.count : 0));

/** @param {number[]} samples */
function placeSamples(samples) {
  for (let i = samples.length - 1, nextStart = Infinity, nextValue = 0; i >= 0; i--) {
    const e = samples[i];
    sampleEnds[e] = Math.max(Math.min(events.start[e], nextStart), events.start[e] - nextValue);
    nextValue = events.value[e];
    nextStart = sampleStarts[e] = sampleEnds[e] - nextValue;
  }
}

/** Merged samples don't say when in their interval the thread was in which state, so each is spread over all of it.
 * @param {number[]} samples */
function spreadMergedSamples(samples) {
  const slow = mergeRanges(timeline.slow.map(({ start, duration }) => [start, start + duration]));
  const previous = STATES.map(() => 0);
  let next = 0;
  for (const e of samples) {
    const [moment, state] = [events.start[e], stateOfContext[events.context[e]]];
    while (next < slow.length && slow[next][1] <= moment) next++;
    const interval = resolutionIn("samples", moment, moment, next < slow.length && slow[next][0] <= moment);
    if (interval > 0) {
      sampleStarts[e] = Math.min(moment - events.value[e], Math.max(previous[state], moment - 2 * interval));
      sampleEnds[e] = moment;
    }
    previous[state] = moment;
  }
}

for (const { samples } of lanes.all) {
  placeSamples(samples);
  if (thinnings.length > 0) spreadMergedSamples(samples);
}

/** @param {number} sample @returns {import("./events.js").Range} */
export function sampleRange(sample) {
  return [sampleStarts[sample], sampleEnds[sample]];
}

/** The places in a lane's samples from which, and up to which, they may touch the range.
 * @param {Lane} lane @param {number} from @param {number} to */
export function samplesBetween({ samples }, from, to) {
  const past = (/** @type {number} */ ns) => firstWhere(samples.length, (i) => events.start[samples[i]] >= ns);
  return [past(from), Math.min(past(to) + 2 * STATES.length, samples.length)];
}

/** A lane's samples side by side, since reading them from among the other threads' events is several times slower. */
const packed = new Map(lanes.all.map((lane) => {
  const fields = new Float64Array(4 * lane.samples.length);
  lane.samples.forEach((e, i) => {
    fields[4 * i] = stateOfContext[events.context[e]];
    fields[4 * i + 1] = sampleStarts[e];
    fields[4 * i + 2] = sampleEnds[e];
    fields[4 * i + 3] = events.value[e] / (sampleEnds[e] - sampleStarts[e] || 1);
  });
  return [lane, fields];
}));

/** For each of STATES, how many of the threads were in it. @param {Lane[]} threads @param {Axis} axis */
export function stateShares(threads, axis) {
  const shares = STATES.map(() => new Float64Array(axis.columns));
  for (const lane of threads) {
    const [first, last] = samplesBetween(lane, axis.from, axis.to);
    coverAll(packed.get(lane)?.subarray(4 * first, 4 * last) ?? new Float64Array(), shares, axis);
  }
  return shares;
}

/** @param {Float64Array} fields @param {Float64Array[]} shares @param {Axis} axis */
function coverAll(fields, shares, axis) {
  for (let i = 0; i < fields.length; i += 4) axis.cover(shares[fields[i]], fields[i + 1], fields[i + 2], fields[i + 3]);
}

/** Samples say only roughly when a thread ran, so a column takes the mean over a few of them.
 * @param {Float64Array} running @param {Axis} axis */
function smoothed(running, axis) {
  let [sum, squares] = [0, 0];
  for (const { samples } of lanes.all) {
    for (const e of samples) {
      const ns = stateOfContext[events.context[e]] === 0 ? events.value[e] : 0;
      sum += ns;
      squares += ns * ns;
    }
  }
  const reach = Math.min(Math.round((2 * squares) / (sum || 1) / axis.nsPerPixel), MOST_SMOOTHING);
  return running.map((_, column) => {
    const near = running.subarray(Math.max(column - reach, 0), column + reach + 1);
    return near.reduce((a, b) => a + b) / near.length;
  });
}

/** The cores in use; or without samples, the threads that were inside a span. @param {Axis} axis */
export function busyThreads(axis) {
  const [busy] = stateShares(lanes.all, axis);
  if (hasSamples) return smoothed(busy, axis);
  for (const { rows } of lanes.all) {
    for (const span of rows[0]) axis.cover(busy, events.start[span], endOf(span), 1);
  }
  return busy;
}

/** @typedef {{name: string, steps: [number, number][], highest: [number, number]}} Curve of [time, bytes] */

/** Processes add up, each until it ends. @param {string} name @param {number[]} readings @returns {Curve} */
function sumCurve(name, readings) {
  /** @type {[number, number][]} */
  const steps = [];
  const processOf = (/** @type {number} */ e) => profile.contexts[events.context[e]].process;
  const processes = groupBy(readings, (e) => String(processOf(e)));
  for (const own of processes.values()) {
    own.forEach((e, i) => steps.push([events.start[e], events.value[e] - (i > 0 ? events.value[own[i - 1]] : 0)]));
    const last = own[own.length - 1];
    const end = profile.processes[processOf(last)]?.end ?? 0;
    if (processes.size > 1 && end > 0) steps.push([Math.max(end, events.start[last]), -events.value[last]]);
  }
  steps.sort((a, b) => a[0] - b[0]);
  for (let i = 1; i < steps.length; i++) steps[i][1] += steps[i - 1][1];
  return { name, steps, highest: steps.reduce((a, b) => (b[1] > a[1] ? b : a)) };
}

/** The highest first. */
export const curves = [...groupBy(eventsOfKind(KIND.counter), eventName)]
  .map(([name, readings]) => sumCurve(name, readings))
  .sort((a, b) => b.highest[1] - a.highest[1]);

/** The highest level in each column, so that no spike is lost. @param {Curve} curve @param {Axis} axis */
export function levels({ steps }, axis) {
  const highest = new Float64Array(axis.columns);
  const missing = new Float64Array(axis.columns);
  for (const [from, to] of gaps) axis.cover(missing, from, to, 1);
  for (let column = 0, i = 0, level = 0; column < axis.columns; column++) {
    highest[column] = missing[column] > 0.99 ? 0 : level; // in a gap, a reading says nothing of what followed
    for (const end = axis.time(axis.left + column + 1); i < steps.length && steps[i][0] <= end; i++) {
      highest[column] = Math.max(highest[column], (level = steps[i][1]));
    }
  }
  return highest;
}
