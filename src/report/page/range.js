// What a range of time keeps, as in profile/range.h: each slice and slow call that it touches.

import { formatRange } from "page/format.js";

/** @import {Metric, Profile} from "page/data.js" */

/** @typedef {[from: number, to: number]} Range */

/**
 * @param {Range} range
 * @param {number} start
 * @param {number} end
 */
export function touches([from, to], start, end) {
  return (start >= from || end > from) && start < to;
}

/**
 * The range widened to whole slices. Slow calls have their own times, and need no widening.
 * @param {Profile} profile
 * @param {Range} range
 * @param {Metric} [metric]
 * @returns {Range}
 */
export function countedRange({ slices: { count, start, end } }, range, metric) {
  let [from, to] = range;
  for (let slice = 1; slice < count && !metric?.is_of_calls; slice++) {
    if (touches(range, start[slice], end[slice])) {
      [from, to] = [Math.min(from, start[slice]), Math.max(to, end[slice])];
    }
  }
  return [from, to];
}

/**
 * @param {Profile} profile
 * @param {Range} range
 * @param {Metric} metric
 */
export function describeRange(profile, range, metric) {
  const [given, counted] = [range, countedRange(profile, range)].map(formatRange);
  if (metric.is_of_calls) return `The slow calls that touch ${given}`;
  const widening = given === counted ? "" : ` (${given}, widened to whole slices)`;
  const scope = metric.is_time
    ? ""
    : `. The range does not apply to ${metric.title.toLowerCase()}.`;
  return counted + widening + scope;
}
