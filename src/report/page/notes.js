// The parts of the page that never change: its heading, the findings, the endings, the blind spots.

import { element, part } from "page/dom.js";
import { formatAmount, formatCount } from "page/format.js";

/** @import {Call, Ending, Finding, PluginVerdict, Profile, Verdict} from "page/data.js" */

const FINDINGS_OPEN = 5;

/** @param {Call[]} calls */
function stackList(calls) {
  const list = element(
    "ol",
    "stack",
    ...calls.map(({ function: name, file, line, module }) =>
      element(
        "li",
        "",
        name,
        Object.assign(
          element("span", "faint", ` ${file && `${file.split("/").pop()}:${line} `}${module}`),
          { title: file },
        ),
      ),
    ),
  );
  list.start = 0;
  return list;
}

/**
 * A line at the top of the page that leads to a section.
 * @param {string} style
 * @param {string} section
 * @param {string} text
 */
function addAlert(style, section, text) {
  part("alerts").append(Object.assign(element("a", style, text), { href: `#${section}` }));
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Node[]} content
 */
function fillSection(id, title, content) {
  part(id).replaceChildren(element("h2", "", title));
  for (const node of content) part(id).append(node);
  part(id).hidden = false;
}

/** @param {Profile} profile */
function drawHeading({ overview: { recordings, heap_is_estimated }, compares, filter }) {
  const [first, second] = recordings;
  const facts = [first.description, first.path];
  if (compares) facts.splice(0, 2, `Before: ${first.path}`, `After: ${second.path}`);
  else if (second) facts.splice(0, 2, `The sum of ${recordings.length} recordings, end to end`);
  else if (first.started) facts.push(new Date(first.started * 1000).toLocaleString());
  if (filter) facts.push(`Only ${filter}`);
  if (heap_is_estimated) facts.push("Heap figures (~) are estimates");

  document.title = `${first.command} · plugprof`;
  part("command").textContent = part("command").title = first.command;
  part("description").textContent = facts.join("  ·  ");
}

/**
 * @param {Finding} finding
 * @param {number} place
 * @param {string} path of the plugin
 */
function findingDetails({ severity, message, stack, notes, help, ...other }, place, path) {
  const isOwn = stack.map(({ module }) => path.endsWith(`/${module}`));
  const culprit = stack[Math.max(0, isOwn.indexOf(true))];
  const style = { error: "bad", warning: "warning" }[severity] ?? "faint";
  const details = element(
    "details",
    "",
    element(
      "summary",
      "",
      element("b", style, `${severity}: `),
      message,
      element("code", "faint", ` ${culprit?.function ?? ""}`),
    ),
    stackList(stack.slice(0, isOwn.lastIndexOf(true) + 1 || stack.length)),
    ...(other.other_stack
      ? [element("p", "", other.other_label ?? ""), stackList(other.other_stack)]
      : []),
    ...notes.map((note) => element("p", "faint", note)),
    element("p", "", ...(help ? [element("b", "", "To mend it: "), help] : [])),
  );
  details.open = severity === "error" && place < FINDINGS_OPEN;
  return details;
}

/**
 * @param {PluginVerdict} plugin
 * @param {boolean} isComplete
 */
function pluginFindings({ path, loads, lost_bytes: lost, findings }, isComplete) {
  const facts = `${formatCount(loads, "load")}, ${formatAmount(lost, "bytes")} lost`;
  const clean = isComplete
    ? element("p", "good", "No findings.")
    : element("p", "warning", "No findings, but not everything could be seen.");
  return [
    element("h3", "", `${path} `, element("span", "faint", facts)),
    ...(findings.length
      ? findings.map((each, place) => findingDetails(each, place, path))
      : [clean]),
  ];
}

/** @param {Verdict} verdict */
function drawFindings({ plugins, complete, errors, warnings, suppressions }) {
  fillSection("findings", "Left behind at unload", [
    ...plugins.flatMap((plugin) => pluginFindings(plugin, complete)),
    ...(plugins.length ? [] : [element("p", "faint", "No plugin was loaded.")]),
    ...suppressions
      .filter(({ findings }) => findings)
      .map(({ name, findings }) =>
        element("p", "faint", `The suppression ${name} hid ${formatCount(findings, "finding")}.`),
      ),
  ]);
  if (errors || warnings || !complete) {
    const counts = `${formatCount(errors, "error")} and ${formatCount(warnings, "warning")}`;
    addAlert(
      errors ? "bad" : "warning",
      "findings",
      `Left behind at unload: ${counts}.${complete ? "" : " The verdict is incomplete."}`,
    );
  }
}

/** @param {Ending} ending */
function endingNodes({ message, ending, stack, last_stacks: lastStacks, dump }) {
  if (ending === "signalled") addAlert("bad", "endings", `${message}.`);
  return [
    element("p", "", `${message}.`, dump ? ` Its core is in ${dump}.` : ""),
    ...(stack.length ? [stackList(stack)] : []),
    ...lastStacks.map((thread) =>
      element(
        "details",
        "",
        element("summary", "", `Last seen of thread ${thread.tid} (${thread.name})`),
        stackList(thread.stack),
      ),
    ),
  ];
}

/**
 * A counted message begins with a plural.
 * @param {{message: string, count: number}} spot
 */
function describeBlindSpot({ message, count }) {
  if (count === 1) return `${message} (1 in all)`;
  return count ? `${formatAmount(count, "count")} ${message}` : message;
}

/** @param {Profile} profile */
function drawBlindSpots({ overview: { blind_spots: spots, complete } }) {
  const items = spots.map((spot) => element("li", "", describeBlindSpot(spot)));
  fillSection("blind-spots", "Blind spots", [
    spots.length ? element("ul", "", ...items) : element("p", "faint", "None were noted."),
  ]);
  if (!complete) {
    addAlert(
      "bad",
      "blind-spots",
      "The recording is incomplete. This is the part that could be read.",
    );
  } else if (spots.length) {
    part("description").append(
      "  ·  ",
      Object.assign(element("a", "warning", formatCount(spots.length, "blind spot")), {
        href: "#blind-spots",
      }),
    );
  }
}

/** @param {Profile} profile */
export function drawNotes(profile) {
  const { endings } = profile.overview;
  drawHeading(profile);
  if (endings.length) fillSection("endings", "How it ended", endings.flatMap(endingNodes));
  if (profile.verdict) drawFindings(profile.verdict);
  drawBlindSpots(profile);
}
