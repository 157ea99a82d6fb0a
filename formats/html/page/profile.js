// The profile that html.c wrote into the page, rearranged so that every question is a loop over typed arrays.
import { addressNames, tellApart } from "./names.js";

/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} title
 * @property {import("./units.js").Unit} unit
 * @property {boolean} timed whether the timeline's events have it
 * @property {Float64Array} values by sample; an array in the JSON
 *
 * @typedef {object} Func
 * @property {string} name
 * @property {string} [fullName] if the name is a shortened one
 * @property {string} file
 * @property {number} line
 * @property {string} module
 * @property {boolean} [standard] of the standard library of C or C++, even if compiled into the program
 *
 * @typedef {object} Context
 * @property {string} thread
 * @property {number} threadId
 * @property {number} process
 * @property {"running" | "waiting" | "queued"} state
 * @property {[string, string][]} labels
 *
 * @typedef {{count: number, median: number, p95: number, p99: number, max: number}} Percentiles
 * @typedef {Percentiles & {function: number, kind: number, key: string, value: string}} Latency
 *   of a function, or else of a label, a zone or a scope's passes
 * @typedef {{program: string, latencyClock: string, facts: [string, string][], notes: string[]}} Heading
 * @typedef {{name: string, pid: number, parentPid: number, arguments: string, start: number, end: number}} Process
 *   its times are from the start of the run, and both 0 if unknown
 * @typedef {{file: string, changed: boolean, lines: Record<number, string>}} Source
 *
 * @typedef {object} Data
 * @property {Heading[]} headings one, or the old and the new
 * @property {Metric[]} metrics in a diff, the old and the new side of one
 * @property {number} defaultMetric
 * @property {Func[]} functions
 * @property {{function: number[], line: number[], inlined: number[]}} frames
 * @property {{up: number[], frame: number[]}} nodes `up` is a node's index less its parent's
 * @property {{node: number[], context: number[]}} samples
 * @property {Context[]} contexts
 * @property {Latency[]} latencies
 * @property {Source[]} sources
 * @property {import("./noise.js").Comparison} [diff]
 * @property {Process[]} processes
 * @property {import("./events.js").Timeline} [timeline]
 */

/**
 * The nodes in depth-first order, so that those under `n` are the ones from `n + 1` up to `end[n]`.
 * @param {Data} data
 */
function orderNodes({ nodes: { up, frame: frameOf }, frames }) {
  const count = up.length;
  const size = new Uint32Array(count).fill(1);
  for (let n = count - 1; n > 0; n--) size[n - up[n]] += size[n];

  const place = new Uint32Array(count);
  const parent = new Uint32Array(count);
  const frame = new Uint32Array(count);
  const func = new Uint32Array(count);
  const end = new Uint32Array(count);
  end[0] = 1;
  for (let n = 1; n < count; n++) {
    const above = place[n - up[n]];
    const at = (place[n] = end[above]);
    end[above] += size[n];
    end[at] = at + 1;
    parent[at] = above;
    frame[at] = frameOf[n];
    func[at] = frames.function[frameOf[n]];
  }
  return { count, parent, frame, func, end, place };
}

/** The frames of the longest stack. @param {Data} data */
function greatestDepth({ nodes: { up } }) {
  const depth = new Uint32Array(up.length);
  let greatest = 0;
  for (let n = 1; n < up.length; n++) greatest = Math.max(greatest, (depth[n] = depth[n - up[n]] + 1));
  return greatest;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {Func} func */
export function placeOf({ name, file, line, module }) {
  if (file) return baseName(file) + (line ? `:${line}` : "");
  return name.startsWith(`${baseName(module)}+`) ? "" : baseName(module);
}

/** @type {Data} */
const data = JSON.parse(document.getElementById("profile")?.textContent ?? "");

tellApart(data.functions);
const nodes = orderNodes(data);
const samples = {
  node: new Uint32Array(data.samples.node).map((n) => nodes.place[n]),
  context: new Uint32Array(data.samples.context),
};
for (const metric of data.metrics) metric.values = new Float64Array(metric.values);
const address = addressNames(data.functions);

data.diff?.passes.forEach((passes, side) => {
  data.metrics[side].values = data.metrics[side].values.map((value) => value / passes);
});

export const profile = { ...data, nodes, samples, depth: greatestDepth(data) };
export const isDiff = data.headings.length > 1;
export const program = baseName(data.headings[data.headings.length - 1].program);

/** As enum timeline_kind numbers them. */
export const KIND = { sample: 0, counter: 1, gap: 2, lockWait: 3, pass: 4, zone: 5, label: 6, call: 7 };

/** What stands for a function in the address. @param {number} func */
export function keyOfFunction(func) {
  return address.names[func];
}

/** 0 if there is none. @param {string} key */
export function functionOfKey(key) {
  return address.indices.get(key) ?? 0;
}

/** By their files' names, since a program that was started through a link goes by another name than its file's. */
const libraries = new Set([...new Set(data.functions.map(({ module }) => module))].filter((module) =>
  baseName(module) !== program && /\.so($|\.)|^\[|^$/.test(baseName(module)),
));

/** @param {Func} func */
export function isLibrary({ module, standard }) {
  return Boolean(standard) || libraries.has(module);
}

const placed = data.functions.filter(({ module }) => module);
/** Whether the program's own code can be told from other code. */
export const hasLibraries = placed.some(isLibrary) && !placed.every(isLibrary);
