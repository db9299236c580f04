// The table of plugins. Choosing a row narrows the rest of the page to it.

import { choosable, element, fillTable, find, meterCell, part, swatch } from "page/dom.js";
import {
  formatAmount,
  formatChange,
  formatGrowth,
  formatMetric,
  formatShare,
} from "page/format.js";
import { ALL, changeOf, forEachCost } from "page/model.js";

/** @import {Palette} from "page/colours.js" */
/** @import {Amounts, Profile} from "page/data.js" */
/** @import {Choice, Weight} from "page/model.js" */

/** @typedef {{name: string, plugin?: number, cells: HTMLElement[]}} Row */

const HEAP_COLUMNS = [
  ["Allocations", "alloc_objects"],
  ["Allocated", "alloc_space"],
  ["Peak", "peak_space"],
  ["Live at the end", "inuse_space"],
  ["Leaked", "leaked_space"],
];

/**
 * @param {Profile} profile
 * @param {Palette} palette
 * @returns {{title: string, cell: (amounts: Amounts, plugin: number) => HTMLElement}[]}
 */
function costColumns(profile, palette) {
  const { totals, plugins } = profile.overview;
  /** @type {(title: string, name: string, read?: (amounts: Amounts) => number) => any[]} */
  const column = (title, name, read = (amounts) => amounts[name]) =>
    profile.metrics
      .filter((metric) => metric.name === name && name in totals)
      .map((metric) => ({
        title,
        cell: (/** @type {Amounts} */ amounts) => {
          const amount = read(amounts);
          const style = !amount ? "faint" : name === "leaked_space" ? "bad" : "";
          return element("td", style, isNaN(amount) ? "" : formatMetric(profile, metric, amount));
        },
      }));
  /** @type {ReturnType<typeof costColumns>} */
  const share = [
    { title: "Share", cell: ({ cpu }) => element("td", "", formatShare(cpu, totals.cpu)) },
    {
      title: "",
      cell: ({ cpu }, plugin) => meterCell([cpu / totals.cpu, palette.ofPlugin(plugin)]),
    },
  ];
  /** @type {ReturnType<typeof costColumns>} */
  const loads = [
    {
      title: "Loads",
      cell: (amounts) =>
        element("td", "", "loads" in amounts ? formatAmount(amounts.loads, "count") : ""),
    },
  ];
  return [
    ...column("Wall", "wall"),
    ...column("CPU", "cpu"),
    ...(totals.cpu ? share : []),
    ...(plugins.length ? column("Own code", "cpu", (amounts) => amounts.own_cpu) : []),
    ...(plugins.length ? column("Callees", "cpu", (amounts) => amounts.cpu - amounts.own_cpu) : []),
    ...HEAP_COLUMNS.flatMap(([title, name]) => column(title, name)),
    ...(plugins.length ? loads : []),
  ];
}

/**
 * @param {Profile} profile
 * @param {Palette} palette
 */
function costTable(profile, palette) {
  const { plugins, host, unsampled_cpu: unsampled } = profile.overview;
  const columns = costColumns(profile, palette);
  const numberOf = new Map(profile.libraries.map(({ name }, number) => [name, number]));
  /** @type {(name: string, amounts: Amounts, plugin?: number) => Row} */
  const row = (name, amounts, plugin) => ({
    name,
    plugin,
    cells: columns.map(({ cell }) => cell(amounts, plugin ?? 0)),
  });

  const rows = plugins.map((each) => row(each.name, each, numberOf.get(each.name)));
  if (Object.values(host).some(Boolean)) rows.push(row("Host", host, 0));
  if (unsampled) rows.push(row("Unsampled", { cpu: unsampled }));
  return { titles: columns.map(({ title }) => title), rows };
}

/**
 * @param {Profile} profile
 * @param {Choice} choice
 */
function changeTable(profile, { metric }) {
  /** @type {Map<number, Weight>} */
  const weights = new Map();
  for (const plugin of new Set(profile.costs.plugin)) {
    const weight = { value: 0, before: 0 };
    forEachCost(profile, { metric, plugin, thread: ALL, range: null }, (_, amount, isBefore) => {
      weight.value += amount;
      weight.before += isBefore ? amount : 0;
    });
    if (weight.value) weights.set(plugin, weight);
  }

  const rows = [...weights]
    .sort(([, a], [, b]) => Math.abs(changeOf(b)) - Math.abs(changeOf(a)))
    .map(([plugin, weight]) => {
      const style = ["good", "faint", "bad"][Math.sign(changeOf(weight)) + 1];
      const cells = [
        element("td", "", formatMetric(profile, metric, weight.before)),
        element("td", "", formatMetric(profile, metric, weight.value - weight.before)),
        element("td", style, formatChange(changeOf(weight), metric.unit)),
        element("td", style, formatGrowth(weight)),
      ];
      return { name: profile.libraries[plugin].name || "Host", plugin, cells };
    });
  return { titles: [`${metric.title} before`, "After", "Change", ""], rows };
}

/**
 * @param {Profile} profile
 * @param {Palette} palette
 * @param {Choice} choice
 * @param {(plugin: number) => void} onChoose
 */
export function drawPlugins(profile, palette, choice, onChoose) {
  const { titles, rows } = profile.compares
    ? changeTable(profile, choice)
    : costTable(profile, palette);
  const table = find("plugins", HTMLTableElement);
  const focused = [...table.rows].findIndex((row) => row === document.activeElement);

  fillTable(
    table,
    [element("th", "text", "Plugin"), ...titles.map((title) => element("th", "", title))],
    rows.map(({ name, plugin, cells }) => {
      const colour = plugin === undefined ? "transparent" : palette.ofPlugin(plugin);
      const label = Object.assign(element("td", "text", swatch(colour), name), { title: name });
      const row = element("tr", "", label, ...cells);
      row.ariaCurrent = String(plugin === choice.plugin);
      if (plugin === undefined) return row;
      return choosable(row, () => onChoose(plugin === choice.plugin ? ALL : plugin));
    }),
  );
  table.rows[focused]?.focus();
  part("plugins-hint").textContent = profile.overview.plugins.length
    ? "Click a row to see it alone below"
    : "No library came in by dlopen. --plugin GLOB makes a plugin of any library.";
}
