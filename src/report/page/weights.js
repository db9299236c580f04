// Amounts that keep apart the builds, and the runs, of a comparison.

/** @import {Profile} from "page/data.js" */

/**
 * In a comparison `value` is the sum of both builds' means, and `before` the first one's part. If
 * either was run repeatedly, `runs` has each recording's part; else it is empty.
 * @typedef {{value: number, before: number, runs: number[]}} Weight
 */

/** @returns {Weight} */
export const noWeight = () => ({ value: 0, before: 0, runs: [] });

/**
 * @param {Weight} sum
 * @param {Weight} more
 */
export function addWeight(sum, { value, before, runs }) {
  sum.value += value;
  sum.before += before;
  runs.forEach((amount, run) => (sum.runs[run] = (sum.runs[run] ?? 0) + amount));
  return sum;
}

/** A Weight for each index. */
export class Weights {
  #recordings;
  /** Those of the arrays that can be other than 0. */
  #columns;

  /**
   * @param {Profile} profile
   * @param {number} count
   */
  constructor({ compares, overview: { recordings } }, count) {
    this.value = new Float64Array(count);
    this.before = new Float64Array(count);
    this.runs = compares && recordings.length > 2 ? recordings.map(() => this.value.slice()) : [];
    this.#recordings = recordings;
    this.#columns = compares ? [this.value, this.before, ...this.runs] : [this.value];
  }

  /**
   * @param {number} index
   * @returns {Weight}
   */
  at(index) {
    const runs = this.runs.map((amounts) => amounts[index]);
    return { value: this.value[index], before: this.before[index], runs };
  }

  /**
   * @param {number} index
   * @param {number} amount
   * @param {number} run
   */
  add(index, amount, run) {
    this.value[index] += amount;
    if (this.#recordings[run].is_before) this.before[index] += amount;
    if (this.runs.length) this.runs[run][index] += amount;
  }

  /**
   * @param {number} index
   * @param {Weights} other
   * @param {number} otherIndex
   */
  addFrom(index, other, otherIndex) {
    for (let column = 0; column < this.#columns.length; column++) {
      this.#columns[column][index] += other.#columns[column][otherIndex];
    }
  }
}
