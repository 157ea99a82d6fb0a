// The words around the figures: what was measured, the notes, the legend, and whose source the page holds.
import { byId, element, span } from "./dom.js";
import { comparisonNotes } from "./noise.js";
import { baseName, hasLibraries, isDiff, profile, program } from "./profile.js";

const SIDES = isDiff ? ["Old", "New"] : [""];

/** @param {import("./profile.js").Heading} heading @param {number} side */
function factList({ facts }, side) {
  const items = facts.map(([name, text]) => element("div", {}, [element("dt", {}, [name]), element("dd", {}, [text])]));
  const list = element("dl", {}, items);
  return element("div", { className: "side" }, isDiff ? [element("strong", {}, [SIDES[side]]), list] : [list]);
}

function showEmbedded() {
  const details = byId("embedded", HTMLDetailsElement);
  const { length } = profile.sources;
  details.hidden = length === 0;
  details.append(
    element("summary", {}, [`This page holds source code from ${length} ${length === 1 ? "file" : "files"}`]),
    element("ul", {}, profile.sources.map(({ file }) => element("li", {}, [file]))),
  );
}

export function showHeading() {
  const { headings } = profile;
  const names = new Set(headings.map((heading) => baseName(heading.program)).filter(Boolean));
  const name = [...names].join(" → ");
  const kind = isDiff ? "Difference" : "Profile";
  document.title = name ? `${name} · ${kind}` : kind;
  byId("program", HTMLElement).replaceChildren(name || kind, " ", span("muted", name && kind.toLowerCase()));
  byId("facts", HTMLElement).append(...headings.map(factList));
  const list = byId("notes", HTMLElement);
  list.append(...comparisonNotes());
  headings.forEach(({ notes }, side) => {
    for (const note of notes) list.append(element("li", {}, [isDiff ? `${SIDES[side]}: ${note}` : note]));
  });
  showEmbedded();
}

/** @param {import("./costs.js").View} view */
export function showLegend({ aside, queued }) {
  const entries = [];
  if (isDiff) entries.push(["more", "more than before"], ["box", "no clear change"], ["less", "less"]);
  const own = program && profile.processes.length < 2 ? program : "programs";
  if (!isDiff && hasLibraries) entries.push(["own-to", own], ["library-to", "libraries"]);
  if (!isDiff && aside) entries.push(["waiting", "waiting"]);
  if (queued) entries.push(["queued", "queued for a CPU"]);
  byId("legend", HTMLElement).replaceChildren(...swatches(entries));
}

/** @param {string[][]} entries each a colour of the style sheet, and its meaning */
export function swatches(entries) {
  return entries.map(([color, meaning]) => {
    const swatch = span("", meaning);
    swatch.style.setProperty("--swatch", `var(--${color})`);
    return swatch;
  });
}
