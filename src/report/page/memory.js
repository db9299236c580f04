// How much each process grew, and how much of that the known blocks and mappings explain.

import { drawBars } from "page/charts.js";
import { heapColour, themeColour } from "page/colours.js";
import { element, fillTable, find, part, swatch } from "page/dom.js";
import { formatAmount, formatTime } from "page/format.js";

/** @import {Growth, MemorySample, Profile} from "page/data.js" */

const SMALLEST_GROWTH_SHOWN = 1 << 20;

/** @param {number | null} amount */
const bytes = (amount) => (amount === null ? "unknown" : formatAmount(amount, "bytes"));

/** @param {Growth} process */
function drawCourse({ samples, growth, unexplained }) {
  /** @type {[string, string, (sample: MemorySample) => number][]} from the top down */
  const layers = [
    [unexplained === null ? "Growth" : "Unexplained", themeColour("faint"), (each) => each.growth],
    [
      "In mappings",
      themeColour("accent"),
      (each) => (each.in_blocks ?? 0) + (each.in_mappings ?? 0),
    ],
    ["In blocks", heapColour(), (each) => each.in_blocks ?? 0],
  ];
  const end = samples[samples.length - 1].time * 1.05;
  part("memory-legend").replaceChildren(
    ...layers
      .slice(0, unexplained === null ? 1 : layers.length)
      .map(([title, colour]) => element("span", "", swatch(colour), title)),
  );
  drawBars(
    find("memory-course", HTMLCanvasElement),
    { low: 0, high: end, label: formatTime },
    { low: 0, high: growth, label: bytes },
    layers.flatMap(([, colour, amountOf]) =>
      samples.map((sample, index) => ({
        from: sample.time,
        to: samples[index + 1]?.time ?? end,
        value: amountOf(sample),
        colour,
      })),
    ),
  );
}

/**
 * The chart is of the process that grew most.
 * @param {Profile} profile
 */
export function drawMemory({ overview: { memory }, compares }) {
  const grown = memory.filter(({ growth }) => growth >= SMALLEST_GROWTH_SHOWN);
  part("memory-section").hidden = compares || !grown.length;
  if (part("memory-section").hidden) return;

  const titles = ["Resident", "Growth", "In blocks", "In mappings", "Unexplained"];
  fillTable(
    find("memory", HTMLTableElement),
    [element("th", "text", "Process"), ...titles.map((title) => element("th", "", title))],
    grown.map((each) =>
      element(
        "tr",
        "",
        element("td", "text", `${each.pid} ${each.command}`),
        ...[
          each.peak_resident,
          each.growth,
          each.in_blocks,
          each.in_mappings,
          each.unexplained,
        ].map((amount) => element("td", "", bytes(amount))),
      ),
    ),
  );
  drawCourse(grown[0]);
}
