// The table of plugins. It follows the chosen thread and range, and a row narrows the rest of the
// page to that plugin.

import { amountCell, changeCell, growthCell } from "page/cells.js";
import { IN_OWN_CODE, UNSAMPLED } from "page/data.js";
import { choosable, element, fillTable, find, meterCell, part, swatch } from "page/dom.js";
import { formatAmount, formatShare, formatTime } from "page/format.js";
import { ALL, changeOf, forEachCost } from "page/model.js";

/** @import {Palette} from "page/colours.js" */
/** @import {Metric, Profile} from "page/data.js" */
/** @import {Choice, Weight} from "page/model.js" */

/**
 * A row is a plugin's library, 0 for the host, or one of the two numbers below.
 * @typedef {{title: string, cell: (row: number) => HTMLElement}} Column
 */
const UNSAMPLED_ROW = -2;
const TOTAL_ROW = -3;

/**
 * Each row has its own peak. A plugin's builds follow one another within a run, so the highest of
 * their peaks stands for the run.
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {number} needed flags that a cost must have
 * @returns {(row: number) => Weight}
 */
function sumRows(profile, choice, needed = 0) {
  const { costs, threads } = profile;
  const { metric } = choice;
  const isPeak = metric.plugin_column !== metric.column;
  const runOf = new Map(threads.map(({ number, run }) => [number, run]));
  /** @type {Map<number, Weight>} */
  const weights = new Map();
  /** @type {(row: number, amount: number, isBefore: boolean) => void} */
  const add = (row, amount, isBefore) => {
    const weight = weights.get(row) ?? { value: 0, before: 0 };
    weight.value += amount;
    weight.before += isBefore ? amount : 0;
    weights.set(row, weight);
  };

  /** @type {Map<number, {row: number, run?: number, peak: number, isBefore: boolean}>} */
  const builds = new Map();
  const perPlugin = { ...choice, plugin: ALL, metric: { ...metric, column: metric.plugin_column } };
  forEachCost(profile, perPlugin, (cost, amount, isBefore) => {
    if ((costs.flags[cost] & needed) !== needed) return;
    const row = costs.flags[cost] & UNSAMPLED ? UNSAMPLED_ROW : costs.plugin[cost];
    if (!isPeak || !costs.build[cost]) return add(row, amount, isBefore);
    const peak = amount + (builds.get(costs.build[cost])?.peak ?? 0);
    builds.set(costs.build[cost], { row, run: runOf.get(costs.thread[cost]), peak, isBefore });
  });
  const counted = new Set();
  for (const { row, run, peak, isBefore } of [...builds.values()].sort((a, b) => b.peak - a.peak)) {
    if (!counted.has(`${row} ${run}`)) add(row, peak, isBefore);
    counted.add(`${row} ${run}`);
  }

  forEachCost(profile, { ...choice, plugin: ALL }, (_, amount, isBefore) =>
    add(TOTAL_ROW, amount, isBefore),
  );
  return (row) => weights.get(row) ?? { value: 0, before: 0 };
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
    pluginColumn("Own code", (row) => amountCell(choice.metric, own(row).value)),
    pluginColumn("Callees", (row) => amountCell(choice.metric, cpu(row).value - own(row).value)),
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
          : amountCell(metric, sums(row).value);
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
  return { columns, rows: [...loads.keys(), ...[0, UNSAMPLED_ROW].filter((r) => others.has(r))] };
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
    .sort((a, b) => Math.abs(changeOf(sums(b))) - Math.abs(changeOf(sums(a))));
  return {
    columns: [
      { title: "Before", cell: (row) => amountCell(metric, sums(row).before) },
      { title: "After", cell: (row) => amountCell(metric, sums(row).value - sums(row).before) },
      { title: "Change", cell: (row) => changeCell(metric, sums(row)) },
      { title: "", cell: (row) => growthCell(sums(row)) },
    ],
    rows: [...rows, TOTAL_ROW],
  };
}

/**
 * @param {Profile} profile
 * @param {Choice} choice
 */
function describeScope({ threads, metrics, overview }, { thread, range }) {
  const name = threads.find(({ number }) => number === thread)?.name;
  const span = range && `${formatTime(range[0])} to ${formatTime(range[1])}`;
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
    const style = number === TOTAL_ROW ? "total" : "";
    const row = element("tr", style, label, ...columns.map(({ cell }) => cell(number)));
    row.ariaCurrent = String(number === choice.plugin);
    if (number < 0) return row;
    return choosable(row, () => onChoose(number === choice.plugin ? ALL : number));
  };

  fillTable(
    find("plugins", HTMLTableElement),
    [element("th", "text", "Plugin"), ...columns.map(({ title }) => element("th", "", title))],
    rows.map(drawRow),
  );
  part("plugins-title").textContent =
    `${profile.compares ? choice.metric.title : "Cost"} by plugin`;
  part("plugins-hint").textContent = describeScope(profile, choice);
}
