// Keeps the view in the address's fragment, so that Back, a reload and a link all restore it.

import { ALL } from "page/model.js";

/** @import {Profile} from "page/data.js" */
/** @import {Choice} from "page/model.js" */

/**
 * Everything that the reader has chosen.
 * @typedef {Choice & Presentation} View
 *
 * @typedef {object} Presentation
 * @property {boolean} showsTable
 * @property {boolean} isInverted
 * @property {string} search
 * @property {number[]} zoom the functions from the root down to the zoomed frame
 * @property {number} func the function whose callers are shown, or 0 for the table's first
 * @property {number} timed which of the timed functions is shown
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
  const [from, to] = get("time").split(":").map(Number);

  return {
    metric: metricCalled(get("metric")) ?? metricCalled(metric) ?? metrics[0],
    plugin: libraries.findIndex(
      ({ name, plugin }, library) => plugin === library && (name || HOST) === get("plugin"),
    ),
    thread: threads.find(({ number }) => String(number) === get("thread"))?.number ?? ALL,
    range: from < to && isFinite(to - from) ? [Math.round(from * 1e9), Math.round(to * 1e9)] : null,
    showsTable: get("view") === "functions",
    isInverted: parameters.has("inverted"),
    search: get("search"),
    zoom: get("zoom").split(".").map(Number).filter(asFunction),
    func: asFunction(Number(get("function"))),
    timed: overview.calls[Number(get("calls"))] ? Number(get("calls")) : 0,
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
    view: view.showsTable && "functions",
    metric: view.metric.name !== profile.metric && view.metric.name,
    plugin: view.plugin !== ALL && (profile.libraries[view.plugin].name || HOST),
    thread: view.thread !== ALL && view.thread,
    time: view.range?.map((time) => Math.round(time) / 1e9).join(":"),
    inverted: view.isInverted && 1,
    search: view.search,
    sort: view.sort !== "self" && view.sort,
    function: view.func,
    calls: view.timed,
    zoom: view.zoom.join("."),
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
