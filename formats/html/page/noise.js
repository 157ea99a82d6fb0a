// Which changes of a diff are more than noise, by the rule of src/model/noise.c, and how they are shown.
import { element, numberCell, span } from "./dom.js";
import { profile } from "./profile.js";
import { formatChange, formatGrowth, formatValue } from "./units.js";

/**
 * @typedef {object} Comparison
 * @property {boolean} all whether changes that noise can explain are shown too
 * @property {boolean} exact whether both sides were counted, and so have no noise
 * @property {string} verdict empty if some function changed clearly
 * @property {number} z the standard errors on either side of an interval
 * @property {number[]} passes what the old and the new figures are divided by
 * @property {string[]} warnings
 * @property {number[]} self the weight of the samples behind each function's own cost: the old, then the new
 * @property {number[]} total the same with its callees
 *
 * @typedef {"self" | "total"} Cost
 * @typedef {import("./units.js").Unit} Unit
 */

/** How far below and above a figure the true one may lie. @param {number} value @param {number} weight */
function margins(value, weight) {
  const shift = ((profile.diff?.z ?? 0) ** 2 * weight) / 2;
  const spread = Math.sqrt(shift * (2 * value + shift));
  return { below: spread - shift, above: spread + shift };
}

/** Of a part of a function's cost.
 * @param {number} old @param {number} now @param {number} func @param {Cost} cost */
function interval(old, now, func, cost) {
  const [before, after] = [old, now].map((value, side) => margins(value, profile.diff?.[cost][2 * func + side] ?? 0));
  const low = now - old - Math.hypot(after.below, before.above);
  const high = now - old + Math.hypot(after.above, before.below);
  // Sums of figures for each pass differ in their last digits.
  const least = profile.diff?.passes[0] === 1 && profile.diff.passes[1] === 1 ? 0 : 1e-12 * now;
  return { low, high, isClear: low > least || high < -least };
}

/** @param {number} old @param {number} now @param {number} func @param {Cost} cost */
export function isShown(old, now, func, cost = "total") {
  return Boolean(profile.diff?.all) || interval(old, now, func, cost).isClear;
}

/** @param {{low: number, high: number}} range @param {Unit} unit */
function formatInterval({ low, high }, unit) {
  return profile.diff?.exact ? "" : `${formatChange(low, unit)} to ${formatChange(high, unit)}`;
}

/** @param {number} old @param {number} now @param {number} func @param {Unit} unit */
export function describeChange(old, now, func, unit) {
  const range = interval(old, now, func, "total");
  const parts = [
    `${formatValue(old, unit)} → ${formatValue(now, unit)}`,
    isShown(old, now, func) && `${formatChange(now - old, unit)} (${formatGrowth(old, now)})`,
    !range.isClear && "no clear change",
    formatInterval(range, unit),
  ];
  return parts.filter(Boolean).join(", ");
}

/**
 * Sorts by the size of the change, whichever its sign.
 * @param {string} title @param {(row: number) => [old: number, now: number, func: number, cost: Cost]} figures
 * @param {Unit} unit @param {number} whole
 * @returns {import("./table.js").Column<number>}
 */
export function changeColumn(title, figures, unit, whole) {
  const change = (/** @type {number} */ row) => {
    const [old, now, func, cost] = figures(row);
    return isShown(old, now, func, cost) ? now - old : 0;
  };
  const cell = (/** @type {number} */ row) => {
    const [old, now] = figures(row);
    const value = change(row);
    const range = interval(...figures(row));
    if (value === 0) return numberCell([span("muted", old === now || profile.diff?.exact ? "–" : "unclear")]);
    const tone = !range.isClear ? "" : value > 0 ? "more" : "less";
    const within = formatInterval(range, unit);
    const text = [formatChange(value, unit), ...(within ? [" ", span("muted", `(${within})`)] : [])];
    return numberCell(text, Math.abs(value) / whole, tone);
  };
  return { title, key: (row) => Math.abs(change(row)), cell };
}

/** What to know before reading the figures, as items of a list. */
export function comparisonNotes() {
  if (!profile.diff) return [];
  const { all, exact, verdict, passes, warnings } = profile.diff;
  const notes = [...warnings];
  if (passes[0] !== passes[1]) notes.unshift("The numbers of passes differ, so every figure is for each pass.");
  if (!verdict && !all && !exact) notes.push("Changes that noise can explain are left out. prof diff --all has them.");
  const items = notes.map((note) => element("li", {}, [note]));
  const why = exact ? "The figures were counted, and are the same." : "Noise can explain each function's difference.";
  return verdict ? [element("li", {}, [element("strong", {}, [`${verdict}.`]), ` ${why}`]), ...items] : items;
}
