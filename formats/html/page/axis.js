// Time across a canvas: where a moment falls, how it is written, and what the overview and the lanes both draw.
import { Brush } from "./dom.js";
import { gaps, timeline } from "./events.js";

/** @typedef {import("./events.js").Range} Range */

export const RULER_HEIGHT = 18;
const TICK_SPACING = 110;
const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200].map((s) => s * 1e9);

/** From the start of the run, with enough digits to tell moments `step` apart: "12.5 ms", "3.2501 s", "1:05:30".
 * @param {number} ns @param {number} step */
export function formatMoment(ns, step) {
  const [scale, unit] = timeline.length < 1e9 ? [6, "ms"] : [9, "s"];
  const decimals = Math.max(0, Math.min(scale, scale - Math.floor(Math.log10(Math.max(step, 1)))));
  const figure = (ns / 10 ** scale).toFixed(decimals);
  if (timeline.length < 300e9) return `${figure} ${unit}`;
  const [seconds, fraction] = figure.split(".");
  const two = (/** @type {number} */ value) => String(Math.floor(value) % 60).padStart(2, "0");
  const whole = Number(seconds);
  return `${Math.floor(whole / 3600)}:${two(whole / 60)}:${two(whole)}${fraction ? `.${fraction}` : ""}`;
}

/** "14:03:20.512 UTC" @param {number} ns */
export function formatTimeOfDay(ns) {
  return `${new Date(timeline.originMs + Math.floor((timeline.originNs + ns) / 1e6)).toISOString().slice(11, 23)} UTC`;
}

/** @param {Range} range */
export function formatRange([from, to]) {
  return `${formatMoment(from, (to - from) / 100)} to ${formatMoment(to, (to - from) / 100)}`;
}

/** Maps a range onto what a canvas has left beside the names. */
export class Axis {
  /** @param {Range} range @param {number} canvasWidth */
  constructor([from, to], canvasWidth) {
    this.from = from;
    this.to = to;
    this.left = Math.min(170, Math.floor(canvasWidth / 4));
    this.right = canvasWidth;
    this.columns = Math.max(canvasWidth - this.left, 1);
    this.nsPerPixel = (to - from) / this.columns;
  }

  /** At the nearest edge, if it is outside. @param {number} ns */
  x(ns) {
    return this.left + Math.max(0, Math.min((ns - this.from) / this.nsPerPixel, this.columns));
  }

  /** @param {number} x */
  time(x) {
    return this.from + Math.max(0, Math.min(x - this.left, this.columns)) * this.nsPerPixel;
  }

  /** Adds to each column the share of it that the interval covers.
   * @param {Float64Array} shares @param {number} from @param {number} to @param {number} density */
  cover(shares, from, to, density) {
    const start = from > this.from ? (from - this.from) / this.nsPerPixel : 0;
    const end = to < this.to ? (to - this.from) / this.nsPerPixel : this.columns;
    for (let column = start | 0; column < end && start < this.columns; column++) {
      shares[column] += density * (Math.min(end, column + 1) - Math.max(start, column));
    }
  }
}

const scratch = document.createElement("canvas");

/** A canvas with time across it. */
export class Sheet extends Brush {
  /** @param {HTMLCanvasElement} canvas @param {Axis} axis @param {number} height */
  constructor(canvas, axis, height) {
    super(canvas, axis.right, height);
    this.axis = axis;
  }

  /**
   * A bar in each column, with the first series at the bottom. It sets pixels, since thousands of rectangles are slow.
   * @param {Float64Array[]} series @param {string[]} colors @param {number} most the value that fills the height
   * @param {number} top @param {number} height
   */
  stackedBars(series, colors, most, top, height) {
    const width = this.axis.columns;
    const pixels = new Uint32Array(width * height);
    const filled = new Uint8Array(width);
    series.forEach((values, i) => {
      const hex = String(this.dip(colors[i]).fillStyle);
      const channels = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
      const [color] = new Uint32Array(Uint8Array.of(...channels, 255).buffer);
      for (let column = 0; column < width; column++) {
        const end = Math.min(filled[column] + Math.ceil((values[column] / most) * height - 0.1), height);
        for (; filled[column] < end; filled[column]++) pixels[(height - 1 - filled[column]) * width + column] = color;
      }
    });
    Object.assign(scratch, { width, height });
    scratch.getContext("2d")?.putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), width), 0, 0);
    this.pen.imageSmoothingEnabled = false;
    this.pen.drawImage(scratch, this.axis.left, top);
  }

  /** @param {number} y of the ruler's top */
  ruler(y) {
    const { axis } = this;
    const least = Math.max(axis.nsPerPixel * TICK_SPACING, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const decimal = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= least) ?? least;
    const isClock = timeline.length >= 300e9 && least > 10e9;
    const step = isClock ? (CLOCK_STEPS.find((each) => each >= least) ?? Math.ceil(least / 864e11) * 864e11) : decimal;
    this.dip("panel").fillRect(0, y, axis.right, RULER_HEIGHT);
    for (let tick = Math.ceil(axis.from / step); tick * step < axis.to; tick++) {
      const [x, text] = [Math.round(axis.x(tick * step)), formatMoment(tick * step, step)];
      this.dip("muted", 0.6).fillRect(x, y + 3, 1, RULER_HEIGHT - 5);
      if (x + 4 + text.length * this.letterWidth < axis.right) this.dip("muted").fillText(text, x + 4, y + 9);
    }
  }

  /** Hatches where events were not kept. @param {number} top @param {number} height */
  gaps(top, height) {
    if (gaps.length === 0) return;
    const { axis, pen } = this;
    pen.save();
    pen.beginPath();
    for (const [from, to] of gaps) pen.rect(axis.x(from), top, axis.x(to) - axis.x(from), height);
    pen.clip();
    this.ink("muted", 0.35).beginPath();
    for (let x = axis.left - height; x < axis.right; x += 8) {
      pen.moveTo(x, top + height);
      pen.lineTo(x + height, top);
    }
    pen.stroke();
    pen.restore();
  }

  /** Fades what lies outside the range. @param {Range | null} range @param {number} top @param {number} height */
  spotlight(range, top, height) {
    if (!range) return;
    const { axis } = this;
    const [start, end] = range.map((ns) => axis.x(ns));
    this.dip("panel", 0.35).fillRect(axis.left, top, start - axis.left, height);
    this.pen.fillRect(end, top, axis.right - end, height);
    for (const ns of range.filter((each) => each >= axis.from && each <= axis.to)) {
      this.dip("accent").fillRect(Math.min(axis.x(ns), axis.right - 1), top, 1, height);
    }
  }
}

/**
 * Tells drags from clicks. `begin` gets the press, and returns what to call with each new x, or null for no drag.
 * @param {HTMLElement} target @param {(event: PointerEvent) => ((x: number) => void) | null} begin
 * @param {(event: PointerEvent, dragged: boolean) => void} end
 */
export function onDrag(target, begin, end) {
  target.addEventListener("pointerdown", (press) => {
    if (press.button !== 0) return;
    const [move, startX, over] = [begin(press), press.offsetX, new AbortController()];
    const options = { signal: over.signal };
    let dragged = false;
    if (press.isTrusted) target.setPointerCapture(press.pointerId);
    target.addEventListener("pointermove", ({ offsetX }) => {
      dragged ||= move !== null && Math.abs(offsetX - startX) > 3;
      if (dragged) move?.(offsetX);
    }, options);
    target.addEventListener("pointerup", (release) => end(release, dragged), options);
    for (const type of ["pointerup", "pointercancel"]) target.addEventListener(type, () => over.abort(), options);
  });
}
