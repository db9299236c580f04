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
  return value - 2 * before;
}

/**
 * Calls `visit` with each cost that has the metric and that the choice keeps.
 * @param {Profile} profile
 * @param {Choice} choice
 * @param {(cost: number, amount: number, isBefore: boolean) => void} visit
 */
export function forEachCost(profile, { metric, plugin, thread, range }, visit) {
  const { costs, slices } = profile;
  const wantsOwnPeak = metric.name === "peak_space" && plugin !== ALL;
  const amounts = costs.amounts[wantsOwnPeak ? costs.amounts.length - 1 : metric.column];
  const earlier = new Set(profile.threads.filter((each) => !each.run).map((each) => each.number));
  for (let cost = 0; cost < costs.count; cost++) {
    if (!amounts[cost]) continue;
    if (plugin !== ALL && costs.plugin[cost] !== plugin) continue;
    if (thread !== ALL && costs.thread[cost] !== thread) continue;
    if (range && metric.is_time) {
      const middle = (slices.start[costs.slice[cost]] + slices.end[costs.slice[cost]]) / 2;
      if (middle < range[0] || middle >= range[1]) continue;
    }
    visit(cost, amounts[cost], profile.compares && earlier.has(costs.thread[cost]));
  }
}

/**
 * @param {Profile} profile
 * @param {Choice} choice
 * @returns {Sums}
 */
export function sumNodes(profile, choice) {
  const { count, parent } = profile.nodes;
  const self = newWeights(count);
  forEachCost(profile, choice, (cost, amount, isBefore) => {
    self.value[profile.costs.node[cost]] += amount;
    if (isBefore) self.before[profile.costs.node[cost]] += amount;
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
 * @param {Sums} sums by node
 * @returns {Sums}
 */
export function sumFunctions({ nodes, functions }, sums) {
  const [self, total] = [newWeights(functions.length), newWeights(functions.length)];
  const active = new Uint32Array(functions.length);
  for (let node = nodes.firstChild[0]; node;) {
    const func = nodes.func[node];
    self.value[func] += sums.self.value[node];
    self.before[func] += sums.self.before[node];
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

/**
 * The weight of the stacks that hold any of the functions marked in `matches`.
 * @param {Profile} profile
 * @param {Sums} sums by node
 * @param {Uint8Array} matches
 */
export function sumMatches({ nodes }, sums, matches) {
  const isInside = new Uint8Array(nodes.count);
  let sum = 0;
  for (let node = 1; node < nodes.count; node++) {
    isInside[node] = isInside[nodes.parent[node]] | matches[nodes.func[node]];
    if (isInside[node]) sum += sums.self.value[node];
  }
  return sum;
}

/**
 * A frame of the flame graph. Its children are worked out when they are first wide enough to see.
 */
export class Branch {
  value = 0;
  before = 0;
  self = 0;
  /** Where it begins, in the metric's units. */
  offset = 0;
  /** @type {Branch[] | undefined} */
  #children;
  /**
   * What it is made of: one node, or when inverted, pairs of a leaf and its ancestor at this level.
   * @type {number[]}
   */
  parts = [];

  /**
   * @param {Branch | null} parent
   * @param {number} func
   * @param {(branch: Branch) => Branch[]} expand
   */
  constructor(parent, func, expand) {
    this.parent = parent;
    this.func = func;
    this.expand = expand;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** Costliest first. */
  get children() {
    if (!this.#children) {
      this.#children = this.expand(this).sort((a, b) => b.value - a.value || a.func - b.func);
      this.#children.reduce((offset, child) => (child.offset = offset) + child.value, this.offset);
    }
    return this.#children;
  }

  /** The functions from below the root down to here. */
  get path() {
    const path = [];
    for (let at = /** @type {Branch} */ (this); at.parent; at = at.parent) path.push(at.func);
    return path.reverse();
  }

  /**
   * As far along `path` as this tree goes.
   * @param {number[]} path
   */
  follow(path) {
    let at = /** @type {Branch} */ (this);
    for (const func of path) {
      const child = at.children.find((each) => each.func === func);
      if (!child) break;
      at = child;
    }
    return at;
  }
}

/**
 * @param {Profile} profile
 * @param {Sums} sums by node
 */
export function topDownTree({ nodes }, sums) {
  /**
   * @param {Branch | null} parent
   * @param {number} node
   */
  const branchOf = (parent, node) =>
    Object.assign(new Branch(parent, nodes.func[node], expand), weightAt(sums.total, node), {
      self: sums.self.value[node],
      parts: [node],
    });

  /** @type {(branch: Branch) => Branch[]} */
  const expand = (branch) => {
    const children = [];
    for (let node = nodes.firstChild[branch.parts[0]]; node; node = nodes.nextSibling[node]) {
      if (sums.total.value[node] > 0) children.push(branchOf(branch, node));
    }
    return children;
  };
  return branchOf(null, 0);
}

/**
 * @param {Profile} profile
 * @param {Sums} sums by node
 */
export function invertedTree({ nodes }, sums) {
  /** @type {(branch: Branch) => Branch[]} */
  const expand = (branch) => {
    /** @type {Map<number, Branch>} */
    const children = new Map();
    for (let i = 0; i < branch.parts.length; i += 2) {
      const leaf = branch.parts[i];
      const node = branch.parent ? nodes.parent[branch.parts[i + 1]] : leaf;
      if (!node) continue;
      let child = children.get(nodes.func[node]);
      if (!child) {
        child = new Branch(branch, nodes.func[node], expand);
        children.set(child.func, child);
      }
      child.value += sums.self.value[leaf];
      child.before += sums.self.before[leaf];
      child.parts.push(leaf, node);
    }
    branch.parts = [];
    return [...children.values()];
  };

  const root = Object.assign(new Branch(null, 0, expand), weightAt(sums.total, 0));
  sums.self.value.forEach((value, node) => value > 0 && root.parts.push(node, node));
  return root;
}
