// The cells that the page's tables share.

import { element } from "page/dom.js";
import {
  formatChange,
  formatError,
  formatGrowth,
  formatMargin,
  formatMetric,
} from "page/format.js";

/** @import {Metric} from "page/data.js" */
/** @import {Change} from "page/statistics.js" */

/**
 * @param {string} style
 * @param {string} text
 * @param {string} bound
 */
function boundedCell(style, text, bound) {
  return element("td", style, text, bound && element("small", "faint", ` ${bound}`));
}

/**
 * An estimate has its error beside it.
 * @param {Metric} metric
 * @param {number} amount
 */
export function amountCell(metric, amount) {
  const style = !amount ? "faint" : metric.is_fault ? "bad" : "";
  return boundedCell(style, formatMetric(metric, amount), formatError(metric, amount));
}

/**
 * For a figure of which another cell in the row has the error.
 * @param {Metric} metric
 * @param {number} amount
 */
export function plainCell(metric, amount) {
  return element("td", amount ? "" : "faint", formatMetric(metric, amount));
}

/** @param {Change} change */
function styleOfChange({ sign }) {
  return ["good", "faint", "bad"][sign + 1];
}

/**
 * @param {Change} change
 * @param {string} unit
 */
export function changeCell(change, unit) {
  return element("td", styleOfChange(change), formatChange(change, unit));
}

/**
 * The change in percent, with its margin.
 * @param {Change} change
 */
export function growthCell(change) {
  const growth = change.before || change.after ? formatGrowth(change) : "";
  return boundedCell(styleOfChange(change), growth, formatMargin(change));
}
