// One browser and one tab for all the tests, and what they do with it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

export const ROW = 20;
export const WIDE = { width: 1280, height: 800 };
export const NARROW = { width: 420, height: 800 };

const faults = [];
let browser;
let loads = 0;
export let tab;

before(async () => {
  browser = await launch(process.env.BROWSER);
  // In the tab that Firefox starts with, the address bar keeps the focus.
  tab = await browser.newPage();
  tab.setDefaultTimeout(15000);
  tab.on("console", (message) => faults.push(message.text()));
  tab.on("pageerror", (error) => faults.push(error.message));
  tab.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  tab.on("request", (request) => {
    if (!/^(data:|about:|file:.*\.html([?#]|$))/.test(request.url())) faults.push(request.url());
  });
});
after(() => browser.close());

/** Runs `body` in the page, on the elements that match. It takes one round trip. Puppeteer's $$eval
 * takes several for each element, and forty times as long in Firefox. */
export const withAll = (selector, body, ...values) =>
  tab.evaluate(
    `(${body})([...document.querySelectorAll(${JSON.stringify(selector)})],
               ...${JSON.stringify(values)})`,
  );

/** The same on the first, which must exist. */
export const withOne = (selector, body, ...values) =>
  withAll(
    selector,
    `([node], selector, ...values) => {
      if (!node) throw new Error("nothing matches " + selector);
      return (${body})(node, ...values);
    }`,
    selector,
    ...values,
  );

/** A fragment may follow the name. */
export const urlOf = (name) => name.replace(/^[^#]*/, (page) => pathToFileURL(`${page}.html`).href);
export async function drawn() {
  await tab.waitForFunction(() => {
    const { hidden, textContent } = document.getElementById("loading");
    return hidden || textContent.includes("cannot be shown");
  });
  assert.equal(await shownText("#loading"), "");
}

export const takeFaults = () => faults.splice(0);

/** Loads the page afresh. A new query makes the browser do so even if only the fragment differs. */
export async function open(url) {
  await tab.goto(Object.assign(new URL(url), { search: `${++loads}` }).href);
  await drawn();
}

/** Every test also fails on a console message, a dialog, or a request for anything else. */
export function pageTest(title, name, body, viewport = WIDE) {
  test(title, async () => {
    takeFaults();
    await tab.setViewport(viewport);
    await open(urlOf(name));
    await body();
    assert.deepEqual(takeFaults(), []);
  });
}

/** What `report --json` gave, which test_page.py saved under this name. */
export const report = (name) => JSON.parse(readFileSync(`${name}.json`, "utf8"));

export const text = (selector) => withOne(selector, (node) => node.textContent);
export const shownText = (selector) =>
  withOne(selector, (node) => (node.checkVisibility() ? node.innerText : ""));
export const status = () => text("#status");
export const cells = (rows) =>
  withAll(rows, (all) =>
    all.map((row) => [...row.cells].map((cell) => cell.textContent).filter(Boolean)),
  );

/** The rows of a table as objects, by the titles of its columns. */
export const records = (table) =>
  withOne(table, ({ rows: [head, ...rows] }) =>
    rows.map((row) =>
      Object.fromEntries([...row.cells].map((c, i) => [head.cells[i].textContent, c.textContent])),
    ),
  );

export async function press(...keys) {
  for (const key of keys) await tab.keyboard.press(key);
}

export async function search(query) {
  await withOne("#search", (input) => (input.focus(), input.select()));
  await tab.keyboard.type(query);
}

export async function select(selector, label) {
  const valueOf = ({ options }, wanted) => [...options].find((each) => each.text === wanted).value;
  await tab.select(selector, await withOne(selector, valueOf, label));
}

export const clickText = async (selector, wanted) =>
  (await tab.$(`${selector} ::-p-text(${wanted})`)).click();

/** Where an element is in the window, after scrolling to it. */
export const boxOf = (selector) =>
  withOne(selector, (node) => {
    node.scrollIntoView({ block: "nearest" });
    return node.getBoundingClientRect().toJSON();
  });

/** `across` is a part of the graph's width. */
export async function pointAtFrame(row, across) {
  const { x, y, width } = await boxOf("#flame");
  await tab.mouse.move(x + width * across, y + (row + 0.5) * ROW);
}

export async function clickFrame(row, across) {
  await pointAtFrame(row, across);
  await tab.mouse.down();
  await tab.mouse.up();
}

/** Whether the middle of the element is in the window, with nothing in front of it. */
export const isInView = (selector) =>
  withOne(selector, (node) => {
    const { left, top, right, bottom } = node.getBoundingClientRect();
    const front = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
    return top >= -1 && bottom <= innerHeight + 1 && right <= innerWidth && node.contains(front);
  });

/** Whether the flame graph's chosen frame is in the window and in the graph's own view. */
export const isChosenFrameInView = () =>
  withOne("#flame-cursor", (cursor) => {
    const { top, bottom } = cursor.getBoundingClientRect();
    const graph = document.getElementById("flame-scroller").getBoundingClientRect();
    return top >= Math.max(0, graph.top) - 1 && bottom <= Math.min(innerHeight, graph.bottom) + 1;
  });

/** Read from a copy, since Chromium warns of a canvas that is read often. */
export function colourAt(row, across) {
  const read = (canvas, x, y) => {
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(canvas, -Math.round(canvas.width * x), -y);
    return [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3);
  };
  return withOne("#flame", read, across, row * ROW + 2);
}

export const chroma = (colour) => Math.max(...colour) - Math.min(...colour);

/** Back for -1, Forward for 1. Returns once the page has dealt with it. */
export const travel = (steps) =>
  tab.evaluate(
    (count) =>
      new Promise((done) => {
        addEventListener("hashchange", () => done(), { once: true });
        history.go(count);
      }),
    steps,
  );
