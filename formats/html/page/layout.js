// Where each visible box goes.

/**
 * @typedef {import("./boxes.js").Box} Box
 * @typedef {object} Tile
 * @property {Box} box
 * @property {number} x
 * @property {number} width
 * @property {boolean} crowd whether it also stands for the siblings after `box`, all too narrow to draw
 */

const NARROWEST = 1.5;

/** @param {import("./boxes.js").BoxTree} tree @param {Tile} parent @param {number} scale @param {Tile[]} row */
function placeChildren(tree, parent, scale, row) {
  let x = parent.x;
  /** @type {Tile | null} */
  let crowd = null;
  for (const box of tree.children(parent.box)) {
    const width = tree.width(box) * scale;
    if (width === 0) break;
    if (crowd) {
      crowd.width += width;
      continue;
    }
    const tile = { box, x, width, crowd: width < NARROWEST };
    if (tile.crowd) crowd = tile;
    row.push(tile);
    x += width;
  }
}

/**
 * A row for each depth, down to `rowLimit`. `zoomed` and the boxes above it take the whole width.
 * @param {import("./boxes.js").BoxTree} tree @param {Box} zoomed @param {number} width @param {number} rowLimit
 */
export function layOut(tree, zoomed, width, rowLimit) {
  /** @type {Tile[][]} */
  const rows = [];
  for (let box = /** @type {Box | null} */ (zoomed); box; box = box.parent) {
    rows.push([{ box, x: 0, width, crowd: false }]);
  }
  rows.reverse();

  const scale = width / (tree.width(zoomed) || 1);
  while (rows.length < rowLimit) {
    /** @type {Tile[]} */
    const row = [];
    for (const tile of rows[rows.length - 1]) if (!tile.crowd) placeChildren(tree, tile, scale, row);
    if (row.length === 0) break;
    rows.push(row);
  }
  return rows;
}
