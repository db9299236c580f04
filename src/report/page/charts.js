// A small chart of bars, lines and dots, with two labelled axes.

import { themeColour } from "page/colours.js";
import { prepareCanvas } from "page/dom.js";

const HEIGHT = 120;
const GUTTER = 62;
const AXIS_HEIGHT = 18;
const MARGIN = 8;
const NARROW = 320;

/**
 * @typedef {{low: number, high: number, isLog?: boolean, label: (value: number) => string}} Axis
 * @typedef {object} Bar
 * @property {number} from
 * @property {number} to
 * @property {number} value
 * @property {string} colour
 * @property {number} [thickness] draws the top alone, as a line
 * @property {number} [radius] draws a dot at `from`
 */

/**
 * Where a value lies on the axis, from 0 to 1.
 * @param {Axis} axis
 * @param {number} value
 */
function placeOn({ low, high, isLog }, value) {
  const place = isLog ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low);
  return Math.min(1, Math.max(0, place || 0));
}

/**
 * @param {Axis} axis
 * @param {number} place
 */
function labelAt({ low, high, isLog, label }, place) {
  return label(isLog ? low * (high / low) ** place : low + (high - low) * place);
}

/**
 * Later bars cover earlier ones.
 * @param {HTMLCanvasElement} canvas
 * @param {Axis} x
 * @param {Axis} y
 * @param {Bar[]} bars
 */
export function drawBars(canvas, x, y, bars) {
  const context = prepareCanvas(canvas, HEIGHT);
  const [width, height] = [canvas.clientWidth - GUTTER, HEIGHT - AXIS_HEIGHT - MARGIN];
  context.font = "11px system-ui, sans-serif";
  context.fillStyle = themeColour("hover");
  context.fillRect(GUTTER, MARGIN, width, height);
  for (const { from, to, value, colour, thickness, radius } of bars) {
    const left = Math.min(width - 1, Math.floor(placeOn(x, from) * width));
    const right = Math.max(left + 1, Math.ceil(placeOn(x, to) * width));
    const tall = value ? Math.max(1, placeOn(y, value) * height) : 0;
    context.fillStyle = colour;
    const top = MARGIN + height - tall;
    context.beginPath();
    if (radius) context.arc(GUTTER + left, top, radius, 0, 2 * Math.PI);
    else context.rect(GUTTER + left, top, right - left, Math.min(tall, thickness ?? tall));
    context.fill();
  }

  context.fillStyle = themeColour("faint");
  context.textAlign = "right";
  for (const place of y.isLog && y.low >= 1 ? [0, 0.5, 1] : [0.5, 1]) {
    context.fillText(labelAt(y, place), GUTTER - 6, MARGIN + height * (1 - place));
  }
  for (const place of width < NARROW ? [0, 0.5, 1] : [0, 0.25, 0.5, 0.75, 1]) {
    context.textAlign = place === 0 ? "left" : place === 1 ? "right" : "center";
    context.fillText(labelAt(x, place), GUTTER + width * place, HEIGHT - AXIS_HEIGHT / 2 + 2);
  }
}
