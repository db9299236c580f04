// The flame graph, drawn from the root down. Only the rows in view are painted.

import { changeColour, matchColour, themeColour } from "page/colours.js";
import { element, find, hideTooltip, part, prepareCanvas, showTooltip, swatch } from "page/dom.js";
import { formatWeight } from "page/format.js";

/** @import {Palette} from "page/colours.js" */
/** @import {Metric, Profile} from "page/data.js" */
/** @import {Branch} from "page/model.js" */

/**
 * @typedef {object} Box
 * @property {Branch} branch
 * @property {number} left
 * @property {number} width
 * @property {boolean} [isRest] stands for children of `branch` that are too narrow to draw
 */

const ROW = 20;
const NARROWEST_BOX = 1.5;
const NARROWEST_LABEL = 30;
const TRUNK_SHARE = 0.85;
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

  /**
   * @param {Profile} profile
   * @param {Palette} palette
   * @param {Metric} metric
   * @param {Branch} root
   */
  constructor(profile, palette, metric, root) {
    this.profile = profile;
    this.palette = palette;
    this.metric = metric;
    this.root = this.zoomed = this.chosen = root;

    this.scroller.onscroll = () => this.paint();
    this.scroller.onkeydown = (event) => this.#press(event);
    this.canvas.onmousemove = (event) => this.#hover(event);
    this.canvas.onmouseleave = hideTooltip;
    this.canvas.onclick = (event) => {
      if (this.#isOnFold(event)) this.#unfold();
      else this.zoom(this.#branchAt(event) ?? this.zoomed);
    };
    part("reset-zoom").onclick = () => this.zoom(this.root);
  }

  /**
   * Keeps the zoom as far as the new tree has the same functions.
   * @param {Metric} metric
   * @param {Branch} root
   * @param {boolean} keepsZoom
   */
  setTree(metric, root, keepsZoom) {
    this.metric = metric;
    this.root = root;
    this.zoomed = this.chosen = root.follow(keepsZoom ? this.zoomed.path : []);
  }

  /** @param {Branch} branch */
  zoom(branch) {
    this.zoomed = this.chosen = branch;
    this.wantsFold = true;
    hideTooltip();
    this.draw();
    this.#reveal(branch);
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
      row = row.flatMap((box) => (box.isRest ? [] : this.#boxesBelow(box.branch, scale)));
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
        const last = parent.children[parent.children.length - 1];
        const width = (last.offset + last.value - branch.offset) * scale;
        if (width >= NARROWEST_BOX) boxes.push({ branch: parent, left, width, isRest: true });
        break;
      }
      boxes.push({ branch, left, width: branch.value * scale });
    }
    return boxes;
  }

  /**
   * A long trunk that nearly everything passes through would push all else out of sight. Its last
   * two rows stay, and so do the zoomed frame and, below that, a plugin's frames.
   */
  #foldableRows() {
    const { functions, libraries } = this.profile;
    /** @param {Box} box */
    const isTrunk = ({ branch, width, isRest }) =>
      !isRest &&
      width >= TRUNK_SHARE * this.canvas.clientWidth &&
      !libraries[functions[branch.func][2]].own;
    let depth = this.zoomed.depth;
    while (this.zoomed === this.root && this.rows[depth + 1]?.some(isTrunk)) depth++;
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
  #paintBox(context, { branch, left, width, isRest }, y, textColour, restColour) {
    const isMatch = !isRest && this.matches?.[branch.func];
    const isFaded = branch.depth < this.zoomed.depth || (this.matches && !isMatch);
    context.globalAlpha = isFaded || isRest ? 0.45 : 1;
    context.fillStyle = isRest ? restColour : isMatch ? matchColour() : this.#colourOf(branch);
    context.beginPath();
    context.roundRect(left, y, width - Math.min(1, width / 4), ROW - 1, width > 8 ? 2.5 : 0);
    context.fill();
    if (isRest) return;

    context.globalAlpha = isFaded ? 0.7 : 1;
    context.fillStyle = context.strokeStyle = textColour;
    if (width >= NARROWEST_LABEL) {
      const label = fitLabel(context, this.profile.functions[branch.func][0], width - 9);
      context.fillText(label, left + 5, y + ROW / 2);
    }
    if (branch === this.chosen && branch !== this.root) {
      context.strokeRect(left + 0.5, y + 0.5, Math.max(width - 2, 1), ROW - 2);
    }
  }

  /** @param {Branch} branch */
  #colourOf(branch) {
    return this.profile.compares ? changeColour(branch) : this.palette.ofFunction(branch.func);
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
          [changeColour({ value: 1, before: 0 }), "grew"],
          [changeColour({ value: 1, before: 1 }), "shrank"],
          [changeColour({ value: 2, before: 1 }), "same. A frame's width is before plus after."],
        ]
      : this.#legendOfModules();
    part("legend").replaceChildren(
      ...entries.map(([colour, name]) => element("span", "", swatch(colour), name)),
    );
  }

  /** @param {Branch} branch */
  #whereIs(branch) {
    const [, , library, place] = this.profile.functions[branch.func];
    return [place, this.profile.libraries[library].name].filter(Boolean).join(" · ");
  }

  /** @param {import("page/model.js").Weight} weight */
  #format(weight) {
    return formatWeight(this.profile, this.metric, weight, this.root.value);
  }

  #describeChosen() {
    const { chosen } = this;
    const isRoot = chosen === this.root;
    part("status").replaceChildren(
      element("b", "", isRoot ? this.metric.title : this.profile.functions[chosen.func][0]),
      `: ${this.#format(chosen)} `,
      element("span", "faint", isRoot ? "· Click a frame to zoom in" : this.#whereIs(chosen)),
    );
    find("show-calls", HTMLButtonElement).disabled = isRoot;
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
  #branchAt(event) {
    const line = this.#lineAt(event);
    const row = this.rows[line && this.folded ? line + this.folded - 1 : line];
    const box = row?.find(
      ({ left, width }) => event.offsetX >= left && event.offsetX < left + width,
    );
    return box?.isRest ? undefined : box?.branch;
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const branch = this.#branchAt(event);
    this.canvas.style.cursor = branch ? "pointer" : "";
    if (!branch || this.#isOnFold(event)) return hideTooltip();

    const [short, full] = this.profile.functions[branch.func];
    const hasSelf = branch.self && !this.profile.compares;
    showTooltip(event, [
      element("b", "", short.slice(0, LONGEST_NAME)),
      element("code", "faint", full.slice(0, LONGEST_NAME)),
      element("span", "faint", this.#whereIs(branch)),
      `${this.metric.title}: ${this.#format(branch)}`,
      hasSelf ? `In the function itself: ${this.#format({ value: branch.self, before: 0 })}` : "",
    ]);
  }

  /** @param {Branch} branch */
  #reveal({ depth }) {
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
      (this.rows[depth] ?? []).filter((box) => !box.isRest).map((box) => box.branch);
    const row = branchesAt(chosen.depth);
    /** @type {Record<string, Branch | null | undefined>} */
    const moves = {
      ArrowUp: chosen.parent,
      ArrowDown: branchesAt(chosen.depth + 1).find((branch) => branch.parent === chosen),
      ArrowLeft: row[row.indexOf(chosen) - 1],
      ArrowRight: row[row.indexOf(chosen) + 1],
    };
    if (event.key === "Enter") this.zoom(chosen);
    if (!(event.key in moves) || event.altKey) return;

    event.preventDefault();
    this.chosen = moves[event.key] ?? chosen;
    if (this.chosen.depth && this.chosen.depth <= this.folded) this.#unfold();
    this.#reveal(this.chosen);
    this.paint();
  }
}
