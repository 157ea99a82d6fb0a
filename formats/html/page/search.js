// Finds functions by name.
import { costUnder } from "./costs.js";
import { isDiff, profile } from "./profile.js";
import { formatChange, formatShare, formatValue } from "./units.js";

const PATIENCE_MS = 2000;
const names = profile.functions.map(({ name }) => name);

/** Runs in a worker, since nothing else can stop an expression that backtracks for hours. */
function matchInWorker() {
  onmessage = (/** @type {MessageEvent<{pattern: RegExp, texts: string[]}>} */ { data: { pattern, texts } }) => {
    postMessage(null);
    postMessage(texts.map((text, index) => index > 0 && pattern.test(text)));
  };
}

const script = URL.createObjectURL(new Blob([`(${matchInWorker})()`], { type: "text/javascript" }));
const { trustedTypes } = /** @type {any} */ (window);
const trustedScript = trustedTypes?.createPolicy("search", { createScriptURL: () => script }).createScriptURL("");
let cancel = () => {};

/** @typedef {{matches: boolean[] | null, message: string}} Found by function; null if all are to be shown */

/** @param {RegExp} pattern @param {(found: Found) => void} onFound */
function matchPattern(pattern, onFound) {
  const worker = new Worker(trustedScript ?? script);
  let timer = 0;
  cancel = () => {
    clearTimeout(timer);
    worker.onmessage = null;
    worker.terminate();
  };
  const finish = (/** @type {boolean[] | null} */ matches) => {
    cancel();
    onFound({ matches, message: matches ? "" : "This expression takes too long, so it was stopped" });
  };
  worker.onerror = (event) => {
    event.preventDefault();
    finish(null);
  };
  worker.onmessage = ({ data }) => (data ? finish(data) : (timer = setTimeout(() => finish(null), PATIENCE_MS)));
  worker.postMessage({ pattern, texts: names });
}

/**
 * Text between slashes is a regular expression, whose matches come later, unless another search comes first.
 * @param {string} query @param {(found: Found) => void} onFound
 */
export function findMatches(query, onFound) {
  cancel();
  if (!/^\/.+\/$/.test(query)) {
    const part = query.toLowerCase();
    const matches = query ? names.map((name, index) => index > 0 && name.toLowerCase().includes(part)) : null;
    return onFound({ matches, message: "" });
  }
  try {
    matchPattern(new RegExp(query.slice(1, -1), "i"), onFound);
    onFound({ matches: null, message: "Searching…" });
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    onFound({ matches: null, message: `Not a valid expression: ${error.message.split(": ").at(-1)?.toLowerCase()}` });
  }
}

/** Whatever its scope, arguments and case. @param {number} func @param {string} name */
export function isNamed(func, name) {
  const [whole, wanted] = [names[func].toLowerCase(), name.toLowerCase()];
  return whole === wanted || `::${whole.replace(/[<(‹].*/, "")}`.endsWith(`::${wanted}`);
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
