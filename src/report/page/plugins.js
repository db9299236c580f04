// The table of plugins. It follows the chosen thread and range, and a row narrows the rest of the
// page to that plugin.

import { amountCell, changeCell, growthCell, plainCell } from "page/cells.js";
import { IN_OWN_CODE, UNSAMPLED } from "page/data.js";
import { choosable, element, fillFoldedTable, find, meterCell, part, swatch } from "page/dom.js";
import { formatAmount, formatRange, formatShare } from "page/format.js";
import { ALL, forEachCost } from "page/model.js";
import { countedRange } from "page/range.js";
import { changeOf, importanceOf } from "page/statistics.js";
import { Weights } from "page/weights.js";

/** @import {Palette} from "page/colours.js" */
/** @import {Metric, Profile} from "page/data.js" */
/** @import {Choice} from "page/model.js" */
/** @import {Weight} from "page/weights.js" */

/**
 * A row is a plugin's library, 0 for the host, or one of the two numbers below.
 * @typedef {{title: string, cell: (row: number) => HTMLElement}} Column
 */
const UNSAMPLED_ROW = -2;
const TOTAL_ROW = -3;
const PLUGINS_AT_FIRST = 10;

/**
 * Each row has its own peak. A plugin's builds follow one another within a run, so the highest of
 * their peaks stands for the run.
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {number} needed flags that a cost must have
 * @returns {(row: number) => Weight}
 */
function sumRows(profile, choice, needed = 0) {
  const { costs, libraries } = profile;
  const { metric } = choice;
  const isPeak = metric.plugin_column !== metric.column;
  const weights = new Weights(profile, libraries.length - TOTAL_ROW);
  /** @type {(row: number, amount: number, run: number) => void} */
  const add = (row, amount, run) => weights.add(row - TOTAL_ROW, amount, run);

  /** @type {Map<number, {row: number, run: number, peak: number}>} */
  const builds = new Map();
  const perPlugin = { ...choice, plugin: ALL, metric: { ...metric, column: metric.plugin_column } };
  forEachCost(profile, perPlugin, (cost, amount, run) => {
    if ((costs.flags[cost] & needed) !== needed) return;
    const row = costs.flags[cost] & UNSAMPLED ? UNSAMPLED_ROW : costs.plugin[cost];
    if (!isPeak || !costs.build[cost]) return add(row, amount, run);
    const peak = amount + (builds.get(costs.build[cost])?.peak ?? 0);
    builds.set(costs.build[cost], { row, run, peak });
  });
  const counted = new Set();
  for (const { row, run, peak } of [...builds.values()].sort((a, b) => b.peak - a.peak)) {
    if (!counted.has(`${row} ${run}`)) add(row, peak, run);
    counted.add(`${row} ${run}`);
  }

  forEachCost(profile, { ...choice, plugin: ALL }, (_, amount, run) => add(TOTAL_ROW, amount, run));
  return (row) => weights.at(row - TOTAL_ROW);
}

/**
 * @param {string} title
 * @param {(row: number) => HTMLElement} cell
 * @returns {Column} with cells for plugins alone
 */
function pluginColumn(title, cell) {
  return { title, cell: (row) => (row > 0 ? cell(row) : element("td")) };
}

/**
 * The share of CPU time, and its split between a plugin's own code and what that calls.
 * @param {Profile} profile
 * @param {Palette} palette
 * @param {Choice} choice
 * @param {(row: number) => Weight} cpu
 * @returns {Column[]}
 */
function cpuColumns(profile, palette, choice, cpu) {
  const own = sumRows(profile, choice, IN_OWN_CODE);
  const all = cpu(TOTAL_ROW).value;
  /** @type {Column[]} */
  const shares = [
    { title: "Share", cell: (row) => element("td", "", formatShare(cpu(row).value, all)) },
    {
      title: "",
      cell: (row) => meterCell([cpu(row).value / all, palette.ofPlugin(Math.max(row, 0))]),
    },
  ];
  const split = [
    pluginColumn("Own code", (row) => plainCell(choice.metric, own(row).value)),
    pluginColumn("Callees", (row) => plainCell(choice.metric, cpu(row).value - own(row).value)),
  ];
  return [...(all ? shares : []), ...(profile.overview.plugins.length ? split : [])];
}

/**
 * @param {Profile} profile
 * @param {Palette} palette
 * @param {Choice} choice
 */
function costTable(profile, palette, choice) {
  const numberOf = new Map(profile.libraries.map(({ name }, number) => [name, number]));
  const loads = new Map(
    profile.overview.plugins.map((each) => [numberOf.get(each.name) ?? 0, each.loads]),
  );
  const unmeasured = new Set(
    profile.overview.plugins
      .filter((each) => each.heap_measured === false)
      .map((each) => numberOf.get(each.name)),
  );
  const others = new Set();
  /** @type {(metric: Metric) => Column[]} */
  const columnsOf = (metric) => {
    const sums = sumRows(profile, { ...choice, metric });
    for (const row of [0, UNSAMPLED_ROW]) if (sums(row).value) others.add(row);
    /** @type {Column} */
    const column = {
      title: metric.heading || metric.title,
      cell: (row) => {
        if (row === UNSAMPLED_ROW && !metric.is_time) return element("td");
        return unmeasured.has(row) && !metric.is_time && !sums(row).value
          ? element("td", "faint", "unknown")
          : (metric.is_time ? plainCell : amountCell)(metric, sums(row).value);
      },
    };
    if (metric.name !== "cpu") return [column];
    return [column, ...cpuColumns(profile, palette, { ...choice, metric }, sums)];
  };

  const columns = profile.metrics
    .filter(({ name, place }) => place && name in profile.overview.totals)
    .sort((a, b) => a.place - b.place)
    .flatMap(columnsOf);
  /** @param {number} row */
  const loadsCell = (row) => element("td", "", formatAmount(loads.get(row) ?? 0, "count"));
  if (loads.size) columns.push(pluginColumn("Loads", loadsCell));
  const { metrics, metric: first } = profile;
  const cost = sumRows(profile, {
    ...choice,
    metric: metrics.find(({ name }) => name === first) ?? choice.metric,
  });
  const plugins = [...loads.keys()].sort((a, b) => cost(b).value - cost(a).value);
  return { columns, rows: [...plugins, ...[0, UNSAMPLED_ROW].filter((r) => others.has(r))] };
}

/**
 * @param {Profile} profile
 * @param {Choice} choice
 * @returns {{columns: Column[], rows: number[]}}
 */
function changeTable(profile, choice) {
  const { metric } = choice;
  const sums = sumRows(profile, choice);
  const rows = [...profile.libraries.keys(), UNSAMPLED_ROW]
    .filter((row) => sums(row).value)
    .sort((a, b) => importanceOf(profile, sums(b)) - importanceOf(profile, sums(a)));
  /** @param {number} row */
  const change = (row) => changeOf(profile, metric, sums(row));
  return {
    columns: [
      { title: "Before", cell: (row) => plainCell(metric, change(row).before) },
      { title: "After", cell: (row) => plainCell(metric, change(row).after) },
      { title: "Change", cell: (row) => changeCell(change(row), metric.unit) },
      { title: "", cell: (row) => growthCell(change(row)) },
    ],
    rows: [...rows, TOTAL_ROW],
  };
}

/**
 * @param {Profile} profile
 * @param {Choice} choice
 */
function describeScope(profile, { thread, range }) {
  const { threads, metrics, overview } = profile;
  const name = threads.find(({ number }) => number === thread)?.name;
  const span = range && formatRange(countedRange(profile, range));
  const scope = [name && `thread ${name}`, span].filter(Boolean).join(", ");
  const hasWholeRun = range && metrics.some((each) => each.place && !each.is_time);
  if (scope) return `Only ${scope}.${hasWholeRun ? " Memory figures cover the whole run." : ""}`;
  return overview.plugins.length
    ? "Click a row to see it alone below"
    : "No library came in by dlopen. --plugin GLOB makes a plugin of any library.";
}

/**
 * @param {Profile} profile
 * @param {Palette} palette
 * @param {Choice} choice
 * @param {(plugin: number) => void} onChoose
 */
export function drawPlugins(profile, palette, choice, onChoose) {
  const { columns, rows } = profile.compares
    ? changeTable(profile, choice)
    : costTable(profile, palette, choice);
  /** @param {number} number */
  const drawRow = (number) => {
    const name =
      { [UNSAMPLED_ROW]: "Unsampled", [TOTAL_ROW]: "Total", 0: "Host" }[number] ??
      profile.libraries[number].name;
    const colour = number < 0 ? "transparent" : palette.ofPlugin(number);
    const label = Object.assign(element("td", "text", swatch(colour), name), { title: name });
    const style = number === TOTAL_ROW ? "total kept" : number > 0 ? "" : "kept";
    const row = element("tr", style, label, ...columns.map(({ cell }) => cell(number)));
    row.ariaCurrent = String(number === choice.plugin);
    if (number < 0) return row;
    return choosable(row, () => onChoose(number === choice.plugin ? ALL : number));
  };

  fillFoldedTable(
    find("plugins", HTMLTableElement),
    [element("th", "text", "Plugin"), ...columns.map(({ title }) => element("th", "", title))],
    rows.map(drawRow),
    PLUGINS_AT_FIRST,
  );
  part("plugins-title").textContent =
    `${profile.compares ? choice.metric.title : "Cost"} by plugin`;
  part("plugins-hint").textContent = describeScope(profile, choice);
}
