// The part of the run that the reader chose, and the part that the lanes show.
import { endOf, events, gaps, hasSamples, laneOf, lanes, resolutionIn, timeline } from "./events.js";
import { filtersToLift } from "./filters.js";
import { KIND, profile } from "./profile.js";
import { state, update } from "./state.js";
import { formatValue } from "./units.js";
import { workIn } from "./work.js";

/** @typedef {import("./events.js").Range} Range @typedef {import("./profile.js").Metric} Metric */

export const NARROWEST_NS = 100;
/** @type {Range} */
export const WHOLE = [0, Math.max(timeline.length + 1, NARROWEST_NS)];

/** For the address: "1.25-1.5", in seconds. @param {Range} range */
export function rangeText(range) {
  return range.map((ns) => (ns / 1e9).toFixed(9).replace(/\.?0+$/, "")).join("-");
}

/** @param {string} text @returns {Range | null} */
function parseRange(text) {
  const [from, to] = text.split("-").map((seconds) => Math.min(Math.round(Number(seconds) * 1e9), WHOLE[1]));
  return events.count > 0 && from < to ? [from, to] : null;
}

/** An event, or -1. */
export function chosenSpan() {
  const span = state.span === "" ? -1 : Number(state.span);
  return events.kind[span] >= KIND.lockWait ? span : -1;
}

/** @returns {Range | null} */
export function chosenRange() {
  const span = chosenSpan();
  return span >= 0 ? [events.start[span], endOf(span)] : parseRange(state.range);
}

export function shownRange() {
  return parseRange(state.window) ?? WHOLE;
}

/** The state's `window`, moved to lie inside the run. @param {Range} range */
export function windowText([from, to]) {
  const length = Math.max(to - from, NARROWEST_NS);
  const start = Math.max(0, Math.min((from + to - length) / 2, WHOLE[1] - length));
  return length >= WHOLE[1] ? "" : rangeText([start, start + length]);
}

/** The changes that choose a span. @param {number} span */
export function spanChoice(span) {
  return { ...filtersToLift(profile.contexts[events.context[span]]), span: String(span), range: "" };
}

/** Chooses a span, and shows it with some of what came before and after. @param {number} span */
export function goToSpan(span) {
  const margin = events.value[span] / 2;
  const window = windowText([events.start[span] - margin, endOf(span) + margin]);
  update({ ...spanChoice(span), window, list: events.isSlow[span] ? "" : state.list });
}

/** Merged samples keep their time, and lose their number. @param {Metric | undefined} metric */
function hasTimes(metric) {
  const wereMerged = resolutionIn("samples", ...(chosenRange() ?? WHOLE), false) > 0;
  return Boolean(metric?.timed) && !(metric?.name === "samples" && wereMerged);
}

/** Narrows a part of the profile to the chosen range or span, if the metric allows.
 * @param {Metric | undefined} metric @param {import("./costs.js").Part} part @returns {import("./costs.js").Part} */
export function withinChosenTime(metric, part) {
  const [range, span] = [chosenRange(), chosenSpan()];
  if (!range || !hasTimes(metric)) return part;
  return {
    ...part,
    contexts: part.contexts.map((wanted, index) => wanted && (span < 0 || lanes.ofContext[index] === laneOf(span))),
    samplesIn: (each) => (each && hasTimes(each) ? workIn(each.name, range) : []),
  };
}

/** How the figures of the chosen time fall short, if they do. @param {Metric | undefined} metric */
export function timeCaveat(metric) {
  const [range, span] = [chosenRange(), chosenSpan()];
  if (!range || !metric) return "";
  if (!hasTimes(metric)) return `No range applies to ${metric.title}, so these figures cover the whole run.`;
  const isSlow = span >= 0 && events.isSlow[span] === 1;
  const missing = gaps.reduce((sum, [a, b]) => sum + Math.max(0, Math.min(b, range[1]) - Math.max(a, range[0])), 0);
  const sort = metric.name.startsWith("lock_") ? "lockWaits" : hasSamples ? "samples" : "spans";
  const resolution = resolutionIn(sort, ...range, isSlow);
  const ns = (/** @type {number} */ time) => formatValue(time, "nanoseconds");
  return [
    missing > 0 && !isSlow && `Events were not kept for ${ns(missing)} of this range, so work is missing.`,
    resolution > 0 && sort === "samples" && `Samples were merged, to one in ${ns(resolution)} for a thread and state.`,
    resolution > 0 && sort !== "samples" && `Whatever was shorter than ${ns(resolution)} was left out.`,
    metric.name === "lock_blame" && "In a range, a thread or label stands for who waited, and not who held the lock.",
    sort === "spans" && metric.name === "time" && "Times from the timeline are wall times, with the hooks' cost.",
  ].filter(Boolean).join(" ");
}
