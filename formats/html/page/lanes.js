// The lanes' behaviour: zooming, panning and choosing, by pointer and by keys.
import { Axis, RULER_HEIGHT, formatRange, onDrag } from "./axis.js";
import { samplesBetween, stripOf } from "./curves.js";
import { batched, byId, hasModifier, hideTooltip, showTooltip, span } from "./dom.js";
import { endOf, events, firstEndingAfter, firstWhere, isInRow, laneOf, lanes } from "./events.js";
import { processName } from "./filters.js";
import { SPAN_HEIGHT, paintLanes, placeLanes } from "./lane_paint.js";
import { profile } from "./profile.js";
import {
  NARROWEST_NS, chosenRange, chosenSpan, goToSpan, rangeText, shownRange, spanChoice, windowText,
} from "./selection.js";
import { slowSpans } from "./slow.js";
import { describeSample, describeSpan } from "./spans.js";
import { endGesture, state, update, watch } from "./state.js";
import { formatValue } from "./units.js";

/** @typedef {import("./events.js").Lane} Lane */

const ZOOM_STEP = 2;
const PAN_STEP = 0.25;
/** After such a pause, more zooming is a new step of the history. */
const PAUSE_MS = 600;

const viewport = byId("lanes", HTMLElement);
const canvas = byId("lanes-canvas", HTMLCanvasElement);

/** @type {import("./lane_paint.js").Placed[]} */
let placed = [];
/** The span where the keys are, or -1. */
let cursor = -1;
let lastMoveMs = 0;

const currentAxis = () => new Axis(shownRange(), viewport.clientWidth);

const repaint = batched(() => {
  const outlined = [chosenSpan(), document.activeElement === viewport ? cursor : -1];
  const scrollTop = Math.round(viewport.scrollTop);
  const scene = { placed, scrollTop, range: chosenRange(), slow: slowSpans, outlined, thread: state.thread };
  paintLanes(canvas, currentAxis(), viewport.clientHeight, scene);
});

/** A process that ended before its first sample has a lane too, for when it lived. */
function placeChosenLanes() {
  const seen = new Set(lanes.all.map(({ process }) => process));
  const unseen = profile.processes.flatMap(({ end }, process) =>
    seen.has(process) || end === 0 || profile.processes.length === 1
      ? []
      : [{ name: processName(process), process, id: 0, samples: new Uint32Array(), rows: [] }],
  );
  const startOf = (/** @type {Lane} */ { process }) => profile.processes[process]?.start ?? 0;
  const isChosen = (/** @type {Lane} */ { process }) => !state.process || processName(process) === state.process;
  const chosen = [...lanes.all, ...unseen].filter(isChosen);
  placed = placeLanes(chosen.sort((a, b) => startOf(a) - startOf(b) || a.process - b.process || a.id - b.id));
  const height = `${(placed.at(-1)?.bottom ?? RULER_HEIGHT) + 1}px`;
  byId("lanes-extent", HTMLElement).style.height = height;
  viewport.style.setProperty("--full-height", height);
}

/** @param {import("./events.js").Range} range */
function moveWindow(range) {
  if (performance.now() - lastMoveMs > PAUSE_MS) endGesture();
  update({ window: windowText(range) }, "moving");
  lastMoveMs = performance.now();
  hideTooltip();
}

/** About a moment that stays where it is: at first the cursor's, if that is in view. @param {number} factor */
function zoom(factor, pivot = events.start[cursor] + events.value[cursor] / 2) {
  const [from, to] = shownRange();
  const still = pivot >= from && pivot <= to ? pivot : (from + to) / 2;
  const scale = Math.max(1 / factor, NARROWEST_NS / (to - from));
  moveWindow([still - (still - from) * scale, still + (to - still) * scale]);
}

/** @param {number} share of the width */
function pan(share) {
  const [from, to] = shownRange();
  moveWindow([from + (to - from) * share, to + (to - from) * share]);
}

/** @param {number} event */
function depthOf(event) {
  return laneOf(event).rows.findIndex((row) => isInRow(event, row));
}

/** @param {number} top @param {number} bottom */
function scrollToShow(top, bottom) {
  viewport.scrollTop = Math.min(top - RULER_HEIGHT - 2, Math.max(viewport.scrollTop, bottom - viewport.clientHeight));
}

/** @param {number} event a span, or -1 */
function moveCursor(event) {
  cursor = event;
  const place = event < 0 ? undefined : placed.find(({ lane }) => lane === laneOf(event));
  const top = place ? place.spansTop + depthOf(event) * SPAN_HEIGHT : 0;
  if (place) scrollToShow(top - SPAN_HEIGHT, top + SPAN_HEIGHT + 3);
  showStatus();
  repaint();
}

function showStatus() {
  const range = shownRange();
  const extent = `${formatValue(range[1] - range[0], "nanoseconds")} in view, from ${formatRange(range)}`;
  const hint = "Drag over the overview for a range. Ctrl+wheel zooms.";
  const content = cursor >= 0 ? describeSpan(cursor) : [span("muted", state.window ? extent : hint)];
  byId("lanes-status", HTMLElement).replaceChildren(...content);
}

/** The span of a row that is nearest to a moment. @param {import("./events.js").Row} row @param {number} ns */
function nearest(row, ns) {
  const [{ spans, ends }, i] = [row, firstEndingAfter(row, ns)];
  return i === spans.length || (i > 0 && ns - ends[i - 1] < events.start[spans[i]] - ns) ? spans[i - 1] : spans[i];
}

/** Where an arrow key leads, if anywhere. @param {string} key @returns {number | undefined} */
function neighbor(key) {
  const rows = placed.flatMap(({ lane }) => lane.rows);
  const [from, to] = shownRange();
  const row = cursor < 0 ? null : laneOf(cursor).rows[depthOf(cursor)];
  if (!row || !rows.includes(row)) return rows[0] && nearest(rows[0], from);
  const way = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  if (key === "ArrowLeft" || key === "ArrowRight") return row.spans[row.spans.indexOf(cursor) + way];
  const next = rows[rows.indexOf(row) + way];
  return next && nearest(next, (Math.max(events.start[cursor], from) + Math.min(endOf(cursor), to)) / 2);
}

/** @param {string} key */
function step(key) {
  const next = neighbor(key);
  const [from, to] = shownRange();
  if (next !== undefined) {
    moveCursor(next);
    const [start, half] = [events.start[next], (to - from) / 2];
    if (endOf(next) <= from || start >= to) moveWindow([start - half, start + half]);
  } else if (cursor < 0 && (key === "ArrowLeft" || key === "ArrowRight")) {
    pan(key === "ArrowLeft" ? -PAN_STEP : PAN_STEP);
  } else if (cursor < 0) {
    viewport.scrollTop += key === "ArrowUp" ? -SPAN_HEIGHT : SPAN_HEIGHT;
  }
}

function chooseWindow() {
  update({ range: state.window, span: "" });
}

/** @param {KeyboardEvent} event */
function keyPressed(event) {
  const { key } = event;
  if (hasModifier(event)) return;
  if (key.startsWith("Arrow")) step(key);
  else if (key === "w" || key === "+" || key === "=") zoom(ZOOM_STEP);
  else if (key === "s" || key === "-") zoom(1 / ZOOM_STEP);
  else if (key === "a" || key === "d") pan(key === "a" ? -PAN_STEP : PAN_STEP);
  else if (key === "r" || (key === "Enter" && cursor < 0)) chooseWindow();
  else if (key === "Enter") goToSpan(cursor);
  else return;
  event.preventDefault();
}

/** @param {WheelEvent} event */
function wheelTurned(event) {
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 40;
  const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
  // A pinch comes as the wheel with Ctrl, in much smaller steps than a mouse's notch.
  const notches = Math.max(-1, Math.min((-event.deltaY * pixels) / 50, 1));
  if (event.ctrlKey || event.metaKey) zoom(1.5 ** notches, currentAxis().time(event.offsetX));
  else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) pan((sideways * pixels) / canvas.clientWidth);
  else return;
  event.preventDefault();
}

/** @param {MouseEvent} event @returns {{name?: Lane, span?: number, sample?: number}} */
function itemAt({ offsetX: x, offsetY }) {
  const [axis, y] = [currentAxis(), offsetY + viewport.scrollTop];
  const place = placed[firstWhere(placed.length, (i) => placed[i].bottom > y)];
  if (!place || offsetY < RULER_HEIGHT) return {};
  const { lane, spansTop } = place;
  if (x < axis.left) return { name: lane };
  const [ns, reach] = [axis.time(x), 2 * axis.nsPerPixel];
  if (y < spansTop) {
    const [first, last] = samplesBetween(lane, ns, ns + reach);
    const { starts, ends } = stripOf(lane);
    const isThere = (/** @type {number} */ i) => starts[i] < ns + reach && ends[i] >= ns;
    return { sample: lane.samples.subarray(first, last).find((_, i) => isThere(first + i)) };
  }
  const row = lane.rows[Math.floor((y - spansTop) / SPAN_HEIGHT)];
  const found = row && nearest(row, ns);
  return row && events.start[found] - reach <= ns && ns <= endOf(found) + reach ? { span: found } : {};
}

/** @param {MouseEvent} event */
function hover(event) {
  const item = event.buttons ? {} : itemAt(event);
  const isOnRuler = event.offsetY < RULER_HEIGHT || event.shiftKey;
  canvas.style.cursor = isOnRuler ? "text" : item.name || item.span !== undefined ? "pointer" : "";
  const process = item.name && profile.processes[item.name.process];
  if (item.name) showTooltip(event, [span("", item.name.name), span("muted", process?.arguments ?? "")]);
  else if (item.span !== undefined) showTooltip(event, describeSpan(item.span));
  else showTooltip(event, item.sample === undefined ? [] : describeSample(item.sample));
}

/** On the ruler, or with Shift, a drag chooses a range. Elsewhere it pans. @param {PointerEvent} press */
function beginDrag({ offsetX: startX, offsetY, shiftKey }) {
  const axis = currentAxis();
  if (startX < axis.left) return null;
  return (/** @type {number} */ x) => {
    const [from, to] = [axis.time(Math.min(x, startX)), axis.time(Math.max(x, startX))];
    const shift = (startX - x) * axis.nsPerPixel;
    if (shiftKey || offsetY < RULER_HEIGHT) update({ range: rangeText([from, to]), span: "" }, "dragging");
    else update({ window: windowText([axis.from + shift, axis.to + shift]) }, "dragging");
  };
}

/** @param {PointerEvent} event @param {boolean} dragged */
function released(event, dragged) {
  const { name: lane, span: found } = dragged ? {} : itemAt(event);
  endGesture();
  if (found !== undefined) update(spanChoice(found));
  else if (lane && lanes.all.includes(lane)) update({ thread: lane.name === state.thread ? "" : lane.name });
}

export function showLanes() {
  watch(["process"], placeChosenLanes);
  watch(["span"], () => moveCursor(chosenSpan()));
  watch(["thread"], () => {
    const place = placed.find(({ lane }) => lane.name === state.thread);
    if (place) scrollToShow(place.top, place.bottom);
  });
  watch(["window"], showStatus);
  watch(["process", "thread", "range", "window"], repaint);
  watch(["window"], () => {
    for (const id of ["zoom-out", "choose-window"]) byId(id, HTMLButtonElement).disabled = state.window === "";
  });
  new ResizeObserver(repaint).observe(viewport);
  for (const type of ["scroll", "focus", "blur"]) viewport.addEventListener(type, repaint);
  viewport.addEventListener("keydown", keyPressed);
  canvas.addEventListener("wheel", wheelTurned, { passive: false });
  canvas.addEventListener("mousemove", hover);
  canvas.addEventListener("mouseleave", hideTooltip);
  canvas.addEventListener("dblclick", (event) => {
    const found = itemAt(event).span;
    if (found !== undefined) goToSpan(found);
    else if (event.offsetX >= currentAxis().left) zoom(ZOOM_STEP ** 2, currentAxis().time(event.offsetX));
  });
  onDrag(canvas, beginDrag, released);
  byId("zoom-in", HTMLElement).addEventListener("click", () => zoom(ZOOM_STEP));
  byId("zoom-out", HTMLElement).addEventListener("click", () => zoom(1 / ZOOM_STEP));
  byId("choose-window", HTMLElement).addEventListener("click", chooseWindow);
}
