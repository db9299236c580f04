// Sums a profile by source line, to find where in each function its cost lies.

import { formatPlace } from "page/format.js";
import { forEachCost, ownerSite } from "page/model.js";

/** @import {Profile} from "page/data.js" */
/** @import {Choice} from "page/model.js" */

/** @typedef {{self: Float64Array, total: Float64Array}} Costs */
/** @typedef {{file: number, number: number, self: number, total: number}} LineCost */

/**
 * @param {Profile} profile
 * @param {number} line
 */
export function placeOfLine({ files, lines }, line) {
  return formatPlace(files[lines.file[line]].name, lines.number[line]);
}

/**
 * As in the text report: a line's own cost decides, and failing that the cost of what it calls.
 * @param {Costs} costs
 * @param {number} a
 * @param {number} b
 */
function isCostlier({ self, total }, a, b) {
  return (self[a] - self[b] || total[a] - total[b]) > 0;
}

/** Each sum is worked out when it is first needed. */
export class LineSums {
  /** `self` goes by ownerSite(), and `leaf` by where the stack ends.
   * @type {Costs & {leaf: Float64Array} | undefined} */
  #bySite;
  /** @type {Costs & {costliest: Uint32Array} | undefined} */
  #byLine;

  /**
   * @param {Profile} profile
   * @param {Choice} choice
   */
  constructor(profile, choice) {
    this.profile = profile;
    this.choice = choice;
  }

  #sumSites() {
    const { profile, choice } = this;
    const { sites, costs } = profile;
    const [self, leaf] = [new Float64Array(sites.count), new Float64Array(sites.count)];
    forEachCost(profile, choice, (cost, amount) => {
      self[ownerSite(profile, choice, cost)] += amount;
      leaf[costs.site[cost]] += amount;
    });
    const total = leaf.slice();
    for (let site = sites.count - 1; site > 0; site--) total[sites.parent[site]] += total[site];
    return { self, leaf, total };
  }

  #sumLines() {
    const { sites, lines, functions } = this.profile;
    const bySite = (this.#bySite ??= this.#sumSites());
    const sums = { self: new Float64Array(lines.count), total: new Float64Array(lines.count) };
    for (let site = 1; site < sites.count; site++) {
      sums.self[sites.line[site]] += bySite.self[site];
      sums.total[sites.line[site]] += bySite.total[site];
    }

    const costliest = new Uint32Array(functions.length);
    for (let line = 1; line < lines.count; line++) {
      if (isCostlier(sums, line, costliest[lines.func[line]])) costliest[lines.func[line]] = line;
    }
    return { ...sums, costliest };
  }

  /** @param {number} func */
  placeOfFunction(func) {
    return placeOfLine(this.profile, (this.#byLine ??= this.#sumLines()).costliest[func]);
  }

  /**
   * The costliest line within one frame of the flame graph.
   * @param {number} node
   */
  placeOfNode(node) {
    const { nodes, sites } = this.profile;
    const bySite = (this.#bySite ??= this.#sumSites());
    /** @type {Map<number, number>} */
    const indexOfLine = new Map();
    const members = [];
    for (let site = nodes.firstSite[node]; site; site = nodes.nextSite[site]) members.push(site);

    const sums = {
      self: new Float64Array(members.length),
      total: new Float64Array(members.length),
    };
    let best = 0;
    members.forEach((site, member) => {
      const index = indexOfLine.get(sites.line[site]) ?? member;
      indexOfLine.set(sites.line[site], index);
      sums.self[index] += bySite.self[site];
      sums.total[index] += bySite.total[site];
      if (isCostlier(sums, index, best)) best = index;
    });
    return placeOfLine(this.profile, sites.line[members[best]]);
  }

  /**
   * The costliest line within one frame of the inverted graph: that of its function, in the stacks
   * that end with `path` alone.
   * @param {number[]} path functions, from the leaf to that frame
   */
  placeOfCaller(path) {
    const { sites, lines } = this.profile;
    const { leaf } = (this.#bySite ??= this.#sumSites());
    /** @type {Map<number, number>} */
    const sums = new Map();
    for (let end = 1; end < sites.count; end++) {
      if (!leaf[end]) continue;
      let [site, line, level] = [end, 0, 0];
      for (; level < path.length && lines.func[sites.line[site]] === path[level]; level++) {
        [line, site] = [sites.line[site], sites.parent[site]];
      }
      if (level === path.length) sums.set(line, (sums.get(line) ?? 0) + leaf[end]);
    }
    const [[costliest] = [0]] = [...sums].sort((a, b) => b[1] - a[1] || a[0] - b[0]);
    return placeOfLine(this.profile, costliest);
  }

  /**
   * Each line of a function that has a cost, as in `report --source`. A line that recursion puts on
   * a stack twice counts once.
   * @param {number} func
   */
  linesOf(func) {
    const { sites, lines } = this.profile;
    const { leaf, total } = (this.#bySite ??= this.#sumSites());
    /** @type {Map<string, LineCost>} */
    const costs = new Map();
    /** @type {Map<number, LineCost>} */
    const costOfSite = new Map();
    const outerCall = new Uint32Array(sites.count); // the nearest site of `func` above each site
    for (let site = 1; site < sites.count; site++) {
      const [line, parent] = [sites.line[site], sites.parent[site]];
      outerCall[site] = lines.func[sites.line[parent]] === func ? parent : outerCall[parent];
      if (lines.func[line] !== func || !total[site]) continue;

      const [file, number] = [lines.file[line], lines.number[line]];
      const cost = costs.get(`${file}:${number}`) ?? { file, number, self: 0, total: 0 };
      costs.set(`${file}:${number}`, cost);
      costOfSite.set(site, cost);
      let outer = outerCall[site];
      while (outer && costOfSite.get(outer) !== cost) outer = outerCall[outer];
      cost.self += leaf[site];
      if (!outer) cost.total += total[site];
    }
    return [...costs.values()].sort((a, b) => b.total - a.total);
  }

  /**
   * The lines that have a number and a cost of their own, costliest first.
   * @param {number} func
   */
  ownLines(func) {
    const { lines } = this.profile;
    const { self } = (this.#byLine ??= this.#sumLines());
    return [...lines.func.keys()]
      .filter((line) => lines.func[line] === func && lines.number[line] && self[line])
      .sort((a, b) => self[b] - self[a])
      .map((line) => ({ place: placeOfLine(this.profile, line), amount: self[line] }));
  }
}
