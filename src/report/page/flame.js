// The flame graph, drawn from the root down. Only the rows in view are painted.

import { changeColour, matchColour, themeColour } from "page/colours.js";
import { element, find, hideTooltip, part, prepareCanvas, showTooltip, swatch } from "page/dom.js";
import { formatCount, formatWeight } from "page/format.js";
import { changeOf } from "page/statistics.js";
import { addWeight, noWeight } from "page/weights.js";

/** @import {Palette} from "page/colours.js" */
/** @import {Metric, Profile} from "page/data.js" */
/** @import {LineSums} from "page/lines.js" */
/** @import {Branch} from "page/tree.js" */
/** @import {Weight} from "page/weights.js" */

/**
 * @typedef {object} Box
 * @property {Branch} branch
 * @property {number} left
 * @property {number} width
 * @property {Branch[]} [rest] the children of `branch`, too narrow to draw, that it stands for
 */

/** @typedef {{metric: Metric, root: Branch, lines: LineSums}} Graph */

const ROW = 20;
const NARROWEST_BOX = 1.5;
const NARROWEST_LABEL = 30;
const LEGIBLE_WIDTH = 60;
const FOLD_SHARE = 0.85;
const SHORTEST_FOLD = 8;
const LEGEND_ENTRIES = 10;
const LONGEST_NAME = 600;

/**
 * The longest form of `name` that fits: whole, without its scopes, or cut.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} width
 */
function fitLabel(context, name, width) {
  let label = name.slice(0, LONGEST_NAME);
  const excess = () => context.measureText(label).width / width;
  while (excess() > 1 && label.indexOf("::") > 0) label = label.slice(label.indexOf("::") + 2);
  if (excess() > 1 && label.includes("+0x")) label = label.slice(label.lastIndexOf("+0x"));
  while (excess() > 1 && label.length > 2) {
    label = `${label.slice(0, Math.min(label.length - 2, Math.floor(label.length / excess())))}…`;
  }
  return label;
}

/** @param {Branch[]} rest */
function describeRest(rest) {
  return formatCount(rest.length, "smaller function");
}

export class FlameGraph {
  canvas = find("flame", HTMLCanvasElement);
  scroller = part("flame-scroller");
  /** @type {Box[][]} */
  rows = [];
  /** @type {Uint8Array | null} */
  matches = null;
  /** How many rows below the root are squeezed into one. */
  folded = 0;
  wantsFold = true;
  /** @type {WeakMap<Branch, string>} */
  #places = new WeakMap();
  /** The path that was last asked for. @type {number[] | null} */
  #frame = null;

  /**
   * @param {Profile} profile
   * @param {Palette} palette
   * @param {Graph} graph
   * @param {(path: number[]) => void} onZoom
   * @param {(path: number[]) => void} onChoose called when the keys have moved to a frame
   */
  constructor(profile, palette, graph, onZoom, onChoose) {
    this.profile = profile;
    this.palette = palette;
    this.graph = graph;
    this.zoomed = this.chosen = graph.root;
    this.onZoom = onZoom;

    this.scroller.onscroll = () => this.paint();
    this.scroller.onkeydown = (event) => this.#press(event);
    // Not at each repeat of a held key, since browsers limit how often the address may change.
    this.scroller.onkeyup = ({ key, altKey }) => {
      if (key.startsWith("Arrow") && !altKey) onChoose(this.chosen.path);
    };
    this.canvas.onmousemove = (event) => this.#hover(event);
    this.canvas.onmouseleave = hideTooltip;
    this.canvas.onclick = (event) => {
      const box = this.#boxAt(event);
      if (this.#isOnFold(event)) this.#unfold();
      else if (box) onZoom((box.rest?.[0] ?? box.branch).path);
    };
    part("reset-zoom").onclick = () => onZoom([]);
  }

  get root() {
    return this.graph.root;
  }

  /**
   * Follows each path as far as the graph has those functions.
   * @param {Graph} graph
   * @param {number[]} zoom
   * @param {number[] | null} frame the chosen one, unless that is the zoomed one
   */
  show(graph, zoom, frame) {
    const zoomed = graph.root.follow(zoom);
    const chosen = frame ? graph.root.follow(frame) : zoomed;
    const hasMoved = zoomed !== this.zoomed;
    // A filter that takes the frame away, or brings it back, must not scroll the window.
    const isOther = ![this.#frame, this.chosen.path].map(String).includes(String(frame));
    this.#frame = frame;
    this.graph = graph;
    this.chosen = chosen;
    if (hasMoved) {
      this.zoomed = zoomed;
      this.wantsFold = true;
      hideTooltip();
    }
    this.draw();
    if (frame && isOther) this.choose(chosen);
    else if (hasMoved) this.#scrollGraphTo(chosen);
  }

  /**
   * The path to zoom to so that `branch` is wide enough for its name: the present one if that does.
   * @param {Branch} branch
   */
  zoomToSee(branch) {
    /** @param {Branch} outer */
    const isLegibleIn = (outer) =>
      (branch.value / outer.value) * this.canvas.clientWidth >= LEGIBLE_WIDTH;
    const outers = [];
    for (let at = branch.parent; at; at = at.parent) outers.unshift(at);
    const fits = [...outers, branch].includes(this.zoomed) && isLegibleIn(this.zoomed);
    return (fits ? this.zoomed : (outers.find(isLegibleIn) ?? branch)).path;
  }

  /**
   * Outlines `branch`, and scrolls the graph and the window to it.
   * @param {Branch} branch
   */
  choose(branch) {
    this.chosen = branch;
    if (branch.depth && branch.depth <= this.folded) this.#unfold();
    this.#scrollGraphTo(branch);
    this.paint();

    const top =
      this.scroller.getBoundingClientRect().top +
      this.#topOf(branch.depth) -
      this.scroller.scrollTop;
    if (top + 2 * ROW > innerHeight) part("profile").scrollIntoView();
    part("flame-cursor").style.top = `${this.#topOf(branch.depth)}px`;
    part("flame-cursor").scrollIntoView({ block: "nearest" });
  }

  draw() {
    this.#layOut();
    this.folded = this.wantsFold ? this.#foldableRows() : 0;
    part("flame-extent").style.height = `${this.#topOf(this.rows.length)}px`;
    find("reset-zoom", HTMLButtonElement).disabled = this.zoomed === this.root;
    this.#drawLegend();
    this.paint();
  }

  #layOut() {
    const { zoomed } = this;
    const width = this.canvas.clientWidth;
    const scale = width / zoomed.value;
    this.rows = [];
    for (let branch = /** @type {Branch | null} */ (zoomed); branch; branch = branch.parent) {
      this.rows[branch.depth] = [{ branch, left: 0, width }];
    }
    for (let row = this.rows[zoomed.depth]; ;) {
      row = row.flatMap((box) => (box.rest ? [] : this.#boxesBelow(box.branch, scale)));
      if (!row.length) break;
      this.rows.push(row);
    }
  }

  /**
   * @param {Branch} parent
   * @param {number} scale
   */
  #boxesBelow(parent, scale) {
    /** @type {Box[]} */
    const boxes = [];
    for (const branch of parent.children) {
      const left = (branch.offset - this.zoomed.offset) * scale;
      if (branch.value * scale < NARROWEST_BOX) {
        const rest = parent.children.slice(boxes.length);
        const last = rest[rest.length - 1];
        const width = (last.offset + last.value - branch.offset) * scale;
        if (width >= NARROWEST_BOX) boxes.push({ branch: parent, left, width, rest });
        break;
      }
      boxes.push({ branch, left, width: branch.value * scale });
    }
    return boxes;
  }

  /**
   * A long chain of outer frames that nearly all stacks share would push the rest out of sight.
   * Its last two rows stay, and so do the zoomed frame and, below that, a plugin's frames.
   */
  #foldableRows() {
    const { functions, libraries } = this.profile;
    /** @param {Box} box */
    const isShared = ({ branch, width, rest }) =>
      !rest &&
      width >= FOLD_SHARE * this.canvas.clientWidth &&
      !libraries[functions[branch.func][2]].own;
    let depth = this.zoomed.depth;
    while (this.zoomed === this.root && this.rows[depth + 1]?.some(isShared)) depth++;
    return depth - 2 >= SHORTEST_FOLD ? depth - 2 : 0;
  }

  #unfold() {
    this.wantsFold = false;
    this.draw();
  }

  /** @param {number} depth */
  #topOf(depth) {
    if (!this.folded || !depth) return depth * ROW;
    return ROW * (depth > this.folded ? depth - this.folded + 1 : 1 + (depth - 1) / this.folded);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} top
   */
  #paintFold(context, top) {
    const rows = this.rows.slice(1, this.folded + 1);
    context.globalAlpha = 0.45;
    rows.forEach((row, place) => {
      for (const { branch, left, width } of row) {
        context.fillStyle = this.matches?.[branch.func] ? matchColour() : this.#colourOf(branch);
        context.fillRect(
          left,
          top + (place * (ROW - 1)) / rows.length,
          width,
          (ROW - 1) / rows.length,
        );
      }
    });

    const [first, last] = [rows[0], rows[rows.length - 1]].map((row) =>
      this.profile.functions[row[0].branch.func][0].slice(0, LONGEST_NAME),
    );
    context.globalAlpha = 1;
    context.fillStyle = themeColour("text");
    context.fillText(`▸ Unfold ${rows.length} outer frames, ${first} to ${last}`, 5, top + ROW / 2);
  }

  paint() {
    const top = this.scroller.scrollTop;
    const context = prepareCanvas(this.canvas, this.scroller.clientHeight);
    const [text, line] = [themeColour("text"), themeColour("line")];
    this.rows.forEach((row, depth) => {
      const y = this.#topOf(depth) - top;
      if (y < -ROW || y > this.scroller.clientHeight || (depth && depth <= this.folded)) return;
      for (const box of row) this.#paintBox(context, box, y, text, line);
    });
    if (this.folded) this.#paintFold(context, ROW - top);
    this.#describeChosen();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box} box
   * @param {number} y
   * @param {string} textColour
   * @param {string} restColour
   */
  #paintBox(context, { branch, left, width, rest }, y, textColour, restColour) {
    const isMatch = !rest && this.matches?.[branch.func];
    const isFaded = branch.depth < this.zoomed.depth || (this.matches && !isMatch);
    context.globalAlpha = isFaded || rest ? 0.45 : 1;
    context.fillStyle = rest ? restColour : isMatch ? matchColour() : this.#colourOf(branch);
    context.beginPath();
    context.roundRect(left, y, width - Math.min(1, width / 4), ROW - 1, width > 8 ? 2.5 : 0);
    context.fill();

    context.globalAlpha = isFaded || rest ? 0.7 : 1;
    context.fillStyle = context.strokeStyle = textColour;
    if (width >= NARROWEST_LABEL) {
      const name = rest ? describeRest(rest) : this.profile.functions[branch.func][0];
      context.fillText(fitLabel(context, name, width - 9), left + 5, y + ROW / 2);
    }
    if (!rest && branch === this.chosen && branch !== this.root) {
      context.strokeRect(left + 0.5, y + 0.5, Math.max(width - 2, 1), ROW - 2);
    }
  }

  /** @param {Branch} branch */
  #colourOf(branch) {
    return this.profile.compares
      ? changeColour(changeOf(this.profile, this.graph.metric, branch))
      : this.palette.ofFunction(branch.func);
  }

  /** The modules that take most of the picture, plugins first. */
  #legendOfModules() {
    const { functions, libraries } = this.profile;
    const areas = new Float64Array(libraries.length);
    for (const box of this.rows.flat()) areas[functions[box.branch.func][2]] += box.width;
    return [...libraries.keys()]
      .filter((library) => library && areas[library])
      .sort((a, b) => Number(libraries[b].own) - Number(libraries[a].own) || areas[b] - areas[a])
      .slice(0, LEGEND_ENTRIES)
      .map((library) => [this.palette.ofLibrary(library), libraries[library].name]);
  }

  #drawLegend() {
    const entries = this.profile.compares
      ? [
          [changeColour({ before: 0, after: 1, sign: 1 }), "grew"],
          [changeColour({ before: 1, after: 0, sign: -1 }), "shrank"],
          [
            changeColour({ before: 1, after: 1, sign: 0 }),
            "same, or within noise. A frame's width is before plus after.",
          ],
        ]
      : this.#legendOfModules();
    part("legend").replaceChildren(
      ...entries.map(([colour, name]) => element("span", "", swatch(colour), name)),
    );
  }

  /** @param {Branch} branch */
  #whereIs(branch) {
    const [, , library] = this.profile.functions[branch.func];
    const { lines } = this.graph;
    const place =
      this.#places.get(branch) ??
      (branch.node ? lines.placeOfNode(branch.node) : lines.placeOfCaller(branch.path));
    this.#places.set(branch, place);
    return [place, this.profile.libraries[library].name].filter(Boolean).join(" · ");
  }

  /** @param {Weight} weight */
  #format(weight) {
    return formatWeight(this.profile, this.graph.metric, weight, this.root.value);
  }

  #describeChosen() {
    const { chosen } = this;
    const isRoot = chosen === this.root;
    part("status").replaceChildren(
      element("b", "", isRoot ? this.graph.metric.title : this.profile.functions[chosen.func][0]),
      `: ${this.#format(chosen)} `,
      element("span", "faint", isRoot ? "· Click a frame to zoom in" : this.#whereIs(chosen)),
    );
    find("show-callers", HTMLButtonElement).disabled = isRoot;
  }

  /** @param {MouseEvent} event */
  #lineAt({ offsetY }) {
    return Math.floor((offsetY + this.scroller.scrollTop) / ROW);
  }

  /** @param {MouseEvent} event */
  #isOnFold(event) {
    return this.folded > 0 && this.#lineAt(event) === 1;
  }

  /** @param {MouseEvent} event */
  #boxAt(event) {
    const line = this.#lineAt(event);
    const row = this.rows[line && this.folded ? line + this.folded - 1 : line];
    return row?.find(({ left, width }) => event.offsetX >= left && event.offsetX < left + width);
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const box = this.#boxAt(event);
    this.canvas.style.cursor = box ? "pointer" : "";
    if (!box || this.#isOnFold(event)) return hideTooltip();

    const { branch, rest } = box;
    if (rest) {
      return showTooltip(event, [
        element("b", "", describeRest(rest)),
        this.#format(rest.reduce(addWeight, noWeight())),
        element("span", "faint", "Each is too narrow to draw. The table of functions lists them."),
      ]);
    }
    const [short, full] = this.profile.functions[branch.func];
    const hasSelf = branch.self && !this.profile.compares;
    showTooltip(event, [
      element("b", "", short.slice(0, LONGEST_NAME)),
      element("code", "faint", full.slice(0, LONGEST_NAME)),
      element("span", "faint", this.#whereIs(branch)),
      `${this.graph.metric.title}: ${this.#format(branch)}`,
      hasSelf
        ? `In the function itself: ${this.#format({ ...noWeight(), value: branch.self })}`
        : "",
    ]);
  }

  /** @param {Branch} branch */
  #scrollGraphTo({ depth }) {
    const { scrollTop, clientHeight } = this.scroller;
    this.scroller.scrollTop = Math.min(
      this.#topOf(depth) - 3 * ROW,
      Math.max(scrollTop, this.#topOf(depth) + 3 * ROW - clientHeight),
    );
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { chosen } = this;
    /** @param {number} depth */
    const branchesAt = (depth) =>
      (this.rows[depth] ?? []).filter((box) => !box.rest).map((box) => box.branch);
    const row = branchesAt(chosen.depth);
    /** @type {Record<string, Branch | null | undefined>} */
    const moves = {
      ArrowUp: chosen.parent,
      ArrowDown: branchesAt(chosen.depth + 1).find((branch) => branch.parent === chosen),
      ArrowLeft: row[row.indexOf(chosen) - 1],
      ArrowRight: row[row.indexOf(chosen) + 1],
    };
    if (event.key === "Enter") this.onZoom(chosen.path);
    if (!(event.key in moves) || event.altKey) return;

    event.preventDefault();
    this.choose(moves[event.key] ?? chosen);
  }
}
