// A sortable table that shows its first rows, and more on request.
import { element, numberCell, span } from "./dom.js";
import { placeOf, profile } from "./profile.js";
import { formatChange, formatShare, formatValue } from "./units.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} key what it sorts by: numbers fall at first, and text rises
 * @property {(row: Row) => HTMLElement} cell
 * @property {boolean} [text]
 */

/** @typedef {import("./units.js").Unit} Unit */

/** @template Row */
export class Table {
  /** @type {Column<Row>[]} */
  #columns = [];
  /** @type {Row[]} */
  #rows = [];
  #shown = 0;
  #reversed = false;
  #firstRows;
  #usualOrder;
  #sortedBy;
  #table;

  /** @param {HTMLTableElement} table @param {string} sortedBy a column's title
   * @param {number} firstRows how many it shows unasked */
  constructor(table, sortedBy, firstRows = 100) {
    this.#firstRows = firstRows;
    this.#table = table;
    this.#usualOrder = this.#sortedBy = sortedBy;
    table.addEventListener("focusin", (event) => this.#moveTabStop(event.target));
    table.addEventListener("keydown", (event) => this.#keyPressed(event));
  }

  /** @param {Column<Row>[]} columns @param {Row[]} rows */
  show(columns, rows) {
    if (!columns.some(({ title }) => title === this.#sortedBy)) {
      this.#sortedBy = this.#usualOrder;
      this.#reversed = false;
    }
    this.#columns = columns;
    this.#rows = rows;
    this.#shown = this.#firstRows;
    this.#render();
  }

  #render() {
    const columns = this.#columns;
    const sorted = columns.find(({ title }) => title === this.#sortedBy) ?? columns[0];
    const rising = Boolean(sorted.text) !== this.#reversed;
    const keyed = this.#rows.map((row) => ({ row, key: sorted.key(row) }));
    keyed.sort((a, b) => (a.key === b.key ? 0 : a.key < b.key === rising ? -1 : 1));

    const headers = columns.map((column) => this.#header(column));
    headers[columns.indexOf(sorted)].ariaSort = rising ? "ascending" : "descending";
    const rows = keyed.slice(0, this.#shown).map(({ row }) => element("tr", {}, columns.map(({ cell }) => cell(row))));
    // One stop for the Tab key; the arrows reach the other rows.
    rows.slice(1).forEach((row) => row.querySelector("button")?.setAttribute("tabindex", "-1"));
    const head = element("thead", {}, [element("tr", {}, headers)]);
    this.#table.replaceChildren(head, element("tbody", {}, rows), this.#footer());
  }

  /** @param {Column<Row>} column */
  #header(column) {
    const onclick = () => {
      this.#reversed = column.title === this.#sortedBy && !this.#reversed;
      this.#sortedBy = column.title;
      this.#render();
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

/** @param {(func: number) => void} onSelect @returns {Column<number>} */
export function functionColumn(onSelect, title = "Function") {
  const cell = (/** @type {number} */ index) => {
    const func = profile.functions[index];
    const properties = { title: func.fullName ?? func.name, value: String(index), onclick: () => onSelect(index) };
    const button = element("button", properties, [element("code", {}, [func.name]), " ", span("muted", placeOf(func))]);
    return element("th", { scope: "row", className: "name" }, [button]);
  };
  return { title, text: true, key: (index) => profile.functions[index].name.toLowerCase(), cell };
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
 * Sorts by the size of the change, whichever its sign.
 * @template Row @param {string} title @param {(row: Row) => number} change @param {Unit} unit @param {number} whole
 * @returns {Column<Row>}
 */
export function changeColumn(title, change, unit, whole) {
  const cell = (/** @type {Row} */ row) => {
    const value = change(row);
    return numberCell([formatChange(value, unit)], Math.abs(value) / whole, value > 0 ? "more" : value ? "less" : "");
  };
  return { title, key: (row) => Math.abs(change(row)), cell };
}

/**
 * @template Row @param {(row: Row) => import("./profile.js").Percentiles | undefined} percentiles
 * @returns {Column<Row>[]}
 */
export function percentileColumns(percentiles) {
  const titles = /** @type {const} */ ([["Median", "median"], ["95th", "p95"], ["99th", "p99"], ["Longest", "max"]]);
  return titles.map(([title, field]) => valueColumn(title, (row) => percentiles(row)?.[field] ?? 0, "nanoseconds"));
}
