// Draws the view that the address holds, and turns the reader's actions into changes of it.

import { Address } from "page/address.js";
import { Calls, drawCallChanges } from "page/calls.js";
import { isDark, Palette } from "page/colours.js";
import { readProfile } from "page/data.js";
import { find, part, prose } from "page/dom.js";
import { Figures } from "page/figures.js";
import { Findings } from "page/findings.js";
import { FlameGraph } from "page/flame.js";
import { formatCount, formatInstant, formatShare } from "page/format.js";
import { FunctionTable } from "page/functions.js";
import { drawLoads } from "page/loads.js";
import { drawMemory } from "page/memory.js";
import { ALL } from "page/model.js";
import { drawNotes } from "page/notes.js";
import { drawPlugins } from "page/plugins.js";
import { describeRange } from "page/range.js";
import { matchFunctions, matchNodes, pathToNode } from "page/search.js";
import { Timeline } from "page/timeline.js";

/** @import {View} from "page/address.js" */
/** @import {Profile} from "page/data.js" */

/**
 * @param {string} id
 * @param {[value: number, label: string][]} options
 * @param {(value: number) => void} onChange
 */
function fillSelect(id, options, onChange) {
  const select = find(id, HTMLSelectElement);
  for (const [value, label] of options) select.add(new Option(label, String(value)));
  select.onchange = () => onChange(Number(select.value));
  select.hidden = options[0][0] === ALL && options.length <= 2;
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  part("theme").textContent = dark ? "Light" : "Dark";
}

class Page {
  search = find("search", HTMLInputElement);
  /** The functions that `#query` matches. @type {Uint8Array | null} */
  #matches = null;
  #query = "";
  /** The nodes of those functions, and which of them the graph was last led to. */
  #found = { nodes: /** @type {number[]} */ ([]), place: 0 };

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.palette = new Palette(profile);
    this.address = new Address(profile, (view) => this.#show(view));
    this.view = this.address.view;
    this.figures = new Figures(profile, this.view);
    this.flame = new FlameGraph(
      profile,
      this.palette,
      this.#graph,
      (zoom) => this.#go({ zoom }),
      (frame) => this.#go({ frame }, "frame"),
    );
    this.table = new FunctionTable(this.palette, (change, gesture) => this.#go(change, gesture));
    this.calls = new Calls(profile, this.palette, (change) => this.#go(change));
    this.findings =
      profile.verdict && new Findings(profile, profile.verdict, (finding) => this.#go({ finding }));
    this.timeline = new Timeline(profile, this.palette, (range, byKey) =>
      this.#go({ range }, byKey ? "range" : ""),
    );
    this.hasTimeline = !profile.compares && profile.slices.count > 1 && profile.duration > 0;
    part("timeline-section").hidden = !this.hasTimeline;
    this.#fillSelects();
    this.#listen();
    this.#show(this.view, true);
  }

  get #graph() {
    return this.figures.graph(this.view.isInverted);
  }

  /**
   * A new zoom chooses its frame, unless the change names another.
   * @param {Partial<View>} change
   * @param {string} [gesture]
   */
  #go(change, gesture) {
    this.address.go({ ...(change.zoom && { frame: null }), ...change }, gesture);
  }

  #fillSelects() {
    const { metrics, libraries, threads, costs, compares } = this.profile;
    /** @type {[number, string][]} */
    const plugins = [...new Set(costs.plugin)].map((each) => [
      each,
      libraries[each].name || "Host",
    ]);
    /** @type {[number, string][]} */
    const named = compares ? [] : threads.map(({ number, name }) => [number, name]);
    fillSelect(
      "metric",
      metrics.map(({ title }, place) => [place, title]),
      (place) => this.#go({ metric: metrics[place] }),
    );
    fillSelect("plugin", [[ALL, "Host and all plugins"], ...plugins], (plugin) =>
      this.#go({ plugin, zoom: [] }),
    );
    fillSelect("thread", [[ALL, "All threads"], ...named], (thread) => this.#go({ thread }));
  }

  #listen() {
    const darkness = matchMedia("(prefers-color-scheme: dark)");
    darkness.onchange = () => this.#setTheme(darkness.matches);
    part("theme").onclick = () => this.#setTheme(!isDark());
    part("show-keys").onclick = () => find("keys", HTMLDialogElement).showModal();
    part("show-flame").onclick = () => this.#switch({ pane: "flame" });
    part("show-table").onclick = () => this.#switch({ pane: "functions" });
    part("show-source").onclick = () => {
      const func = (this.view.pane === "flame" && this.flame.chosen.func) || this.view.func;
      this.#switch({ pane: "source", func });
    };
    part("show-callers").onclick = () =>
      this.#switch({ pane: "functions", func: this.flame.chosen.func });
    part("invert").onclick = () =>
      this.#switch({ pane: "flame", isInverted: !this.view.isInverted, zoom: [] });
    part("show-slow").onclick = () => {
      const metric = this.profile.metrics.find((each) => each.is_of_calls);
      this.#switch({ metric, timed: this.calls.shown, pane: "flame", zoom: [] });
      part("profile").scrollIntoView();
    };
    part("clear-range").onclick = () => this.#go({ range: null });
    part("previous-match").onclick = () => this.#goToMatch(-1);
    part("next-match").onclick = () => this.#goToMatch(1);
    this.search.oninput = () => {
      this.#go({ search: this.search.value, func: 0 }, "search");
      this.#goToMatch(0);
    };
    addEventListener("resize", () => this.#show(this.view, true));
    addEventListener("keydown", (event) => this.#press(event));
  }

  /**
   * Changes the view, and hands the keyboard to the graph or the table.
   * @param {Partial<View>} change
   */
  #switch(change) {
    this.#go(change);
    if (this.view.pane !== "flame") this.table.focus();
    else part("flame-scroller").focus({ preventScroll: true });
  }

  /** @param {boolean} dark */
  #setTheme(dark) {
    setTheme(dark);
    this.#show(this.view, true);
  }

  /**
   * @param {View} view
   * @param {boolean} redrawsAll also the parts whose figures are unchanged
   */
  #show(view, redrawsAll = false) {
    const isNew = !this.figures.isFor(view);
    this.view = view;
    if (isNew) this.figures = new Figures(this.profile, view);
    if (isNew || redrawsAll) {
      drawPlugins(this.profile, this.palette, view, (plugin) => this.#go({ plugin, zoom: [] }));
    }
    if (isNew || view.search.trim() !== this.#query) this.#applySearch();
    this.#drawControls();
    this.#drawProfile();
    // Last, since the others decide whether the window has a scroll bar.
    if (this.hasTimeline) this.timeline.draw(view);
    if (isNew || redrawsAll) drawCallChanges(this.profile, view.plugin);
    this.calls.draw(view, redrawsAll);
    if (redrawsAll) drawLoads(this.profile);
    if (redrawsAll) drawMemory(this.profile);
    this.findings?.show(view.finding);
  }

  /** The chosen call has an entry too, so that the control says all that the graph follows. */
  #drawSlowSelect() {
    const { metric, timed, call } = this.view;
    const { overview, slowCalls, compares } = this.profile;
    const select = find("slow", HTMLSelectElement);
    select.replaceChildren(
      new Option("All timed functions", String(ALL)),
      ...overview.calls.map(({ name }, index) => new Option(`Calls of ${name}`, String(index))),
      call ? new Option(`The call at ${formatInstant(slowCalls.start[call])}`, "call") : "",
    );
    select.value = call ? "call" : String(timed);
    select.onchange = () => this.#go({ timed: Number(select.value), call: 0 });
    select.hidden = !metric.is_of_calls || compares || !overview.calls.length;
  }

  #drawControls() {
    const { metric, plugin, thread, range, search, pane, isInverted } = this.view;
    find("metric", HTMLSelectElement).value = String(this.profile.metrics.indexOf(metric));
    find("plugin", HTMLSelectElement).value = String(plugin);
    find("thread", HTMLSelectElement).value = String(thread);
    if (this.search.value !== search) this.search.value = search;
    part("clear-range").hidden = !range;
    part("range").textContent = range
      ? describeRange(this.profile, range, metric)
      : this.profile.metrics.some((each) => each.is_time)
        ? "Drag to select a range"
        : "";
    part("show-flame").ariaPressed = String(pane === "flame");
    part("show-table").ariaPressed = String(pane === "functions");
    part("show-source").ariaPressed = String(pane === "source");
    part("invert").ariaPressed = String(isInverted);
    part("invert").hidden = pane !== "flame";
    part("match-steps").hidden = pane !== "flame" || this.#found.nodes.length < 2;
    this.#drawSlowSelect();
  }

  #whyEmpty() {
    const { metric } = this.view;
    return this.profile.overview.totals[metric.name]
      ? `Nothing matches the chosen ${metric.is_of_calls ? "calls, " : ""}plugin, thread and range.`
      : `${metric.title}: none, because ${metric.why_empty}.`;
  }

  #drawProfile() {
    const { pane, zoom, frame } = this.view;
    const isEmpty = !(this.figures.total > 0);
    part("empty").hidden = !isEmpty;
    part("flame-view").hidden = isEmpty || pane !== "flame";
    part("table-view").hidden = isEmpty || pane === "flame";
    if (isEmpty) part("empty").replaceChildren(...prose(this.#whyEmpty()));
    else if (pane !== "flame") this.table.draw(this.figures, this.view, this.#matches);
    else this.flame.show(this.#graph, zoom, frame);
  }

  #applySearch() {
    const { byNode, total } = this.figures;
    this.#query = this.view.search.trim();
    const matches = this.#query ? matchFunctions(this.profile, this.#query) : null;
    const nodes = matches ? matchNodes(this.profile, byNode, matches) : [];
    this.flame.matches = this.#matches = matches;
    this.#found = { nodes, place: 0 };
    if (!matches) return part("matches").replaceChildren();

    const { value } = this.figures.byFunction.total;
    const count = matches.reduce((sum, isMatch, func) => sum + (value[func] ? isMatch : 0), 0);
    const weight = nodes.reduce((sum, node) => sum + byNode.total.value[node], 0);
    part("matches").textContent = count
      ? `${formatCount(count, "function")}, ${formatShare(weight, total)}`
      : "No match";
  }

  /**
   * Leads the flame graph to a matching frame, costliest first.
   * @param {number} step from the present one
   */
  #goToMatch(step) {
    const { nodes } = this.#found;
    if (!nodes.length || this.view.pane !== "flame") return;

    const place = (this.#found.place = (this.#found.place + step + nodes.length) % nodes.length);
    const path = pathToNode(this.profile, this.figures.byNode, nodes[place], this.view.isInverted);
    const branch = this.#graph.root.follow(path);
    this.#go({ zoom: this.flame.zoomToSee(branch), frame: branch.path }, "search");
    this.flame.choose(branch);
  }

  #undo() {
    const { pane, zoom, func, search, call, range } = this.view;
    if (pane !== "flame" && func) this.#switch({ func: 0 });
    else if (pane === "flame" && zoom.length) this.#go({ zoom: [] });
    else if (search) this.#go({ search: "" });
    else if (call) this.#go({ call: 0 });
    else if (range) this.#go({ range: null });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { metrics } = this.profile;
    const next = metrics[(metrics.indexOf(this.view.metric) + 1) % metrics.length];
    /** @param {string} id */
    const click = (id) => () => part(id).click();
    /** @type {Record<string, (() => void) | undefined>} */
    const actions =
      event.target === this.search
        ? { Enter: () => this.#switch({}) }
        : {
            "/": () => this.search.focus(),
            "?": click("show-keys"),
            c: click("show-callers"),
            d: click("theme"),
            f: click("show-flame"),
            i: click("invert"),
            m: () => this.#go({ metric: next }),
            n: () => this.#goToMatch(1),
            N: () => this.#goToMatch(-1),
            s: click("show-source"),
            t: click("show-table"),
            Escape: () => this.#undo(),
          };
    const action = actions[event.key];
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    if (!action || hasModifier || find("keys", HTMLDialogElement).open) return;
    event.preventDefault();
    action();
  }
}

setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
try {
  const profile = await readProfile(part("data").textContent ?? "");
  drawNotes(profile);
  document.body.ariaBusy = "false";
  new Page(profile);
  part("loading").hidden = true;
} catch (error) {
  part("loading").textContent =
    `This page cannot be shown (${error}). Export it again, or open it in a newer browser.`;
  throw error;
}
