// Amounts as people read them, in the manner of `plugprof report`.

import { changeOf, errorOf } from "page/statistics.js";

/** @import {Metric, Profile} from "page/data.js" */
/** @import {Range} from "page/range.js" */
/** @import {Change} from "page/statistics.js" */
/** @import {Weight} from "page/weights.js" */

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * As printf() gives it. Unlike toFixed(), that rounds an exact half to an even digit.
 * @param {number} amount
 * @param {number} decimals
 */
export function fixed(amount, decimals) {
  const isHalf = Math.abs(amount * 2 ** (decimals + 1)) % 2 === 1;
  const scale = 10 ** decimals;
  return (isHalf ? (2 * Math.round((amount * scale) / 2)) / scale : amount).toFixed(decimals);
}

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
  return `${fixed(amount, decimals)} ${units[unit]}`;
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
 * As formatTime(), but down to "35 ns".
 * @param {number} nanoseconds
 */
export function formatDuration(nanoseconds) {
  return nanoseconds < 999.5 ? `${Math.round(nanoseconds)} ns` : formatTime(nanoseconds);
}

/**
 * A point of the timeline, to the millisecond.
 * @param {number} nanoseconds
 */
export function formatInstant(nanoseconds) {
  return `${fixed(nanoseconds / 1e9, 3)} s`;
}

/** @param {Range} range */
export function formatRange(range) {
  return range.map(formatInstant).join(" to ");
}

/**
 * @param {number} part
 * @param {number} all
 */
export function formatShare(part, all) {
  return all ? `${fixed((100 * part) / all, 1)}%` : "";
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
 * Such as "±4.0%", or "" for an amount that needs no bound.
 * @param {Metric} metric
 * @param {number} amount
 */
export function formatError(metric, amount) {
  const error = errorOf(metric, amount);
  return error ? `±${formatShare(error, amount)}` : "";
}

/**
 * @param {Change} change
 * @param {string} unit
 */
export function formatChange({ before, after }, unit) {
  return (after > before ? "+" : "") + formatAmount(after - before, unit);
}

/** @param {Change} change */
export function formatGrowth({ before, after, growth }) {
  if (before === after) return "same";
  if (!before || !after) return after ? "new" : "gone";
  return `${growth > 0 ? "+" : ""}${fixed(growth, 1)}%`;
}

/** @param {Change} change */
export function formatMargin({ margin }) {
  return margin ? `±${fixed(margin, 1)}%` : "";
}

/**
 * "1.20 s (60.0%)", or in a comparison "1.20 s → 1.50 s (+25.0% ±12.0%)".
 * @param {Profile} profile
 * @param {Metric} metric
 * @param {Weight} weight
 * @param {number} all
 */
export function formatWeight(profile, metric, weight, all) {
  if (profile.compares) {
    const change = changeOf(profile, metric, weight);
    const sides = [change.before, change.after].map((amount) => formatMetric(metric, amount));
    const growth = `${formatGrowth(change)} ${formatMargin(change)}`.trim();
    const isNoise = !change.sign && change.before !== change.after;
    return `${sides.join(" → ")} (${growth}${isNoise ? ", within noise" : ""})`;
  }
  const { value } = weight;
  const parts = [formatMetric(metric, value), formatError(metric, value)];
  return `${parts.filter(Boolean).join(" ")} (${formatShare(value, all)})`;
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
