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
  // A bar is slow to paint, even one too short to see.
  const hasBar = share >= 0.005;
  const cell = element("td", { className: `number ${tone} ${hasBar ? "bar" : ""}` }, children);
  if (hasBar) cell.style.backgroundSize = `${100 * Math.min(share, 1)}% 2px`;
  return cell;
}

/** Draws on a canvas in the style sheet's colours, which follow light and dark. */
export class Brush {
  /** @type {Map<string, string>} */
  #colors = new Map();
  #style;

  /** Clears the canvas, and gives it this size in the screen's own pixels.
   * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
  constructor(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.height = `${height}px`;
    this.#style = getComputedStyle(canvas);
    this.height = height;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `${this.#style.fontSize} ${this.#style.fontFamily}`;
    this.pen.textBaseline = "middle";
    this.letterWidth = this.pen.measureText("m").width;
  }

  /** @param {string} color */
  #valueOf(color) {
    if (!this.#colors.has(color)) this.#colors.set(color, this.#style.getPropertyValue(`--${color}`));
    return this.#colors.get(color) ?? "";
  }

  /** For filling. @param {string} color */
  dip(color, opacity = 1) {
    this.pen.fillStyle = this.#valueOf(color);
    this.pen.globalAlpha = opacity;
    return this.pen;
  }

  /** For lines. @param {string} color */
  ink(color, opacity = 1) {
    this.pen.strokeStyle = this.#valueOf(color);
    this.pen.globalAlpha = opacity;
    return this.pen;
  }
}

/** One action changes several things, and they are painted together. @param {() => void} paint */
export function batched(paint) {
  let isStale = false;
  const refresh = () => {
    isStale = false;
    paint();
  };
  const request = () => {
    if (!isStale) queueMicrotask(refresh);
    isStale = true;
  };
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", request);
  return request;
}

const tooltip = byId("tooltip", HTMLElement);

export function hideTooltip() {
  tooltip.hidden = true;
}

/** Beside the pointer; hidden if there is nothing to say. @param {MouseEvent} event @param {Content[]} content */
export function showTooltip({ clientX, clientY }, content) {
  tooltip.hidden = content.length === 0;
  tooltip.replaceChildren(...content);
  const left = Math.min(clientX + 12, document.documentElement.clientWidth - tooltip.offsetWidth - 8);
  const top = Math.min(clientY + 18, innerHeight - tooltip.offsetHeight - 8);
  tooltip.style.translate = `${left}px ${top}px`;
}

/** @param {KeyboardEvent} event */
export function hasModifier({ altKey, ctrlKey, metaKey }) {
  return altKey || ctrlKey || metaKey;
}
