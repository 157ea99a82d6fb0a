// Draws the flame graph's rows.
import { boxName } from "./boxes.js";
import { Brush } from "./dom.js";
import { isShown } from "./noise.js";
import { hasLibraries, isDiff, isLibrary, profile } from "./profile.js";
import { formatGrowth, formatValue } from "./units.js";

/**
 * @typedef {import("./boxes.js").Box} Box
 * @typedef {object} Scene
 * @property {import("./layout.js").Tile[][]} rows
 * @property {import("./units.js").Unit} unit
 * @property {Box} zoomed
 * @property {Box | null} cursor
 * @property {boolean[] | null} matches by function, during a search
 * @property {number} selected a function, or 0
 */

export const ROW_HEIGHT = 20;
const PADDING = 5;

/** From 0 to 1, and always the same for a name. @param {string} name */
export function shadeOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 16) / 0x10000;
}

/** A C++ name gives up its outer scopes first, since they are what its neighbours share.
 * @param {string} name @param {number} room in letters @returns {string} */
export function fit(name, room) {
  while (name.length > room) {
    const scope = /^[^(<: ]*::(?=.)/.exec(name);
    if (!scope) return `${name.slice(0, room - 1)}…`;
    name = name.slice(scope[0].length);
  }
  return name;
}

class Painter extends Brush {
  /** @param {HTMLCanvasElement} canvas @param {number} width @param {number} height @param {Scene} scene */
  constructor(canvas, width, height, scene) {
    super(canvas, width, height);
    this.scene = scene;
  }

  /** The colours to lay over each other, with their opacities. @param {Box} box @returns {[string, number][]} */
  #coats(box) {
    const { matches } = this.scene;
    if (matches?.[box.func]) return [["match", 1]];
    const strength = matches ? 0.25 : 1;
    if (isDiff) {
      if (!isShown(box.aside, box.value, box.func)) return [];
      const change = (box.value - box.aside) / Math.max(box.value, box.aside, 1);
      return [[change > 0 ? "more" : "less", strength * Math.sqrt(Math.abs(change))]];
    }
    const func = profile.functions[box.func];
    if (box.func === 0 || func.name.startsWith("[")) return [];
    const kind = hasLibraries && isLibrary(func) ? "library" : "own";
    return [[`${kind}-from`, strength], [`${kind}-to`, strength * shadeOf(func.name)]];
  }

  /** @param {import("./layout.js").Tile} tile @param {number} y */
  draw({ box, x, width, crowd }, y) {
    const { scene } = this;
    const inner = width > 3 ? width - 1 : width - Math.min(width / 3, 0.5);
    const height = ROW_HEIGHT - 1;
    const fade = box.depth < scene.zoomed.depth ? 0.4 : 1;
    const coats = crowd ? [] : this.#coats(box);
    const isCovered = fade === 1 && coats[0]?.[1] === 1;
    if (!isCovered) this.dip("box", crowd ? 0.7 : fade).fillRect(x, y, inner, height);
    if (crowd) return;
    for (const [color, opacity] of coats) this.dip(color, opacity * fade).fillRect(x, y, inner, height);
    const [waiting, queued] = [(inner * box.aside) / box.value, (inner * box.queued) / box.value];
    if (!isDiff && waiting > 0) this.dip("waiting", fade).fillRect(x, y + height - 3, waiting, 3);
    if (queued > 0) this.dip("queued", fade).fillRect(x + waiting, y + height - 3, queued, 3);
    this.#label(box, x + PADDING, y + ROW_HEIGHT / 2, inner - 2 * PADDING);
    if (box === scene.cursor || (box.func !== 0 && box.func === scene.selected)) {
      const pen = this.ink("text", box === scene.cursor ? 1 : 0.7);
      const line = (pen.lineWidth = box === scene.cursor ? 2 : 1);
      pen.strokeRect(x + line / 2, y + line / 2, Math.max(inner - line, 0), height - line);
    }
  }

  /** @param {Box} box @param {number} x @param {number} y @param {number} width */
  #label(box, x, y, width) {
    const room = Math.floor(width / this.letterWidth);
    if (room < 3) return;
    const name = boxName(box);
    // Wide scripts take more than a letter's width, and the last argument squeezes them in.
    this.dip("text").fillText(fit(name, room), x, y, width);
    if (isDiff && !isShown(box.aside, box.value, box.func)) return;
    const figure = isDiff ? formatGrowth(box.aside, box.value) : formatValue(box.value, this.scene.unit);
    if (name.length + figure.length + 3 > room) return;
    this.dip("text", 0.7).fillText(figure, x + width - figure.length * this.letterWidth, y);
  }
}

/** Paints what shows of the scene once it is scrolled by `top`. @param {HTMLCanvasElement} canvas
 * @param {Scene} scene @param {{top: number, width: number, height: number}} area */
export function paint(canvas, scene, { top, width, height }) {
  const painter = new Painter(canvas, width, height, scene);
  const last = Math.min(scene.rows.length, Math.ceil((top + height) / ROW_HEIGHT));
  for (let depth = Math.max(0, Math.floor(top / ROW_HEIGHT)); depth < last; depth++) {
    for (const tile of scene.rows[depth]) painter.draw(tile, depth * ROW_HEIGHT - Math.round(top));
  }
}
