// Sums a profile under the reader's choices. Nothing here touches the document.

import { touches } from "page/range.js";
import { Weights } from "page/weights.js";

/** @import {Metric, Profile} from "page/data.js" */
/** @import {Range} from "page/range.js" */

/** Stands for every plugin, thread or timed function. */
export const ALL = -1;

/**
 * @typedef {object} Choice
 * @property {Metric} metric
 * @property {number} plugin a library, 0 for the host, or ALL
 * @property {number} thread
 * @property {Range | null} range
 * @property {number} timed the timed function whose slow calls count, or ALL
 * @property {number} call the one slow call that counts, or 0 for all
 * @property {Uint8Array} [within] marks the nodes whose costs count
 * @property {boolean} [isAfterOnly] leaves out the first build of a comparison
 *
 * @typedef {{self: Weights, total: Weights}} Sums by node, or by function
 */

/**
 * For each thread, its recording and what to multiply its amounts by. A comparison of repeated runs
 * shows the mean of each side.
 * @param {Profile} profile
 * @param {Choice} choice
 */
function scalesOfThreads({ compares, threads, overview: { recordings } }, choice) {
  const before = recordings.filter((each) => each.is_before).length;
  /** @type {{run: number, scale: number}[]} */
  const scales = [];
  for (const { number, run } of threads) {
    const isBefore = recordings[run].is_before;
    const runs = isBefore ? before : recordings.length - before;
    const isKept = [ALL, number].includes(choice.thread) && !(isBefore && choice.isAfterOnly);
    scales[number] = { run, scale: Number(isKept) / (compares ? runs : 1) };
  }
  return scales;
}

/**
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {number} cost
 */
function isInTime({ costs, slices, slowCalls }, { metric, range, timed, call }, cost) {
  const [slice, own] = [costs.slice[cost], costs.call[cost]];
  if (!own)
    return !range || !metric.is_time || touches(range, slices.start[slice], slices.end[slice]);
  return (
    (timed === ALL || slowCalls.timed[own] === timed) &&
    (!call || own === call) &&
    (!range || touches(range, slowCalls.start[own], slowCalls.end[own]))
  );
}

/**
 * Calls `visit` with each cost that has the metric and that the choice keeps.
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {(cost: number, amount: number, run: number) => void} visit
 */
export function forEachCost(profile, choice, visit) {
  const { costs, nodes } = profile;
  const { metric, plugin, within } = choice;
  const amounts = costs.amounts[plugin === ALL ? metric.column : metric.plugin_column];
  const scales = scalesOfThreads(profile, choice);
  for (let cost = 0; cost < costs.count; cost++) {
    if (!amounts[cost]) continue;
    if (plugin !== ALL && costs.plugin[cost] !== plugin) continue;
    if (within && !within[nodes.ofSite[costs.site[cost]]]) continue;
    const { run, scale } = scales[costs.thread[cost]];
    if (scale && isInTime(profile, choice, cost)) visit(cost, amounts[cost] * scale, run);
  }
}

/**
 * The site that tables charge a cost to: for the heap, the caller of the allocator's wrappers.
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {number} cost
 */
export function ownerSite({ costs, sites }, { plugin }, cost) {
  let site = costs.site[cost];
  const levels = (plugin > 0 ? costs.outsidePlugin : costs.wrappers)[cost];
  for (let level = 0; level < levels; level++) site = sites.parent[site];
  return site;
}

/**
 * @param {Profile} profile
 * @param {Choice} choice
 * @returns {Sums}
 */
export function sumNodes(profile, choice) {
  const { count, parent, ofSite } = profile.nodes;
  const [self, total] = [new Weights(profile, count), new Weights(profile, count)];
  forEachCost(profile, choice, (cost, amount, run) =>
    self.add(ofSite[profile.costs.site[cost]], amount, run),
  );
  for (let node = count - 1; node >= 0; node--) {
    total.addFrom(node, self, node);
    if (node) total.addFrom(parent[node], total, node);
  }
  return { self, total };
}

/**
 * A recursive function counts once in each stack.
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {Sums} sums by node
 * @returns {Sums}
 */
export function sumFunctions(profile, choice, sums) {
  const { nodes, functions } = profile;
  const [self, total] = [0, 1].map(() => new Weights(profile, functions.length));
  forEachCost(profile, choice, (cost, amount, run) =>
    self.add(nodes.func[nodes.ofSite[ownerSite(profile, choice, cost)]], amount, run),
  );

  const active = new Uint32Array(functions.length);
  for (let node = nodes.firstChild[0]; node;) {
    const func = nodes.func[node];
    if (active[func]++ === 0) total.addFrom(func, sums.total, node);
    if (nodes.firstChild[node] && sums.total.value[node]) {
      node = nodes.firstChild[node];
      continue;
    }
    for (; node && !nodes.nextSibling[node]; node = nodes.parent[node]) active[nodes.func[node]]--;
    active[nodes.func[node]]--;
    node = nodes.nextSibling[node];
  }
  return { self, total };
}

/**
 * Where the cost of `func` comes from and where it goes, each by function. Callers are those of its
 * outermost calls and callees those below any call, so that neither list counts a cost twice.
 * @param {Profile} profile
 * @param {Sums} sums by node
 * @param {number} func
 */
export function sumCalls(profile, sums, func) {
  const { nodes, functions } = profile;
  const [callers, callees] = [0, 1].map(() => new Weights(profile, functions.length));
  const through = new Uint32Array(nodes.count); // the callee after the innermost call, or `func`
  for (let node = 1; node < nodes.count; node++) {
    const [own, parent] = [nodes.func[node], nodes.parent[node]];
    through[node] = own === func || through[parent] === func ? own : through[parent];
    if (own === func && !through[parent]) callers.addFrom(nodes.func[parent], sums.total, node);
    else if (own !== func) callees.addFrom(through[node], sums.self, node);
  }
  callers.value[0] = callees.value[0] = 0;
  return { callers, callees };
}
