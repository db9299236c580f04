// Keeps the view in the address's fragment, so that Back, a reload and a link all restore it.

import { ALL } from "page/model.js";

/** @import {Profile} from "page/data.js" */
/** @import {Choice} from "page/model.js" */

/**
 * Everything that the reader has chosen.
 * @typedef {Choice & Presentation} View
 *
 * @typedef {object} Presentation
 * @property {string} pane "flame", "functions" or "source"
 * @property {boolean} isInverted
 * @property {string} search
 * @property {number[]} zoom the functions from the root down to the zoomed frame
 * @property {number[] | null} frame the same for the chosen frame, unless it is the zoomed one
 * @property {number} func the function whose callers and source are shown, or 0 for the table's first
 * @property {number} finding the one that was opened last, counting from 1; or 0
 * @property {string} sort the key of the table's column; with "-" before it, the other way round
 */

const HOST = "[host]";

/**
 * What a fragment does not say, or says wrongly, has its default.
 * @param {Profile} profile
 * @param {string} fragment
 * @returns {View}
 */
export function parseView(profile, fragment) {
  const { metrics, metric, libraries, threads, functions, overview } = profile;
  const parameters = new URLSearchParams(fragment.replace(/^#/, ""));
  /** @param {string} name */
  const get = (name) => parameters.get(name) ?? "";
  /** @param {number} func */
  const asFunction = (func) => (functions[func] ? func : 0);
  /** @param {string} name */
  const metricCalled = (name) => metrics.find((each) => each.name === name);
  /** @param {string} name */
  const path = (name) => get(name).split(".").map(Number).filter(asFunction);
  const [from, to] = get("time").split(":").map(Number);
  const timed = get("calls") && overview.calls[Number(get("calls"))] ? Number(get("calls")) : ALL;

  return {
    metric: metricCalled(get("metric")) ?? metricCalled(metric) ?? metrics[0],
    plugin: libraries.findIndex(
      ({ name, plugin }, library) => plugin === library && (name || HOST) === get("plugin"),
    ),
    thread: threads.find(({ number }) => String(number) === get("thread"))?.number ?? ALL,
    range: from < to && isFinite(to - from) ? [Math.round(from * 1e9), Math.round(to * 1e9)] : null,
    pane: ["functions", "source"].includes(get("view")) ? get("view") : "flame",
    isInverted: parameters.has("inverted"),
    search: get("search"),
    zoom: path("zoom"),
    frame: parameters.has("frame") ? path("frame") : null,
    func: asFunction(Number(get("function"))),
    timed,
    call:
      overview.calls[timed]?.slow.find(({ number }) => String(number) === get("call"))?.number ?? 0,
    finding: Math.max(0, Math.trunc(Number(get("finding")))) || 0,
    sort: get("sort") || "self",
  };
}

/**
 * Leaves out what has its default.
 * @param {Profile} profile
 * @param {View} view
 */
export function formatView(profile, view) {
  const parameters = {
    view: view.pane !== "flame" && view.pane,
    metric: view.metric.name !== profile.metric && view.metric.name,
    plugin: view.plugin !== ALL && (profile.libraries[view.plugin].name || HOST),
    thread: view.thread !== ALL && view.thread,
    time: view.range?.map((time) => Math.round(time) / 1e9).join(":"),
    inverted: view.isInverted && 1,
    search: view.search,
    sort: view.sort !== "self" && view.sort,
    function: view.func,
    calls: view.timed !== ALL && String(view.timed),
    call: view.call,
    finding: view.finding,
    zoom: view.zoom.join("."),
    frame: view.frame && String(view.frame) !== String(view.zoom) && (view.frame.join(".") || "0"),
  };
  const given = Object.entries(parameters).filter(([, value]) => value);
  return `#${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

export class Address {
  /** What the latest step was a part of, such as typing a search. */
  #gesture = "";

  /**
   * @param {Profile} profile
   * @param {(view: View) => void} onChange called after a step, Back, Forward or an edit
   */
  constructor(profile, onChange) {
    this.profile = profile;
    this.onChange = onChange;
    addEventListener("hashchange", () => {
      this.#gesture = "";
      onChange(this.view);
    });
  }

  get view() {
    return parseView(this.profile, location.hash);
  }

  /**
   * Consecutive changes with one `gesture` are one step for Back.
   * @param {Partial<View>} change
   * @param {string} gesture
   */
  go(change, gesture = "") {
    const fragment = formatView(this.profile, { ...this.view, ...change });
    if (fragment !== formatView(this.profile, this.view)) {
      if (gesture && gesture === this.#gesture) history.replaceState(null, "", fragment);
      else history.pushState(null, "", fragment);
      this.#gesture = gesture;
    }
    this.onChange(this.view);
  }
}
