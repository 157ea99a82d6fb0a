// The menus that choose a metric, a thread, its state, and a label.
import { byId, element } from "./dom.js";
import { isDiff, profile } from "./profile.js";
import { formatValue } from "./units.js";

/** @typedef {import("./profile.js").Context} Context */

/** @param {string} key @param {string} value */
export function labelName(key, value) {
  return `${key} = ${value}`;
}

/** @param {Context} context */
function threadName({ thread, threadId }) {
  if (threadId === 0) return thread || "unnamed";
  return `${thread || "thread"} (${threadId})`;
}

/** @param {string} text */
function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

const metricMenu = byId("metric", HTMLSelectElement);
const labelMenu = byId("label", HTMLSelectElement);

/** @type {{menu: HTMLSelectElement, all: string, choicesOf: (context: Context) => string[]}[]} */
const FILTERS = [
  { menu: byId("thread", HTMLSelectElement), all: "All threads", choicesOf: (context) => [threadName(context)] },
  {
    menu: byId("state", HTMLSelectElement),
    all: "Any state",
    choicesOf: ({ state }) => [capitalized(state)],
  },
  { menu: labelMenu, all: "Any label", choicesOf: ({ labels }) => labels.map(([key, value]) => labelName(key, value)) },
];

/** Undefined in a profile that has none. */
export function chosenMetric() {
  return profile.metrics.at(metricMenu.selectedIndex);
}

/** @param {Context} context */
export function isChosen(context) {
  return FILTERS.every(({ menu, choicesOf }) => menu.value === "" || choicesOf(context).includes(menu.value));
}

/** Chooses the label, or no label if it was chosen already. @param {string} name */
export function toggleLabel(name) {
  labelMenu.value = labelMenu.value === name ? "" : name;
  labelMenu.dispatchEvent(new Event("change"));
}

/** Lists each menu's choices with their costs, the dearest first, and hides a menu that would change nothing. */
function fillMenus() {
  const metric = chosenMetric();
  /** @type {Map<Context, number>} */
  const costs = new Map();
  metric?.values.forEach((value, s) => {
    const context = profile.contexts[profile.samples.context[s]];
    if (s > 0) costs.set(context, (costs.get(context) ?? 0) + value);
  });
  for (const { menu, all, choicesOf } of FILTERS) {
    const idle = menu === labelMenu ? profile.latencies.filter((each) => each.function === 0) : [];
    const choices = new Map(idle.map(({ key, value }) => [labelName(key, value), 0]));
    for (const [context, cost] of costs) {
      for (const choice of choicesOf(context)) choices.set(choice, (choices.get(choice) ?? 0) + cost);
    }
    const chosen = menu.value;
    menu.replaceChildren(element("option", { value: "" }, [all]));
    for (const [value, cost] of [...choices].sort((a, b) => b[1] - a[1])) {
      menu.append(element("option", { value }, [`${value}: ${formatValue(cost, metric?.unit ?? "count")}`]));
    }
    menu.value = chosen;
    menu.hidden = choices.size < (menu === labelMenu ? 1 : 2);
  }
}

/** @param {import("./profile.js").Metric} metric */
function metricOption({ name, title }) {
  return element("option", { value: name }, [capitalized(title)]);
}

/** @param {() => void} onChange */
export function setUpFilters(onChange) {
  metricMenu.append(...profile.metrics.map(metricOption));
  metricMenu.selectedIndex = profile.defaultMetric;
  metricMenu.hidden = profile.metrics.length === 0;
  metricMenu.disabled = isDiff;
  fillMenus();
  metricMenu.addEventListener("change", fillMenus);
  for (const menu of [metricMenu, ...FILTERS.map((filter) => filter.menu)]) menu.addEventListener("change", onChange);
}
