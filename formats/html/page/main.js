// Makes each part of the page follow what the reader chose.
import { formatRange } from "./axis.js";
import { BoxTree } from "./boxes.js";
import { makeView, samplesOf } from "./costs.js";
import { revealDetail, showDetail } from "./detail.js";
import { byId, element, hasModifier, span } from "./dom.js";
import { eventName, laneOf } from "./events.js";
import { FILTER_KEYS, chosenContexts, chosenMetric, setUpFilters } from "./filters.js";
import { Flame } from "./flame.js";
import { FunctionTable } from "./functions.js";
import { showHeading, showLegend } from "./heading.js";
import { showLists } from "./lists.js";
import { functionOfKey, isDiff, keyOfFunction, profile } from "./profile.js";
import { describeMatches, findMatches } from "./search.js";
import { chosenRange, chosenSpan, timeCaveat, withinChosenTime } from "./selection.js";
import { endGesture, state, update, watch } from "./state.js";
import { showTimeline } from "./timeline.js";
import { formatValue } from "./units.js";

/** @typedef {import("./state.js").Key} Key */

/** @type {Key[]} what the costs depend on */
const PART = ["metric", ...FILTER_KEYS, "through", "range", "span"];
/** @type {Key[]} what Escape clears */
const TRANSIENT = ["zoom", "invertedZoom", "search", "through", "range", "span", "window"];

const query = byId("search", HTMLInputElement);
const inverted = byId("inverted", HTMLInputElement);
const widths = byId("widths", HTMLSelectElement);
const resetButton = byId("reset", HTMLButtonElement);

/** @type {import("./costs.js").View} */
let view;
/** @type {BoxTree} */
let tree;
/** @type {Flame} */
let flame;
/** @type {import("./search.js").Found} */
let found = { matches: null, message: "" };
let selected = 0;
const functions = new FunctionTable(select);

/** @param {number} func */
function select(func) {
  update({ function: keyOfFunction(func) });
  revealDetail();
}

function measure() {
  const part = { contexts: chosenContexts(), through: functionOfKey(state.through), samplesIn: samplesOf };
  view = makeView(chosenMetric(), withinChosenTime(chosenMetric(), part));
  byId("time-caveat", HTMLElement).textContent = timeCaveat(chosenMetric());
  showLegend(view);
  functions.measure(view);
}

function makeTree() {
  inverted.checked = state.inverted !== "";
  widths.value = state.widths === "old" ? "old" : "new";
  tree = new BoxTree(view, { inverted: inverted.checked, oldWidths: widths.value === "old" });
  flame ??= new Flame(tree);
}

function showMatches() {
  const { matches, message } = found;
  const count = functions.show(matches, state.search.trim());
  byId("matched", HTMLElement).textContent = matches ? describeMatches(view, matches, count) : message;
  showSelected();
}

function search() {
  if (query.value !== state.search) query.value = state.search;
  findMatches(state.search.trim(), (result) => {
    found = result;
    showMatches();
  });
}

/** Until the reader picks a function, the panel follows the top of the table. */
function showSelected() {
  selected = functionOfKey(state.function) || functions.first() || (found.matches ? selected : 0);
  flame.highlight(found.matches, selected);
  functions.select(selected);
  showDetail(view, selected, select);
}

/** Says what narrows the view, and takes it away. @param {string} text @param {Partial<typeof state>} undo */
function chip(text, undo) {
  return element("button", { className: "control", title: "Remove", onclick: () => update(undo) }, [span("", text)]);
}

function showChips() {
  const through = functionOfKey(state.through);
  const chips = through ? [chip(`Only stacks through ${profile.functions[through].name}`, { through: "" })] : [];
  const [range, event] = [chosenRange(), chosenSpan()];
  if (range) {
    const what = event < 0 ? formatRange(range) : `${eventName(event)} in ${laneOf(event).name}`;
    chips.push(chip(`Only ${what}: ${formatValue(range[1] - range[0], "nanoseconds")}`, { range: "", span: "" }));
  }
  byId("chips", HTMLElement).replaceChildren(...chips);
}

function reset() {
  update(Object.fromEntries(TRANSIENT.map((key) => [key, ""])));
}

/** @param {KeyboardEvent} event */
function keyPressed(event) {
  if (hasModifier(event)) return;
  if (event.key === "Escape") {
    if (event.target === query && state.search) update({ search: "" });
    else reset();
  } else if (event.target === query) {
    if (event.key === "Enter" && functions.first()) select(functions.first());
    return;
  } else if (event.key === "/") {
    query.select();
  } else if (event.key === "i" && !(event.target instanceof HTMLSelectElement)) {
    inverted.click();
  } else {
    return;
  }
  event.preventDefault();
}

showHeading();
setUpFilters();
showTimeline();
showLists(select);
watch(PART, measure);
watch([...PART, "inverted", "widths"], makeTree);
watch([...PART, "inverted", "widths", "zoom", "invertedZoom"], () => flame.show(tree));
watch(["search"], search);
watch(PART, showMatches);
watch(["function", "sort"], showSelected);
watch(PART, showChips);
watch(TRANSIENT, () => (resetButton.disabled = TRANSIENT.every((key) => state[key] === "")));

widths.hidden = !isDiff;
widths.addEventListener("change", () => update({ widths: widths.value === "old" ? "old" : "" }));
inverted.addEventListener("change", () => update({ inverted: inverted.checked ? "1" : "" }));
query.addEventListener("input", () => update({ search: query.value }, "typing"));
query.addEventListener("blur", endGesture);
resetButton.addEventListener("click", () => {
  reset();
  byId("flame", HTMLElement).focus();
});
document.addEventListener("keydown", keyPressed);
