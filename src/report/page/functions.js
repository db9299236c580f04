// The table of functions.

import { amountCell, changeCell, growthCell } from "page/cells.js";
import { drawDetails, nameCell } from "page/details.js";
import { choosable, element, fillTable, find, focusInView, part } from "page/dom.js";
import { formatCount, formatShare } from "page/format.js";
import { changeOf, weightAt } from "page/model.js";

/** @import {View} from "page/address.js" */
/** @import {Palette} from "page/colours.js" */
/** @import {Profile} from "page/data.js" */
/** @import {Figures} from "page/figures.js" */
/** @import {Weights} from "page/model.js" */

/**
 * @typedef {object} Column
 * @property {string} title in lower case, it names the column in the address
 * @property {boolean} [isText]
 * @property {boolean} [isSpare] left out of a narrow window
 * @property {(func: number) => number | string} [key] what it sorts by
 * @property {(func: number) => HTMLElement} cell
 */

const ROWS_AT_ONCE = 200;

/**
 * An amount and its share, or in a comparison a change and its percentage.
 * @param {Figures} figures
 * @param {string} title
 * @param {Weights} weights
 * @returns {Column[]}
 */
function weightColumns({ profile, metric, total }, title, weights) {
  const isSpare = title !== "Self";
  /** @param {number} func */
  const weight = (func) => weightAt(weights, func);
  if (profile.compares) {
    return [
      {
        title,
        key: (func) => Math.abs(changeOf(weight(func))),
        cell: (func) => changeCell(metric, weight(func)),
      },
      { title: "", isSpare, cell: (func) => growthCell(weight(func)) },
    ];
  }

  /** @param {number} func */
  const shareCell = (func) => {
    const cell = element("td", "share faint", formatShare(weights.value[func], total));
    cell.style.setProperty("--share", cell.textContent);
    return cell;
  };
  return [
    {
      title,
      key: (func) => weights.value[func],
      cell: (func) => amountCell(metric, weights.value[func]),
    },
    { title: "", isSpare, cell: shareCell },
  ];
}

/**
 * @param {Figures} figures
 * @param {Palette} palette
 * @returns {Column[]}
 */
function columnsOf(figures, palette) {
  const { profile, metric, lines } = figures;
  const { self, total } = figures.byFunction;
  /** @type {(title: string, key: (func: number) => string) => Column} */
  const textColumn = (title, key) => ({
    title,
    isText: true,
    isSpare: true,
    key,
    cell: (func) => Object.assign(element("td", "text faint", key(func)), { title: key(func) }),
  });
  /** @type {(title: string, key: (func: number) => number) => Column} */
  const amountColumn = (title, key) => ({
    title,
    isSpare: true,
    key,
    cell: (func) => amountCell(metric, key(func)),
  });
  return [
    {
      title: "Function",
      isText: true,
      key: (func) => profile.functions[func][0],
      cell: (func) => nameCell(profile, palette, func),
    },
    ...weightColumns(figures, "Self", self),
    ...weightColumns(figures, "Total", total),
    ...(profile.compares
      ? [
          amountColumn("Before", (func) => total.before[func]),
          amountColumn("After", (func) => total.value[func] - total.before[func]),
        ]
      : [textColumn("Source", (func) => lines.placeOfFunction(func))]),
    textColumn("Module", (func) => profile.libraries[profile.functions[func][2]].name),
  ];
}

export class FunctionTable {
  table = find("functions", HTMLTableElement);
  limit = ROWS_AT_ONCE;
  /** What the rows were drawn from. @type {unknown[]} */
  #inputs = [];
  /** @type {number[]} */
  #sorted = [];

  /**
   * @param {Palette} palette
   * @param {(change: Partial<View>) => void} go
   */
  constructor(palette, go) {
    this.palette = palette;
    this.go = go;
  }

  /**
   * @param {Figures} figures
   * @param {View} view
   * @param {Uint8Array | null} matches
   */
  draw(figures, { sort, func }, matches) {
    const inputs = [figures, sort, matches, this.palette.ofLibrary(0)];
    if (inputs.some((input, place) => input !== this.#inputs[place])) {
      this.#inputs = inputs;
      this.limit = ROWS_AT_ONCE;
      this.#drawRows(figures, sort, matches);
    }

    const chosen = figures.byFunction.total.value[func] ? func : (this.#sorted[0] ?? 0);
    for (const row of this.table.rows) {
      row.ariaCurrent = String(row.dataset.func === String(chosen));
    }
    part("details").classList.toggle("asked", func > 0);
    drawDetails(figures, this.palette, chosen, (next) => this.go({ func: next }));
  }

  /** Puts the focus on the chosen row, or the first. */
  focus() {
    const row = this.table.querySelector("tr[aria-current=true]") ?? this.table.rows[1];
    if (row instanceof HTMLElement) focusInView(row);
  }

  /**
   * @param {Figures} figures
   * @param {string} sort
   * @param {Uint8Array | null} matches
   */
  #drawRows(figures, sort, matches) {
    const columns = columnsOf(figures, this.palette);
    const isReversed = sort.startsWith("-");
    const sorter =
      columns.find(({ title }) => title && title.toLowerCase() === sort.replace("-", "")) ??
      columns[1];
    this.#sorted = sortFunctions(figures, sorter, isReversed, matches);

    const rows = this.#sorted.slice(0, this.limit).map((func) => {
      const row = element("tr", "", ...columns.map((each) => spare(each, each.cell(func))));
      row.dataset.func = String(func);
      return choosable(row, () => this.go({ func }));
    });
    const hidden = this.#sorted.length - this.limit;
    if (hidden > 0) {
      const text = `Show more of the other ${formatCount(hidden, "function")}`;
      const more = Object.assign(element("td", "text faint", text), { colSpan: columns.length });
      rows.push(
        choosable(element("tr", "", more), () => {
          this.limit += ROWS_AT_ONCE;
          this.#drawRows(figures, sort, matches);
          focusInView(this.table.tBodies[0].rows[this.limit - ROWS_AT_ONCE]);
        }),
      );
    }
    const titles = columns.map((each) => spare(each, this.#title(each, sorter, isReversed)));
    fillTable(this.table, titles, rows);
  }

  /**
   * @param {Column} column
   * @param {Column} sorter
   * @param {boolean} isReversed
   */
  #title(column, sorter, isReversed) {
    const { title, isText = false, key } = column;
    if (!key) return element("th");
    const button = element("button", "", title);
    const cell = element("th", isText ? "text" : "", button);
    if (column === sorter) cell.ariaSort = isText === isReversed ? "descending" : "ascending";
    button.onclick = () =>
      this.go({ sort: (column === sorter && !isReversed ? "-" : "") + title.toLowerCase() });
    return cell;
  }
}

/**
 * @param {Column} column
 * @param {HTMLElement} cell
 */
function spare({ isSpare = false }, cell) {
  cell.classList.toggle("spare", isSpare);
  return cell;
}

/**
 * Numbers sort from the largest, and text from A.
 * @param {Figures} figures
 * @param {Column} column
 * @param {boolean} isReversed
 * @param {Uint8Array | null} matches
 */
function sortFunctions(figures, { key = () => 0, isText }, isReversed, matches) {
  const { value } = figures.byFunction.total;
  const direction = (isText ? 1 : -1) * (isReversed ? -1 : 1);
  return [...value.keys()]
    .filter((func) => value[func] && (!matches || matches[func]))
    .map((func) => ({ func, key: key(func) }))
    .sort(
      (a, b) =>
        direction * (Number(a.key > b.key) - Number(a.key < b.key)) ||
        value[b.func] - value[a.func],
    )
    .map(({ func }) => func);
}
