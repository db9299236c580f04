// The cells for amounts that the page's tables share.

import { element } from "page/dom.js";
import { formatChange, formatError, formatGrowth, formatMetric } from "page/format.js";
import { changeOf } from "page/model.js";

/** @import {Metric} from "page/data.js" */
/** @import {Weight} from "page/model.js" */

/**
 * An estimate has its error beside it.
 * @param {Metric} metric
 * @param {number} amount
 */
export function amountCell(metric, amount) {
  const style = !amount ? "faint" : metric.is_fault ? "bad" : "";
  const error = formatError(metric, amount);
  const cell = element("td", style, formatMetric(metric, amount));
  if (error) cell.append(element("small", "faint", ` ${error}`));
  return cell;
}

/** @param {Weight} weight */
function styleOfChange(weight) {
  return ["good", "faint", "bad"][Math.sign(changeOf(weight)) + 1];
}

/**
 * @param {Metric} metric
 * @param {Weight} weight
 */
export function changeCell(metric, weight) {
  return element("td", styleOfChange(weight), formatChange(changeOf(weight), metric.unit));
}

/**
 * The change in percent.
 * @param {Weight} weight
 */
export function growthCell(weight) {
  return element("td", styleOfChange(weight), weight.value ? formatGrowth(weight) : "");
}
