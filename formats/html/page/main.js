// Holds what the reader chose, and passes it to each part of the page.
import { BoxTree } from "./boxes.js";
import { makeView } from "./costs.js";
import { showDetail } from "./detail.js";
import { byId } from "./dom.js";
import { chosenMetric, isChosen, setUpFilters } from "./filters.js";
import { Flame } from "./flame.js";
import { FunctionTable } from "./functions.js";
import { showHeading, showLegend } from "./heading.js";
import { showLabels } from "./labels.js";
import { isDiff } from "./profile.js";
import { describeMatches, findMatches } from "./search.js";

const query = byId("search", HTMLInputElement);
const inverted = byId("inverted", HTMLInputElement);
const widths = byId("widths", HTMLSelectElement);

setUpFilters(filtersChanged);
let view = makeView(chosenMetric(), isChosen);
/** @type {boolean[] | null} */
let matches = null;
let selected = 0;
/** Until the reader picks a function, the selection follows the top of the table. */
let hasPicked = false;
const flame = new Flame(makeTree(), select);
const functions = new FunctionTable(select);

function makeTree() {
  return new BoxTree(view, { inverted: inverted.checked, oldWidths: widths.value === "old" });
}

/** @param {number} func */
function select(func) {
  hasPicked = true;
  showSelected(func);
}

/** @param {number} func */
function showSelected(func) {
  selected = func;
  flame.highlight(matches, selected);
  functions.select(selected);
  showDetail(view, selected, select);
}

function search() {
  matches = findMatches(query.value);
  const count = functions.show(matches);
  byId("matched", HTMLElement).textContent = matches && describeMatches(view, matches, count);
  flame.highlight(matches, selected);
}

function showView() {
  showLegend(view);
  flame.show(makeTree());
  functions.measure(view);
  search();
  showSelected(hasPicked && selected ? selected : functions.first());
}

function filtersChanged() {
  view = makeView(chosenMetric(), isChosen);
  showView();
}

/** @param {KeyboardEvent} event */
function keyPressed(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.target === query) {
    if (event.key === "Enter") select(functions.first() || selected);
    return;
  }
  if (event.key === "/") query.select();
  else if (event.key === "i" && !(event.target instanceof HTMLSelectElement)) inverted.click();
  else return;
  event.preventDefault();
}

query.addEventListener("input", search);
for (const control of [inverted, widths]) control.addEventListener("change", () => flame.show(makeTree()));
document.addEventListener("keydown", keyPressed);
widths.hidden = !isDiff;
showHeading();
showLabels();
showView();
