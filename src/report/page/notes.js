// The parts of the page that never change: its heading, the endings and the blind spots.

import { element, fillSection, part, prose, sectionLink } from "page/dom.js";
import { formatAmount, formatCount } from "page/format.js";
import { closedStack, labelledStack } from "page/stacks.js";

/** @import {BlindSpot, Ending, Profile, Recording} from "page/data.js" */

/** @param {Recording[]} side */
function describeSide(side) {
  return side.length > 1 ? `the mean of ${side.length} runs, from ${side[0].path}` : side[0].path;
}

/** @param {Profile} profile */
function describeRecordings({ overview: { recordings }, compares }) {
  const [{ description, path, started }] = recordings;
  if (compares) {
    return [
      `Before: ${describeSide(recordings.filter((each) => each.is_before))}`,
      `After: ${describeSide(recordings.filter((each) => !each.is_before))}`,
    ];
  }
  if (recordings.length > 1) return [`The sum of ${recordings.length} recordings, end to end`];
  return [description, path, ...(started ? [new Date(started * 1000).toLocaleString()] : [])];
}

/** @param {Profile} profile */
function drawHeading(profile) {
  const { recordings, heap_is_estimated: isEstimated } = profile.overview;
  const facts = describeRecordings(profile);
  if (profile.filter) facts.push(`Only ${profile.filter}`);
  if (profile.sources?.length) facts.push("Holds source code");

  document.title = `${recordings[0].command} · plugprof`;
  part("command").textContent = part("command").title = recordings[0].command;
  part("description").textContent = facts.join("  ·  ");

  const estimates = "Heap figures (~) are estimates; ± bounds the bytes with 95% confidence.";
  const margins = "± bounds a change with 90% confidence. A change within noise is grey.";
  const notes = [
    ...(profile.compares ? [margins] : isEstimated ? [estimates] : []),
    ...profile.notes,
  ];
  part("notes").replaceChildren(...notes.map((note) => element("p", "faint", ...prose(note))));
}

/**
 * @param {Profile} profile
 * @param {Ending} ending
 */
function endingNodes(profile, ending) {
  const {
    overview: { recordings },
    compares,
  } = profile;
  const { message, run, stack, thread, last_stacks: lastStacks, dump } = ending;
  const struck = thread ? `thread ${thread.tid} (${thread.name})` : "here";
  const { path, is_before: isBefore } = recordings[run];
  const side = compares ? (isBefore ? "Before, " : "After, ") : "";
  const lead = recordings.length > 1 ? element("b", "", `${side}${path}: `) : "";
  return [
    element("p", "", lead, ...prose(`${message}.`), dump ? ` Its core is in ${dump}.` : ""),
    ...labelledStack(profile, `The signal struck ${struck}:`, stack),
    ...lastStacks.map((last) =>
      closedStack(profile, `Last seen of thread ${last.tid} (${last.name}):`, last.stack),
    ),
  ];
}

/**
 * Death by a signal goes to the top of the page, and other endings to the bottom. So does the kill
 * at a timeout, which is our own.
 * @param {Profile} profile
 */
function drawEndings(profile) {
  /** @param {Ending} ending */
  const isDeath = ({ ending, crashed }) =>
    crashed || (ending === "signalled" && !profile.verdict?.hang);
  /** @type {(id: string, title: string, isSignalled: boolean) => void} */
  const draw = (id, title, isSignalled) => {
    const nodes = profile.overview.endings
      .filter((ending) => isDeath(ending) === isSignalled)
      .flatMap((ending) => endingNodes(profile, ending));
    if (nodes.length) fillSection(id, title, nodes);
  };
  draw("crashes", "Ended by a signal", true);
  draw("endings", "How it ended", false);
}

/**
 * A counted message begins with a plural.
 * @param {BlindSpot} spot
 */
function describeBlindSpot({ message, count }) {
  if (count === 1) return `${message} (1 in all)`;
  return count ? `${formatAmount(count, "count")} ${message}` : message;
}

/** @param {Profile} profile */
function drawBlindSpots({ overview, verdict }) {
  const all = [...overview.blind_spots, ...(verdict?.blind_spots ?? [])];
  const spots = [...new Set(all.map(describeBlindSpot))];
  const items = spots.map((spot) => element("li", "", ...prose(spot)));
  fillSection("blind-spots", "Blind spots", [
    spots.length ? element("ul", "", ...items) : element("p", "faint", "None were noted."),
  ]);
  if (!overview.complete) {
    const text = "The recording is incomplete. This is the part that could be read.";
    part("alerts").append(sectionLink("bad", "blind-spots", text));
  } else if (spots.length) {
    const text = formatCount(spots.length, "blind spot");
    part("description").append("  ·  ", sectionLink("warning", "blind-spots", text));
  }
}

/** @param {Profile} profile */
export function drawNotes(profile) {
  drawHeading(profile);
  drawEndings(profile);
  drawBlindSpots(profile);
}
