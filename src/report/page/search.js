// Finds the functions that a query means, and the frames of the flame graph that hold them.

import { placeOfLine } from "page/lines.js";

/** @import {Profile} from "page/data.js" */
/** @import {Sums} from "page/model.js" */

/**
 * Marks the functions with a name, a source line or a module that passes `test`.
 * @param {Profile} profile
 * @param {(text: string) => boolean} test
 */
function markFunctions(profile, test) {
  const { functions, libraries, lines } = profile;
  /** @param {string} text */
  const passes = (text) => text !== "" && test(text);
  const inLibrary = libraries.map(({ name }) => passes(name));
  const marks = Uint8Array.from(functions, ([short, full, library]) =>
    Number(inLibrary[library] || passes(short) || passes(full)),
  );
  for (let line = 1; line < lines.count; line++) {
    if (!marks[lines.func[line]] && passes(placeOfLine(profile, line))) marks[lines.func[line]] = 1;
  }
  marks[0] = 0;
  return marks;
}

/**
 * The query is text. If nothing holds that text it is tried as a regular expression, unless it
 * begins as markers do: "[jit]" does not mean any of three letters.
 * @param {Profile} profile
 * @param {string} query
 */
export function matchFunctions(profile, query) {
  const lower = query.toLowerCase();
  const asText = markFunctions(profile, (text) => text.toLowerCase().includes(lower));
  if (asText.includes(1) || query.startsWith("[")) return asText;
  try {
    const expression = new RegExp(query, "i");
    return markFunctions(profile, (text) => expression.test(text));
  } catch {
    return asText; // half an expression
  }
}

/**
 * The outermost nodes of the marked functions, costliest first. No stack is under two of them.
 * @param {Profile} profile
 * @param {Sums} sums by node
 * @param {Uint8Array} marks
 */
export function matchNodes({ nodes }, { total }, marks) {
  const isInside = new Uint8Array(nodes.count);
  const found = [];
  for (let node = 1; node < nodes.count; node++) {
    const isUnderMatch = isInside[nodes.parent[node]];
    isInside[node] = isUnderMatch | marks[nodes.func[node]];
    if (isInside[node] && !isUnderMatch && total.value[node] > 0) found.push(node);
  }
  return found.sort((a, b) => total.value[b] - total.value[a]);
}

/**
 * The functions that lead to `node` in the flame graph. An inverted graph has a node under each of
 * the leaves below it, and this takes the way from a costly one.
 * @param {Profile} profile
 * @param {Sums} sums by node
 * @param {number} node
 * @param {boolean} isInverted
 */
export function pathToNode({ nodes }, { self, total }, node, isInverted) {
  const path = [];
  for (let at = node; at;) {
    path.push(nodes.func[at]);
    if (!isInverted) {
      at = nodes.parent[at];
      continue;
    }
    let [next, most] = [0, self.value[at]];
    for (let child = nodes.firstChild[at]; child; child = nodes.nextSibling[child]) {
      if (total.value[child] > most) [next, most] = [child, total.value[child]];
    }
    at = next;
  }
  return path.reverse();
}
