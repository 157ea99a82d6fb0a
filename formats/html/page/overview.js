// The whole run at a glance: slow blocks, CPU use and memory. Dragging over it chooses a range.
import { Axis, RULER_HEIGHT, Sheet, formatMoment, formatTimeOfDay, onDrag } from "./axis.js";
import { busyThreads, curves, levels } from "./curves.js";
import { batched, byId, hideTooltip, showTooltip, span } from "./dom.js";
import { endOf, events, gaps, hasSamples, lanes } from "./events.js";
import { metricChoice } from "./filters.js";
import { profile } from "./profile.js";
import { WHOLE, chosenRange, goToSpan, rangeText, shownRange, windowText } from "./selection.js";
import { slowSpans } from "./slow.js";
import { describeSpan } from "./spans.js";
import { endGesture, state, update, watch } from "./state.js";
import { formatValue } from "./units.js";

const MARKS_HEIGHT = slowSpans.length > 0 ? 10 : 2;
const CHARTS_TOP = RULER_HEIGHT + MARKS_HEIGHT;
const CHART_HEIGHT = 32;
const CHART_SPACING = CHART_HEIGHT + 4;
/** Without samples or spans, nothing says how busy the threads were. */
const BUSY_CHARTS = Math.min(lanes.all.length, 1);
const HEIGHT = CHARTS_TOP + (BUSY_CHARTS + curves.length) * CHART_SPACING;
const REACH = 6;

const canvas = byId("overview", HTMLCanvasElement);
const heap = curves.find(({ name }) => name.includes("heap"));
const heapTop = heap ? CHARTS_TOP + (BUSY_CHARTS + curves.indexOf(heap)) * CHART_SPACING : 0;
const hasPeak = profile.metrics.some(({ name }) => name === "peak_bytes");

/**
 * @typedef {object} Chart each has a scale of its own, since a heap may be a small part of what is resident
 * @property {string} name
 * @property {string} color
 * @property {Float64Array} values by column
 * @property {number} most
 * @property {(value: number) => string} describe
 */

/** @param {Axis} axis @returns {Chart} */
function busyChart(axis) {
  const values = busyThreads(axis);
  // Samples that come a little early or late shouldn't double the scale.
  const most = Math.max(1, Math.ceil(Math.max(...values) - 0.25));
  const name = (hasSamples ? `CPU, up to ${most} core` : `in spans, ${most} thread`) + (most > 1 ? "s" : "");
  const what = hasSamples ? "cores in use" : "threads in spans";
  return { name, color: "running", values, most, describe: (value) => `${value.toFixed(2)} ${what}` };
}

/** @param {import("./curves.js").Curve} curve @param {Axis} axis @returns {Chart} */
function memoryChart(curve, axis) {
  const describe = (/** @type {number} */ value) => `${curve.name.replace(" size", "")} ${formatValue(value, "bytes")}`;
  const [most, color] = [curve.highest[1], curve === heap ? "heap" : "resident"];
  return { name: describe(most), color, values: levels(curve, axis), most, describe };
}

function measure() {
  const axis = new Axis(WHOLE, canvas.clientWidth);
  const memory = curves.map((curve) => memoryChart(curve, axis));
  return { axis, charts: BUSY_CHARTS ? [busyChart(axis), ...memory] : memory };
}

/** @type {ReturnType<typeof measure>} */
let scene;

/** @param {Sheet} sheet @param {string} color @param {string} text @param {number} y */
function drawName(sheet, color, text, y) {
  sheet.dip(color).fillRect(0, y - 4, 8, 8);
  sheet.dip("text").fillText(text, 12, y, sheet.axis.left - 16);
}

/** @param {Sheet} sheet @param {Chart} chart @param {number} top */
function drawChart(sheet, { name, color, values, most }, top) {
  sheet.stackedBars([values], [color], most || 1, top, CHART_HEIGHT);
  sheet.dip("rule").fillRect(sheet.axis.left, top + CHART_HEIGHT, values.length, 1);
  drawName(sheet, color, name, top + CHART_HEIGHT / 2);
}

/** @param {Sheet} sheet @param {number} x */
function drawPeak(sheet, x) {
  sheet.dip("text").beginPath();
  sheet.pen.arc(x, heapTop, 3, 0, 2 * Math.PI);
  sheet.pen.fill();
  sheet.pen.fillText("peak", x + 40 < sheet.axis.right ? x + 6 : x - 6 - 4 * sheet.letterWidth, heapTop + 5);
}

function paint() {
  if (scene?.axis.right !== canvas.clientWidth) scene = measure();
  const { axis, charts } = scene;
  const sheet = new Sheet(canvas, axis, HEIGHT);
  sheet.ruler(0);
  charts.forEach((chart, i) => drawChart(sheet, chart, CHARTS_TOP + i * CHART_SPACING));
  if (heap?.highest[1]) drawPeak(sheet, axis.x(heap.highest[0]));
  sheet.gaps(CHARTS_TOP, HEIGHT - CHARTS_TOP - 4);
  sheet.spotlight(chosenRange(), RULER_HEIGHT, HEIGHT - RULER_HEIGHT);
  for (const slow of slowSpans) {
    const x = Math.min(axis.x(events.start[slow]), axis.right - 3);
    sheet.dip("slow").fillRect(x, RULER_HEIGHT + 1, Math.max(axis.x(endOf(slow)) - x, 3), MARKS_HEIGHT - 4);
  }
  if (slowSpans.length > 0) drawName(sheet, "slow", "slow blocks", RULER_HEIGHT + 4);
  const [start, end] = shownRange().map((ns) => axis.x(ns));
  const width = Math.max(end - start, 3);
  if (state.window) sheet.dip("accent").fillRect(Math.min(start, axis.right - width), HEIGHT - 3, width, 3);
}

/** The longest slow block whose mark is there. @param {MouseEvent} event */
function slowAt({ offsetX: x, offsetY: y }) {
  const isNear = (/** @type {number} */ slow) =>
    x >= scene.axis.x(events.start[slow]) - 2 && x <= scene.axis.x(endOf(slow)) + 4;
  return y >= RULER_HEIGHT - 2 && y <= CHARTS_TOP + 2 ? slowSpans.find(isNear) : undefined;
}

/** @param {MouseEvent} event */
function isAtPeak({ offsetX: x, offsetY: y }) {
  const isInChart = y > heapTop - REACH && y < heapTop + CHART_SPACING;
  return hasPeak && heap !== undefined && isInChart && Math.abs(x - scene.axis.x(heap.highest[0])) < REACH;
}

/** @param {MouseEvent} event */
function describeMoment(event) {
  const { axis, charts } = scene;
  const [ns, column] = [axis.time(event.offsetX), Math.min(Math.floor(event.offsetX - axis.left), axis.columns - 1)];
  const figures = gaps.some(([from, to]) => ns >= from && ns < to)
    ? ["Events were not kept here. timeline_memory sets how many are."]
    : charts.map(({ describe, values }) => describe(values[column]));
  return [
    span("muted", `${formatMoment(ns, axis.nsPerPixel)}, ${formatTimeOfDay(ns)}`),
    ...figures.map((text) => span("", text)),
    ...(isAtPeak(event) ? [span("link", "Click for what the heap held at its peak")] : []),
  ];
}

/** @param {MouseEvent} event */
function hover(event) {
  const slow = slowAt(event);
  canvas.style.cursor = slow !== undefined || isAtPeak(event) ? "pointer" : "";
  if (event.buttons || event.offsetX < scene.axis.left) hideTooltip();
  else showTooltip(event, slow === undefined ? describeMoment(event) : describeSpan(slow));
}

/** @param {PointerEvent} press */
function beginRange(press) {
  const start = scene.axis.time(press.offsetX);
  return (/** @type {number} */ x) => {
    const end = scene.axis.time(x);
    /** @type {import("./events.js").Range} */
    const range = [Math.min(start, end), Math.max(start, end)];
    if (start !== end) update({ range: rangeText(range), window: windowText(range), span: "" }, "dragging");
  };
}

/** @param {PointerEvent} event @param {boolean} dragged */
function released(event, dragged) {
  endGesture();
  if (dragged) return;
  const slow = slowAt(event);
  if (slow !== undefined) goToSpan(slow);
  else update({ range: "", window: "", span: "", ...(isAtPeak(event) && metricChoice("peak_bytes")) });
}

export function showOverview() {
  const repaint = batched(paint);
  watch(["range", "span", "window"], repaint);
  new ResizeObserver(repaint).observe(canvas);
  canvas.addEventListener("mousemove", hover);
  canvas.addEventListener("mouseleave", hideTooltip);
  onDrag(canvas, beginRange, released);
}
