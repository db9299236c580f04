// The table of functions, and beside it the callers and callees of one.

import { choosable, element, fillTable, find, meterCell, part, swatch } from "page/dom.js";
import { formatChange, formatCount, formatMetric, formatShare, formatWeight } from "page/format.js";
import { changeOf, sumCalls, sumFunctions, weightAt } from "page/model.js";

/** @import {Palette} from "page/colours.js" */
/** @import {Metric, Profile} from "page/data.js" */
/** @import {Sums, Weights} from "page/model.js" */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} style
 * @property {(func: number) => number | string} [key] what it sorts by
 * @property {(func: number) => HTMLElement} cell
 */

const ROWS_AT_ONCE = 200;
const CALLS_SHOWN = 30;

export class FunctionTable {
  sortedBy = 0;
  isReversed = false;
  limit = ROWS_AT_ONCE;
  chosen = 0;

  /**
   * @param {Profile} profile
   * @param {Palette} palette
   * @param {Metric} metric
   * @param {Sums} sums by node
   */
  constructor(profile, palette, metric, sums) {
    this.profile = profile;
    this.palette = palette;
    this.metric = metric;
    this.sums = sums;
    /** @type {Sums | null} */
    this.cache = null;
    /** @type {Uint8Array | null} */
    this.matches = null;
  }

  /**
   * @param {Metric} metric
   * @param {Sums} sums by node
   */
  setSums(metric, sums) {
    Object.assign(this, { metric, sums, cache: null, limit: ROWS_AT_ONCE });
  }

  get byFunction() {
    return (this.cache ??= sumFunctions(this.profile, this.sums));
  }

  /**
   * @param {string} title
   * @param {(func: number) => number} amount
   * @returns {Column}
   */
  #amountColumn(title, amount) {
    const cell = (/** @type {number} */ func) =>
      element(
        "td",
        amount(func) ? "" : "faint",
        formatMetric(this.profile, this.metric, amount(func)),
      );
    return { title, style: "", key: amount, cell };
  }

  /**
   * @param {string} title
   * @param {Weights} weights
   * @returns {Column}
   */
  #changeColumn(title, weights) {
    const change = (/** @type {number} */ func) => changeOf(weightAt(weights, func));
    const cell = (/** @type {number} */ func) =>
      element(
        "td",
        ["good", "faint", "bad"][Math.sign(change(func)) + 1],
        formatChange(change(func), this.metric.unit),
      );
    return { title, style: "", key: (func) => Math.abs(change(func)), cell };
  }

  /**
   * @param {string} title
   * @param {Weights} weights
   * @returns {Column[]}
   */
  #weightColumns(title, weights) {
    if (this.profile.compares) return [this.#changeColumn(`${title} change`, weights)];
    const cell = (/** @type {number} */ func) =>
      element("td", "faint", formatShare(weights.value[func], this.sums.total.value[0]));
    return [
      this.#amountColumn(title, (func) => weights.value[func]),
      { title: "", style: "", cell },
    ];
  }

  /** @param {number} func */
  #nameCell(func) {
    const [short, full, library] = this.profile.functions[func];
    const cell = element("td", "text wide", swatch(this.palette.ofLibrary(library)), short);
    return Object.assign(cell, { title: full || short });
  }

  /** @returns {Column[]} */
  #columns() {
    const { functions, libraries, compares } = this.profile;
    const { self, total } = this.byFunction;
    /** @type {(title: string, key: (func: number) => string) => Column} */
    const textColumn = (title, key) => ({
      title,
      style: "text",
      key,
      cell: (func) => Object.assign(element("td", "text faint", key(func)), { title: key(func) }),
    });
    /** @type {Column} */
    const bar = {
      title: "",
      style: "",
      cell: (func) =>
        meterCell(
          [self.value[func] / this.sums.total.value[0], "var(--accent)"],
          [(total.value[func] - self.value[func]) / this.sums.total.value[0], "var(--line)"],
        ),
    };
    return [
      ...this.#weightColumns("Self", self),
      ...this.#weightColumns("Total", total),
      ...(compares
        ? [
            this.#amountColumn("Total before", (func) => total.before[func]),
            this.#amountColumn("Total after", (func) => total.value[func] - total.before[func]),
          ]
        : [bar]),
      { ...textColumn("Function", (func) => functions[func][0]), cell: (f) => this.#nameCell(f) },
      textColumn("Source", (func) => functions[func][3]),
      textColumn("Module", (func) => libraries[functions[func][2]].name),
    ];
  }

  /**
   * Numbers sort from the largest, and text from A.
   * @param {Column} column
   */
  #sortedFunctions({ key = () => 0, style }) {
    const { value } = this.byFunction.total;
    const direction = (style === "text" ? 1 : -1) * (this.isReversed ? -1 : 1);
    return [...value.keys()]
      .filter((func) => value[func] && (!this.matches || this.matches[func]))
      .map((func) => ({ func, key: key(func) }))
      .sort(
        (a, b) =>
          direction * (Number(a.key > b.key) - Number(a.key < b.key)) ||
          value[b.func] - value[a.func],
      )
      .map(({ func }) => func);
  }

  /**
   * @param {Column} column
   * @param {number} place
   */
  #title({ title, style, key }, place) {
    if (!key) return element("th");
    const button = element("button", "", title);
    const cell = element("th", style, button);
    if (place === this.sortedBy) {
      cell.ariaSort = (style === "text") === this.isReversed ? "descending" : "ascending";
    }
    button.onclick = () => {
      this.isReversed = place === this.sortedBy && !this.isReversed;
      this.sortedBy = place;
      this.draw();
      part("functions").querySelectorAll("th")[place].querySelector("button")?.focus();
    };
    return cell;
  }

  draw() {
    const columns = this.#columns();
    const sorted = this.#sortedFunctions(columns[this.sortedBy]);
    const rows = sorted.slice(0, this.limit).map((func) => {
      const row = element("tr", "", ...columns.map(({ cell }) => cell(func)));
      row.dataset.func = String(func);
      return choosable(row, () => this.choose(func));
    });
    if (sorted.length > this.limit) {
      const more = element(
        "td",
        "text faint",
        `Show more of the other ${formatCount(sorted.length - this.limit, "function")}`,
      );
      more.colSpan = columns.length;
      rows.push(
        choosable(element("tr", "", more), () => {
          this.limit += ROWS_AT_ONCE;
          this.draw();
        }),
      );
    }
    fillTable(find("functions", HTMLTableElement), columns.map(this.#title, this), rows);
    this.choose(this.byFunction.total.value[this.chosen] ? this.chosen : (sorted[0] ?? 0));
  }

  /** @param {number} func */
  choose(func) {
    this.chosen = func;
    for (const row of find("functions", HTMLTableElement).rows) {
      row.ariaCurrent = String(row.dataset.func === String(func));
    }
    if (!func) return part("calls").replaceChildren();

    const [short, full, library, place] = this.profile.functions[func];
    const { callers, callees } = sumCalls(this.profile, this.sums, func);
    /** @param {Weights} weights */
    const format = (weights) =>
      formatWeight(this.profile, this.metric, weightAt(weights, func), this.sums.total.value[0]);
    const hadFocus = part("calls").contains(document.activeElement);
    part("calls").replaceChildren(
      element("h3", "", short),
      element("p", "faint", element("code", "", full)),
      element("p", "faint", [place, this.profile.libraries[library].name].join(" ")),
      element(
        "p",
        "",
        `Self ${format(this.byFunction.self)}, total ${format(this.byFunction.total)}`,
      ),
      this.#callTable("Callers", callers),
      this.#callTable("Callees", callees),
    );
    if (hadFocus) part("calls").querySelector("tbody")?.rows[0]?.focus();
  }

  /**
   * @param {string} title
   * @param {Weights} weights by function
   */
  #callTable(title, weights) {
    const { value } = weights;
    const all = [...value.keys()].filter((func) => value[func]).sort((a, b) => value[b] - value[a]);
    const column = this.#weightColumns("", weights)[0];
    const rows = all
      .slice(0, CALLS_SHOWN)
      .map((func) =>
        choosable(
          element(
            "tr",
            "",
            this.#nameCell(func),
            column.cell(func),
            meterCell([value[func] / this.byFunction.total.value[this.chosen], "var(--accent)"]),
          ),
          () => this.choose(func),
        ),
      );
    const count =
      all.length > CALLS_SHOWN ? `${CALLS_SHOWN} of ${all.length}` : all.length || "none";
    const table = element("table", title.toLowerCase());
    const heading = Object.assign(element("th", "text", `${title}: ${count}`), { colSpan: 3 });
    return fillTable(table, [heading], rows);
  }
}
