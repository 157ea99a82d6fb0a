// The flame graph's tree. A box's children are worked out when first wanted, so the cost follows what is on screen.
import { functionOfKey, isDiff, keyOfFunction, profile } from "./profile.js";

/**
 * @typedef {object} Box
 * @property {number} func 0 for the root
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} value
 * @property {number} aside see View
 * @property {number} queued
 * @property {number[]} nodes what the box stands for, until it has children
 * @property {number[]} leaves when inverted, for each of `nodes`, the node below it that had the cost
 * @property {Box[] | null} children
 */

const { nodes } = profile;

/** @param {Box | null} parent @param {number} func @returns {Box} */
function emptyBox(parent, func) {
  const depth = parent ? parent.depth + 1 : 0;
  return { func, parent, depth, value: 0, aside: 0, queued: 0, nodes: [], leaves: [], children: null };
}

export class BoxTree {
  /** @param {import("./costs.js").View} view @param {{inverted: boolean, oldWidths: boolean}} shape */
  constructor(view, { inverted, oldWidths }) {
    this.view = view;
    this.inverted = inverted;
    this.oldWidths = isDiff && oldWidths;
    const [value, aside, queued] = [view.main, view.aside, view.queued].map((costs) => costs?.total[0] ?? 0);
    this.root = { ...emptyBox(null, 0), value, aside, queued, nodes: [0] };
  }

  /** @param {Box} box */
  width(box) {
    return this.oldWidths ? box.aside : box.value;
  }

  /** Widest first. @param {Box} box */
  children(box) {
    if (!box.children) {
      /** @type {Map<number, Box>} */
      const found = new Map();
      if (this.inverted) this.#findCallers(box, found);
      else this.#findCallees(box, found);
      box.children = [...found.values()].sort((a, b) => this.width(b) - this.width(a) || a.func - b.func);
      box.nodes = box.leaves = [];
    }
    return box.children;
  }

  /** The box that `pathOf` names, or the nearest above it that this tree has. @param {string} path */
  find(path) {
    let box = /** @type {Box} */ (this.root);
    for (const func of path.split(";").map(functionOfKey)) {
      const child = this.children(box).find((candidate) => candidate.func === func);
      if (!child || this.width(child) === 0) break;
      box = child;
    }
    return box;
  }

  /** @param {Box} box @param {Map<number, Box>} found */
  #findCallees(box, found) {
    for (const node of box.nodes) {
      for (let n = node + 1; n < nodes.end[node]; n = nodes.end[n]) {
        addToChild(box, found, n, this.view, "total", n);
      }
    }
  }

  /** @param {Box} box @param {Map<number, Box>} found */
  #findCallers(box, found) {
    const count = box.parent ? box.nodes.length : nodes.count;
    for (let i = 0; i < count; i++) {
      const leaf = box.parent ? box.leaves[i] : i;
      const n = box.parent ? nodes.parent[box.nodes[i]] : i;
      if (n !== 0) addToChild(box, found, n, this.view, "self", leaf)?.leaves.push(leaf);
    }
  }
}

/**
 * Adds the cost of the node `payer` to the child for the node `n`.
 * @param {Box} box @param {Map<number, Box>} found @param {number} n
 * @param {import("./costs.js").View} view @param {"self" | "total"} part @param {number} payer
 */
function addToChild(box, found, n, view, part, payer) {
  const value = view.main[part][payer];
  const aside = view.aside?.[part][payer] ?? 0;
  if (value === 0 && aside === 0) return null;
  let child = found.get(nodes.func[n]);
  if (!child) found.set(nodes.func[n], (child = emptyBox(box, nodes.func[n])));
  child.value += value;
  child.aside += aside;
  child.queued += view.queued?.[part][payer] ?? 0;
  child.nodes.push(n);
  return child;
}

/** @param {Box} box */
export function boxName(box) {
  return box.parent ? profile.functions[box.func].name : "all";
}

/** "main;parse" @param {Box} box */
export function pathOf(box) {
  const keys = [];
  for (; box.parent; box = box.parent) keys.push(keyOfFunction(box.func));
  return keys.reverse().join(";");
}
