// The table of functions or the chosen one's source, beside the panel for that function.

import { amountCell, changeCell, growthCell, plainCell } from "page/cells.js";
import { drawDetails, nameCell } from "page/details.js";
import { choosable, element, fillTable, find, focusInView, part } from "page/dom.js";
import { formatCount, formatShare } from "page/format.js";
import { drawSource, firstWithSource } from "page/source.js";
import { changeOf, importanceOf } from "page/statistics.js";

/** @import {View} from "page/address.js" */
/** @import {Palette} from "page/colours.js" */
/** @import {Profile} from "page/data.js" */
/** @import {Figures} from "page/figures.js" */
/** @import {Weights} from "page/weights.js" */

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
  const change = (func) => changeOf(profile, metric, weights.at(func));
  if (profile.compares) {
    return [
      {
        title,
        key: (func) => importanceOf(profile, weights.at(func)),
        cell: (func) => changeCell(change(func), metric.unit),
      },
      { title: "", isSpare, cell: (func) => growthCell(change(func)) },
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
      cell: (func) => (isSpare ? plainCell : amountCell)(metric, weights.value[func]),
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
    cell: (func) => plainCell(metric, key(func)),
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
          amountColumn("Before", (func) => changeOf(profile, metric, total.at(func)).before),
          amountColumn("After", (func) => changeOf(profile, metric, total.at(func)).after),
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
  /** The function of the panel. It has a row, whatever the search and the limit leave out. */
  #chosen = 0;

  /**
   * @param {Palette} palette
   * @param {(change: Partial<View>, gesture?: string) => void} go
   */
  constructor(palette, go) {
    this.palette = palette;
    this.go = go;
    // Not at each repeat of a held key, since browsers limit how often the address may change.
    this.table.onkeyup = ({ key, target }) => {
      const func = target instanceof HTMLElement && Number(target.dataset.func);
      if (func && ["ArrowUp", "ArrowDown"].includes(key)) go({ func }, "row");
    };
  }

  /**
   * @param {Figures} figures
   * @param {View} view
   * @param {Uint8Array | null} matches
   */
  draw(figures, { sort, func, pane }, matches) {
    const inputs = [figures, sort, matches, this.palette.ofLibrary(0)];
    const isNew = inputs.some((input, place) => input !== this.#inputs[place]);
    const previous = this.#chosen;
    this.#inputs = inputs;
    this.#chosen = figures.byFunction.total.value[func] ? func : 0;
    if (isNew) this.limit = ROWS_AT_ONCE;
    if (isNew || !this.#chosenRow) this.#drawRows(figures, sort, matches);
    if (pane === "source" && this.#chosen && this.#chosen !== func) {
      this.#chosen = firstWithSource(figures.profile, this.#sorted);
    }
    this.#markChosen();

    part("functions-scroller").hidden = pane !== "functions";
    part("source").hidden = pane !== "source";
    part("details").classList.toggle("asked", func > 0 && pane === "functions");
    drawDetails(figures, this.palette, this.#chosen, this.go);
    if (pane === "source") drawSource(figures, this.#chosen);
    else if (func && func !== previous) this.#chosenRow?.scrollIntoView({ block: "nearest" });
  }

  get #chosenRow() {
    return this.table.querySelector(`tr[data-func="${this.#chosen}"]`);
  }

  #markChosen() {
    const chosen = this.#chosenRow;
    for (const row of this.table.rows) row.ariaCurrent = String(row === chosen);
  }

  focus() {
    const target = part("source").hidden ? this.#chosenRow : part("source");
    if (target instanceof HTMLElement) focusInView(target);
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
    this.#chosen ||= this.#sorted[0] ?? 0;

    const shown = this.#sorted.slice(0, this.limit);
    if (this.#chosen && !shown.includes(this.#chosen)) shown.push(this.#chosen);
    const rows = shown.map((func) => {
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
          this.#markChosen();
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
