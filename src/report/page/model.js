// Sums a profile under the reader's choices. Nothing here touches the document.

/** @import {Metric, Profile} from "page/data.js" */

/** Stands for every plugin, or every thread. */
export const ALL = -1;

/**
 * @typedef {object} Choice
 * @property {Metric} metric
 * @property {number} plugin a library, 0 for the host, or ALL
 * @property {number} thread
 * @property {[number, number] | null} range
 */

/**
 * An amount. When two recordings are compared, `value` is their sum and `before` the first's part.
 * @typedef {{value: number, before: number}} Weight
 * @typedef {{value: Float64Array, before: Float64Array}} Weights
 * @typedef {{self: Weights, total: Weights}} Sums by node, or by function
 */

/** @param {number} count */
function newWeights(count) {
  return { value: new Float64Array(count), before: new Float64Array(count) };
}

/**
 * @param {Weights} weights
 * @param {number} index
 */
export function weightAt(weights, index) {
  return { value: weights.value[index], before: weights.before[index] };
}

/** @param {Weight} weight */
export function changeOf({ value, before }) {
  return Math.round((value - 2 * before) * 1e3) / 1e3; // means leave rounding errors
}

/**
 * For each thread, whether it ran before the change, and what to multiply its amounts by. A
 * comparison of repeated runs shows the mean of each side.
 * @param {Profile} profile
 */
function sidesOfThreads({ compares, threads, overview: { recordings } }) {
  const before = recordings.filter((each) => each.is_before).length;
  /** @type {{isBefore: boolean, scale: number}[]} */
  const sides = [];
  for (const { number, run } of threads) {
    const isBefore = recordings[run].is_before;
    const runs = isBefore ? before : recordings.length - before;
    sides[number] = { isBefore, scale: compares ? 1 / runs : 1 };
  }
  return sides;
}

/**
 * Calls `visit` with each cost that has the metric and that the choice keeps.
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {(cost: number, amount: number, isBefore: boolean) => void} visit
 */
export function forEachCost(profile, { metric, plugin, thread, range }, visit) {
  const { costs, slices } = profile;
  const amounts = costs.amounts[plugin === ALL ? metric.column : metric.plugin_column];
  const sides = sidesOfThreads(profile);
  for (let cost = 0; cost < costs.count; cost++) {
    if (!amounts[cost]) continue;
    if (plugin !== ALL && costs.plugin[cost] !== plugin) continue;
    if (thread !== ALL && costs.thread[cost] !== thread) continue;
    if (range && metric.is_time) {
      const middle = (slices.start[costs.slice[cost]] + slices.end[costs.slice[cost]]) / 2;
      if (middle < range[0] || middle >= range[1]) continue;
    }
    const { isBefore, scale } = sides[costs.thread[cost]];
    visit(cost, amounts[cost] * scale, isBefore);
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
  const self = newWeights(count);
  forEachCost(profile, choice, (cost, amount, isBefore) => {
    const node = ofSite[profile.costs.site[cost]];
    self.value[node] += amount;
    if (isBefore) self.before[node] += amount;
  });

  /** @param {Float64Array} own */
  const withCallees = (own) => {
    const total = own.slice();
    for (let node = count - 1; node > 0; node--) total[parent[node]] += total[node];
    return total;
  };
  const before = profile.compares ? withCallees(self.before) : self.before;
  return { self, total: { value: withCallees(self.value), before } };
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
  const [self, total] = [newWeights(functions.length), newWeights(functions.length)];
  forEachCost(profile, choice, (cost, amount, isBefore) => {
    const func = nodes.func[nodes.ofSite[ownerSite(profile, choice, cost)]];
    self.value[func] += amount;
    if (isBefore) self.before[func] += amount;
  });

  const active = new Uint32Array(functions.length);
  for (let node = nodes.firstChild[0]; node;) {
    const func = nodes.func[node];
    if (active[func]++ === 0) {
      total.value[func] += sums.total.value[node];
      total.before[func] += sums.total.before[node];
    }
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
export function sumCalls({ nodes, functions }, sums, func) {
  const [callers, callees] = [newWeights(functions.length), newWeights(functions.length)];
  const through = new Uint32Array(nodes.count); // the callee after the innermost call, or `func`
  for (let node = 1; node < nodes.count; node++) {
    const [own, parent] = [nodes.func[node], nodes.parent[node]];
    through[node] = own === func || through[parent] === func ? own : through[parent];
    if (own === func && !through[parent]) {
      callers.value[nodes.func[parent]] += sums.total.value[node];
      callers.before[nodes.func[parent]] += sums.total.before[node];
    } else if (own !== func) {
      callees.value[through[node]] += sums.self.value[node];
      callees.before[through[node]] += sums.self.before[node];
    }
  }
  callers.value[0] = callees.value[0] = 0;
  return { callers, callees };
}
