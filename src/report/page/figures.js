// Everything that is summed for one choice of metric, plugin, thread and range.

import { LineSums } from "page/lines.js";
import { sumFunctions, sumNodes } from "page/model.js";
import { invertedTree, topDownTree } from "page/tree.js";

/** @import {Profile} from "page/data.js" */
/** @import {Graph} from "page/flame.js" */
/** @import {Choice, Sums} from "page/model.js" */

/** @param {Choice} choice */
function keyOf({ metric, plugin, thread, range, timed, call }) {
  return JSON.stringify([metric.name, plugin, thread, range, metric.is_of_calls && [timed, call]]);
}

/** Each part is worked out when it is first needed. */
export class Figures {
  /** @type {Sums | undefined} */
  #byFunction;
  /** @type {Graph[]} */
  #graphs = [];

  /**
   * @param {Profile} profile
   * @param {Choice} choice
   */
  constructor(profile, choice) {
    this.profile = profile;
    this.choice = choice;
    this.metric = choice.metric;
    this.byNode = sumNodes(profile, choice);
    this.total = this.byNode.total.value[0];
    this.lines = new LineSums(profile, choice);
  }

  /** @param {Choice} choice */
  isFor(choice) {
    return keyOf(choice) === keyOf(this.choice);
  }

  get byFunction() {
    return (this.#byFunction ??= sumFunctions(this.profile, this.choice, this.byNode));
  }

  /** @param {boolean} isInverted */
  graph(isInverted) {
    return (this.#graphs[Number(isInverted)] ??= {
      metric: this.metric,
      root: (isInverted ? invertedTree : topDownTree)(this.profile, this.byNode),
      lines: this.lines,
    });
  }
}
