// All that the reader chose. It lives in the address, so a reload keeps it, Back undoes a step, and a link shares it.

/** Each is text, and empty until it is chosen. */
const KEYS = /** @type {const} */ ([
  "metric", "process", "thread", "state", "label", "through", "range", "span", "window", "widths", "inverted", "zoom",
  "invertedZoom", "search", "function", "list", "sort", "callersSort", "calleesSort", "blocksSort", "slowSort",
  "locksSort", "processesSort",
]);

/** @typedef {typeof KEYS[number]} Key @typedef {Record<Key, string>} State */

/** Browsers refuse a page that changes its address more than 20 times a second, so a long gesture is held back. */
const PROMPT_WRITES = 20;
const WRITE_INTERVAL_MS = 100;

function fromAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  return /** @type {State} */ (Object.fromEntries(KEYS.map((key) => [key, parameters.get(key) ?? ""])));
}

/** @type {Readonly<State>} */
export const state = fromAddress();

/** @type {{keys: readonly Key[], callback: () => void}[]} */
const watchers = [];
let lastGesture = "";
let repeats = 0;
let timer = 0;

function address() {
  const parameters = new URLSearchParams(KEYS.filter((key) => state[key]).map((key) => [key, state[key]]));
  return `#${parameters}`.replace(/%(3B|3A|2F|40)/g, decodeURIComponent);
}

/** @param {"pushState" | "replaceState"} how */
function writeAddress(how) {
  clearTimeout(timer);
  timer = 0;
  try {
    history[how](null, "", address());
  } catch (error) {
    // In a sandboxed frame the page has no address of its own, and works without one.
    if (!(error instanceof DOMException)) throw error;
  }
}

/** @param {Partial<State>} changes */
function changedKeys(changes) {
  return KEYS.filter((key) => (changes[key] ?? state[key]) !== state[key]);
}

/** @param {Key[]} changed */
function notify(changed) {
  for (const { keys, callback } of watchers) if (keys.some((key) => changed.includes(key))) callback();
}

/** Calls back now, and whenever one of the keys changes. Watchers are called in the order of their coming.
 * @param {readonly Key[]} keys @param {() => void} callback */
export function watch(keys, callback) {
  watchers.push({ keys, callback });
  callback();
}

/** One step of the history. Changes in a row that name the same gesture, such as typing, share a step.
 * @param {Partial<State>} changes */
export function update(changes, gesture = "") {
  const changed = changedKeys(changes);
  if (changed.length === 0) return;
  const goesOn = gesture !== "" && gesture === lastGesture;
  if (!goesOn) endGesture();
  lastGesture = gesture;
  Object.assign(state, changes);
  if (!goesOn) writeAddress("pushState");
  else if (repeats++ < PROMPT_WRITES) writeAddress("replaceState");
  else timer ||= setTimeout(() => writeAddress("replaceState"), WRITE_INTERVAL_MS);
  notify(changed);
}

/** The next change is a step of its own, even if it names the same gesture. */
export function endGesture() {
  if (timer) writeAddress("replaceState");
  repeats = 0;
  lastGesture = "";
}

addEventListener("popstate", () => {
  clearTimeout(timer);
  timer = 0;
  endGesture();
  const next = fromAddress();
  const changed = changedKeys(next);
  Object.assign(state, next);
  notify(changed);
});
