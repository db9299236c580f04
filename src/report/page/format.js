// Amounts as people read them, in the manner of `plugprof report`.

/** @import {Metric, Profile} from "page/data.js" */
/** @import {Weight} from "page/model.js" */

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * Three digits, in the largest of `units` that suits.
 * @param {number} amount
 * @param {number} step
 * @param {string[]} units
 */
function scaled(amount, step, units) {
  let unit = 0;
  for (; unit + 1 < units.length && Math.abs(amount) >= 999.5; unit++) amount /= step;
  const decimals = Number(Math.abs(amount) < 9.995) + Number(Math.abs(amount) < 99.95);
  return `${amount.toFixed(decimals)} ${units[unit]}`;
}

/**
 * @param {number} amount
 * @param {string} unit
 */
export function formatAmount(amount, unit) {
  if (unit === "count") return whole.format(amount);
  if (unit === "nanoseconds" && !amount) return "0 ms";
  if (unit === "nanoseconds") return scaled(amount / 1e3, 1e3, ["µs", "ms", "s"]);
  if (Math.abs(amount) < 1e5) return `${whole.format(amount)} B`;
  return scaled(amount / 1024, 1024, ["KiB", "MiB", "GiB", "TiB"]);
}

/** @param {number} nanoseconds */
export function formatTime(nanoseconds) {
  return formatAmount(nanoseconds, "nanoseconds");
}

/**
 * @param {number} part
 * @param {number} all
 */
export function formatShare(part, all) {
  return all ? `${((100 * part) / all).toFixed(1)}%` : "";
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${whole.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * With "~" before an estimate.
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {number} amount
 */
export function formatMetric(profile, metric, amount) {
  const isEstimate = profile.overview.heap_is_estimated && !metric.is_time && amount;
  return (isEstimate ? "~" : "") + formatAmount(amount, metric.unit);
}

/**
 * @param {number} change
 * @param {string} unit
 */
export function formatChange(change, unit) {
  return (change > 0 ? "+" : "") + formatAmount(change, unit);
}

/** @param {Weight} weight */
export function formatGrowth({ value, before }) {
  const after = value - before;
  if (after === before) return "same";
  if (!before || !after) return after ? "new" : "gone";
  return (after > before ? "+" : "") + formatShare(after - before, before);
}

/**
 * "1.20 s (60.0%)", or in a comparison "1.20 s → 1.50 s (+25.0%)".
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {Weight} weight
 * @param {number} all
 */
export function formatWeight(profile, metric, weight, all) {
  const after = formatMetric(profile, metric, weight.value - weight.before);
  return profile.compares
    ? `${formatMetric(profile, metric, weight.before)} → ${after} (${formatGrowth(weight)})`
    : `${after} (${formatShare(weight.value, all)})`;
}
