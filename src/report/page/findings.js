// The verdict of `check` or `cycle`.

import { element, fillSection, focusInView, part, prose, sectionLink } from "page/dom.js";
import { formatAmount, formatCount } from "page/format.js";
import { hangNodes } from "page/hang.js";
import { blamedFrame, closedStack, labelledStack } from "page/stacks.js";

/** @import {Baseline, Finding, PluginVerdict, Profile, Verdict} from "page/data.js" */

const FINDINGS_AT_FIRST = 10;
const FIXED_SHOWN = 3;
const STACKS_OPEN = 3;
const CLEAN_PLUGINS_SHOWN = 3;
const RUNS_OF_LOADS_SHOWN = 8;

/** @param {Finding} finding */
function commandNodes({ commands, command_count: count }) {
  const more = count - commands.length;
  return [
    ...commands.map((command) => element("p", "faint", "Command: ", element("code", "", command))),
    ...(more ? [element("p", "faint", `And ${formatCount(more, "more command")}.`)] : []),
  ];
}

/**
 * @param {Profile} profile
 * @param {Finding} finding
 */
function findingSummary(profile, { kind, severity, message, place, stack, known }) {
  const style = { error: "bad", warning: "warning" }[severity] ?? "faint";
  return element(
    "summary",
    "",
    element("code", "", place || (blamedFrame(profile, stack)?.function ?? "")),
    element("b", known ? "faint" : style, ` ${known ? "known " : ""}${severity}: `),
    ...prose(message),
    element("span", "faint", ` [${kind}]`),
  );
}

/**
 * Of many stacks, the later ones are closed, so that the notes and the remedy stay near.
 * @param {Profile} profile
 * @param {Finding} finding
 */
function findingBody(profile, finding) {
  const { severity, label, place, stack, stacks = [], notes, help } = finding;
  const hasHelp = help && severity !== "note";
  return [
    ...labelledStack(profile, `${label} at:`, stack, place),
    ...stacks
      .filter(({ frames }) => frames.length)
      .flatMap(
        /** @returns {Node | Node[]} */ (each, at) =>
          (at + 1 < STACKS_OPEN ? labelledStack : closedStack)(
            profile,
            `${each.label} at:`,
            each.frames,
          ),
      ),
    ...notes.map((note) => element("p", "note", "Note: ", ...prose(note))),
    ...commandNodes(finding),
    ...(hasHelp ? [element("p", "help", element("b", "", "To fix it: "), ...prose(help))] : []),
  ];
}

/**
 * "Lost in load 1: 300 B; in each of loads 2 to 9: 100 B."
 * @param {number[]} amounts
 */
function describeLoads(amounts) {
  const starts = [...amounts.keys()].filter((load) => amounts[load] !== amounts[load - 1]);
  const parts = starts.slice(0, RUNS_OF_LOADS_SHOWN).map((start, place) => {
    const end = starts[place + 1] ?? amounts.length;
    const loads = end > start + 1 ? `each of loads ${start + 1} to ${end}` : `load ${end}`;
    return `in ${loads}: ${formatAmount(amounts[start], "bytes")}`;
  });
  const later = amounts.slice(starts[RUNS_OF_LOADS_SHOWN] ?? amounts.length);
  const mean = later.reduce((sum, amount) => sum + amount, 0) / later.length;
  if (later.length) parts.push(`in the later ones: ${formatAmount(mean, "bytes")} on average`);
  return `Lost ${parts.join("; ")}.`;
}

/**
 * What is said of a plugin without findings.
 * @param {boolean} isComplete
 * @param {string | undefined} death
 */
function cleanNote(isComplete, death) {
  if (death) return element("p", "warning", `No verdict, since ${death}.`);
  return isComplete
    ? element("p", "good", "No findings.")
    : element("p", "warning", "No findings, but not everything could be seen.");
}

/** @param {PluginVerdict} plugin */
function pluginHeading({ path, loads, lost_bytes: lost, held_bytes: held }) {
  const facts = [formatCount(loads, "load"), `${formatAmount(lost, "bytes")} lost`];
  if (held) facts.push(`${formatAmount(held, "bytes")} still held`);
  return element("h3", "", `${path} `, element("span", "faint", facts.join(", ")));
}

/**
 * @param {PluginVerdict} plugin
 * @param {HTMLElement[]} list of its findings
 */
function faultyPluginNodes(plugin, list) {
  const { lost_bytes: lost, lost_by_load: byLoad } = plugin;
  return [
    pluginHeading(plugin),
    ...(lost && byLoad.length > 1 ? [element("p", "by-load faint", describeLoads(byLoad))] : []),
    ...list,
  ];
}

/**
 * Many are folded into one line.
 * @param {PluginVerdict[]} plugins
 * @param {() => HTMLElement} note
 */
function cleanPluginNodes(plugins, note) {
  if (plugins.length <= CLEAN_PLUGINS_SHOWN) {
    return plugins.flatMap((plugin) => [pluginHeading(plugin), note()]);
  }
  const summary = element("summary", "", `${plugins.length} plugins: `, note().textContent ?? "");
  return [element("details", "clean", summary, ...plugins.map(pluginHeading))];
}

/** @param {Verdict} verdict */
function passedOverNodes({ passed_over: reasons }) {
  const total = reasons.reduce((sum, { findings }) => sum + findings, 0);
  const parts = reasons.map(({ findings, summary }) => `${findings} ${summary}`);
  const text = `Passed over ${formatCount(total, "finding")}: ${parts.join(", ")}.`;
  return total ? [element("p", "passed-over faint", text)] : [];
}

/**
 * @param {Verdict} verdict
 * @param {HTMLElement[]} list of those findings
 */
function unownedNodes({ without_plugin: { lost_bytes: lost, growing_bytes: growing } }, list) {
  const facts = [];
  if (lost) facts.push(`${formatAmount(lost, "bytes")} lost`);
  if (growing) facts.push(`${formatAmount(growing, "bytes")} still growing`);
  const text = `Allocated with no plugin on the stack: ${facts.join(", and ")}`;
  return list.length
    ? [element("details", "unowned", element("summary", "faint", text), ...list)]
    : [];
}

/** @param {Baseline} baseline */
function baselineNodes({ file, known, fixed, unchecked }) {
  const facts = [formatCount(known, "known finding")];
  if (fixed.length) facts.push(`${fixed.length} no longer found`);
  if (unchecked) facts.push(`${unchecked} not checked`);
  const items = fixed.map(({ plugin, kind, place, message }) =>
    element(
      "li",
      "good",
      ...prose(`Fixed: ${place ? `${place}: ` : ""}${plugin}: ${message} [${kind}]`),
    ),
  );
  const list = element("ul", "fixed", ...items);
  const closed = element("details", "", element("summary", "good", "What was fixed"), list);
  return [
    element("p", "baseline", `Baseline ${file}: ${facts.join(", ")}.`),
    ...(items.length ? [items.length > FIXED_SHOWN ? closed : list] : []),
  ];
}

/** @param {Verdict} verdict */
function hiddenNodes({ suppressions, hidden_plugins: plugins }) {
  return [
    ...suppressions
      .filter(({ findings }) => findings)
      .map(
        ({ name, findings }) => `The suppression ${name} hid ${formatCount(findings, "finding")}.`,
      ),
    ...plugins
      .filter(({ errors }) => errors)
      .map(({ path, errors }) => `--plugin hides ${formatCount(errors, "error")} in ${path}.`),
  ].map((text) => element("p", "faint", text));
}

/** @param {Verdict} verdict */
function describeOutcome({ death, errors, warnings, baseline }) {
  const age = baseline ? "new " : "";
  const counts = [formatCount(errors, `${age}error`), formatCount(warnings, `${age}warning`)];
  const outcomes = [errors || warnings || !death ? counts.join(" and ") : "", death];
  return `Verdict: ${outcomes.filter(Boolean).join("; ")}`;
}

export class Findings {
  /**
   * By number, less 1. `fill` draws its stacks, and `reveal` shows the list that it is in.
   * @type {{node: HTMLDetailsElement, fill: () => void, reveal: () => void}[]}
   */
  #entries = [];
  #chosen = 0;

  /**
   * @param {Profile} profile
   * @param {Verdict} verdict
   * @param {(finding: number) => void} onChoose with 0 when the chosen one is closed
   */
  constructor(profile, verdict, onChoose) {
    const { plugins, complete, death, errors, warnings, baseline } = verdict;
    const clean = plugins.filter(({ findings }) => !findings.length);
    /** @param {PluginVerdict} plugin */
    const hasNew = ({ findings }) => Number(findings.some(({ known }) => !known));
    this.profile = profile;
    this.onChoose = onChoose;
    fillSection("findings", describeOutcome(verdict), [
      ...(complete
        ? []
        : [
            sectionLink(
              "warning",
              "blind-spots",
              "The verdict is incomplete: see the blind spots.",
            ),
          ]),
      ...(baseline ? baselineNodes(baseline) : []),
      ...plugins
        .filter(({ findings }) => findings.length)
        .sort((a, b) => hasNew(b) - hasNew(a))
        .flatMap((plugin) => faultyPluginNodes(plugin, this.#list(plugin.findings))),
      ...cleanPluginNodes(clean, () => cleanNote(complete, death)),
      ...(plugins.length ? [] : [element("p", "faint", "No plugin was loaded.")]),
      ...hangNodes(profile, verdict.hang),
      ...passedOverNodes(verdict),
      ...unownedNodes(verdict, this.#list(verdict.without_plugin.findings)),
      ...hiddenNodes(verdict),
    ]);
    part("findings").dataset.outcome =
      errors || death ? "bad" : warnings || !complete ? "warning" : "good";
    if (errors || warnings) this.#open(1);
  }

  /**
   * The first few, and a button for the others.
   * @param {Finding[]} findings
   */
  #list(findings) {
    const later = Math.max(0, findings.length - FINDINGS_AT_FIRST);
    const more = element("button", "more", `Show ${formatCount(later, "lesser finding")}`);
    const showAll = () => {
      for (const node of nodes) node.hidden = false;
      more.remove();
    };
    const nodes = findings.map((finding, at) => {
      const node = this.#add(finding, at < FINDINGS_AT_FIRST ? () => {} : showAll);
      return Object.assign(node, { hidden: at >= FINDINGS_AT_FIRST });
    });
    more.onclick = () => {
      showAll();
      focusInView(/** @type {HTMLElement} */ (nodes[FINDINGS_AT_FIRST].firstChild));
    };
    return later ? [...nodes, more] : nodes;
  }

  /**
   * @param {Finding} finding
   * @param {() => void} reveal
   */
  #add(finding, reveal) {
    const summary = findingSummary(this.profile, finding);
    const node = element("details", "finding", summary);
    const fill = () => {
      if (!summary.nextSibling) node.append(...findingBody(this.profile, finding));
    };
    const number = this.#entries.push({ node, fill, reveal });
    summary.onclick = () => {
      fill();
      if (!node.open || number === this.#chosen) {
        this.onChoose((this.#chosen = node.open ? 0 : number));
      }
    };
    return node;
  }

  /** @param {number} number */
  #open(number) {
    const entry = this.#entries[number - 1];
    entry?.fill();
    entry?.reveal();
    for (
      let node = /** @type {HTMLElement | null} */ (entry?.node);
      node;
      node = node.parentElement
    ) {
      if (node instanceof HTMLDetailsElement) node.open = true;
    }
    return entry?.node;
  }

  /**
   * Follows the address. A click leaves the other findings as they are, and Back does not.
   * @param {number} number
   */
  show(number) {
    if (number === this.#chosen) return;
    const previous = this.#entries[this.#chosen - 1];
    if (previous) previous.node.open = false;
    this.#chosen = number;
    this.#open(number)?.scrollIntoView();
  }
}
