// The parts of the page that never change: its heading, the findings, the endings, the blind spots.

import { element, part } from "page/dom.js";
import { formatAmount, formatCount } from "page/format.js";

/** @import {Call, Ending, Finding, Profile, Verdict} from "page/data.js" */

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
        element("span", "faint", ` ${file ? `${file}:${line} ` : ""}${module ?? ""}`),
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

/** @param {Finding} finding */
function findingDetails({ severity, kind, message, stack, other_stack: other, remedy }) {
  const details = element(
    "details",
    "",
    element(
      "summary",
      "",
      element("b", severity === "error" ? "bad" : "warning", severity),
      ` ${message} `,
      element("span", "faint", kind),
    ),
    ...[stack, other].flatMap((calls) => (calls?.length ? [stackList(calls)] : [])),
    element("p", "faint", remedy ?? ""),
  );
  details.open = severity === "error";
  return details;
}

/** @param {Verdict} verdict */
function drawFindings({ plugins, complete }) {
  const all = plugins.flatMap(({ findings }) => findings);
  const errors = all.filter(({ severity }) => severity === "error").length;
  const clean = complete ? "Nothing was left behind." : "Nothing was found, but not all was seen.";

  fillSection(
    "findings",
    "Left behind at unload",
    plugins.flatMap(({ path, findings }) => [
      element("h3", "", path),
      ...(findings.length
        ? findings.map(findingDetails)
        : [element("p", complete ? "good" : "", clean)]),
    ]),
  );
  if (!plugins.length) part("findings").append(element("p", "faint", "No plugin was loaded."));
  if (all.length) {
    addAlert(
      errors ? "bad" : "warning",
      "findings",
      `Left behind at unload: ${formatCount(errors, "error")} and ` +
        `${formatCount(all.length - errors, "warning")}.`,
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

/** @param {Profile} profile */
function drawBlindSpots({ overview: { blind_spots: spots, complete } }) {
  const items = spots.map(({ message, count }) =>
    element("li", "", count ? `${formatAmount(count, "count")} ` : "", message),
  );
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
  const { endings, verdict } = profile.overview;
  drawHeading(profile);
  if (endings.length) fillSection("endings", "How it ended", endings.flatMap(endingNodes));
  if (verdict && !profile.compares) drawFindings(verdict);
  drawBlindSpots(profile);
}
