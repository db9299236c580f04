// The timed functions: their percentiles, and for the chosen one its distribution, its course over
// time, its slow calls and where those spent their time.

import { changeCell, growthCell } from "page/cells.js";
import { drawBars } from "page/charts.js";
import { themeColour } from "page/colours.js";
import { nameCell } from "page/details.js";
import {
  choosable,
  element,
  fillFoldedTable,
  fillTable,
  find,
  part,
  prose,
  swatch,
} from "page/dom.js";
import {
  fixed,
  formatAmount,
  formatDuration,
  formatInstant,
  formatPlace,
  formatRange,
  formatTime,
} from "page/format.js";
import { ALL } from "page/model.js";
import { touches } from "page/range.js";
import { findCulprits, findSlowPlaces } from "page/slow.js";
import { labelledStack } from "page/stacks.js";
import { compareSeries } from "page/statistics.js";

/** @import {View} from "page/address.js" */
/** @import {Palette} from "page/colours.js" */
/** @import {Profile, SlowCall, TimedFunction} from "page/data.js" */
/** @import {Culprit} from "page/slow.js" */

const BARS_TO_DOUBLE = 8;
const ROWS_AT_FIRST = 8;
const PERCENTILES = ["p50", "p99", "p99.9", "Max"];

/** @param {number} amount */
const count = (amount) => formatAmount(amount, "count");
/** @param {string[]} texts */
const cells = (texts) => texts.map((text) => element("td", "", text));
/** @param {string[]} texts */
const titles = (texts) => texts.map((text, at) => element("th", at ? "" : "text", text));
/** @param {string} text */
const textCell = (text) => Object.assign(element("td", "text", text), { title: text });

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
    {
      low: (bars[0]?.from ?? 1) / 1.5,
      high: Math.max(max, 1) * 1.5,
      isLog: true,
      label: formatDuration,
    },
    { low: 0.5, high: Math.max(2, ...counts.values()), isLog: true, label: count },
    bars,
  );
}

/**
 * A line for the mean and for the longest call of each span, and a dot for each slow call.
 * @param {Profile} profile
 * @param {TimedFunction} timed
 * @param {SlowCall[]} slow
 * @param {View} view
 */
function drawCourse({ begin, duration, slowCalls }, timed, slow, { range, call }) {
  const [mean, longest, dot] = ["accent", "faint", hasSlowCalls(timed) ? "bad" : "text"].map(
    themeColour,
  );
  const spans = timed.spans.filter(([, , calls]) => calls > 0);
  const least = spans.reduce((low, [, , calls, total]) => Math.min(low, total / calls), timed.p50);
  const high = Math.max(timed.max, 2) * 1.5;
  drawBars(
    find("call-course", HTMLCanvasElement),
    { low: begin, high: begin + duration, label: formatInstant },
    { low: Math.max(least / 2, 1), high, isLog: true, label: formatDuration },
    [
      ...(range
        ? [{ from: range[0], to: range[1], value: high, colour: themeColour("line") }]
        : []),
      ...spans.map(([from, to, , , value]) => ({ from, to, value, colour: longest, thickness: 1 })),
      ...spans.map(([from, to, calls, total]) => ({
        from,
        to,
        value: total / calls,
        colour: mean,
        thickness: 2,
      })),
      ...slow.map(({ number, duration: value }) => {
        const from = slowCalls.start[number];
        return { from, to: from, value, colour: dot, radius: number === call ? 5 : 2.5 };
      }),
    ],
  );
  part("call-legend").replaceChildren(
    ...[
      [mean, "line", "mean"],
      [longest, "line", "longest"],
      [dot, "dot", hasSlowCalls(timed) ? "slow call" : "one call"],
    ].map(([colour, shape, title]) => {
      const sign = swatch(colour);
      sign.classList.add(shape);
      return element("span", "", sign, title);
    }),
  );
}

/** @param {TimedFunction} timed */
function describeDenormals({ denormals }) {
  return denormals.count
    ? `${count(denormals.count)} of ${count(denormals.examined)} examined`
    : "";
}

/** @param {Culprit | undefined} culprit */
function describeCulprit(culprit) {
  if (!culprit) return "";
  const { function: name, file, line } = culprit.frame;
  return `${name} ${formatPlace(file, line)}`.trim();
}

/**
 * A column for each figure that any of the calls has. An empty cell is none, or not measured.
 * @param {Profile} profile
 * @param {SlowCall[]} slow
 * @param {Map<number, Culprit>} culprits
 */
function slowColumns({ slowCalls }, slow, culprits) {
  /** @type {(amount: number | null) => string} */
  const time = (amount) => (amount ? formatDuration(amount) : "");
  /** @type {(amount: number | null) => string} */
  const number = (amount) => (amount === null ? "" : count(amount));
  /** @type {[title: string, text: (call: SlowCall) => string, style: string][]} */
  const columns = [
    ["At", (call) => formatInstant(slowCalls.start[call.number]), "text"],
    ["Took", (call) => formatDuration(call.duration), ""],
    ["Most time in", (call) => describeCulprit(culprits.get(call.number)), "text"],
    ["Ran", (call) => (call.ran === null ? "" : formatDuration(call.ran)), ""],
    ["Blocked", (call) => time(call.blocked), ""],
    ["Preempted", (call) => time(call.preempted), ""],
    ["Page faults", (call) => number(call.faults), ""],
    ["Allocations", (call) => number(call.alloc_objects), ""],
    ["Thread", (call) => call.thread_name, "text"],
  ];
  return columns.filter(([, text]) => slow.some(text));
}

/**
 * If no call took twice as long as usual, the list has the longest, which are not slow.
 * @param {TimedFunction} timed
 */
function hasSlowCalls({ slow, p50 }) {
  return slow.some(({ duration }) => duration >= 2 * p50);
}

/**
 * A region is in no library, and may be any plugin's.
 * @param {Profile} profile
 * @param {number} plugin
 * @param {number} library of a timed function
 */
function isOf({ libraries }, plugin, library) {
  return plugin === ALL || !library || libraries[library].plugin === plugin;
}

export class Calls {
  /** The index of the timed function whose calls are shown, or ALL if the filters leave none. */
  shown = ALL;
  /** What the section was drawn for. */
  #key = "";

  /**
   * @param {Profile} profile
   * @param {Palette} palette
   * @param {(change: Partial<View>) => void} go
   */
  constructor(profile, palette, go) {
    this.profile = profile;
    this.palette = palette;
    this.go = go;
    part("calls-section").hidden = profile.compares || !profile.overview.calls.length;
  }

  /**
   * @param {View} view
   * @param {boolean} redraws also if nothing in the view has changed
   */
  draw(view, redraws) {
    const { plugin, thread, range, timed, call } = view;
    const key = JSON.stringify([plugin, thread, range, timed, call]);
    if (part("calls-section").hidden || (key === this.#key && !redraws)) return;
    this.#key = key;

    const { calls } = this.profile.overview;
    const kept = [...calls.keys()].filter((at) => isOf(this.profile, plugin, calls[at].library));
    this.shown = kept.includes(timed) ? timed : (kept[0] ?? ALL);
    this.#drawFunctions(kept);
    part("calls-hint").textContent = this.#describeScope(view, kept);
    part("timed").hidden = !kept.length;
    if (kept.length)
      this.#drawTimed({ ...view, timed: this.shown, call: this.shown === timed ? call : 0 });
  }

  /**
   * @param {View} view
   * @param {number[]} kept
   */
  #describeScope({ plugin, thread, range }, kept) {
    const name = plugin > 0 ? this.profile.libraries[plugin].name : "the host";
    if (!kept.length) return `No function of ${name} was timed.`;
    const hints = [
      plugin !== ALL && `Only ${name}.`,
      (thread !== ALL || range) && "The table and the charts cover all threads and the whole run.",
    ].filter(Boolean);
    return hints.join(" ") || (kept.length > 1 ? "Click a row to see its calls" : "");
  }

  /** @param {number[]} kept */
  #drawFunctions(kept) {
    const { calls } = this.profile.overview;
    const hasUnfinished = kept.some((index) => calls[index].unfinished);
    const hasDenormals = kept.some((index) => calls[index].denormals.count);
    const rows = kept.map((index) => {
      const timed = calls[index];
      const name = textCell(timed.name);
      name.append(element("span", "faint", ` ${timed.module}`));
      const times = [timed.total, timed.p50, timed.p99, timed.p999, timed.max].map(formatDuration);
      const unfinished = element("td", "warning", timed.unfinished ? count(timed.unfinished) : "");
      const row = element("tr", "", name, ...cells([count(timed.count), ...times]));
      if (hasUnfinished) row.append(unfinished);
      if (hasDenormals) row.append(element("td", "", describeDenormals(timed)));
      row.ariaCurrent = String(index === this.shown);
      return choosable(row, () => this.go({ timed: index, call: 0 }));
    });
    const headings = ["Function", "Calls", "Total", ...PERCENTILES];
    if (hasUnfinished) headings.push("Unfinished");
    if (hasDenormals) headings.push("With denormals");
    fillFoldedTable(find("calls", HTMLTableElement), titles(headings), rows, ROWS_AT_FIRST);
    part("calls").hidden = !kept.length;
  }

  /** @param {View} view with a timed function */
  #drawTimed(view) {
    const { profile } = this;
    const { start, end } = profile.slowCalls;
    const { thread, range, call } = view;
    const timed = profile.overview.calls[view.timed];
    const slow = timed.slow.filter(
      ({ number, thread: own }) =>
        [ALL, own].includes(thread) && (!range || touches(range, start[number], end[number])),
    );
    // The function decides the plugin here, also where it calls into another.
    const choice = { ...view, plugin: ALL, call: 0 };
    const culprits = findCulprits(profile, choice);
    const chosen = slow.find(({ number }) => number === call);
    const culprit = chosen && culprits.get(call);

    drawHistogram(timed);
    drawCourse(profile, timed, slow, view);
    part("slow-title").textContent = this.#describeSlow(view, timed, slow);
    part("show-slow").textContent = `Flame graph of ${chosen ? "this call" : "these calls"}`;
    part("show-slow").hidden = chosen ? !culprit : !slow.length || !culprits.size;
    this.#drawPlaces(slow.length ? findSlowPlaces(profile, choice) : []);
    this.#drawSlowCalls(slow, culprits, view);

    const why = profile.metrics.find((metric) => metric.is_of_calls)?.why_empty;
    const notes = [...timed.notes];
    if (why && slow.length && !culprits.size)
      notes.push(`Where their time went is unknown: ${why}.`);
    part("slow-notes").replaceChildren(...notes.map((note) => element("p", "", ...prose(note))));

    const label = `The call at ${formatInstant(start[call])} spent most at:`;
    part("slow-call").replaceChildren(
      ...(culprit ? labelledStack(profile, label, culprit.stack) : []),
      chosen && !culprit && culprits.size
        ? element("p", "faint", "No sample fell within this call.")
        : "",
    );
  }

  /**
   * @param {View} view
   * @param {TimedFunction} timed
   * @param {SlowCall[]} slow
   */
  #describeSlow({ thread, range }, timed, slow) {
    const { name, p50, count: calls, unfinished } = timed;
    const kind = hasSlowCalls(timed) ? "slow" : "longest";
    if (calls === unfinished) return `No call of ${name} returned`;
    const threadName = this.profile.threads.find(({ number }) => number === thread)?.name;
    const scope =
      (threadName ? ` in thread ${threadName}` : "") + (range ? ` from ${formatRange(range)}` : "");
    return slow.length
      ? `The ${kind} calls of ${name}${scope}. It usually takes ${formatDuration(p50)}.`
      : `None of the ${kind} calls of ${name} was${scope || " kept"}`;
  }

  /** @param {ReturnType<typeof findSlowPlaces>} places */
  #drawPlaces(places) {
    const rows = places.map(({ func, share, excess, place }) =>
      choosable(
        element(
          "tr",
          "",
          ...cells([share, share - excess].map((each) => `${fixed(100 * each, 1)}%`)),
          nameCell(this.profile, this.palette, func),
          textCell(place),
        ),
        () => {
          const metric = this.profile.metrics.find((each) => each.is_of_calls);
          this.go({ metric, timed: this.shown, call: 0, pane: "source", func });
          part("profile").scrollIntoView();
        },
      ),
    );
    const headings = ["Slow calls", "Other calls", "Time in", "Source"].map((title, at) =>
      element("th", at > 1 ? "text" : "", title),
    );
    fillTable(find("slow-places", HTMLTableElement), headings, rows).hidden = !rows.length;
  }

  /**
   * @param {SlowCall[]} slow
   * @param {Map<number, Culprit>} culprits
   * @param {View} view
   */
  #drawSlowCalls(slow, culprits, { timed, call: chosen }) {
    const columns = slowColumns(this.profile, slow, culprits);
    const rows = slow.map((call) => {
      const row = element(
        "tr",
        "",
        ...columns.map(([, text, style]) =>
          style ? textCell(text(call)) : element("td", "", text(call)),
        ),
      );
      row.ariaCurrent = String(call.number === chosen);
      return choosable(row, () =>
        this.go({ timed, call: call.number === chosen ? 0 : call.number }),
      );
    });
    const headings = columns.map(([title, , style]) => element("th", style, title));
    const table = find("slow-calls", HTMLTableElement);
    fillFoldedTable(table, headings, rows, ROWS_AT_FIRST).hidden = !rows.length;
  }
}

/**
 * In a comparison, each percentile before and after. The function that changed most comes first.
 * @param {Profile} profile
 * @param {number} plugin
 */
export function drawCallChanges(profile, plugin) {
  const functions = profile.call_changes.filter(({ library }) => isOf(profile, plugin, library));
  part("call-changes-section").hidden = !functions.length;
  const rows = functions
    .map(({ function: name, percentiles }) => {
      const changes = percentiles.map(([before, after]) => compareSeries(before, after));
      const size = Math.max(...changes.map(({ before, after, sign }) => sign * (after - before)));
      return { name, changes, size };
    })
    .sort((a, b) => b.size - a.size)
    .flatMap(({ name, changes }) =>
      changes.map((change, at) =>
        element(
          "tr",
          "",
          textCell(name),
          ...cells([PERCENTILES[at], formatTime(change.before), formatTime(change.after)]),
          changeCell(change, "nanoseconds"),
          growthCell(change),
        ),
      ),
    );
  const headings = titles(["Function", "Percentile", "Before", "After", "Change", ""]);
  fillFoldedTable(find("call-changes", HTMLTableElement), headings, rows, 3 * PERCENTILES.length);
}
