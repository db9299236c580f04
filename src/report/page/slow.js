// Where a timed function's slow calls spent their time.

import { Figures } from "page/figures.js";
import { formatPlace } from "page/format.js";
import { forEachCost } from "page/model.js";
import { blamedFrame } from "page/stacks.js";

/** @import {Frame, Profile, TimedFunction} from "page/data.js" */
/** @import {Choice} from "page/model.js" */

/** @typedef {{frame: Frame, stack: Frame[]}} Culprit */

const PLACES_SHOWN = 6;

/**
 * Marks the timed function. One that ends in a jump is on none of its calls' stacks, and the
 * outermost function of its library then stands for it.
 * @param {Profile} profile
 * @param {Choice} slow
 * @param {TimedFunction} timed
 */
function markEntries(profile, slow, { function: name, library }) {
  const { nodes, functions, costs } = profile;
  const own = functions.findIndex((each) => (each[1] || each[0]) === name && each[2] === library);
  const isEntry = new Uint8Array(functions.length);
  if (own > 0) isEntry[own] = 1;
  forEachCost(profile, slow, (cost) => {
    let outermost = 0;
    for (let node = nodes.ofSite[costs.site[cost]]; node; node = nodes.parent[node]) {
      if (nodes.func[node] === own) return;
      if (library && functions[nodes.func[node]][2] === library) outermost = nodes.func[node];
    }
    if (outermost) isEntry[outermost] = 1;
  });
  return isEntry;
}

/**
 * The functions that have more of the slow calls than of the others, with both shares, as
 * `report --calls` has them.
 * @param {Profile} profile
 * @param {Choice} choice with the timed function
 */
export function findSlowPlaces(profile, choice) {
  const { nodes, functions, metrics, overview } = profile;
  const metric = metrics.find((each) => each.is_of_calls);
  if (!metric) return [];

  const isEntry = markEntries(profile, { ...choice, metric }, overview.calls[choice.timed]);
  const within = new Uint8Array(nodes.count);
  for (let node = 1; node < nodes.count; node++) {
    within[node] = within[nodes.parent[node]] | isEntry[nodes.func[node]];
  }
  const slow = new Figures(profile, { ...choice, metric, within });
  const cpuMetric = metrics.find(({ name }) => name === "cpu") ?? metric;
  const cpu = new Figures(profile, { ...choice, metric: cpuMetric, within });
  const isCallee = new Uint8Array(functions.length);
  for (let node = 1; node < nodes.count; node++) {
    if (within[nodes.parent[node]] && slow.byNode.total.value[node]) isCallee[nodes.func[node]] = 1;
  }

  const { self, total } = slow.byFunction;
  return [...functions.keys()]
    .filter((func) => total.value[func])
    .map((func) => {
      const usual = Math.max(cpu.byFunction.total.value[func] - total.value[func], 0);
      const share = total.value[func] / slow.total;
      const excess = share - usual / Math.max(cpu.total - slow.total, usual, 1);
      return { func, share, excess };
    })
    .filter(({ func, excess }) => self.value[func] || (isCallee[func] && excess > 0))
    .sort(
      (a, b) => b.excess - a.excess || b.share - a.share || self.value[b.func] - self.value[a.func],
    )
    .slice(0, PLACES_SHOWN)
    .map((each) => ({ ...each, place: slow.lines.placeOfFunction(each.func) }));
}

/**
 * @param {Profile} profile
 * @param {number} leaf a site
 */
function framesOf({ sites, lines, functions, files, libraries }, leaf) {
  /** @type {Frame[]} */
  const frames = [];
  for (let site = leaf; site; site = sites.parent[site]) {
    const line = sites.line[site];
    const [name, , library] = functions[lines.func[line]];
    const { path, third_party: isThirdParty } = files[lines.file[line]];
    const module = formatPlace(libraries[library].name, 0);
    frames.push({
      function: name,
      file: path,
      line: lines.number[line],
      module,
      third_party: isThirdParty,
    });
  }
  return frames;
}

/**
 * For each slow call with a sample, by its number: the line of a plugin that most of its time was
 * spent in or under, and the costliest stack through that line.
 * @param {Profile} profile
 * @param {Choice} choice
 */
export function findCulprits(profile, choice) {
  const { costs, metrics } = profile;
  const metric = metrics.find((each) => each.is_of_calls);
  /** @type {Map<string, Culprit & {call: number, total: number, most: number}>} */
  const byLine = new Map();
  if (metric) {
    forEachCost(profile, { ...choice, metric }, (cost, amount) => {
      const [call, stack] = [costs.call[cost], framesOf(profile, costs.site[cost])];
      const frame = blamedFrame(profile, stack) ?? stack[0];
      const key = JSON.stringify([call, frame]);
      const sum = byLine.get(key) ?? { call, frame, stack, total: 0, most: 0 };
      if (amount > sum.most) Object.assign(sum, { stack, most: amount });
      sum.total += amount;
      byLine.set(key, sum);
    });
  }
  const costliestLast = [...byLine.values()].sort((a, b) => a.total - b.total);
  return new Map(costliestLast.map((each) => [each.call, each]));
}
