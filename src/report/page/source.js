// Source text, which a page has only if it was written with --with-source.

import { element, fillTable, part } from "page/dom.js";
import { formatMetric } from "page/format.js";
import { LineSums } from "page/lines.js";

/** @import {Frame, Profile, Source} from "page/data.js" */
/** @import {Figures} from "page/figures.js" */
/** @import {LineCost} from "page/lines.js" */

/** No more than html/sources.c puts into the page. */
const CONTEXT_LINES = 3;
const EXCERPT_CONTEXT = 1;

/**
 * The numbers of the lines at `centres` and around them, in order.
 * @param {Source | undefined} source
 * @param {number[]} centres
 * @param {number} reach
 */
function linesAround(source, centres, reach) {
  const numbers = new Set(centres);
  for (const centre of centres.filter(Boolean)) {
    for (let number = centre - reach; number <= centre + reach; number++) {
      if (source?.lines[number] !== undefined) numbers.add(number);
    }
  }
  return [...numbers].sort((a, b) => a - b);
}

/**
 * @param {Profile} profile
 * @param {string} path
 */
function sourceOf({ sources }, path) {
  return sources?.find((each) => each.path === path);
}

/**
 * @param {Source | undefined} source
 * @param {number} number
 */
function lineCells(source, number) {
  return [
    element("td", "faint", number ? String(number) : "?"),
    element("td", "code", source?.lines[number] ?? ""),
  ];
}

/** @param {Source | undefined} source */
function stalenessNodes(source) {
  const text = "The file is newer than the recording, so its lines may have moved.";
  return source?.is_newer ? [element("p", "warning", text)] : [];
}

/**
 * A frame's line between its neighbours, if the page has it.
 * @param {Profile} profile
 * @param {Frame} frame
 */
export function excerptNodes(profile, { file, line }) {
  const source = sourceOf(profile, file);
  if (source?.lines[line] === undefined) return [];
  const rows = linesAround(source, [line], EXCERPT_CONTEXT).map((number) =>
    element("tr", number === line ? "marked" : "faint", ...lineCells(source, number)),
  );
  return [element("table", "listing excerpt", ...rows), ...stalenessNodes(source)];
}

/**
 * @param {Profile} profile
 * @param {string} path
 */
function whyNoSource(profile, path) {
  if (!path) return "It has no line numbers. Build it with -g, or give --debug-dir.";
  if (!profile.sources) return "This page holds no source. Write it with --with-source for that.";
  return sourceOf(profile, path)
    ? ""
    : "The file could not be read. Export the page again, and give its folder with --source-dir.";
}

/**
 * @param {Figures} figures
 * @param {LineCost[]} costs of one function in one file
 * @param {number} all
 */
function listingNodes({ profile, metric }, costs, all) {
  const { path } = profile.files[costs[0].file];
  const source = sourceOf(profile, path);
  const byNumber = new Map(costs.map((cost) => [cost.number, cost]));
  const most = Math.max(...costs.map(({ total }) => total));
  const rows = linesAround(source, [...byNumber.keys()], CONTEXT_LINES).flatMap(
    (number, at, numbers) => {
      const { self = 0, total = 0 } = byNumber.get(number) ?? {};
      const cells = [self, total].map((amount) =>
        element("td", "", amount ? formatMetric(metric, amount) : ""),
      );
      const style = total === most ? "costliest" : total ? "" : "faint";
      const row = element("tr", style, ...cells, ...lineCells(source, number));
      row.style.setProperty("--heat", `${(100 * total) / all}%`);
      if (source && at && number > numbers[at - 1] + 1) row.classList.add("after-gap");
      return row;
    },
  );
  const titles = ["Self", "Total", "Line", ""].map((title) => element("th", "", title));
  const reason = whyNoSource(profile, path);
  return [
    element("h3", "", path),
    ...(reason ? [element("p", "faint", reason)] : []),
    ...stalenessNodes(source),
    fillTable(element("table", "listing"), titles, rows),
  ];
}

/**
 * The first of `candidates` whose text the page has; failing that, the first with line numbers.
 * @param {Profile} profile
 * @param {number[]} candidates functions
 */
export function firstWithSource(profile, candidates) {
  const { lines, files, functions } = profile;
  const worthOfFile = files.map(({ path }) => (sourceOf(profile, path) ? 2 : Number(path !== "")));
  const worth = new Uint8Array(functions.length);
  lines.func.forEach(
    (func, line) => (worth[func] = Math.max(worth[func], worthOfFile[lines.file[line]])),
  );
  return candidates.reduce(
    (best, func) => (worth[func] > worth[best] ? func : best),
    candidates[0],
  );
}

/**
 * A function's lines with their costs. A comparison has those of the later build, since the source
 * can be that of only one.
 * @param {Figures} figures
 * @param {number} func
 */
export function drawSource(figures, func) {
  const { profile, choice } = figures;
  const sums = profile.compares
    ? new LineSums(profile, { ...choice, isAfterOnly: true })
    : figures.lines;
  const costs = sums.linesOf(func);
  const all = costs.reduce((sum, { total }) => sum + total, 0);
  const files = [...new Set(costs.map(({ file }) => file))];
  const side = costs.length
    ? "These are the costs after the change."
    : "It is gone after the change.";
  part("source").replaceChildren(
    profile.compares ? element("p", "faint", side) : "",
    ...files.flatMap((file) =>
      listingNodes(
        figures,
        costs.filter((cost) => cost.file === file),
        all,
      ),
    ),
  );
  const row = part("source").querySelector(".costliest");
  const top = part("source").getBoundingClientRect().top + part("source").clientHeight / 2;
  part("source").scrollTop += (row?.getBoundingClientRect().top ?? top) - top;
}
