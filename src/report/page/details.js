// The panel for one function: its callers, its callees and its lines.

import { changeCell, plainCell } from "page/cells.js";
import { choosable, element, fillFoldedTable, meterCell, part, swatch } from "page/dom.js";
import { formatWeight } from "page/format.js";
import { sumCalls } from "page/model.js";
import { changeOf, importanceOf } from "page/statistics.js";

/** @import {View} from "page/address.js" */
/** @import {Palette} from "page/colours.js" */
/** @import {Profile} from "page/data.js" */
/** @import {Figures} from "page/figures.js" */
/** @import {Weights} from "page/weights.js" */

const ROWS_AT_FIRST = 10;
const LONGEST_NAME = 300;

/**
 * A name wraps, at its scopes where it can.
 * @param {Profile} profile
 * @param {Palette} palette
 * @param {number} func
 */
export function nameCell({ functions }, palette, func) {
  const [short, full, library] = functions[func];
  const name = short.length > LONGEST_NAME ? `${short.slice(0, LONGEST_NAME)}…` : short;
  const pieces = name.split(/(?<=::)/).flatMap((piece) => [piece, element("wbr")]);
  const cell = element("td", "name", swatch(palette.ofLibrary(library)), ...pieces);
  return Object.assign(cell, { title: full || short });
}

/**
 * @template T
 * @param {string} title
 * @param {T[]} items
 * @param {(item: T) => HTMLTableRowElement} drawRow
 */
function listTable(title, items, drawRow) {
  const heading = element("th", "text", `${title}: ${items.length || "none"}`);
  heading.colSpan = 3;
  const table = element("table", title.toLowerCase());
  return fillFoldedTable(table, [heading], items.map(drawRow), ROWS_AT_FIRST);
}

/**
 * @param {Figures} figures
 * @param {Palette} palette
 * @param {number} func 0 for none
 * @param {(change: Partial<View>) => void} go
 */
export function drawDetails(figures, palette, func, go) {
  const panel = part("details");
  if (!func) return panel.replaceChildren();

  const { profile, metric, lines, byFunction } = figures;
  const [short, full, library] = profile.functions[func];
  const { callers, callees } = sumCalls(profile, figures.byNode, func);
  /** @param {number} amount */
  const meter = (amount) => meterCell([amount / byFunction.total.value[func], "var(--accent)"]);
  /** @param {Weights} weights */
  const format = (weights) => formatWeight(profile, metric, weights.at(func), figures.total);
  /** @type {(title: string, weights: Weights) => HTMLElement} */
  const functionList = (title, weights) => {
    const { value } = weights;
    /** @param {number} each */
    const rank = (each) => importanceOf(profile, weights.at(each));
    const all = [...value.keys()].filter((each) => value[each]).sort((a, b) => rank(b) - rank(a));
    return listTable(title, all, (each) => {
      const amount = profile.compares
        ? changeCell(changeOf(profile, metric, weights.at(each)), metric.unit)
        : plainCell(metric, value[each]);
      const row = element("tr", "", nameCell(profile, palette, each), amount, meter(value[each]));
      return choosable(row, () => go({ func: each }));
    });
  };
  const ownLines = profile.compares ? [] : lines.ownLines(func);
  const lineList = listTable("Lines", ownLines, ({ place, amount }) =>
    choosable(
      element("tr", "", element("td", "name", place), plainCell(metric, amount), meter(amount)),
      () => go({ pane: "source", func }),
    ),
  );
  const close = Object.assign(element("button", "close", "Close"), {
    onclick: () => go({ func: 0 }),
  });

  const hadFocus = panel.contains(document.activeElement);
  panel.replaceChildren(
    close,
    element("h3", "", short),
    element("p", "faint", element("code", "", full)),
    element("p", "faint", `${lines.placeOfFunction(func)} ${profile.libraries[library].name}`),
    element("p", "", `Self ${format(byFunction.self)}, total ${format(byFunction.total)}`),
    functionList("Callers", callers),
    functionList("Callees", callees),
    ownLines.length ? lineList : "",
  );
  panel.scrollTop = 0;
  const first = panel.querySelector("tr[tabindex]");
  if (hadFocus && first instanceof HTMLElement) first.focus();
}
