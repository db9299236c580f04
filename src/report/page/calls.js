// The timed functions: their percentiles, and for the chosen one its distribution, its course over
// time and its slowest calls.

import { growthCell } from "page/cells.js";
import { drawBars } from "page/charts.js";
import { themeColour } from "page/colours.js";
import { choosable, element, fillTable, find, part } from "page/dom.js";
import { formatAmount, formatTime } from "page/format.js";

/** @import {Profile, SlowCall, TimedFunction} from "page/data.js" */

const BARS_TO_DOUBLE = 8;
const PERCENTILES = ["p50", "p99", "p99.9", "Max"];

/** @param {number} time in nanoseconds */
const duration = (time) => (time < 999.5 ? `${Math.round(time)} ns` : formatTime(time));
/** @param {number} amount */
const count = (amount) => formatAmount(amount, "count");
/** @param {string[]} texts */
const cells = (texts) => texts.map((text) => element("td", "", text));
/** @param {string[]} texts */
const titles = (texts) => texts.map((text, at) => element("th", at ? "" : "text", text));

/** @param {TimedFunction} timed */
function drawHistogram({ histogram, max }) {
  /** @type {Map<number, number>} */
  const counts = new Map();
  for (const [time, calls] of histogram) {
    const bar = Math.floor(Math.log2(Math.max(time, 1)) * BARS_TO_DOUBLE);
    counts.set(bar, (counts.get(bar) ?? 0) + calls);
  }
  const bars = [...counts].map(([bar, value]) => ({
    from: 2 ** (bar / BARS_TO_DOUBLE),
    to: 2 ** ((bar + 1) / BARS_TO_DOUBLE),
    value,
    colour: themeColour("accent"),
  }));
  drawBars(
    find("call-histogram", HTMLCanvasElement),
    { low: (bars[0]?.from ?? 1) / 1.5, high: Math.max(max, 1) * 1.5, isLog: true, label: duration },
    { low: 0.5, high: Math.max(2, ...counts.values()), isLog: true, label: count },
    bars,
  );
}

/** @param {TimedFunction} timed */
function drawCourse({ spans, max }) {
  const [longest, mean] = [themeColour("warning"), themeColour("accent")];
  drawBars(
    find("call-course", HTMLCanvasElement),
    { low: 0, high: spans.reduce((end, span) => Math.max(end, span[1]), 1), label: formatTime },
    { low: 0, high: Math.max(max, 1), label: duration },
    [
      ...spans.map(([from, to, , , value]) => ({ from, to, value, colour: longest })),
      ...spans.map(([from, to, calls, total]) => ({
        from,
        to,
        value: total / Math.max(calls, 1),
        colour: mean,
      })),
    ],
  );
}

/** @param {SlowCall} call */
function slowRow(call) {
  /** @type {(amount: number | null, format: (amount: number) => string) => string} */
  const known = (amount, format) => (amount === null ? "unknown" : amount ? format(amount) : "");
  return element(
    "tr",
    "",
    element("td", "text", formatTime(call.start)),
    ...cells([
      duration(call.duration),
      known(call.blocked, duration),
      known(call.preempted, duration),
      known(call.faults, count),
      known(call.alloc_objects, count),
      String(call.thread),
    ]),
  );
}

/**
 * @param {Profile} profile
 * @param {number} chosen an index into the timed functions
 * @param {(chosen: number) => void} onChoose
 */
export function drawCalls({ overview: { calls }, compares, metrics }, chosen, onChoose) {
  part("calls-section").hidden = compares || !calls.length;
  part("show-slow").hidden = !metrics.some(({ name }) => name === "slow_time");
  if (part("calls-section").hidden) return;

  const rows = calls.map((timed, index) => {
    const name = element(
      "td",
      "text",
      timed.function,
      element("span", "faint", ` ${timed.module}`),
    );
    const times = [timed.total, timed.p50, timed.p99, timed.p999, timed.max].map(duration);
    const row = element("tr", "", name, ...cells([count(timed.count), ...times]));
    row.ariaCurrent = String(index === chosen);
    return choosable(row, () => onChoose(index));
  });
  const headings = ["Function", "Calls", "Total", ...PERCENTILES];
  fillTable(find("calls", HTMLTableElement), titles(headings), rows);

  const timed = calls[chosen] ?? calls[0];
  drawHistogram(timed);
  drawCourse(timed);
  fillTable(
    find("slow-calls", HTMLTableElement),
    titles([
      "Slow call at",
      "Took",
      "Blocked",
      "Preempted",
      "Page faults",
      "Allocations",
      "Thread",
    ]),
    timed.slowest.map(slowRow),
  );
}

/**
 * In a comparison, each percentile before and after.
 * @param {Profile} profile
 */
export function drawCallChanges({ call_changes: changes }) {
  part("call-changes-section").hidden = !changes.length;
  const rows = changes.flatMap((timed) =>
    timed.percentiles.map(([before, after], at) =>
      element(
        "tr",
        "",
        element("td", "text", timed.function),
        ...cells([PERCENTILES[at], duration(before), duration(after)]),
        growthCell({ value: before + after, before }),
      ),
    ),
  );
  const headings = ["Function", "Percentile", "Before", "After", "Change"];
  fillTable(find("call-changes", HTMLTableElement), titles(headings), rows);
}
