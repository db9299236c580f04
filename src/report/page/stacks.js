// A stack as a numbered list, leaf first. Long runs of frames fold, and never the one to blame.

import { element } from "page/dom.js";
import { formatCount, formatPlace } from "page/format.js";
import { excerptNodes } from "page/source.js";

/** @import {Frame, Profile} from "page/data.js" */

const LEAF_FRAMES_SHOWN = 4;
const CALLERS_SHOWN = 9;
const SHORTEST_FOLD = 3;

/**
 * Which of the frames are in a plugin's own code.
 * @param {Profile} profile
 * @param {Frame[]} frames
 */
function markOwn({ libraries }, frames) {
  const names = new Set(libraries.filter(({ own }) => own).map(({ name }) => formatPlace(name, 0)));
  return frames.map(({ module }) => names.has(module));
}

/**
 * The frame that the reader will want: the one at `place`, or else a plugin's innermost.
 * @param {Profile} profile
 * @param {Frame[]} frames
 * @param {string | null} [place]
 * @returns {Frame | undefined}
 */
export function blamedFrame(profile, frames, place) {
  const isOwn = markOwn(profile, frames);
  return (
    frames.find(({ file, line }) => place && formatPlace(file, line) === place) ??
    frames.find((frame, level) => isOwn[level] && !frame.third_party) ??
    frames[Math.max(0, isOwn.indexOf(true))]
  );
}

/**
 * @param {Frame} frame
 * @param {number} level
 * @param {string} style
 */
function frameItem({ function: name, file, line, module }, level, style) {
  const where = [formatPlace(file, line), !name.startsWith(`${module}+`) && module]
    .filter(Boolean)
    .join(" ");
  const place = Object.assign(element("span", "faint", ` ${where}`), { title: file });
  return Object.assign(element("li", style, name, place), { value: level });
}

/** @param {HTMLElement[]} items */
function fold(items) {
  if (items.length < SHORTEST_FOLD) return items;
  const button = element("button", "link", formatCount(items.length, "more frame"));
  const item = element("li", "fold", button);
  button.onclick = () => {
    item.replaceWith(...items);
    Object.assign(items[0], { tabIndex: -1 }).focus({ preventScroll: true });
  };
  return [item];
}

/**
 * The list, and the source of the frame to blame.
 * @param {Profile} profile
 * @param {Frame[]} frames
 * @param {string | null} [place]
 */
export function stackNodes(profile, frames, place) {
  const culprit = blamedFrame(profile, frames, place);
  if (!culprit) return [];

  const isOwn = markOwn(profile, frames);
  const blamed = frames.indexOf(culprit);
  const afterPlugin = isOwn.includes(true) ? isOwn.lastIndexOf(true) + 1 : Infinity;
  const last = Math.min(blamed + CALLERS_SHOWN, Math.max(blamed, afterPlugin));
  const list = element("ol", "stack");
  /** @type {HTMLElement[]} */
  const folded = [];
  frames.forEach((frame, level) => {
    const style = !isOwn[blamed] ? "" : level === blamed ? "blamed" : isOwn[level] ? "" : "faint";
    const isShown =
      (level <= last && (level < LEAF_FRAMES_SHOWN || level >= blamed - 1)) ||
      frame.function === "[truncated]";
    if (isShown) list.append(...fold(folded.splice(0)), frameItem(frame, level, style));
    else folded.push(frameItem(frame, level, style));
  });
  list.append(...fold(folded));
  return [list, ...excerptNodes(profile, culprit)];
}

/**
 * @param {Profile} profile
 * @param {string} label
 * @param {Frame[]} frames
 * @param {string | null} [place]
 */
export function labelledStack(profile, label, frames, place) {
  return frames.length ? [element("p", "label", label), ...stackNodes(profile, frames, place)] : [];
}

/**
 * Closed, it shows the label and the frame to blame.
 * @param {Profile} profile
 * @param {string} label
 * @param {Frame[]} frames
 */
export function closedStack(profile, label, frames) {
  const culprit = blamedFrame(profile, frames);
  const where = culprit ? ` ${culprit.function} ${formatPlace(culprit.file, culprit.line)}` : "";
  const summary = element("summary", "", label, element("code", "faint", where));
  return element("details", "closed-stack", summary, ...stackNodes(profile, frames));
}
