// The verdict of `check` or `cycle`.

import { element, fillSection, focusInView, part, sectionLink } from "page/dom.js";
import { formatAmount, formatCount } from "page/format.js";
import { hangNodes } from "page/hang.js";
import { stackList } from "page/stacks.js";

/** @import {Baseline, Finding, PluginVerdict, Verdict} from "page/data.js" */

const FINDINGS_AT_FIRST = 10;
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
 * @param {Finding} finding
 * @param {string} path of the plugin
 */
function findingDetails(finding, path) {
  const { kind, severity, message, place, stack, notes, help, stacks, known } = finding;
  const isOwn = stack.map(({ module }) => path.endsWith(`/${module}`));
  const culprit = stack[Math.max(0, isOwn.indexOf(true))];
  const end = isOwn.lastIndexOf(true) + 1 || stack.length;
  const shown = stack.filter((frame, level) => level < end || frame.function === "[truncated]");
  const style = { error: "bad", warning: "warning" }[severity] ?? "faint";
  return element(
    "details",
    "",
    element(
      "summary",
      "",
      element("code", "", place || (culprit?.function ?? "")),
      element("b", known ? "faint" : style, ` ${known ? "known " : ""}${severity}: `),
      message,
      element("span", "faint", ` [${kind}]`),
    ),
    stackList(shown),
    ...(stacks ?? []).flatMap(({ label, frames }) => [element("p", "", label), stackList(frames)]),
    ...notes.map((note) => element("p", "faint", note)),
    ...commandNodes(finding),
    element("p", "", ...(help ? [element("b", "", "To fix it: "), help] : [])),
  );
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
 * The first few, and a button for the others.
 * @param {Pick<PluginVerdict, "findings" | "path">} plugin
 */
function findingList({ findings, path }) {
  /** @param {Finding[]} some */
  const draw = (some) => some.map((finding) => findingDetails(finding, path));
  const later = findings.slice(FINDINGS_AT_FIRST);
  const more = element("button", "more", `Show ${formatCount(later.length, "lesser finding")}`);
  more.onclick = () => {
    const added = draw(later);
    for (const details of added) more.before(details);
    more.remove();
    focusInView(/** @type {HTMLElement} */ (added[0].firstChild));
  };
  return [...draw(findings.slice(0, FINDINGS_AT_FIRST)), ...(later.length ? [more] : [])];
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

/** @param {PluginVerdict} plugin */
function faultyPluginNodes(plugin) {
  const { lost_bytes: lost, lost_by_load: byLoad } = plugin;
  return [
    pluginHeading(plugin),
    ...(lost && byLoad.length > 1 ? [element("p", "by-load faint", describeLoads(byLoad))] : []),
    ...findingList(plugin),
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

/** @param {Verdict} verdict */
function unownedNodes({ without_plugin: { lost_bytes: lost, growing_bytes: growing, findings } }) {
  const facts = [];
  if (lost) facts.push(`${formatAmount(lost, "bytes")} lost`);
  if (growing) facts.push(`${formatAmount(growing, "bytes")} still growing`);
  const text = `Allocated with no plugin on the stack: ${facts.join(", and ")}`;
  const list = findingList({ findings, path: "" });
  return findings.length
    ? [element("details", "unowned", element("summary", "faint", text), ...list)]
    : [];
}

/** @param {Baseline} baseline */
function baselineNodes({ file, known, fixed, unchecked }) {
  const facts = [formatCount(known, "known finding")];
  if (fixed.length) facts.push(`${fixed.length} no longer found`);
  if (unchecked) facts.push(`${unchecked} not checked`);
  const items = fixed.map(({ plugin, kind, place, message }) =>
    element("li", "good", `Fixed: ${place ? `${place}: ` : ""}${plugin}: ${message} [${kind}]`),
  );
  return [
    element("p", "baseline", `Baseline ${file}: ${facts.join(", ")}.`),
    ...(items.length ? [element("ul", "fixed", ...items)] : []),
  ];
}

/** @param {Verdict} verdict */
export function drawFindings(verdict) {
  const { plugins, complete, death, errors, warnings, suppressions, baseline } = verdict;
  const age = baseline ? "new " : "";
  const counts = [formatCount(errors, `${age}error`), formatCount(warnings, `${age}warning`)];
  const outcomes = [errors || warnings || !death ? counts.join(" and ") : "", death].filter(
    Boolean,
  );
  const clean = plugins.filter(({ findings }) => !findings.length);
  fillSection("findings", `Verdict: ${outcomes.join("; ")}`, [
    ...(complete
      ? []
      : [sectionLink("warning", "blind-spots", "The verdict is incomplete: see the blind spots.")]),
    ...(baseline ? baselineNodes(baseline) : []),
    ...plugins.filter(({ findings }) => findings.length).flatMap(faultyPluginNodes),
    ...cleanPluginNodes(clean, () => cleanNote(complete, death)),
    ...(plugins.length ? [] : [element("p", "faint", "No plugin was loaded.")]),
    ...hangNodes(verdict.hang),
    ...passedOverNodes(verdict),
    ...unownedNodes(verdict),
    ...suppressions
      .filter(({ findings }) => findings)
      .map(({ name, findings }) =>
        element("p", "faint", `The suppression ${name} hid ${formatCount(findings, "finding")}.`),
      ),
  ]);
  part("findings").dataset.outcome =
    errors || death ? "bad" : warnings || !complete ? "warning" : "good";

  const first = part("findings").querySelector("details");
  if (first && (errors || warnings)) first.open = true;
}
