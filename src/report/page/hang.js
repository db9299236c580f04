// Where every thread was when --timeout ended the run.

import { element, prose } from "page/dom.js";
import { stackNodes } from "page/stacks.js";

/** @import {Frame, Profile} from "page/data.js" */

/**
 * @typedef {{pid: number, command: string, tid: number, name: string, doing: string,
 *   deadlock: number | null, stack: Frame[]}} HungThread
 * @typedef {{message: string, threads: HungThread[]}} Hang
 */

/**
 * @param {Profile} profile
 * @param {HungThread} thread
 */
function threadDetails(profile, { tid, name, doing, deadlock, stack }) {
  const lead = deadlock ? element("b", "bad", `Deadlock ${deadlock}: `) : "";
  return element(
    "details",
    "hung-thread",
    element("summary", "", lead, `Thread ${tid} (${name}) `, ...prose(doing)),
    ...(stack.length
      ? stackNodes(profile, stack)
      : [element("p", "faint", "Its stack could not be read.")]),
  );
}

/**
 * @param {Profile} profile
 * @param {Hang | undefined} hang
 */
export function hangNodes(profile, hang) {
  if (!hang) return [];
  return [
    element("h3", "", "Threads at the timeout"),
    element("p", "bad", `${hang.message[0].toUpperCase()}${hang.message.slice(1)}.`),
    ...hang.threads.flatMap((thread, place) => [
      ...(thread.pid === hang.threads[place - 1]?.pid
        ? []
        : [element("p", "faint", `Process ${thread.pid}: `, element("code", "", thread.command))]),
      threadDetails(profile, thread),
    ]),
  ];
}
