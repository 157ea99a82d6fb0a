// A sortable table that shows its first rows, and more on request.
import { element, numberCell, span } from "./dom.js";
import { placeOf, profile } from "./profile.js";
import { state, update, watch } from "./state.js";
import { formatShare, formatValue } from "./units.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} key what it sorts by: numbers fall at first, and text rises
 * @property {(row: Row) => HTMLElement} cell
 * @property {boolean} [text]
 */

/** @typedef {import("./units.js").Unit} Unit */

/** Little more than a panel holds, because laying rows out is most of what a zoom or a new range takes. */
const FIRST_ROWS = 30;

/** @template Row */
export class Table {
  /** @type {Column<Row>[]} */
  #columns = [];
  /** @type {Row[]} */
  #rows = [];
  /** @type {Row[]} in the order shown */
  #sorted = [];
  /** @type {Row | undefined} */
  #current;
  /** @type {(row: Row) => boolean} */
  #leads = () => false;
  #shown = 0;
  #table;
  #options;

  /**
   * @param {HTMLTableElement} table its parent scrolls
   * @param {{key: import("./state.js").Key, usual: string}} options where its order is kept, and the column that it
   *   sorts by at first
   */
  constructor(table, options) {
    this.#table = table;
    this.#options = options;
    table.addEventListener("focusin", (event) => this.#moveTabStop(event.target));
    table.addEventListener("keydown", (event) => this.#keyPressed(event));
    // Sticky cells are slow to paint, so the names become so only when it matters.
    const list = table.parentElement;
    list?.addEventListener("scroll", () => list.classList.toggle("sideways", list.scrollLeft > 0));
    watch([options.key], () => this.#columns.length > 0 && this.show(this.#columns, this.#rows, this.#leads));
  }

  /** From its first row. @param {Column<Row>[]} columns @param {Row[]} rows
   * @param {(row: Row) => boolean} leads whether a row comes first in any order */
  show(columns, rows, leads = () => false) {
    this.#leads = leads;
    this.#columns = columns;
    this.#rows = rows;
    this.#shown = FIRST_ROWS;
    const { column, rising } = this.#order();
    const keyed = rows.map((row) => ({ row, key: column.key(row), lead: Number(leads(row)) }));
    keyed.sort((a, b) => b.lead - a.lead || (a.key === b.key ? 0 : a.key < b.key === rising ? -1 : 1));
    this.#sorted = keyed.map(({ row }) => row);
    this.#render();
    // Scrolling lays the page out, so it waits until the other tables have changed too.
    queueMicrotask(() => this.#table.parentElement?.scrollTo({ top: 0 }));
  }

  /** @returns {Row | undefined} */
  first() {
    return this.#sorted[0];
  }

  /** Marks a row. One that is behind "Show more" is put after those shown. @param {Row | undefined} current */
  mark(current) {
    this.#current = current;
    const body = this.#table.tBodies[0];
    const index = current === undefined ? -1 : this.#sorted.indexOf(current);
    body.rows[this.#shown]?.remove();
    if (index >= this.#shown) body.append(this.#row(this.#sorted[index]));
    [...body.rows].forEach((row, i) => (row.ariaCurrent = i === Math.min(index, this.#shown) ? "true" : null));
  }

  /** A "-" before the title reverses a column's usual direction. */
  #order() {
    const chosen = state[this.#options.key];
    const titled = (/** @type {string} */ wanted) => this.#columns.find(({ title }) => title === wanted);
    const found = titled(chosen.replace(/^-/, ""));
    const column = found ?? titled(this.#options.usual) ?? this.#columns[0];
    const reversed = Boolean(found) && chosen.startsWith("-");
    return { column, reversed, rising: Boolean(column.text) !== reversed };
  }

  /** @param {Row} row */
  #row(row) {
    return element("tr", {}, this.#columns.map(({ cell }) => cell(row)));
  }

  #render() {
    const { column, rising } = this.#order();
    const headers = this.#columns.map((each) => this.#header(each));
    headers[this.#columns.indexOf(column)].ariaSort = rising ? "ascending" : "descending";
    const rows = this.#sorted.slice(0, this.#shown).map((row) => this.#row(row));
    // One stop for the Tab key; the arrows reach the other rows.
    rows.slice(1).forEach((row) => row.querySelector("button")?.setAttribute("tabindex", "-1"));
    const head = element("thead", {}, [element("tr", {}, headers)]);
    this.#table.replaceChildren(head, element("tbody", {}, rows), this.#footer());
    this.mark(this.#current);
  }

  /** @param {Column<Row>} column */
  #header(column) {
    const onclick = () => {
      const order = this.#order();
      update({ [this.#options.key]: (order.column === column && !order.reversed ? "-" : "") + column.title });
      this.#table.tHead?.querySelectorAll("button")[this.#columns.indexOf(column)].focus();
    };
    const button = element("button", { onclick }, [column.title]);
    return element("th", { scope: "col", className: column.text ? "" : "number" }, [button]);
  }

  #footer() {
    const left = this.#rows.length - this.#shown;
    if (left <= 0 && this.#rows.length > 0) return "";
    const onclick = () => {
      const first = this.#shown;
      this.#shown *= 2;
      this.#render();
      this.#table.tBodies[0].rows[first].querySelector("button")?.focus();
    };
    const more = element("button", { onclick, className: "link" }, [`Show more (${formatValue(left, "count")} left)`]);
    const cell = element("td", { colSpan: this.#columns.length }, [left > 0 ? more : span("muted", "None")]);
    return element("tfoot", {}, [element("tr", {}, [cell])]);
  }

  /** So that the Tab key comes back to the row that it left. @param {EventTarget | null} focused */
  #moveTabStop(focused) {
    if (!(focused instanceof HTMLElement) || !focused.closest("tbody")) return;
    this.#table.querySelector("tbody button:not([tabindex])")?.setAttribute("tabindex", "-1");
    focused.removeAttribute("tabindex");
  }

  /** @param {KeyboardEvent} event */
  #keyPressed(event) {
    const row = event.target instanceof Element ? event.target.closest("tbody tr") : null;
    if (!row || (event.key !== "ArrowDown" && event.key !== "ArrowUp")) return;
    (event.key === "ArrowDown" ? row.nextElementSibling : row.previousElementSibling)?.querySelector("button")?.focus();
    event.preventDefault();
  }
}

/** The cell that names a row, and chooses it.
 * @param {string} name @param {string} remark @param {string} title @param {() => void} onclick */
export function nameCell(name, remark, title, onclick) {
  const button = element("button", { title, onclick }, [element("code", {}, [name]), " ", span("muted", remark)]);
  return element("th", { scope: "row", className: "name" }, [button]);
}

/** @param {(func: number) => void} onSelect @returns {Column<number>} */
export function functionColumn(onSelect, title = "Function") {
  const cell = (/** @type {number} */ index) => {
    const func = profile.functions[index];
    return nameCell(func.name, placeOf(func), func.fullName ?? func.name, () => onSelect(index));
  };
  return { title, text: true, key: (index) => profile.functions[index].name.toLowerCase(), cell };
}

/** @template Row @param {string} title @param {(row: Row) => string} key @returns {Column<Row>} */
export function textColumn(title, key) {
  const cell = (/** @type {Row} */ row) => element("td", { className: "text", title: key(row) }, [key(row)]);
  return { title, text: true, key, cell };
}

/** @template Row @param {string} title @param {(row: Row) => number} key @param {Unit} unit @returns {Column<Row>} */
export function valueColumn(title, key, unit) {
  return { title, key, cell: (row) => numberCell([key(row) ? formatValue(key(row), unit) : span("muted", "–")]) };
}

/**
 * A value with its share of `whole`.
 * @template Row @param {string} title @param {(row: Row) => number} key @param {Unit} unit @param {number} whole
 * @returns {Column<Row>}
 */
export function shareColumn(title, key, unit, whole) {
  const cell = (/** @type {Row} */ row) => {
    const value = key(row);
    if (value === 0) return numberCell([span("muted", "–")]);
    return numberCell([formatValue(value, unit), " ", span("share", formatShare(value, whole))], value / whole);
  };
  return { title, key, cell };
}

/**
 * @template Row @param {(row: Row) => import("./profile.js").Percentiles | undefined} percentiles
 * @returns {Column<Row>[]}
 */
export function percentileColumns(percentiles) {
  const titles = /** @type {const} */ ([["Median", "median"], ["95th", "p95"], ["99th", "p99"], ["Longest", "max"]]);
  return titles.map(([title, field]) => valueColumn(title, (row) => percentiles(row)?.[field] ?? 0, "nanoseconds"));
}

/** They come from one histogram for each name, which no filter can divide.
 * @param {string} what @param {string} clock */
export function percentilesNote(what, clock) {
  return `Percentiles are in ${clock} time, and cover all ${what} of the whole run, whatever is chosen above.`;
}
