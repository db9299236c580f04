// The trees that the flame graph draws: from the roots down, and inverted.

import { addWeight } from "page/weights.js";

/** @import {Profile} from "page/data.js" */
/** @import {Sums} from "page/model.js" */

/**
 * A frame of the flame graph. Its children are worked out when they are first wide enough to see.
 */
export class Branch {
  value = 0;
  before = 0;
  /** @type {number[]} */
  runs = [];
  self = 0;
  /** Its node of the call tree; 0 when inverted, where it stands for many. */
  node = 0;
  /** Where it begins, in the metric's units. */
  offset = 0;
  /** @type {Branch[] | undefined} */
  #children;
  /**
   * When inverted, what it is made of: pairs of a leaf and its ancestor at this level.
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
    Object.assign(new Branch(parent, nodes.func[node], expand), sums.total.at(node), {
      self: sums.self.value[node],
      node,
    });

  /** @type {(branch: Branch) => Branch[]} */
  const expand = (branch) => {
    const children = [];
    for (let node = nodes.firstChild[branch.node]; node; node = nodes.nextSibling[node]) {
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
      addWeight(child, sums.self.at(leaf));
      child.parts.push(leaf, node);
    }
    branch.parts = [];
    return [...children.values()];
  };

  const root = Object.assign(new Branch(null, 0, expand), sums.total.at(0));
  sums.self.value.forEach((value, node) => value > 0 && root.parts.push(node, node));
  return root;
}
