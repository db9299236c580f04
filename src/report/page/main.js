// Holds what the reader has chosen, and redraws the parts of the page that depend on it.

import { isDark, Palette } from "page/colours.js";
import { readProfile } from "page/data.js";
import { find, part } from "page/dom.js";
import { FlameGraph } from "page/flame.js";
import { formatCount, formatShare, formatTime } from "page/format.js";
import { FunctionTable } from "page/functions.js";
import { ALL, invertedTree, sumMatches, sumNodes, topDownTree } from "page/model.js";
import { drawNotes } from "page/notes.js";
import { drawPlugins } from "page/overview.js";
import { Timeline } from "page/timeline.js";

/** @import {Profile} from "page/data.js" */
/** @import {Choice} from "page/model.js" */

/**
 * Marks the functions whose name, file or module holds the text, or matches it as an expression.
 * @param {Profile} profile
 * @param {string} query
 */
function matchFunctions({ functions, libraries }, query) {
  const lower = query.toLowerCase();
  /** @type {RegExp | undefined} */
  let expression;
  try {
    expression = new RegExp(query, "i");
  } catch {
    // Half an expression, or a name such as "operator(", is still good as text.
  }
  return Uint8Array.from(functions, ([short, full, library, place], func) =>
    Number(
      func > 0 &&
        [short, full, place, libraries[library].name].some(
          (text) => text && (text.toLowerCase().includes(lower) || expression?.test(text)),
        ),
    ),
  );
}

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
  isInverted = false;
  showsTable = false;
  search = find("search", HTMLInputElement);

  /** @param {Profile} profile */
  constructor(profile) {
    const metric =
      profile.metrics.find(({ name }) => name === profile.metric) ?? profile.metrics[0];
    this.profile = profile;
    this.palette = new Palette(profile);
    /** @type {Choice} */
    this.choice = { metric, plugin: ALL, thread: ALL, range: null };
    this.sums = sumNodes(profile, this.choice);
    this.flame = new FlameGraph(profile, this.palette, metric, this.#tree());
    this.table = new FunctionTable(profile, this.palette, metric, this.sums);
    this.timeline = new Timeline(profile, this.palette, (range) => this.choose({ range }));
    this.hasTimeline = !profile.compares && profile.slices.count > 1 && profile.duration > 0;
    part("timeline-section").hidden = !this.hasTimeline;
    this.#fillSelects();
    this.#listen();
  }

  #tree() {
    return (this.isInverted ? invertedTree : topDownTree)(this.profile, this.sums);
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
      (place) => this.choose({ metric: metrics[place] }),
    );
    fillSelect("plugin", [[ALL, "Host and all plugins"], ...plugins], (plugin) =>
      this.choose({ plugin }),
    );
    fillSelect("thread", [[ALL, "All threads"], ...named], (thread) => this.choose({ thread }));
  }

  #listen() {
    const darkness = matchMedia("(prefers-color-scheme: dark)");
    darkness.onchange = () => this.setTheme(darkness.matches);
    part("theme").onclick = () => this.setTheme(!isDark());
    part("show-keys").onclick = () => find("keys", HTMLDialogElement).showModal();
    part("show-flame").onclick = () => this.show(false);
    part("show-table").onclick = () => this.show(true);
    part("show-calls").onclick = () => {
      this.table.chosen = this.flame.chosen.func;
      this.show(true);
    };
    part("invert").onclick = () => {
      this.isInverted = !this.isInverted;
      this.flame.setTree(this.choice.metric, this.#tree(), false);
      this.show(false);
    };
    part("clear-range").onclick = () => this.choose({ range: null });
    this.search.oninput = () => this.#drawProfile();
    addEventListener("resize", () => this.draw());
    addEventListener("keydown", (event) => this.#press(event));
  }

  /** @param {Partial<Choice>} change */
  choose(change) {
    Object.assign(this.choice, change);
    this.sums = sumNodes(this.profile, this.choice);
    this.flame.setTree(this.choice.metric, this.#tree(), !("plugin" in change));
    this.table.setSums(this.choice.metric, this.sums);
    this.draw();
  }

  /** @param {boolean} showsTable */
  show(showsTable) {
    this.showsTable = showsTable;
    this.#drawProfile();
    const first = showsTable ? part("functions").querySelector("tbody")?.rows[0] : null;
    (first ?? part("flame-scroller")).focus({ preventScroll: true });
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    setTheme(dark);
    this.draw();
  }

  draw() {
    const { metric, plugin, thread, range } = this.choice;
    find("metric", HTMLSelectElement).value = String(this.profile.metrics.indexOf(metric));
    find("plugin", HTMLSelectElement).value = String(plugin);
    find("thread", HTMLSelectElement).value = String(thread);
    part("clear-range").hidden = !range;
    part("range").textContent = range
      ? `${formatTime(range[0])} to ${formatTime(range[1])}` +
        (metric.is_time ? "" : ". Heap figures cover the whole run.")
      : "Drag to select a range";
    drawPlugins(this.profile, this.palette, this.choice, (each) => this.choose({ plugin: each }));
    this.#drawProfile();
    // Last, since the others decide whether the window has a scroll bar.
    if (this.hasTimeline) this.timeline.draw(this.choice);
  }

  #whyEmpty() {
    const { metric } = this.choice;
    return this.profile.overview.totals[metric.name]
      ? "Nothing is left by this choice of plugin, thread and range."
      : `${metric.title}: none, because ${metric.why_empty}.`;
  }

  #applySearch() {
    const query = this.search.value.trim();
    const matches = query ? matchFunctions(this.profile, query) : null;
    this.flame.matches = this.table.matches = matches;
    if (!matches) return part("matches").replaceChildren();

    const { value } = this.table.byFunction.total;
    const count = matches.reduce((sum, isMatch, func) => sum + (value[func] ? isMatch : 0), 0);
    const share = formatShare(
      sumMatches(this.profile, this.sums, matches),
      this.sums.total.value[0],
    );
    part("matches").textContent = count
      ? `${formatCount(count, "function")}, ${share}`
      : "No match";
  }

  #drawProfile() {
    const isEmpty = !(this.sums.total.value[0] > 0);
    part("show-flame").ariaPressed = String(!this.showsTable);
    part("show-table").ariaPressed = String(this.showsTable);
    part("invert").ariaPressed = String(this.isInverted);
    part("invert").hidden = this.showsTable;
    part("empty").hidden = !isEmpty;
    part("flame-view").hidden = isEmpty || this.showsTable;
    part("table-view").hidden = isEmpty || !this.showsTable;
    this.#applySearch();
    if (isEmpty) part("empty").textContent = this.#whyEmpty();
    else (this.showsTable ? this.table : this.flame).draw();
  }

  #undo() {
    if (!this.showsTable && this.flame.zoomed !== this.flame.root) {
      this.flame.zoom(this.flame.root);
    } else if (this.search.value) {
      this.search.value = "";
      this.#drawProfile();
    } else if (this.choice.range) {
      this.choose({ range: null });
    }
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { metrics } = this.profile;
    const next = metrics[(metrics.indexOf(this.choice.metric) + 1) % metrics.length];
    /** @param {string} id */
    const click = (id) => () => part(id).click();
    /** @type {Record<string, (() => void) | undefined>} */
    const actions =
      event.target === this.search
        ? { Enter: () => this.show(this.showsTable) }
        : {
            "/": () => this.search.focus(),
            "?": click("show-keys"),
            c: click("show-calls"),
            d: click("theme"),
            f: click("show-flame"),
            i: click("invert"),
            m: () => this.choose({ metric: next }),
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
  new Page(profile).draw();
} catch (error) {
  part("description").textContent =
    `This page cannot be shown (${error}). Export it again, or open it in a newer browser.`;
  throw error;
}
