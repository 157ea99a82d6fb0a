// Finds functions by name.
import { costUnder } from "./costs.js";
import { isDiff, profile } from "./profile.js";
import { formatChange, formatShare, formatValue } from "./units.js";

/** Text between slashes is a regular expression, once it is a valid one. @param {string} query */
function matcher(query) {
  try {
    const pattern = /^\/(.+)\/$/.test(query) ? new RegExp(query.slice(1, -1), "i") : null;
    if (pattern) return (/** @type {string} */ name) => pattern.test(name);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  const part = query.toLowerCase();
  return (/** @type {string} */ name) => name.toLowerCase().includes(part);
}

/** By function; null without a query. @param {string} query */
export function findMatches(query) {
  if (query === "") return null;
  const matches = matcher(query);
  return profile.functions.map(({ name }, index) => index > 0 && matches(name));
}

/** @param {import("./costs.js").View} view @param {boolean[]} matches @param {number} count */
export function describeMatches({ unit, main, aside }, matches, count) {
  if (count === 0) return "No match";
  const cost = costUnder(main, matches);
  const figures =
    isDiff && aside
      ? formatChange(cost - costUnder(aside, matches), unit)
      : `${formatValue(cost, unit)}, ${formatShare(cost, main.total[0])}`;
  return `${formatValue(count, "count")} ${count === 1 ? "function" : "functions"}: ${figures}`;
}
