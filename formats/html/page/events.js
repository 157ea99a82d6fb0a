// The timeline that timeline.c wrote into the page, by event and by thread. Times are nanoseconds from the run's start.
import { labelName, threadName } from "./filters.js";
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
 * @typedef {object} Lane a thread
 * @property {string} name
 * @property {number} process
 * @property {number} id
 * @property {number[]} samples events
 * @property {number[][]} rows of spans, the outermost first. Those of a row don't overlap
 */

/** @type {Timeline} */
export const timeline = profile.timeline ?? {
  originMs: 0, originNs: 0, length: 0, recorded: 0, count: 0, resolutions: [], events: "", names: [], slowLimit: 0,
  slowCount: 0, slow: [], gaps: [],
};

/** Reads Base64 VLQ. @param {string} text */
function numberReader(text) {
  const digits = new Uint8Array(128);
  const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  [...letters].forEach((letter, digit) => (digits[letter.charCodeAt(0)] = digit));
  let at = 0;
  return () => {
    for (let value = 0, scale = 1; ; scale *= 32) {
      const digit = digits[text.charCodeAt(at++)];
      value += (digit & 31) * scale;
      if (!(digit & 32)) return value;
    }
  };
}

function decode() {
  const { count } = timeline;
  const next = numberReader(timeline.events);
  const [start, value] = [0, 0].map(() => new Float64Array(count));
  const [subject, context, holder, firstOfType] = [0, 0, 0, 0].map(() => new Uint32Array(count));
  const [kind, isSlow] = [0, 0].map(() => new Uint8Array(count));
  const { place } = profile.nodes;
  for (let e = 0, types = 0, now = 0; e < count; e++) {
    const type = next();
    if (type === 0) {
      firstOfType[types++] = e;
      const both = next();
      kind[e] = both >> 1;
      isSlow[e] = both & 1;
      const hasStack = kind[e] === KIND.sample || kind[e] === KIND.lockWait || kind[e] === KIND.call;
      subject[e] = hasStack ? place[next()] : next();
      context[e] = next();
      holder[e] = place[next()];
    } else {
      const like = firstOfType[type - 1];
      kind[e] = kind[like];
      isSlow[e] = isSlow[like];
      subject[e] = subject[like];
      context[e] = context[like];
      holder[e] = holder[like];
    }
    start[e] = now += next();
    value[e] = next();
  }
  /** For a call, the call that it lies in, or -1. */
  const caller = new Int32Array(count).fill(-1);
  return { count, start, value, kind, isSlow, subject, context, holder, caller };
}

/** In the order of their start. */
export const events = decode();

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

/** The place in a row of the first span that ends after a moment. It is found sooner if it is near `from`.
 * @param {number[]} row @param {number} ns @param {number} from a place that is not after it */
export function firstEndingAfter(row, ns, from = 0) {
  let reach = 16;
  while (from + reach < row.length && endOf(row[from + reach]) <= ns) reach *= 4;
  return from + firstWhere(Math.min(reach, row.length - from), (i) => endOf(row[from + i]) > ns);
}

/** @param {number} span @param {number[]} row */
export function isInRow(span, row) {
  return row[firstWhere(row.length, (i) => row[i] >= span)] === span;
}

/** Puts each span below those around it, or lower still if it only overlaps one.
 * @param {Lane} lane @param {number[]} spans */
function stackSpans({ rows }, spans) {
  /** @type {number[][]} */
  const [rowEnds, around, calls] = [[], [], []];
  for (const span of spans) {
    const [start, end] = [events.start[span], endOf(span)];
    while (around.length > 0 && rowEnds[around[around.length - 1]] < Math.max(end, start + 1)) around.pop();
    let row = around.length > 0 ? around[around.length - 1] + 1 : 0;
    while (row < rows.length && rowEnds[row] > start) row++;
    (rows[row] ??= []).push(span);
    rowEnds[row] = end;
    around.push(row);
    if (events.kind[span] !== KIND.call) continue;
    while (calls.length > 0 && endOf(calls[calls.length - 1]) <= start) calls.pop();
    events.caller[span] = calls.length > 0 ? calls[calls.length - 1] : -1;
    calls.push(span);
  }
}

function findLanes() {
  /** @type {Map<string, Lane & {spans: number[]}>} */
  const threads = new Map();
  const ofContext = profile.contexts.map((context) => {
    const { process, threadId: id } = context;
    const key = `${process} ${id} ${id ? "" : context.thread}`;
    const lane = threads.get(key) ?? { name: "", process, id, samples: [], rows: [], spans: [] };
    threads.set(key, lane);
    return lane;
  });
  for (let e = 0; e < events.count; e++) {
    const lane = ofContext[events.context[e]];
    if (events.kind[e] === KIND.sample) lane.samples.push(e);
    else if (events.kind[e] >= KIND.lockWait) lane.spans.push(e);
  }
  const all = [...threads.values()].filter(({ samples, spans }) => samples.length + spans.length > 0);
  for (const lane of all) {
    // A thread may be renamed, and goes by its last name.
    lane.name = threadName(profile.contexts[events.context[lane.samples.at(-1) ?? lane.spans[0]]]);
    stackSpans(lane, lane.spans.splice(0));
  }
  return { all: /** @type {Lane[]} */ (all), ofContext: /** @type {Lane[]} */ (ofContext) };
}

export const lanes = findLanes();
export const hasSamples = events.kind.includes(KIND.sample);

/** @param {number} event */
export function laneOf(event) {
  return lanes.ofContext[events.context[event]];
}

/** @param {number} kind */
export function eventsOfKind(kind) {
  const found = [];
  for (let e = 0; e < events.count; e++) if (events.kind[e] === kind) found.push(e);
  return found;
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
