// The flame graph's behaviour: zooming, scrolling, the pointer and the keys.
import { boxName, pathOf } from "./boxes.js";
import { batched, byId, element, hasModifier, hideTooltip, showTooltip, span } from "./dom.js";
import { layOut } from "./layout.js";
import { describeChange } from "./noise.js";
import { ROW_HEIGHT, paint } from "./paint.js";
import { isDiff, keyOfFunction, placeOf, profile } from "./profile.js";
import { state, update } from "./state.js";
import { formatShare, formatValue } from "./units.js";

/** @typedef {import("./boxes.js").Box} Box @typedef {import("./boxes.js").BoxTree} BoxTree */

/** Deeper rows are laid out as they are scrolled to, so that a stack of any depth costs nothing until then. */
const ROWS_AHEAD = 64;

const viewport = byId("flame", HTMLElement);
const extent = byId("flame-extent", HTMLElement);
const canvas = byId("flame-canvas", HTMLCanvasElement);
const status = byId("flame-status", HTMLElement);

/** Each way up has a zoom of its own. */
function zoomKey() {
  return state.inverted ? "invertedZoom" : "zoom";
}

/** @param {BoxTree} tree @param {Box} box */
function figuresOf({ view: { unit }, root }, { parent, func, value, aside, queued }) {
  if (isDiff) return describeChange(aside, value, func, unit);
  const waiting = aside > 0 ? `, ${formatValue(aside, unit)} waiting` : "";
  const share = parent ? `, ${formatShare(value, root.value)} of all` : "";
  return formatValue(value, unit) + share + waiting + (queued > 0 ? `, ${formatValue(queued, unit)} queued` : "");
}

/** @param {BoxTree} tree @param {Box} box */
function describe(tree, box) {
  const place = span("muted", placeOf(profile.functions[box.func]));
  return [element("code", {}, [boxName(box)]), " ", span("", figuresOf(tree, box)), " ", place];
}

export class Flame {
  /** @type {import("./layout.js").Tile[][]} */
  #rows = [];
  #rowLimit = 0;
  /** @type {boolean[] | null} */
  #matches = null;
  #selected = 0;
  #paint = batched(() => this.#paintNow());
  #tree;
  /** @type {Box} */
  #zoomed;
  /** @type {Box} where the keys are */
  #cursor;

  /** @param {BoxTree} tree */
  constructor(tree) {
    this.#tree = tree;
    this.#zoomed = this.#cursor = tree.root;
    viewport.style.setProperty("--full-height", `${(profile.depth + 1) * ROW_HEIGHT}px`);
    new ResizeObserver(() => this.#layOut()).observe(viewport);
    viewport.addEventListener("scroll", () => this.#scrolled());
    viewport.addEventListener("keydown", (event) => this.#keyPressed(event));
    for (const type of ["focus", "blur"]) viewport.addEventListener(type, () => this.#paint());
    canvas.addEventListener("mousemove", (event) => this.#hover(event));
    canvas.addEventListener("mouseleave", hideTooltip);
    canvas.addEventListener("click", (event) => this.#choose(this.#tileAt(event)?.box));
  }

  /** With the chosen zoom, as far as the tree has that stack. @param {BoxTree} tree */
  show(tree) {
    this.#tree = tree;
    viewport.hidden = tree.width(tree.root) === 0;
    byId("flame-empty", HTMLElement).hidden = !viewport.hidden;
    this.#zoomed = tree.find(state[zoomKey()]);
    this.#layOut();
    this.#moveCursor(this.#zoomed);
  }

  /** @param {boolean[] | null} matches @param {number} selected */
  highlight(matches, selected) {
    this.#matches = matches;
    this.#selected = selected;
    this.#paint();
  }

  /** @param {Box | undefined} box */
  #choose(box) {
    if (!box) return;
    update({ [zoomKey()]: pathOf(box), function: box.parent ? keyOfFunction(box.func) : state.function });
    this.#moveCursor(box);
  }

  /** @param {Box} box */
  #moveCursor(box) {
    this.#cursor = box;
    status.replaceChildren(...describe(this.#tree, box));
    const top = box.depth * ROW_HEIGHT;
    viewport.scrollTop = Math.min(top, Math.max(viewport.scrollTop, top + 2 * ROW_HEIGHT - viewport.clientHeight));
    this.#scrolled();
  }

  #lastVisibleRow() {
    return Math.ceil((viewport.scrollTop + viewport.clientHeight) / ROW_HEIGHT);
  }

  #layOut() {
    this.#rowLimit = Math.max(this.#lastVisibleRow(), this.#zoomed.depth) + ROWS_AHEAD;
    this.#rows = layOut(this.#tree, this.#zoomed, viewport.clientWidth, this.#rowLimit);
    extent.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    this.#paint();
  }

  #scrolled() {
    hideTooltip();
    if (this.#lastVisibleRow() + ROWS_AHEAD / 2 > this.#rowLimit) this.#layOut();
    else this.#paint();
  }

  #paintNow() {
    const scene = {
      rows: this.#rows,
      unit: this.#tree.view.unit,
      zoomed: this.#zoomed,
      cursor: document.activeElement === viewport ? this.#cursor : null,
      matches: this.#matches,
      selected: this.#selected,
    };
    const height = Math.min(viewport.clientHeight, this.#rows.length * ROW_HEIGHT);
    paint(canvas, scene, { top: viewport.scrollTop, width: viewport.clientWidth, height });
  }

  /** @param {MouseEvent} event */
  #tileAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + viewport.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width);
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const tile = this.#tileAt(event);
    canvas.style.cursor = tile ? "pointer" : "";
    const crowded = [span("", "Too narrow to draw. Zoom in on the box above, or click for the widest.")];
    showTooltip(event, !tile ? [] : tile.crowd ? crowded : describe(this.#tree, tile.box));
  }

  /** Where an arrow key leads, if anywhere. @param {string} key */
  #neighbor(key) {
    const cursor = this.#cursor;
    if (key === "ArrowUp") return cursor.parent;
    const row = (this.#rows[cursor.depth + (key === "ArrowDown" ? 1 : 0)] ?? []).map(({ box }) => box);
    if (key === "ArrowDown") return row.find((box) => box.parent === cursor);
    return row[row.indexOf(cursor) + (key === "ArrowRight" ? 1 : -1)];
  }

  /** @param {KeyboardEvent} event */
  #keyPressed(event) {
    if (hasModifier(event)) return;
    if (event.key.startsWith("Arrow")) this.#moveCursor(this.#neighbor(event.key) ?? this.#cursor);
    else if (event.key === "Enter" || event.key === " ") this.#choose(this.#cursor);
    else if (event.key === "Backspace") update({ [zoomKey()]: pathOf(this.#zoomed.parent ?? this.#zoomed) });
    else if (event.key === "Escape" && !state[zoomKey()]) return this.#moveCursor(this.#tree.root);
    else return;
    event.preventDefault();
  }
}
