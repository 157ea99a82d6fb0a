// The timeline's panel: its parts, its legend, and what was thinned.
import { formatMoment } from "./axis.js";
import { STATES } from "./curves.js";
import { byId, element } from "./dom.js";
import { events, eventsOfKind, gaps, hasSamples, lanes, thinnings, timeline } from "./events.js";
import { swatches } from "./heading.js";
import { showLanes } from "./lanes.js";
import { showOverview } from "./overview.js";
import { KIND, profile } from "./profile.js";
import { formatValue } from "./units.js";

/** @param {import("./events.js").Resolutions} resolutions */
function describeLosses({ samples, readings, lockWaits, spans }) {
  const ns = (/** @type {number} */ time) => formatValue(time, "nanoseconds");
  return [
    samples > 0 && `samples were merged to one in ${ns(samples)} for each thread and state`,
    spans > 0 && `spans under ${ns(spans)} were left out`,
    lockWaits > 0 && `lock waits under ${ns(lockWaits)} were left out`,
    readings > 0 && `curves keep their lowest, highest and last point in each ${ns(readings)}`,
  ].filter(Boolean).join("; ");
}

/** @param {typeof thinnings[number]} thinning */
function describeThinning({ to, resolutions }) {
  const [outside, during] = resolutions.map(describeLosses);
  const [recorded, count] = [timeline.recorded, timeline.count].map((each) => formatValue(each, "count"));
  const cause = to === Infinity
    ? `To fit the page, ${recorded} events were thinned to ${count}`
    : `The merge thinned the events up to ${formatMoment(to, timeline.length / 100)}`;
  const slow = timeline.slow.length > 0 ? ` During the slow blocks, ${during || "everything was kept"}.` : "";
  return element("div", {}, [`${cause}${outside && `: ${outside}`}.${slow}`]);
}

function legend() {
  const has = (/** @type {number} */ kind) => eventsOfKind[kind].length > 0;
  const states = STATES.filter((state) => hasSamples && profile.contexts.some((context) => context.state === state));
  const entries = states.map((state) => [`${state}-strip`, state]);
  if (has(KIND.lockWait)) entries.push(["lock", "lock wait"]);
  if (has(KIND.zone) || has(KIND.label) || has(KIND.pass)) entries.push(["block-to", "zones, labels, passes"]);
  if (has(KIND.call)) entries.push(["own-to", "calls"]);
  if (timeline.slow.length > 0) entries.push(["slow-span", "slow"]);
  if (gaps.length > 0) entries.push(["hatching", "not kept"]);
  return swatches(entries);
}

export function showTimeline() {
  if (events.count === 0) return;
  byId("timeline", HTMLElement).hidden = false;
  byId("thinned", HTMLElement).append(...thinnings.map(describeThinning));
  byId("lanes-legend", HTMLElement).append(...legend());
  showOverview();
  if (lanes.all.length === 0 && profile.processes.length < 2) return;
  for (const id of ["lanes", "lanes-bar", "lane-keys"]) byId(id, HTMLElement).hidden = false;
  showLanes();
}
