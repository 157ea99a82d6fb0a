// Builds markup. Strings always become text nodes, so no name in a profile can be taken for a tag.

/** @typedef {Node | string} Content */

/** @template {HTMLElement} T @param {string} id @param {new () => T} type */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new TypeError(`The page has no ${type.name} called ${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {Content[]} children
 */
export function element(tag, properties, children = []) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) made.append(child);
  return made;
}

/** @param {string} className @param {string} text */
export function span(className, text) {
  return element("span", { className }, [text]);
}

/** A table cell over a bar, which fills `share` of it. @param {Content[]} children @param {number} share */
export function numberCell(children, share = 0, tone = "") {
  const cell = element("td", { className: `number ${tone}` }, children);
  cell.style.setProperty("--share", `${100 * Math.min(share || 0, 1)}%`);
  return cell;
}
