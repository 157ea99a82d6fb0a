// The timeline that timeline.c wrote into the page, by event and by thread. Times are nanoseconds from the run's start.
import { labelName, threadName } from "./filters.js";
import { groupBy } from "./names.js";
import { KIND, profile } from "./profile.js";

/**
 * @typedef {{extra: number, usual: number, state: string, node: number, depth: number, holder: number}} Cause
 * @typedef {{start: number, duration: number, kind: number, context: number, number: number, median: number,
 *   usualCount: number, causes: Cause[]}} SlowBlock
 * @typedef {Record<"samples" | "readings" | "lockWaits" | "spans", number>} Resolutions see model/thinning.h
 *
 * @typedef {object} Timeline
 * @property {number} originMs Unix time,
 * @property {number} originNs and what that leaves over
 * @property {number} length
 * @property {number} recorded how many events there were,
 * @property {number} count and how many the page has
 * @property {Resolutions[]} resolutions outside and during slow blocks
 * @property {{from: number, to: number, resolutions?: Resolutions[]}[]} gaps emptied, or thinned by a merge
 * @property {string} events for each, its type's number from 1, or 0 and a new type; the time since the last; its value
 * @property {[string, string][]} names
 * @property {number} slowLimit
 * @property {number} slowCount
 * @property {SlowBlock[]} slow the longest
 *
 * @typedef {[number, number]} Range
 *
 * @typedef {{spans: Uint32Array, ends: Float64Array}} Row of spans that don't overlap. A search reads only their ends
 *
 * @typedef {object} Lane a thread
 * @property {string} name
 * @property {number} process
 * @property {number} id
 * @property {Uint32Array} samples events
 * @property {Row[]} rows the outermost first
 */

/** @type {Timeline} */
export const timeline = profile.timeline ?? {
  originMs: 0, originNs: 0, length: 0, recorded: 0, count: 0, resolutions: [], events: "", names: [], slowLimit: 0,
  slowCount: 0, slow: [], gaps: [],
};

const DIGITS = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach((letter, digit) => {
  DIGITS[letter.charCodeAt(0)] = digit;
});

/** In the order of their start. */
export const events = {
  count: timeline.count,
  start: new Float64Array(timeline.count),
  value: new Float64Array(timeline.count),
  kind: new Uint8Array(timeline.count),
  isSlow: new Uint8Array(timeline.count),
  subject: new Uint32Array(timeline.count),
  context: new Uint32Array(timeline.count),
  holder: new Uint32Array(timeline.count),
};

class Decoder {
  #text = timeline.events;
  #at = 0;
  /** @type {number[]} four for each type, from 1 */
  #types = [0, 0, 0, 0];

  /** Base64 VLQ. @returns {number} */
  #number() {
    const text = this.#text;
    let at = this.#at;
    let digit = DIGITS[text.charCodeAt(at++)];
    let value = digit & 31;
    // Shifts are faster than products, but hold only 30 bits.
    for (let shift = 5; digit >= 32 && shift < 30; shift += 5) {
      digit = DIGITS[text.charCodeAt(at++)];
      value |= (digit & 31) << shift;
    }
    this.#at = at;
    return digit < 32 ? value : value + 2 ** 30 * this.#number();
  }

  /** Returns its place in `#types`. */
  #newType() {
    const { place } = profile.nodes;
    const [both, subject, context, holder] = [0, 0, 0, 0].map(() => this.#number());
    const hasStack = [KIND.sample, KIND.lockWait, KIND.call].includes(both >> 1);
    return this.#types.push(both, hasStack ? place[subject] : subject, context, place[holder]) - 4;
  }

  /** @param {number} from @param {number} to */
  read(from, to) {
    const { start, value, kind, isSlow, subject, context, holder } = events;
    const types = this.#types;
    for (let e = from; e < to; e++) {
      const type = 4 * this.#number() || this.#newType();
      kind[e] = types[type] >> 1;
      isSlow[e] = types[type] & 1;
      subject[e] = types[type + 1];
      context[e] = types[type + 2];
      if (types[type + 3]) holder[e] = types[type + 3];
      start[e] = (e > 0 ? start[e - 1] : 0) + this.#number();
      value[e] = this.#number();
    }
  }
}

// In pieces, since a function that is called often is optimized sooner and better than one long loop.
const decoder = new Decoder();
for (let e = 0; e < events.count; e += 1000) decoder.read(e, Math.min(e + 1000, events.count));

/** Sorts events into lists, and keeps their order.
 * @param {Uint8Array | Uint32Array} listOf by event @param {number} count of lists */
function split(listOf, count) {
  const places = new Uint32Array(count + 1);
  for (let e = 0; e < listOf.length; e++) places[listOf[e] + 1]++;
  for (let list = 0; list < count; list++) places[list + 1] += places[list];
  const sorted = new Uint32Array(listOf.length);
  const lists = Array.from({ length: count }, (_, list) => sorted.subarray(places[list], places[list + 1]));
  fillLists(sorted, places, listOf);
  return lists;
}

/** @param {Uint32Array} sorted @param {Uint32Array} places @param {Uint8Array | Uint32Array} listOf */
function fillLists(sorted, places, listOf) {
  for (let e = 0; e < listOf.length; e++) sorted[places[listOf[e]]++] = e;
}

export const eventsOfKind = split(events.kind, Object.keys(KIND).length);
export const hasSamples = eventsOfKind[KIND.sample].length > 0;

/** For a call, the call that it lies in, or -1. */
export const callerOf = new Int32Array(eventsOfKind[KIND.call].length > 0 ? events.count : 0).fill(-1);

/** @param {number} span */
export function endOf(span) {
  return events.start[span] + events.value[span];
}

/** The first of `count` indices that passes, where all later ones do too.
 * @param {number} count @param {(index: number) => boolean} passes */
export function firstWhere(count, passes) {
  let low = 0;
  while (low < count) {
    const middle = (low + count) >>> 1;
    if (passes(middle)) count = middle;
    else low = middle + 1;
  }
  return low;
}

/** The place in a row of the first span that ends after a moment. It is found sooner if it is near `low`.
 * @param {Row} row @param {number} ns @param {number} low a place that is not after it */
export function firstEndingAfter({ ends }, ns, low = 0) {
  let reach = 16;
  while (low + reach < ends.length && ends[low + reach] <= ns) reach *= 4;
  for (let high = Math.min(low + reach, ends.length); low < high; ) {
    const middle = (low + high) >>> 1;
    if (ends[middle] > ns) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @param {number} span @param {Row} row */
export function isInRow(span, { spans }) {
  return spans[firstWhere(spans.length, (i) => spans[i] >= span)] === span;
}

/** Puts each span below those around it, or lower still if it only overlaps one.
 * @param {Uint32Array} spans @param {Uint32Array} rowOf gets each one's row @param {Float64Array} ends and its end
 * @returns how many rows that takes */
function stackSpans(spans, rowOf, ends) {
  const [rowEnds, around] = [new Float64Array(spans.length), new Uint32Array(spans.length)];
  let count = 0;
  for (let i = 0, depth = 0; i < spans.length; i++) {
    const start = events.start[spans[i]];
    ends[i] = start + events.value[spans[i]];
    while (depth > 0 && rowEnds[around[depth - 1]] < Math.max(ends[i], start + 1)) depth--;
    let row = depth > 0 ? around[depth - 1] + 1 : 0;
    while (row < count && rowEnds[row] > start) row++;
    count = Math.max(count, row + 1);
    rowEnds[row] = ends[i];
    rowOf[i] = around[depth++] = row;
  }
  return count;
}

/** @template {Uint32Array | Float64Array} Column
 * @param {Column} column @param {Uint32Array} places @param {new (length: number) => Column} Type */
export function pick(column, places, Type) {
  const picked = new Type(places.length);
  for (let i = 0; i < places.length; i++) picked[i] = column[places[i]];
  return picked;
}

/** @param {Uint32Array} spans @returns {Row[]} */
function rowsOf(spans) {
  const [rowOf, ends] = [new Uint32Array(spans.length), new Float64Array(spans.length)];
  const rows = split(rowOf, stackSpans(spans, rowOf, ends));
  return rows.map((places) => ({ spans: pick(spans, places, Uint32Array), ends: pick(ends, places, Float64Array) }));
}

/** @param {Uint32Array} spans of one thread */
function findCallers(spans) {
  for (let i = 0, open = -1; i < spans.length; i++) {
    if (events.kind[spans[i]] !== KIND.call) continue;
    while (open >= 0 && endOf(open) <= events.start[spans[i]]) open = callerOf[open];
    callerOf[spans[i]] = open;
    open = spans[i];
  }
}

/** By event, its list: each thread has one of samples and one of spans, and the last has all other events.
 * @param {Uint32Array} threadOf by context @param {number} count of threads */
function listsByThread(threadOf, count) {
  const { kind, context } = events;
  const listOf = new Uint32Array(events.count);
  for (let e = 0; e < listOf.length; e++) {
    const first = 2 * threadOf[context[e]];
    listOf[e] = kind[e] === KIND.sample ? first : kind[e] >= KIND.lockWait ? first + 1 : 2 * count;
  }
  return listOf;
}

function findLanes() {
  const keyOf = (/** @type {number} */ index) => {
    const { process, threadId, thread } = profile.contexts[index];
    return `${process} ${threadId} ${threadId ? "" : thread}`;
  };
  const threads = [...groupBy(profile.contexts.keys(), keyOf).values()];
  const threadOf = new Uint32Array(profile.contexts.length);
  threads.forEach((contexts, thread) => contexts.forEach((context) => (threadOf[context] = thread)));
  const lists = split(listsByThread(threadOf, threads.length), 2 * threads.length + 1);
  /** @type {Lane[]} */
  const all = threads.map(([first], thread) => {
    const [samples, spans] = lists.slice(2 * thread, 2 * thread + 2);
    // A thread may be renamed, and goes by its last name.
    const context = profile.contexts[events.context[samples.at(-1) ?? spans[0]] ?? first];
    if (callerOf.length > 0) findCallers(spans);
    const { process, threadId: id } = context;
    return { name: threadName(context), process, id, samples, rows: rowsOf(spans) };
  });
  const ofContext = Array.from(threadOf, (thread) => all[thread]);
  return { all: all.filter(({ samples, rows }) => samples.length + rows.length > 0), ofContext };
}

export const lanes = findLanes();

/** @param {number} event */
export function laneOf(event) {
  return lanes.ofContext[events.context[event]];
}

/** In order, and without overlaps. @param {Range[]} ranges */
export function mergeRanges(ranges) {
  /** @type {Range[]} */
  const merged = [];
  for (const [from, to] of ranges.sort((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else merged.push([from, to]);
  }
  return merged;
}

/** Where events were not kept. */
export const gaps = mergeRanges(timeline.gaps.filter((gap) => !gap.resolutions).map(({ from, to }) => [from, to]));

/** The stretches that a merge thinned, and then the whole run if this page did. */
export const thinnings = [...timeline.gaps, { from: 0, to: Infinity, resolutions: timeline.resolutions }].flatMap(
  ({ from, to, resolutions = [] }) =>
    resolutions.some((each) => Object.values(each).some(Boolean)) ? [{ from, to, resolutions }] : [],
);

/** The coarsest in a range; 0 if all were kept.
 * @param {keyof Resolutions} sort @param {number} from @param {number} to @param {boolean} isDuringSlow */
export function resolutionIn(sort, from, to, isDuringSlow) {
  let coarsest = 0;
  for (const each of thinnings) {
    if (each.from <= to && each.to >= from) coarsest = Math.max(coarsest, each.resolutions[Number(isDuringSlow)][sort]);
  }
  return coarsest;
}

/** @param {number} event */
export function eventName(event) {
  const [kind, subject] = [events.kind[event], events.subject[event]];
  if (kind === KIND.lockWait) return "lock wait";
  if (kind === KIND.call || kind === KIND.sample) return profile.functions[profile.nodes.func[subject]].name;
  const [key, value] = timeline.names[subject];
  return kind === KIND.label ? labelName(key, value) : value;
}
