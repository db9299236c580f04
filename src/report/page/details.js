// The panel for one function: its callers, its callees and its lines.

import { amountCell, changeCell } from "page/cells.js";
import { choosable, element, fillTable, meterCell, part, swatch } from "page/dom.js";
import { formatWeight } from "page/format.js";
import { sumCalls, weightAt } from "page/model.js";

/** @import {Palette} from "page/colours.js" */
/** @import {Profile} from "page/data.js" */
/** @import {Figures} from "page/figures.js" */
/** @import {Weights} from "page/model.js" */

const ROWS_SHOWN = 30;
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
  const count = items.length > ROWS_SHOWN ? `${ROWS_SHOWN} of ${items.length}` : items.length;
  const heading = element("th", "text", `${title}: ${count || "none"}`);
  heading.colSpan = 3;
  const table = element("table", title.toLowerCase());
  return fillTable(table, [heading], items.slice(0, ROWS_SHOWN).map(drawRow));
}

/**
 * @param {Figures} figures
 * @param {Palette} palette
 * @param {number} func 0 for none
 * @param {(func: number) => void} onChoose with 0 to close the panel
 */
export function drawDetails(figures, palette, func, onChoose) {
  const panel = part("details");
  if (!func) return panel.replaceChildren();

  const { profile, metric, lines, byFunction } = figures;
  const [short, full, library] = profile.functions[func];
  const { callers, callees } = sumCalls(profile, figures.byNode, func);
  /** @param {number} amount */
  const meter = (amount) => meterCell([amount / byFunction.total.value[func], "var(--accent)"]);
  /** @param {Weights} weights */
  const format = (weights) => formatWeight(profile, metric, weightAt(weights, func), figures.total);
  /** @type {(title: string, weights: Weights) => HTMLElement} */
  const functionList = (title, weights) => {
    const { value } = weights;
    const all = [...value.keys()].filter((each) => value[each]).sort((a, b) => value[b] - value[a]);
    return listTable(title, all, (each) => {
      const amount = profile.compares
        ? changeCell(metric, weightAt(weights, each))
        : amountCell(metric, value[each]);
      const row = element("tr", "", nameCell(profile, palette, each), amount, meter(value[each]));
      return choosable(row, () => onChoose(each));
    });
  };
  const ownLines = profile.compares ? [] : lines.ownLines(func);
  const lineList = listTable("Lines", ownLines, ({ place, amount }) =>
    element("tr", "", element("td", "name", place), amountCell(metric, amount), meter(amount)),
  );
  const close = Object.assign(element("button", "close", "Close"), { onclick: () => onChoose(0) });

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
