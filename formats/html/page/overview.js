// The whole run at a glance: slow blocks, CPU use and memory. Dragging over it chooses a range.
import { Axis, RULER_HEIGHT, Sheet, formatMoment, formatTimeOfDay, onDrag } from "./axis.js";
import { busyThreads, curves, levels } from "./curves.js";
import { batched, byId, hideTooltip, showTooltip, span } from "./dom.js";
import { endOf, events, gaps, hasSamples } from "./events.js";
import { metricChoice } from "./filters.js";
import { profile } from "./profile.js";
import { WHOLE, chosenRange, goToSpan, rangeText, shownRange, windowText } from "./selection.js";
import { slowSpans } from "./slow.js";
import { describeSpan } from "./spans.js";
import { endGesture, state, update, watch } from "./state.js";
import { formatValue } from "./units.js";

const MARKS_HEIGHT = slowSpans.length > 0 ? 10 : 2;
const CHART_HEIGHT = 36;
const CPU_TOP = RULER_HEIGHT + MARKS_HEIGHT;
const MEMORY_TOP = CPU_TOP + CHART_HEIGHT + 6;
const HEIGHT = (curves.length > 0 ? MEMORY_TOP : CPU_TOP) + CHART_HEIGHT + 4;
const REACH = 6;

const canvas = byId("overview", HTMLCanvasElement);
const heap = curves.find(({ name }) => name.includes("heap"));
const hasPeak = profile.metrics.some(({ name }) => name === "peak_bytes");

function measure() {
  const axis = new Axis(WHOLE, canvas.clientWidth);
  return { axis, busy: busyThreads(axis), memory: curves.map((curve) => levels(curve, axis)) };
}

/** @type {ReturnType<typeof measure>} */
let chart;

/** @param {Sheet} sheet @param {Float64Array} values @param {number} most @param {number} top @param {string} color */
function drawArea(sheet, values, most, top, color) {
  sheet.stackedBars([values], [color], most || 1, top, CHART_HEIGHT);
  sheet.dip("rule").fillRect(sheet.axis.left, top + CHART_HEIGHT, values.length, 1);
}

/** @param {Sheet} sheet @param {string} color @param {string} text @param {number} y */
function drawName(sheet, color, text, y) {
  sheet.dip(color).fillRect(0, y - 4, 8, 8);
  sheet.dip("text").fillText(text, 12, y, sheet.axis.left - 16);
}

/** @param {Sheet} sheet */
function drawMemory(sheet) {
  const most = curves[0].highest[1];
  curves.forEach((curve, i) => {
    const color = curve === heap ? "heap" : "resident";
    drawArea(sheet, chart.memory[i], most, MEMORY_TOP, color);
    const name = `${curve.name.replace(" size", "")} ${formatValue(curve.highest[1], "bytes")}`;
    drawName(sheet, color, name, MEMORY_TOP + 11 + 15 * i);
  });
  if (!heap || heap.highest[1] === 0) return;
  const x = sheet.axis.x(heap.highest[0]);
  const y = MEMORY_TOP + CHART_HEIGHT * (1 - heap.highest[1] / most);
  sheet.dip("text").beginPath();
  sheet.pen.arc(x, y, 3, 0, 2 * Math.PI);
  sheet.pen.fill();
  const textX = x + 40 < sheet.axis.right ? x + 6 : x - 6 - 4 * sheet.letterWidth;
  sheet.pen.fillText("peak", textX, Math.min(Math.max(y, MEMORY_TOP + 5), MEMORY_TOP + CHART_HEIGHT - 7));
}

function paint() {
  if (chart?.axis.right !== canvas.clientWidth) chart = measure();
  const { axis, busy } = chart;
  const sheet = new Sheet(canvas, axis, HEIGHT);
  sheet.ruler(0);
  // Samples that come a little early or late shouldn't double the scale.
  const most = Math.max(1, Math.ceil(Math.max(...busy) - 0.25));
  drawArea(sheet, busy, most, CPU_TOP, "running");
  const name = hasSamples ? `CPU, up to ${most} core` : `in spans, ${most} thread`;
  drawName(sheet, "running", name + (most > 1 ? "s" : ""), CPU_TOP + CHART_HEIGHT / 2);
  if (curves.length > 0) drawMemory(sheet);
  sheet.gaps(CPU_TOP, HEIGHT - CPU_TOP - 4);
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
    x >= chart.axis.x(events.start[slow]) - 2 && x <= chart.axis.x(endOf(slow)) + 4;
  return y >= RULER_HEIGHT - 2 && y <= CPU_TOP + 2 ? slowSpans.find(isNear) : undefined;
}

/** @param {MouseEvent} event */
function isAtPeak({ offsetX: x, offsetY: y }) {
  return hasPeak && heap !== undefined && y > MEMORY_TOP - REACH && Math.abs(x - chart.axis.x(heap.highest[0])) < REACH;
}

/** @param {MouseEvent} event */
function describeMoment(event) {
  const { axis, busy, memory } = chart;
  const [ns, column] = [axis.time(event.offsetX), Math.min(Math.floor(event.offsetX - axis.left), axis.columns - 1)];
  const isInGap = gaps.some(([from, to]) => ns >= from && ns < to);
  const cpu = `${busy[column].toFixed(2)} ${hasSamples ? "cores in use" : "threads in spans"}`;
  return [
    span("muted", `${formatMoment(ns, axis.nsPerPixel)}, ${formatTimeOfDay(ns)}`),
    span("", isInGap ? "Events were not kept here. timeline_memory sets how many are." : cpu),
    ...curves.map(({ name }, i) => span("", `${name} ${formatValue(memory[i][column], "bytes")}`)),
    ...(isAtPeak(event) ? [span("link", "Click for what the heap held at its peak")] : []),
  ];
}

/** @param {MouseEvent} event */
function hover(event) {
  const slow = slowAt(event);
  canvas.style.cursor = slow !== undefined || isAtPeak(event) ? "pointer" : "";
  if (event.buttons || event.offsetX < chart.axis.left) hideTooltip();
  else showTooltip(event, slow === undefined ? describeMoment(event) : describeSpan(slow));
}

/** @param {PointerEvent} press */
function beginRange(press) {
  const start = chart.axis.time(press.offsetX);
  return (/** @type {number} */ x) => {
    const end = chart.axis.time(x);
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
