// Amounts as people read them, in the manner of `plugprof report`.

import { changeOf } from "page/model.js";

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
 * @param {Metric} metric
 * @param {number} amount
 */
export function formatMetric(metric, amount) {
  return (metric.sample && amount ? "~" : "") + formatAmount(amount, metric.unit);
}

/**
 * Half the 95 % interval of estimated bytes, such as "±4.0%", or "" for any other amount. The
 * formula is that of heap_estimate_error().
 * @param {Metric} metric
 * @param {number} amount
 */
export function formatError({ sample, unit }, amount) {
  if (!sample || unit !== "bytes" || amount <= 0) return "";
  return `±${formatShare(Math.floor(1.96 * Math.sqrt(amount * sample)), amount)}`;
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
  if (!changeOf({ value, before })) return "same";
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
  const after = formatMetric(metric, weight.value - weight.before);
  if (profile.compares) {
    return `${formatMetric(metric, weight.before)} → ${after} (${formatGrowth(weight)})`;
  }
  const parts = [after, formatError(metric, weight.value), `(${formatShare(weight.value, all)})`];
  return parts.filter(Boolean).join(" ");
}

/**
 * "codec.c:20", or as much of that as is known.
 * @param {string} file
 * @param {number} line
 */
export function formatPlace(file, line) {
  const name = file.slice(file.lastIndexOf("/") + 1);
  return name && line ? `${name}:${line}` : name;
}
