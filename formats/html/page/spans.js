// Spans, samples and stacks in words.
import { formatMoment, formatTimeOfDay } from "./axis.js";
import { element, span } from "./dom.js";
import { eventName, events, laneOf } from "./events.js";
import { labelName } from "./filters.js";
import { KIND, profile } from "./profile.js";
import { formatValue } from "./units.js";

const MOST_NAMES = 5;

/**
 * The functions of a stack's innermost frames, the outermost first, and at least one of them the program's. Of the
 * standard library's at its end, only the one that the program called says anything.
 * @param {number} node @param {number} depth how many frames
 */
export function chainOf(node, depth = Infinity) {
  const chain = [];
  let outside = -1;
  for (; node > 0 && (chain.length < depth || outside < 0); node = profile.nodes.parent[node]) {
    const func = profile.nodes.func[node];
    if (outside < 0 && !profile.functions[func].standard) outside = chain.length;
    chain.push(func);
  }
  return chain.slice(outside < 0 ? chain.length - 1 : Math.max(outside - 1, 0)).reverse();
}

/** "… › save › flush" @param {number[]} chain */
export function chainText(chain, most = MOST_NAMES) {
  const names = chain.slice(-most).map((func) => profile.functions[func].name);
  return (chain.length > most ? ["…", ...names] : names).join(" › ");
}

/** @param {number} kind */
export function kindName(kind) {
  return { [KIND.pass]: "pass", [KIND.zone]: "zone", [KIND.label]: "label", [KIND.call]: "call" }[kind] ?? "";
}

/** "at 1.25 s (14:03:20.512 UTC), in game (41), with level = 1" @param {number} event */
export function whenAndWhere(event) {
  const start = events.start[event];
  const labels = profile.contexts[events.context[event]].labels.map(([key, value]) => labelName(key, value));
  const others = labels.filter((label) => label !== eventName(event));
  const when = `at ${formatMoment(start, events.value[event] / 10)} (${formatTimeOfDay(start)})`;
  return `${when}, in ${laneOf(event).name}${others.length > 0 ? `, with ${others.join(", ")}` : ""}`;
}

/** @param {number} event */
export function describeSpan(event) {
  const kind = `${events.isSlow[event] ? "slow " : ""}${kindName(events.kind[event])}`;
  const duration = formatValue(events.value[event], "nanoseconds");
  const parts = [element("code", {}, [eventName(event)]), " ", span("", `${duration}${kind && `, ${kind}`}`), " "];
  if (events.kind[event] === KIND.lockWait) {
    parts.push(span("", `in ${chainText(chainOf(events.subject[event]), 3)}`), " ");
    if (events.holder[event]) parts.push(span("", `held by ${chainText(chainOf(events.holder[event]), 3)}`), " ");
  }
  return [...parts, span("muted", whenAndWhere(event))];
}

/** @param {number} event */
export function describeSample(event) {
  const { state } = profile.contexts[events.context[event]];
  const figures = `${state}: a sample that stands for ${formatValue(events.value[event], "nanoseconds")}`;
  const stack = span("", chainText(chainOf(events.subject[event])));
  return [element("code", {}, [eventName(event)]), span("", figures), stack, span("muted", whenAndWhere(event))];
}
