// The list of slow blocks, and how one of them differs from a usual one.
import { formatMoment } from "./axis.js";
import { byId, element, numberCell, span } from "./dom.js";
import { eventName, events, firstWhere, laneOf, timeline } from "./events.js";
import { groupBy } from "./names.js";
import { profile } from "./profile.js";
import { chosenSpan, goToSpan } from "./selection.js";
import { chainOf, chainText, kindName, whenAndWhere } from "./spans.js";
import { watch } from "./state.js";
import { Table, nameCell, textColumn, valueColumn } from "./table.js";
import { formatChange, formatValue } from "./units.js";

/** @typedef {import("./events.js").SlowBlock & {event: number}} Block @typedef {import("./events.js").Cause} Cause */

const duration = (/** @type {number} */ ns) => formatValue(ns, "nanoseconds");

/** @param {Cause} cause */
function chainOfCause({ node, depth }) {
  return chainOf(profile.nodes.place[node], depth);
}

/** Causes inside one call of a library, or at several depths of a recursion, read alike. @param {Cause[]} causes */
function joinAlike(causes) {
  const groups = groupBy(causes, (cause) => `${cause.state} ${[...new Set(chainOfCause(cause))]}`);
  const joined = [...groups.values()].map((alike) => ({
    ...alike[0],
    extra: alike.reduce((sum, { extra }) => sum + extra, 0),
    usual: Math.max(...alike.map(({ usual }) => usual)),
  }));
  return joined.sort((a, b) => b.extra - a.extra);
}

/** Two labels that were set together differ in nothing that is written of them, so each event is taken once. */
const taken = new Set();
/** @type {Block[]} */
const blocks = timeline.slow.map((block) => {
  const isIt = (/** @type {number} */ e) => events.isSlow[e] && events.value[e] === block.duration &&
    events.kind[e] === block.kind && events.context[e] === block.context && !taken.has(e);
  const first = firstWhere(events.count, (e) => events.start[e] >= block.start);
  let event = first;
  while (event < events.count && !isIt(event)) event++;
  taken.add(event);
  return { ...block, event, causes: joinAlike(block.causes) };
}).filter(({ event }) => event < events.count);

/** Their events, the longest first. */
export const slowSpans = blocks.map(({ event }) => event);

/** @param {Block} block */
function mainCause({ causes: [cause] }) {
  if (!cause) return "";
  const chain = chainOfCause(cause);
  const name = chainText(chain.slice(profile.functions[chain.at(-1) ?? 0].standard ? -2 : -1));
  return cause.state === "running" ? name : `${name} (${cause.state})`;
}

/** @param {number[]} chain @param {(func: number) => void} onSelect */
function chainLinks(chain, onSelect) {
  const link = (/** @type {number} */ func) =>
    element("button", { onclick: () => onSelect(func) }, [element("code", {}, [profile.functions[func].name])]);
  const links = chain.map((func) => link(func));
  const shown = links.length > 4 ? [links[0], "…", ...links.slice(-2)] : links;
  return shown.flatMap((each, i) => (i > 0 ? [span("muted", " › "), each] : [each]));
}

/** @param {Block} block @param {Cause} cause @param {(func: number) => void} onSelect */
function causeRow(block, cause, onSelect) {
  const chain = chainOfCause(cause);
  const where = chainLinks(block.usualCount ? chain : chain.slice(-3), onSelect);
  const holder = chainLinks(chainOf(profile.nodes.place[cause.holder]).slice(-3), onSelect);
  const heldBy = holder.length > 0 ? [element("div", {}, [span("muted", "held by "), ...holder])] : [];
  return element("tr", {}, [
    numberCell([formatChange(cause.extra, "nanoseconds")], cause.extra / block.duration, "more"),
    numberCell([block.usualCount ? duration(cause.usual) : "–"]),
    element("td", {}, [cause.state]),
    element("td", { className: "chain" }, [...where, ...heldBy]),
  ]);
}

/** @param {Block} block @param {(func: number) => void} onSelect */
function showCauses(block, onSelect) {
  const { event, number, median, usualCount, causes } = block;
  const times = block.duration / median;
  const factor = times < 100 ? times.toFixed(1) : formatValue(times, "count");
  const ratio = median ? `, ${factor} times the median of ${duration(median)}` : "";
  byId("slow-heading", HTMLElement).replaceChildren(
    element("h2", {}, [eventName(event)]),
    span("", `${number ? `number ${formatValue(number, "count")} ` : ""}took ${duration(block.duration)}${ratio}`),
    span("muted", whenAndWhere(event)),
  );
  const table = byId("causes", HTMLTableElement);
  table.tBodies[0].replaceChildren(...causes.map((cause) => causeRow(block, cause, onSelect)));
  table.hidden = causes.length === 0;
  const basis = usualCount ? `Compared with the mean of ${formatValue(usualCount, "count")} that were not slow.` : "";
  byId("causes-note", HTMLElement).textContent = causes.length === 0
    ? "No function stands out in what was recorded of it."
    : basis || "No usual block of its kind was kept to compare it with.";
}

/** Returns its tab, if blocks were watched. @param {(func: number) => void} onSelect */
export function showSlowBlocks(onSelect) {
  if (timeline.slowLimit === 0) return null;
  const seen = Math.max(timeline.slowCount, blocks.length);
  const kept = seen > blocks.length ? ` These are the longest ${formatValue(blocks.length, "count")}.` : "";
  byId("slow-note", HTMLElement).textContent =
    `${seen ? formatValue(seen, "count") : "None"} took longer than ${duration(timeline.slowLimit)}.${kept}`;
  const cell = (/** @type {Block} */ { event, kind }) =>
    nameCell(eventName(event), kindName(kind), `In ${laneOf(event).name}`, () => goToSpan(event));
  /** @type {import("./table.js").Column<Block>[]} */
  const columns = [
    { title: "Block", text: true, key: ({ event }) => eventName(event), cell },
    textColumn("Main cause", mainCause),
    { title: "At", key: ({ start }) => -start, cell: ({ start }) => numberCell([formatMoment(start, 1e6)]) },
    valueColumn("Took", (block) => block.duration, "nanoseconds"),
  ];
  /** @type {Table<Block>} */
  const table = new Table(byId("slow", HTMLTableElement), { key: "slowSort", usual: "Took" });
  table.show(columns, blocks);
  byId("slow-causes", HTMLElement).hidden = blocks.length === 0;
  watch(["span"], () => {
    const chosen = blocks.find(({ event }) => event === chosenSpan());
    table.mark(chosen);
    if (blocks.length > 0) showCauses(chosen ?? blocks[0], onSelect);
  });
  return { name: "slow", title: "Slow blocks", count: seen };
}
