// CPU by plugin and live heap over time, with what happened when. A drag selects a range.

import { heapColour, themeColour } from "page/colours.js";
import { element, find, hideTooltip, part, prepareCanvas, showTooltip } from "page/dom.js";
import { formatAmount, formatInstant } from "page/format.js";
import { ALL, forEachCost } from "page/model.js";
import { countedRange } from "page/range.js";

/** @import {Palette} from "page/colours.js" */
/** @import {Mark, Profile} from "page/data.js" */
/** @import {Choice} from "page/model.js" */

const MARKS_HEIGHT = 13;
const TRACK_HEIGHT = 42;
const TRACK_GAP = 6;
const REGIONS_HEIGHT = 17;
const AXIS_HEIGHT = 16;
const GUTTER = 92;
const KEY_STEPS = 20;
const NEAR = 5;
const MARKS_TOLD = 6;

export class Timeline {
  canvas = find("timeline", HTMLCanvasElement);
  /** @type {[number, number] | null} */
  range = null;
  /** @type {number | null} where a drag began */
  anchor = null;
  keyAnchor = 0;
  keyCursor = 0;
  /** @type {Map<number, Float64Array>} for each plugin, its busy cores at each pixel */
  cpu = new Map();
  heap = new Float64Array();
  /** To one plugin or thread, which the heap's track cannot follow. */
  isNarrowed = false;

  /**
   * @param {Profile} profile
   * @param {Palette} palette
   * @param {(range: [number, number] | null, byKey?: boolean) => void} onSelect
   */
  constructor(profile, palette, onSelect) {
    this.profile = profile;
    this.palette = palette;
    this.onSelect = onSelect;
    this.cpuMetric = profile.metrics.find(({ name }) => name === "cpu");
    this.hasHeap = profile.slices.high.some(Boolean) || profile.slices.live.some(Boolean);
    this.regions = profile.marks.filter(({ kind }) => kind === "region");
    part("marks-legend").hidden = !profile.marks.some(({ kind }) => kind === "load");

    this.canvas.onpointerdown = (event) => {
      this.anchor = this.#timeAt(event.offsetX);
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => this.#move(event);
    this.canvas.onpointerup = (event) => this.#release(event);
    this.canvas.onpointercancel = () => (this.anchor = null);
    this.canvas.onpointerleave = hideTooltip;
    this.canvas.onkeydown = (event) => this.#press(event);
  }

  get width() {
    return Math.max(1, this.canvas.clientWidth - GUTTER - NEAR);
  }

  /** @param {number} time */
  #xOf(time) {
    return GUTTER + ((time - this.profile.begin) / this.profile.duration) * this.width;
  }

  /** @param {number} x */
  #timeAt(x) {
    const share = Math.min(1, Math.max(0, (x - GUTTER) / this.width));
    return this.profile.begin + share * this.profile.duration;
  }

  /**
   * Calls `visit` with each pixel that a span covers, and the share of the span that is there.
   * @param {number} from
   * @param {number} to
   * @param {(pixel: number, share: number) => void} visit
   */
  #spread(from, to, visit) {
    const left = this.#xOf(from) - GUTTER;
    const right = Math.max(this.#xOf(to) - GUTTER, left + 1e-6);
    const end = Math.min(right, this.width);
    for (let pixel = Math.max(0, Math.floor(left)); pixel < end; pixel++) {
      visit(pixel, (Math.min(right, pixel + 1) - Math.max(left, pixel)) / (right - left));
    }
  }

  /**
   * A slice that was cut short also holds time that was accounted late, which would make a spike.
   * So it and the slice before are drawn as one.
   * @param {number} slice
   */
  #spanOfCpu(slice) {
    const { start, end } = this.profile.slices;
    /** @param {number} at */
    const isStub = (at) =>
      start[at] === end[at - 1] && 2 * (end[at] - start[at]) < end[at - 1] - start[at - 1];
    return [start[isStub(slice) ? slice - 1 : slice], end[isStub(slice + 1) ? slice + 1 : slice]];
  }

  /** @param {Choice} choice */
  #sumCpu(choice) {
    const { costs, duration } = this.profile;
    /** @type {Map<number, Map<number, number>>} */
    const bySlice = new Map();
    forEachCost(this.profile, choice, (cost, amount) => {
      const sums = bySlice.get(costs.plugin[cost]) ?? new Map();
      sums.set(costs.slice[cost], (sums.get(costs.slice[cost]) ?? 0) + amount);
      bySlice.set(costs.plugin[cost], sums);
    });

    const pixelsInTime = this.width / duration;
    this.cpu.clear();
    for (const [plugin, sums] of [...bySlice].sort(([a], [b]) => b - a)) {
      const cores = new Float64Array(this.width);
      for (const [slice, amount] of sums) {
        const [start, end] = this.#spanOfCpu(slice);
        this.#spread(start, end, (pixel, share) => (cores[pixel] += amount * share * pixelsInTime));
      }
      this.cpu.set(plugin, cores);
    }
  }

  /** Idle slices are not recorded, so what was live at the end of one stays until the next. */
  #sumHeap() {
    const { slices, begin, duration } = this.profile;
    /** @type {(from: number, to: number, bytes: number) => void} */
    const raise = (from, to, bytes) =>
      this.#spread(from, to, (pixel) => (this.heap[pixel] = Math.max(this.heap[pixel], bytes)));

    this.heap = new Float64Array(this.width);
    for (let slice = 1; slice < slices.count; slice++) {
      raise(slices.start[slice], slices.end[slice], slices.high[slice]);
      raise(slices.start[slice], slices.start[slice + 1] ?? begin + duration, slices.live[slice]);
    }
  }

  /** @param {Choice} choice */
  draw(choice) {
    this.range = choice.range && countedRange(this.profile, choice.range, choice.metric);
    this.isNarrowed = choice.plugin !== ALL || choice.thread !== ALL;
    if (this.cpuMetric) this.#sumCpu({ ...choice, metric: this.cpuMetric, range: null });
    this.#sumHeap();
    this.#paint();
    part("heap-scope").hidden = !(this.hasHeap && this.isNarrowed);
  }

  #paint() {
    const tracks = Number(Boolean(this.cpuMetric)) + Number(this.hasHeap);
    const regionsTop = MARKS_HEIGHT + tracks * (TRACK_HEIGHT + TRACK_GAP);
    const axisTop = regionsTop + (this.regions.length ? REGIONS_HEIGHT + TRACK_GAP : 0);
    const context = prepareCanvas(this.canvas, axisTop + AXIS_HEIGHT);
    context.font = "11px system-ui, sans-serif";

    if (this.cpuMetric) {
      const layers = [...this.cpu].map(([plugin, values]) => ({
        values,
        colour: this.palette.ofPlugin(plugin),
      }));
      this.#paintTrack(
        context,
        MARKS_HEIGHT,
        "CPU",
        layers,
        (most) => `${Math.round(most * 100)}%`,
      );
    }
    if (this.hasHeap) {
      this.#paintTrack(
        context,
        regionsTop - TRACK_HEIGHT - TRACK_GAP,
        this.isNarrowed ? "Whole heap" : "Live heap",
        [{ values: this.heap, colour: heapColour() }],
        (most) => formatAmount(most, "bytes"),
      );
    }
    this.#paintRegions(context, regionsTop);
    this.#paintAxis(context, axisTop);
    this.#paintMarks(context, axisTop - TRACK_GAP);
    this.#paintRange(context, axisTop - TRACK_GAP);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} top
   * @param {string} title
   * @param {{values: Float64Array, colour: string}[]} layers from the bottom up
   * @param {(most: number) => string} describe
   */
  #paintTrack(context, top, title, layers, describe) {
    const level = new Float64Array(this.width);
    for (const { values } of layers) values.forEach((value, pixel) => (level[pixel] += value));
    const most = Math.max(...level);

    context.fillStyle = themeColour("hover");
    context.fillRect(GUTTER, top, this.width, TRACK_HEIGHT);
    for (const { values, colour } of [...layers].reverse()) {
      context.fillStyle = colour;
      context.beginPath();
      values.forEach((value, pixel) => {
        const height = (level[pixel] / most) * TRACK_HEIGHT;
        if (value) context.rect(GUTTER + pixel, top + TRACK_HEIGHT - height, 1, height);
        level[pixel] -= value;
      });
      context.fill();
    }
    context.fillStyle = themeColour("text");
    context.fillText(title, 0, top + TRACK_HEIGHT / 2 - 7);
    context.fillStyle = themeColour("faint");
    context.fillText(`max ${describe(most)}`, 0, top + TRACK_HEIGHT / 2 + 8);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} top
   */
  #paintRegions(context, top) {
    const [ground, text] = [themeColour("chosen"), themeColour("accent")];
    context.fillStyle = themeColour("text");
    if (this.regions.length) context.fillText("Regions", 0, top + REGIONS_HEIGHT / 2);
    for (const region of this.regions) {
      const left = Math.max(GUTTER, this.#xOf(region.start));
      const width = Math.max(1, this.#xOf(region.end) - left - 1);
      context.fillStyle = ground;
      context.fillRect(left, top, width, REGIONS_HEIGHT);
      context.fillStyle = text;
      context.fillRect(left, top, 1, REGIONS_HEIGHT);
      if (width > 20 && context.measureText(region.text).width < width - 8) {
        context.fillText(region.text, left + 5, top + REGIONS_HEIGHT / 2 + 1);
      }
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} top
   */
  #paintAxis(context, top) {
    const { begin, duration } = this.profile;
    const least = Math.max((duration * 90) / this.width, (begin + duration) / 1e9);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
    context.fillStyle = themeColour("faint");
    for (let time = Math.ceil(begin / step) * step; time < begin + duration; time += step) {
      const label = `${Number((time / 1e9).toPrecision(10))} s`;
      const x = this.#xOf(time);
      context.fillRect(Math.round(x), top - TRACK_GAP, 1, TRACK_GAP + 12);
      if (x + 4 + context.measureText(label).width < GUTTER + this.width) {
        context.fillText(label, x + 4, top + 7);
      }
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} bottom
   */
  #paintMarks(context, bottom) {
    const [edge, hollow, bad] = ["faint", "card", "bad"].map(themeColour);
    for (const mark of this.profile.marks.filter(({ kind }) => kind !== "region")) {
      const x = Math.min(Math.round(this.#xOf(mark.start)), GUTTER + this.width - 2);
      if (mark.kind === "crash") {
        context.fillStyle = bad;
        context.fillRect(x, 0, 2, bottom);
        context.fillText(mark.text, x - 4 - context.measureText(mark.text).width, 6);
        continue;
      }
      const [base, tip] = mark.kind === "load" ? [2, 11] : [11, 2];
      context.strokeStyle = edge;
      context.fillStyle = mark.kind === "load" ? this.palette.ofPlugin(mark.library) : hollow;
      const triangle = new Path2D(`M${x - 4.5} ${base}H${x + 4.5}L${x} ${tip}Z`);
      context.fill(triangle);
      context.stroke(triangle);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} bottom
   */
  #paintRange(context, bottom) {
    if (this.range) {
      const [left, right] = this.range.map((time) => this.#xOf(time));
      context.globalAlpha = 0.65;
      context.fillStyle = themeColour("card");
      context.fillRect(GUTTER, MARKS_HEIGHT, left - GUTTER, bottom - MARKS_HEIGHT);
      context.fillRect(right, MARKS_HEIGHT, GUTTER + this.width - right, bottom - MARKS_HEIGHT);
      context.globalAlpha = 1;
    }
    const edges = this.range ?? (this.keyCursor ? [this.#timeOfStep(this.keyCursor)] : []);
    context.fillStyle = themeColour("accent");
    for (const time of edges) {
      context.fillRect(this.#xOf(time) - 1, MARKS_HEIGHT, 2, bottom - MARKS_HEIGHT);
    }
  }

  /**
   * @param {number} from
   * @param {number} to
   * @returns {[number, number] | null}
   */
  #rangeOf(from, to) {
    const isWide = Math.abs(this.#xOf(to) - this.#xOf(from)) >= NEAR;
    return isWide ? [Math.min(from, to), Math.max(from, to)] : null;
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const time = this.#timeAt(event.offsetX);
    if (this.anchor !== null) {
      this.range = this.#rangeOf(this.anchor, time);
      this.#paint();
    }
    if (event.offsetX < GUTTER) return hideTooltip();

    const pixel = Math.min(Math.floor(event.offsetX) - GUTTER, this.width - 1);
    /** @param {Mark} mark */
    const isNear = ({ start, end }) =>
      this.#xOf(start) - NEAR <= event.offsetX && event.offsetX <= this.#xOf(end) + NEAR;
    showTooltip(event, [
      element("b", "", formatInstant(time)),
      ...[...this.cpu]
        .filter(([, cores]) => cores[pixel])
        .map(
          ([plugin, cores]) =>
            `${this.profile.libraries[plugin].name || "Host"}: ${Math.round(cores[pixel] * 100)}% CPU`,
        ),
      this.hasHeap ? `Live heap: up to ${formatAmount(this.heap[pixel], "bytes")}` : "",
      ...this.profile.marks
        .filter(isNear)
        .slice(0, MARKS_TOLD)
        .map((mark) => element("span", "faint", `${formatInstant(mark.start)}: ${mark.text}`)),
    ]);
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const { anchor } = this;
    this.anchor = null;
    if (anchor !== null) this.onSelect(this.#rangeOf(anchor, this.#timeAt(event.offsetX)));
  }

  /** @param {number} step */
  #timeOfStep(step) {
    return this.profile.begin + (this.profile.duration * step) / KEY_STEPS;
  }

  /** @param {KeyboardEvent} event */
  #press({ key, shiftKey, altKey }) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!move || altKey) return;
    this.keyCursor = Math.min(KEY_STEPS, Math.max(0, this.keyCursor + move));
    if (!shiftKey) this.keyAnchor = this.keyCursor;
    this.onSelect(
      this.#rangeOf(this.#timeOfStep(this.keyAnchor), this.#timeOfStep(this.keyCursor)),
      true,
    );
  }
}
