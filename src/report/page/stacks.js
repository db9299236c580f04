// A stack as a numbered list, leaf first.

import { element } from "page/dom.js";
import { formatPlace } from "page/format.js";

/** @import {Frame} from "page/data.js" */

/** @param {Frame[]} frames */
export function stackList(frames) {
  const list = element("ol", "stack");
  list.start = 0;
  for (const { function: name, file, line, module } of frames) {
    const where = [formatPlace(file, line), module].filter(Boolean).join(" ");
    list.append(
      element(
        "li",
        "",
        name,
        Object.assign(element("span", "faint", ` ${where}`), { title: file }),
      ),
    );
  }
  return list;
}
