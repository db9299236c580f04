// The uncertainty of a figure. The formulas are those of profile/statistics.c.

/** @import {Metric, Profile, Series} from "page/data.js" */
/** @import {Weight} from "page/weights.js" */

/**
 * @typedef {object} Change
 * @property {number} before
 * @property {number} after
 * @property {number} growth in percent
 * @property {number} margin half the 90 % interval of `growth`, or 0 if not worth showing
 * @property {number} sign 1 if it grew and -1 if it shrank, by more than noise explains; else 0
 */

const NORMAL_90 = 1.645;
const NORMAL_95 = 1.96;
const STUDENT_90 = [6.314, 2.92, 2.353, 2.132, 2.015];
const LARGE_ERROR = 30;
const LARGE_MARGIN = 10;

/**
 * Half the 95 % interval of estimated bytes, or of a time that few samples stand for; else 0.
 * @param {Metric} metric
 * @param {number} amount
 */
export function errorOf({ is_time: isTime, is_exact: isExact, unit, sample, steps }, amount) {
  const step = isTime ? steps[0] : sample;
  const isShown = isTime
    ? 100 * NORMAL_95 * Math.sqrt(step / amount) > LARGE_ERROR
    : unit === "bytes";
  return isShown && !isExact && amount > 0
    ? Math.floor(NORMAL_95 * Math.sqrt(amount * Math.floor(step)))
    : 0;
}

/** @param {number} freedom */
function student(freedom) {
  const whole = Math.max(Math.floor(freedom + 1e-9), 1);
  return STUDENT_90[whole - 1] ?? NORMAL_90 + 1.524 / whole + 1.6 / whole ** 2;
}

/**
 * Half the 90 % interval of `after` less `ratio` times `before`, by Welch's t. A build with one run
 * is taken to be as noisy as the other.
 * @param {Series} before
 * @param {Series} after
 * @param {number} ratio
 */
function spreadOfRuns(before, after, ratio) {
  const own = [ratio * ratio * before.variance, after.variance];
  const first = own[before.runs > 1 ? 0 : 1] / before.runs;
  const second = own[after.runs > 1 ? 1 : 0] / after.runs;
  const freedom =
    before.runs === 1 || after.runs === 1
      ? Math.max(before.runs, after.runs) - 1
      : (first + second) ** 2 / (first ** 2 / (before.runs - 1) + second ** 2 / (after.runs - 1));
  return first + second && student(freedom) * Math.sqrt(first + second);
}

/**
 * @param {Series} before
 * @param {Series} after
 * @param {number[]} steps what a sample of each build stands for, which bounds single runs
 * @returns {Change}
 */
export function compareSeries(before, after, steps = [0, 0]) {
  const isRepeated = before.runs + after.runs > 2;
  /** @param {number} ratio */
  const spread = (ratio) =>
    isRepeated
      ? spreadOfRuns(before, after, ratio)
      : NORMAL_90 * Math.sqrt(ratio * ratio * before.mean * steps[0] + after.mean * steps[1]);
  const [first, second] = [Math.round(before.mean), Math.round(after.mean)];
  const growth = (100 * (after.mean - before.mean)) / before.mean;
  const margin = first && second ? (100 * spread(after.mean / before.mean)) / before.mean : 0;
  // The margin of a ratio is of no use where it starts from next to nothing.
  const isNoise =
    Math.abs(after.mean - before.mean) <= spread(1) && (!margin || Math.abs(growth) <= margin);
  return {
    before: first,
    after: second,
    growth,
    margin: margin > (isRepeated ? 0 : LARGE_MARGIN) ? margin : 0,
    sign: isNoise ? 0 : Math.sign(second - first),
  };
}

/**
 * @param {number[]} parts each run's part of the mean
 * @returns {Series}
 */
function seriesOf(parts) {
  const runs = parts.length;
  const amounts = parts.map((part) => Math.round(part * runs));
  const mean = amounts.reduce((sum, amount) => sum + amount, 0) / runs;
  const squares = amounts.reduce((sum, amount) => sum + (amount - mean) ** 2, 0);
  return { runs, mean, variance: runs > 1 ? squares / (runs - 1) : 0 };
}

/**
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {Weight} weight
 */
export function changeOf({ overview: { recordings } }, metric, { value, before, runs }) {
  const parts = recordings.length > 2 ? runs : [before, value - before];
  /** @param {boolean} isBefore */
  const side = (isBefore) =>
    seriesOf(
      recordings.flatMap((each, run) => (each.is_before === isBefore ? [parts[run] ?? 0] : [])),
    );
  return compareSeries(side(true), side(false), metric.steps);
}

/**
 * What a list is sorted by: the amount, or in a comparison the size of its change.
 * @param {Profile} profile
 * @param {Weight} weight
 */
export function importanceOf({ compares }, { value, before }) {
  return compares ? Math.round(Math.abs(value - 2 * before) * 1e3) : value; // means are inexact
}
