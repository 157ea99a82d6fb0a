// The panel on one function: where it is, its lines, its callers and its callees.
import { breakDown } from "./costs.js";
import { byId } from "./dom.js";
import { changeColumn } from "./noise.js";
import { baseName, isDiff, keyOfFunction, placeOf, profile } from "./profile.js";
import { showSource } from "./source.js";
import { state, update } from "./state.js";
import { Table, functionColumn, shareColumn, valueColumn } from "./table.js";
import { formatShare, formatValue } from "./units.js";

/** @typedef {import("./costs.js").View} View @typedef {Map<number, import("./costs.js").Tally>} Tallies */

const usual = isDiff ? "Change" : "Total";

/** @type {Table<number>} */
const callers = new Table(byId("callers", HTMLTableElement), { key: "callersSort", usual });
/** @type {Table<number>} */
const callees = new Table(byId("callees", HTMLTableElement), { key: "calleesSort", usual });
const panel = byId("detail", HTMLElement);
const title = byId("detail-name", HTMLElement);
const through = byId("through", HTMLButtonElement);

/** @param {View} view @param {Tallies} tallies @returns {import("./table.js").Column<number>[]} */
function costColumns({ unit, main, aside, calls }, tallies) {
  const field = (/** @type {"total" | "aside" | "calls"} */ name) => (/** @type {number} */ func) =>
    tallies.get(func)?.[name] ?? 0;
  const [total, old] = [field("total"), field("aside")];
  if (isDiff) {
    const whole = Math.max(main.total[0], aside?.total[0] ?? 0);
    const change = changeColumn("Change", (func) => [old(func), total(func), func, "total"], unit, whole);
    return [change, valueColumn("Old", old, unit), valueColumn("New", total, unit)];
  }
  const share = shareColumn("Total", total, unit, main.total[0]);
  return calls ? [share, valueColumn("Calls", field("calls"), "count")] : [share];
}

/** @param {number} index */
function whereIs(index) {
  const func = profile.functions[index];
  const inlined = profile.frames.function.some((each, frame) => each === index && profile.frames.inlined[frame]);
  return [func.file && placeOf(func), baseName(func.module), inlined && "inlined"].filter(Boolean).join(" · ");
}

/** @param {View} view @param {import("./costs.js").Tally} whole */
function describeCost({ unit, main }, { self, total, aside }) {
  if (isDiff) return `total ${formatValue(aside, unit)} → ${formatValue(total, unit)}`;
  const figures = (/** @type {number} */ cost) => `${formatValue(cost, unit)} (${formatShare(cost, main.total[0])})`;
  return `self ${figures(self)}, total ${figures(total)}`;
}

/** Scrolls the page only if little or nothing of the panel shows. */
export function revealDetail() {
  const { top, bottom } = panel.getBoundingClientRect();
  if (top > innerHeight - 150 || bottom < 150) panel.scrollIntoView({ block: "nearest" });
}

/** With only the stacks that hold the function, every other function's total is what it spent in that one.
 * @param {number} index */
function showThrough(index) {
  const key = keyOfFunction(index);
  through.ariaPressed = String(state.through === key);
  through.onclick = () => {
    const outerFirst = { zoom: "", inverted: "", sort: isDiff ? "Total change" : "Total" };
    update(state.through === key ? { through: "" } : { through: key, function: key, ...outerFirst });
    byId("flame", HTMLElement).scrollIntoView({ block: "nearest" });
  };
}

/** @param {View} view @param {number} index a function, or 0 @param {(func: number) => void} onSelect */
export function showDetail(view, index, onSelect) {
  panel.hidden = index === 0;
  if (index === 0) return;
  const func = profile.functions[index];
  title.textContent = title.title = func.name;
  byId("detail-full-name", HTMLElement).textContent = func.fullName ?? "";
  Object.assign(byId("detail-place", HTMLElement), { textContent: whereIs(index), title: func.file || func.module });

  const follow = (/** @type {number} */ next) => {
    onSelect(next);
    title.focus();
  };
  const parts = breakDown(view, index);
  const whole = parts.whole.get(index);
  byId("detail-cost", HTMLElement).textContent = whole ? describeCost(view, whole) : "";
  showThrough(index);
  callers.show([functionColumn(follow, "Callers"), ...costColumns(view, parts.callers)], [...parts.callers.keys()]);
  callees.show([functionColumn(follow, "Callees"), ...costColumns(view, parts.callees)], [...parts.callees.keys()]);
  // Lines move between two builds, so a diff has none.
  byId("source", HTMLElement).hidden = isDiff;
  if (!isDiff) showSource(view, index, parts.lines);
}
