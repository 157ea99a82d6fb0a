// Draws the lanes: for each thread, a strip of its states, and below that its spans.
import { RULER_HEIGHT, Sheet } from "./axis.js";
import { STATES, samplesBetween, stateShares, stripOf } from "./curves.js";
import { endOf, eventName, events, firstEndingAfter, firstWhere, isInRow } from "./events.js";
import { fit, shadeOf } from "./paint.js";
import { KIND, hasLibraries, isLibrary, profile } from "./profile.js";
import { formatValue } from "./units.js";

/**
 * @typedef {import("./events.js").Lane} Lane
 * @typedef {import("./events.js").Row} Row
 * @typedef {{lane: Lane, top: number, spansTop: number, bottom: number}} Placed from the top of all lanes
 * @typedef {object} Scene
 * @property {Placed[]} placed
 * @property {number} scrollTop
 * @property {import("./events.js").Range | null} range
 * @property {number[]} slow spans
 * @property {number[]} outlined spans
 * @property {string} thread the chosen one's name
 */

export const SPAN_HEIGHT = 17;
const LANE_GAP = 5;
const PADDING = 3;

/** @param {Lane[]} lanes @returns {Placed[]} */
export function placeLanes(lanes) {
  let bottom = RULER_HEIGHT;
  return lanes.map((lane) => {
    const top = bottom + LANE_GAP / 2;
    const spansTop = top + (lane.samples.length > 0 || lane.rows.length === 0 ? SPAN_HEIGHT : 0);
    bottom = spansTop + lane.rows.length * SPAN_HEIGHT + LANE_GAP / 2;
    return { lane, top: Math.ceil(top), spansTop: Math.ceil(spansTop), bottom };
  });
}

const PALETTES = {
  slow: ["slow-span", "slow-span"],
  lock: ["lock", "lock"],
  block: ["block-from", "block-to"],
  library: ["library-from", "library-to"],
  own: ["own-from", "own-to"],
};

/** Two colours to mix, by the span's name. @param {number} span */
function paletteOf(span) {
  if (events.isSlow[span]) return PALETTES.slow;
  if (events.kind[span] !== KIND.call) return events.kind[span] === KIND.lockWait ? PALETTES.lock : PALETTES.block;
  const func = profile.functions[profile.nodes.func[events.subject[span]]];
  return hasLibraries && isLibrary(func) ? PALETTES.library : PALETTES.own;
}

/** @param {Sheet} sheet @param {string} name @param {string} figure @param {number[]} box left, right and top */
function drawLabel(sheet, name, figure, [left, right, top]) {
  const width = right - left - 2 * PADDING;
  const room = Math.floor(width / sheet.letterWidth);
  if (room < 3) return;
  const text = name.length + figure.length + 2 <= room ? `${name}  ${figure}` : fit(name, room);
  sheet.dip("text").fillText(text, left + PADDING, top + SPAN_HEIGHT / 2, width);
}

/** @param {Sheet} sheet @param {number} span @param {number} y */
function drawSpan(sheet, span, y) {
  const [start, end] = [sheet.axis.x(events.start[span]), sheet.axis.x(endOf(span))];
  const [from, to] = paletteOf(span);
  const width = end - start - (end - start > 4 ? 1 : 0.5);
  sheet.dip(from).fillRect(start, y, width, SPAN_HEIGHT - 1);
  sheet.dip(to, shadeOf(eventName(span))).fillRect(start, y, width, SPAN_HEIGHT - 1);
  const figure = width > 60 ? formatValue(events.value[span], "nanoseconds") : "";
  drawLabel(sheet, eventName(span), figure, [start, end, y]);
}

/** It looks at one span for each column at most, so the cost follows the width and not the count.
 * @param {Sheet} sheet @param {Row} row @param {number} y */
function drawSpans(sheet, row, y) {
  const [{ axis }, height] = [sheet, SPAN_HEIGHT - 1];
  /** Neighbours too narrow to tell apart, which are drawn as one. */
  let crowd = { left: 0, right: 0, color: "box" };
  const drawCrowd = () => sheet.dip(crowd.color, 0.75).fillRect(crowd.left, y, crowd.right - crowd.left, height);
  for (let i = firstEndingAfter(row, axis.from); i < row.spans.length; i++) {
    const span = row.spans[i];
    const start = events.start[span];
    if (start >= axis.to) break;
    if (row.ends[i] - start >= 2 * axis.nsPerPixel) {
      drawSpan(sheet, span, y);
      continue;
    }
    const left = Math.floor(axis.x(start));
    const color = paletteOf(span)[1];
    if (left > crowd.right || color !== crowd.color) {
      drawCrowd();
      crowd = { left, right: left, color };
    }
    crowd.right = Math.max(left + 1, Math.round(axis.x(row.ends[i])));
    i = Math.max(i, firstEndingAfter(row, axis.time(crowd.right), i) - 1);
  }
  drawCrowd();
}

/** Whether the next sample follows without a break, in the same function.
 * @param {Lane} lane @param {import("./curves.js").Strip} strip @param {number} i */
function goesOn({ samples }, { states, starts, ends, values }, i) {
  const { func } = profile.nodes;
  if (func[events.subject[samples[i]]] !== func[events.subject[samples[i + 1]]]) return false;
  if ((STATES[states[i]] === "waiting") !== (STATES[states[i + 1]] === "waiting")) return false;
  return starts[i + 1] - ends[i] <= Math.max(values[i], values[i + 1]);
}

/** Where there is room, each run of samples in one function gets its name.
 * @param {Sheet} sheet @param {Lane} lane @param {number} y */
function nameSamples(sheet, lane, y) {
  const [{ axis }, strip] = [sheet, stripOf(lane)];
  const [first, last] = samplesBetween(lane, axis.from, axis.to);
  for (let i = first, drawnTo = 0; i < last && last - first < 10 * axis.columns; i++) {
    const start = Math.max(axis.x(strip.starts[i]), drawnTo);
    while (i + 1 < last && goesOn(lane, strip, i)) i++;
    const end = axis.x(strip.ends[i]);
    if (end - start < 45) continue;
    for (const x of [start, end]) sheet.dip("panel", 0.7).fillRect(Math.round(x), y, 1, SPAN_HEIGHT - 1);
    drawLabel(sheet, eventName(lane.samples[i]), "", [start, (drawnTo = end), y]);
  }
}

/** @param {Sheet} sheet @param {Lane} lane @param {number} y */
function drawStates(sheet, lane, y) {
  const colors = STATES.map((state) => `${state}-strip`);
  sheet.stackedBars(stateShares([lane], sheet.axis), colors, 1, y, SPAN_HEIGHT - 1);
  nameSamples(sheet, lane, y);
}

/** The left and right ends of those spans that are in the row, and in view.
 * @param {Row} row @param {number[]} spans @param {import("./axis.js").Axis} axis */
function extentsIn(row, spans, axis) {
  const shown = spans.filter((span) => endOf(span) >= axis.from && events.start[span] < axis.to && isInRow(span, row));
  return shown.map((span) => [axis.x(events.start[span]), axis.x(endOf(span))]);
}

/** @param {Sheet} sheet @param {Scene} scene @param {Placed} place */
function drawLane(sheet, { scrollTop, slow, outlined, thread }, { lane, top, spansTop, bottom }) {
  const { axis } = sheet;
  const y = top - scrollTop;
  sheet.dip("rule").fillRect(0, bottom - scrollTop, axis.right, 1);
  if (lane.name === thread) sheet.dip("selected").fillRect(0, y - 2, axis.left - 2, bottom - top + 2);
  const nameY = Math.min(Math.max(y, RULER_HEIGHT), bottom - scrollTop - SPAN_HEIGHT);
  drawLabel(sheet, lane.name, "", [-PADDING, axis.left, nameY]);
  const { start, end } = profile.processes[lane.process] ?? { start: 0, end: 0 };
  if (profile.processes.length > 1 && end > 0) {
    sheet.dip("box").fillRect(axis.x(start), y + 6, Math.max(axis.x(end) - axis.x(start), end > axis.from ? 1 : 0), 4);
  }
  if (lane.samples.length > 0 && y + SPAN_HEIGHT > RULER_HEIGHT) drawStates(sheet, lane, y);
  const first = Math.max(0, Math.floor((scrollTop - spansTop) / SPAN_HEIGHT));
  for (let depth = first; depth < lane.rows.length; depth++) {
    const [row, rowY] = [lane.rows[depth], spansTop + depth * SPAN_HEIGHT - scrollTop];
    if (rowY > sheet.height) break;
    drawSpans(sheet, row, rowY);
    // A slow span shows, however narrow.
    for (const [left, right] of extentsIn(row, slow, axis)) {
      if (right - left < 3) sheet.dip("slow").fillRect(left, rowY, 2, SPAN_HEIGHT - 1);
    }
    for (const [left, right] of extentsIn(row, outlined, axis)) {
      sheet.ink("text").strokeRect(left + 0.5, rowY + 0.5, Math.max(right - left - 1, 1), SPAN_HEIGHT - 2);
    }
  }
}

/** @param {HTMLCanvasElement} canvas @param {import("./axis.js").Axis} axis
 * @param {number} height @param {Scene} scene */
export function paintLanes(canvas, axis, height, scene) {
  const sheet = new Sheet(canvas, axis, height);
  const { placed, scrollTop } = scene;
  sheet.gaps(RULER_HEIGHT, height);
  const first = firstWhere(placed.length, (i) => placed[i].bottom > scrollTop);
  for (let i = first; i < placed.length && placed[i].top < scrollTop + height; i++) drawLane(sheet, scene, placed[i]);
  sheet.spotlight(scene.range, RULER_HEIGHT, height);
  sheet.ruler(0);
}
