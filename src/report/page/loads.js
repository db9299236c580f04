// What loading and unloading each plugin took, by step and by library.

import { element, fillFoldedTable, find, part } from "page/dom.js";
import { formatTime } from "page/format.js";

/** @import {Profile} from "page/data.js" */

/**
 * @typedef {"mapping" | "relocation" | "constructors" | "destructors" | "unmapping"} LoadStep
 * @typedef {Record<LoadStep | "total", number> & {name: string, path: string}} LibraryLoadTime
 * @typedef {LibraryLoadTime & {loads: number, libraries: LibraryLoadTime[]}} PluginLoadTime
 * @typedef {{metric: string, plugins: PluginLoadTime[]}} LoadTimes
 */

/** @type {[LoadStep | "total", string][]} */
const COLUMNS = [
  ["total", "Total"],
  ["mapping", "Mapping"],
  ["relocation", "Relocation"],
  ["constructors", "Constructors"],
  ["destructors", "Destructors"],
  ["unmapping", "Unmapping"],
];
// Nanoseconds, as in the text report. Less would be a sample or two.
const SHORTEST_SHOWN = 5e6;
const ROWS_SHOWN = 12;

/**
 * @param {LibraryLoadTime} row
 * @param {number} [loads] of a plugin; none for one of its libraries
 */
function drawRow(row, loads) {
  const name = element("td", loads === undefined ? "text faint" : "text", row.name);
  name.title = row.path;
  if (loads === undefined) name.style.paddingLeft = "2em";
  return element(
    "tr",
    "",
    name,
    ...COLUMNS.map(([key]) => element("td", "", row[key] ? formatTime(row[key]) : "")),
    element("td", "", loads?.toLocaleString("en-US") ?? ""),
  );
}

/** @param {PluginLoadTime} plugin */
function drawPlugin(plugin) {
  const isAlone = plugin.libraries.every(({ name }) => name === plugin.name);
  return [
    drawRow(plugin, plugin.loads),
    ...(isAlone ? [] : plugin.libraries.map((library) => drawRow(library))),
  ];
}

/** @param {Profile} profile */
export function drawLoads({ overview: { load_times: times }, compares }) {
  const total = times.plugins.reduce((sum, plugin) => sum + plugin.total, 0);
  part("loads-section").hidden = compares || total < SHORTEST_SHOWN;
  if (part("loads-section").hidden) return;

  part("loads-scope").textContent =
    `${times.metric === "wall" ? "Wall" : "CPU"} time, over the whole run`;
  fillFoldedTable(
    find("loads", HTMLTableElement),
    [
      element("th", "text", "Plugin"),
      ...COLUMNS.map(([, title]) => element("th", "", title)),
      element("th", "", "Loads"),
    ],
    times.plugins.flatMap(drawPlugin),
    ROWS_SHOWN,
  );
}
