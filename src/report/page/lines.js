// Sums a profile by source line, to find where in each function its cost lies.

import { formatPlace } from "page/format.js";
import { forEachCost, ownerSite } from "page/model.js";

/** @import {Profile} from "page/data.js" */
/** @import {Choice} from "page/model.js" */

/** @typedef {{self: Float64Array, total: Float64Array}} Costs */

/**
 * @param {Profile} profile
 * @param {number} line
 */
export function placeOfLine({ files, lines }, line) {
  return formatPlace(files[lines.file[line]], lines.number[line]);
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
  /** @type {Costs | undefined} */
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
    const [self, total] = [new Float64Array(sites.count), new Float64Array(sites.count)];
    forEachCost(profile, choice, (cost, amount) => {
      self[ownerSite(profile, choice, cost)] += amount;
      total[costs.site[cost]] += amount;
    });
    for (let site = sites.count - 1; site > 0; site--) total[sites.parent[site]] += total[site];
    return { self, total };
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
