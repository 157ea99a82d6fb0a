// The tabs of the lists that lead to a part of the profile: slow blocks, locks, processes, labels and zones.
import { showBlocks } from "./blocks.js";
import { byId, element, span } from "./dom.js";
import { showLocks } from "./locks.js";
import { showProcesses } from "./processes.js";
import { showSlowBlocks } from "./slow.js";
import { state, update, watch } from "./state.js";
import { formatValue } from "./units.js";

/** @param {(func: number) => void} onSelect */
export function showLists(onSelect) {
  const lists = [showSlowBlocks(onSelect), showProcesses(), showLocks(), showBlocks()].flatMap((list) => list ?? []);
  const shown = () => (state.list === "none" ? "" : (lists.find(({ name }) => name === state.list) ?? lists[0])?.name);
  // A second click puts the list away.
  const choose = (/** @type {string} */ name) => update({ list: name === shown() ? "none" : name });
  const tabs = lists.map(({ name, title, count }) =>
    element("button", { value: name, onclick: () => choose(name) }, [
      title, " ", span("muted", formatValue(count, "count")),
    ]),
  );
  byId("lists", HTMLElement).hidden = lists.length === 0;
  byId("list-tabs", HTMLElement).append(...tabs);
  watch(["list"], () => {
    for (const tab of tabs) {
      tab.ariaPressed = String(tab.value === shown());
      byId(`${tab.value}-list`, HTMLElement).hidden = tab.value !== shown();
    }
  });
}
