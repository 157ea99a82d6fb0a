// The choice of a metric, and the menus that choose a process, a thread, its state, and a label.
import { byId, element, span } from "./dom.js";
import { groupBy } from "./names.js";
import { KIND, isDiff, profile } from "./profile.js";
import { state, update, watch } from "./state.js";
import { formatValue } from "./units.js";

/** @typedef {import("./profile.js").Context} Context @typedef {import("./profile.js").Metric} Metric */

export const LOCK_KEY = "lock_name";

/** @param {string} key @param {string} value */
export function labelName(key, value) {
  return `${key} = ${value}`;
}

/** @param {string} label @param {string} key */
function hasKey(label, key) {
  return label.startsWith(labelName(key, ""));
}

/** @param {Context} context */
export function threadName({ thread, threadId }) {
  if (threadId === 0) return thread || "unnamed";
  return `${thread || "thread"} (${threadId})`;
}

/** A program that execs itself is two processes of one name. */
const processNames = profile.processes.map(({ name }) => name);
for (const namesakes of groupBy(processNames.keys(), (index) => processNames[index]).values()) {
  namesakes.slice(1).forEach((index, i) => (processNames[index] += ` #${i + 2}`));
}

/** @param {number} index */
export function processName(index) {
  return processNames[index] ?? "";
}

/** @param {string} text */
export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @type {{key: import("./state.js").Key, all: string, choicesOf: (context: Context) => string[]}[]} */
const FILTERS = [
  { key: "process", all: "All processes", choicesOf: ({ process }) => [processName(process)] },
  { key: "thread", all: "All threads", choicesOf: (context) => [threadName(context)] },
  { key: "state", all: "Any state", choicesOf: (context) => [capitalized(context.state)] },
  { key: "label", all: "Any label", choicesOf: ({ labels }) => labels.map(([key, value]) => labelName(key, value)) },
];

export const FILTER_KEYS = FILTERS.map(({ key }) => key);

/** Undefined in a profile that has none. */
export function chosenMetric() {
  const named = isDiff ? undefined : profile.metrics.find(({ name }) => name === state.metric);
  return named ?? profile.metrics.at(profile.defaultMetric);
}

/** By context. */
export function chosenContexts() {
  const active = FILTERS.filter(({ key }) => state[key]);
  return profile.contexts.map((each) => active.every(({ key, choicesOf }) => choicesOf(each).includes(state[key])));
}

/** The changes that lift the filters which would hide all of a span. @param {Context} context the span's */
export function filtersToLift(context) {
  const hides = (/** @type {typeof FILTERS[number]} */ { key, choicesOf }) => {
    // Within a span the state changes, and further labels are set.
    const isFixed = key === "label" ? context.labels.some(([name]) => hasKey(state.label, name)) : key !== "state";
    return isFixed && !choicesOf(context).includes(state[key]);
  };
  return Object.fromEntries(FILTERS.filter(hides).map(({ key }) => [key, ""]));
}

/** The changes that choose a metric. A lock's name is a label only on the metrics of locks. @param {string} metric */
export function metricChoice(metric) {
  return { metric, label: hasKey(state.label, LOCK_KEY) && !metric.startsWith("lock_") ? "" : state.label };
}

/** By context, in the whole run. @param {Metric | undefined} metric */
export function contextCosts(metric) {
  const costs = new Float64Array(profile.contexts.length);
  metric?.values.forEach((value, s) => (costs[profile.samples.context[s]] += value));
  return costs;
}

/** Lists each menu's choices with their costs, the dearest first, and hides a menu that would change nothing. */
function fillMenus() {
  const metric = chosenMetric();
  const costs = contextCosts(metric);
  const isUsed = (/** @type {number} */ index) => index > 0 || costs[0] > 0;
  for (const { key, all, choicesOf } of FILTERS) {
    const idle = key === "label" ? profile.latencies.filter((each) => !each.function && each.kind === KIND.label) : [];
    const choices = new Map(idle.map((each) => [labelName(each.key, each.value), 0]));
    profile.contexts.forEach((context, index) => {
      for (const choice of isUsed(index) ? choicesOf(context) : []) {
        choices.set(choice, (choices.get(choice) ?? 0) + costs[index]);
      }
    });
    for (const [name, cost] of choices) if (!cost && hasKey(name, LOCK_KEY)) choices.delete(name);
    const menu = byId(key, HTMLSelectElement);
    menu.replaceChildren(element("option", { value: "" }, [all]));
    for (const [value, cost] of [...choices].sort((a, b) => b[1] - a[1])) {
      menu.append(element("option", { value }, [`${value}: ${formatValue(cost, metric?.unit ?? "count")}`]));
    }
    menu.hidden = choices.size < (key === "label" ? 1 : 2);
  }
}

/** A link may choose what this profile lacks, and the menu then says why the page is empty. */
function showChoices() {
  for (const { key } of FILTERS) {
    const menu = byId(key, HTMLSelectElement);
    menu.value = state[key];
    if (menu.selectedIndex < 0) menu.append(element("option", { value: state[key], selected: true }, [state[key]]));
    menu.hidden &&= state[key] === "";
  }
}

/** @param {Metric} metric */
function metricButton(metric) {
  const total = formatValue(metric.values.reduce((a, b) => a + b, 0), metric.unit);
  const onclick = () => update(metricChoice(metric.name));
  const properties = { value: metric.name, title: `${total} in the whole profile`, disabled: isDiff, onclick };
  return element("button", properties, [capitalized(metric.title), " ", span("muted", isDiff ? "" : total)]);
}

export function setUpFilters() {
  const buttons = profile.metrics.slice(isDiff ? 1 : 0).map(metricButton);
  byId("metric", HTMLElement).append(...buttons);
  watch(["metric"], () => {
    for (const button of buttons) button.ariaPressed = String(button.value === chosenMetric()?.name);
    fillMenus();
  });
  watch(["metric", ...FILTER_KEYS], showChoices);
  for (const key of FILTER_KEYS) {
    const menu = byId(key, HTMLSelectElement);
    menu.addEventListener("change", () => update({ ...(key === "process" && { thread: "" }), [key]: menu.value }));
  }
}
