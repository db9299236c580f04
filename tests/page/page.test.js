// Drives the pages that test_page.py wrote into the current folder. Their figures are those of
// player() in support/synthetic.py.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

const ROW = 20;
const faults = [];
let browser, tab;

before(async () => {
  browser = await launch();
  tab = await browser.newPage({ viewport: { width: 1200, height: 1000 } });
  tab.on("console", (message) => faults.push(message.text()));
  tab.on("pageerror", (error) => faults.push(error.message));
  tab.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  tab.on("request", (request) => {
    const url = request.url();
    if (!(request.isNavigationRequest() && url.startsWith("file:")) && !url.startsWith("data:"))
      faults.push(url);
  });
});
after(() => browser.close());

/** Every test also fails on a console message, a dialog, or a request for anything else. */
function pageTest(title, name, body, { colorScheme = "light" } = {}) {
  test(title, async () => {
    await tab.emulateMedia({ colorScheme });
    await tab.goto(pathToFileURL(`${name}.html`).href);
    await tab.waitForSelector("body[aria-busy=false]");
    await body(tab);
    assert.deepEqual(faults.splice(0), []);
  });
}

const status = (page) => page.textContent("#status");
const cells = (page, rows) =>
  page.$$eval(rows, (all) =>
    all.map((row) => [...row.cells].map((cell) => cell.textContent).filter(Boolean)),
  );

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** `across` is a part of the graph's width. */
async function clickFrame(page, row, across) {
  const { width } = await page.locator("#flame").boundingBox();
  await page.click("#flame", { position: { x: width * across, y: (row + 0.5) * ROW } });
}

/** Read from a copy, since Chromium warns of a canvas that is read often. */
function colourAt(page, row, across) {
  const read = (canvas, [x, y]) => {
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(canvas, -Math.round(canvas.width * x), -y);
    return [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3);
  };
  return page.$eval("#flame", read, [across, row * ROW + 2]);
}

const chroma = (colour) => Math.max(...colour) - Math.min(...colour);

pageTest("the overview has each plugin, and a row narrows the graph", "player", async (page) => {
  assert.deepEqual((await cells(page, "#plugins tbody tr"))[0], [
    "codec.so",
    "700 ms",
    "70.0%",
    "550 ms",
    "150 ms",
    "12",
    "12,000 B",
    "8,000 B",
    "3,000 B",
    "1",
  ]);
  await page.click("#plugins >> text=filter.so");
  assert.match(await status(page), /^CPU time: 200 ms/);
});

pageTest("plugins are vivid and the host is grey", "player", async (page) => {
  assert.ok(chroma(await colourAt(page, 2, 0.5)) > 100);
  assert.ok(chroma(await colourAt(page, 1, 0.5)) < 30);
});

pageTest("a click zooms, and Escape undoes it", "player", async (page) => {
  await clickFrame(page, 2, 0.9);
  assert.match(await status(page), /^blur: 200 ms \(20.0%\) filter.c:7 · filter.so/);
  await clickFrame(page, 3, 0.1);
  assert.match(await status(page), /^memcpy: 200 ms/);
  await press(page, "Escape");
  await clickFrame(page, 3, 0.1);
  assert.match(await status(page), /^transform: 550 ms/);
});

pageTest("the keys move, invert and reach the callers", "player", async (page) => {
  await press(page, "f", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight");
  assert.match(await status(page), /^memcpy: 150 ms/);
  await press(page, "i", "ArrowDown", "ArrowRight", "Enter");
  assert.match(await status(page), /^memcpy: 350 ms/);
  await press(page, "ArrowDown");
  assert.match(await status(page), /^blur: 200 ms/);
  await press(page, "ArrowUp", "c");
  assert.deepEqual(await cells(page, ".callers tbody tr"), [
    ["blur", "200 ms"],
    ["decode", "150 ms"],
  ]);
});

pageTest("search marks frames and sums their stacks once", "player", async (page) => {
  const unmarked = await colourAt(page, 3, 0.5);
  await press(page, "/");
  await page.keyboard.type("transform|butter");
  assert.equal(await page.textContent("#matches"), "2 functions, 55.0%");
  assert.notDeepEqual(await colourAt(page, 3, 0.5), unmarked);
  await page.fill("#search", "host+0x12");
  assert.equal(await page.textContent("#matches"), "1 function, 10.0%");
  await page.fill("#search", "(");
  assert.equal(await page.textContent("#matches"), "No match");
});

pageTest("metric, thread and plugin can be chosen", "player", async (page) => {
  await page.selectOption("#metric", "Bytes allocated");
  assert.match(await status(page), /72,000 B/);
  await page.selectOption("#thread", "main (100)");
  assert.match(await status(page), /12,000 B/);
  await page.selectOption("#metric", "Bytes live at the peak");
  assert.match(await status(page), / 1,000 B/);
  await page.selectOption("#plugin", "codec.so");
  assert.match(await status(page), / 8,000 B/);
  await page.selectOption("#plugin", "filter.so");
  assert.match(await page.innerText("#empty"), /Nothing is left/);
});

pageTest("a range of the timeline filters CPU time", "player", async (page) => {
  const { x, y, width } = await page.locator("#timeline").boundingBox();
  await page.mouse.move(x + width * 0.55, y + 30);
  await page.mouse.down();
  await page.mouse.move(x + width - 2, y + 30);
  await page.mouse.up();
  assert.match(await status(page), /300 ms/);
  assert.match(await page.textContent("#tooltip"), /unload of codec.so/);
  await page.click("#clear-range");
  assert.match(await status(page), /1.00 s/);
  await page.focus("#timeline");
  await press(page, ...Array(10).fill("Shift+ArrowRight"));
  assert.match(await status(page), /700 ms/);
});

pageTest("the live heap stays through a time with no slices", "idle", async (page) => {
  await page.hover("#timeline");
  assert.match(await page.textContent("#tooltip"), /Live heap: up to 5,000 B/);
});

pageTest("a count of one does not stand before a plural", "idle", async (page) => {
  assert.equal(await page.textContent("#blind-spots li"), "samples were lost (1 in all)");
});

pageTest("the table sorts, and lists callees", "player", async (page) => {
  const first = async () => (await cells(page, "#functions tbody tr"))[0];
  await press(page, "t");
  assert.deepEqual(await first(), [
    "500 ms",
    "50.0%",
    "500 ms",
    "50.0%",
    "butterfly",
    "math.h:3",
    "codec.so",
  ]);
  await page.click("#functions th >> text=Total");
  assert.equal((await first())[4], "main");
  await page.click("#functions >> text=decode");
  assert.deepEqual(await cells(page, ".callees tbody tr"), [
    ["transform", "550 ms"],
    ["memcpy", "150 ms"],
  ]);
});

pageTest("a long trunk is folded, and recursion counts once", "deep", async (page) => {
  await clickFrame(page, 4, 0.1);
  assert.match(await status(page), /^left/);
  await press(page, "Escape");
  await clickFrame(page, 1, 0.1);
  await clickFrame(page, 4, 0.1);
  assert.match(await status(page), /^recurse/);
  await press(page, "c");
  assert.match(await page.textContent("#calls"), /total 10.0 ms \(100.0%\)/);
});

pageTest(
  "the theme follows the system, and a key",
  "player",
  async (page) => {
    const brightness = async () => (await colourAt(page, 1, 0.5))[0];
    assert.ok((await brightness()) < 100);
    await press(page, "d");
    assert.ok((await brightness()) > 150);
  },
  { colorScheme: "dark" },
);

pageTest("a hostile name stays text", "hostile", async (page) => {
  await clickFrame(page, 2, 0.5);
  await page.hover("#timeline");
  await press(page, "c");
  for (const id of ["command", "calls", "thread", "tooltip", "endings", "blind-spots"]) {
    assert.ok((await page.textContent(`#${id}`)).includes(process.env.HOSTILE_SHOWN), id);
  }
  assert.match(await page.textContent("#alerts"), /crashed with SIGSEGV/);
  assert.equal(await page.locator("img").count(), 0);
});

pageTest("an empty profile says why", "empty", async (page) => {
  assert.match(await page.innerText("#empty"), /did not run for long enough/);
  await press(page, "t", "i", "m", "c");
});

pageTest("a cut recording says so", "cut", async (page) => {
  assert.match(await page.innerText("#alerts"), /incomplete/);
  assert.match(await status(page), /700 ms/);
});

pageTest("a comparison shows growth in red", "diff", async (page) => {
  assert.deepEqual((await cells(page, "#plugins tbody tr"))[0], [
    "codec.so",
    "700",
    "1,200",
    "+500",
    "+71.4%",
  ]);
  const [red, , blue] = await colourAt(page, 4, 0.3);
  assert.ok(red > blue + 40);
  assert.ok(chroma(await colourAt(page, 2, 0.99)) < 30);
  await clickFrame(page, 4, 0.3);
  assert.match(await status(page), /^butterfly: 500 → 1,000 \(\+100.0%\)/);
});

pageTest("record --html writes a page of the run", "recorded", async (page) => {
  const [plugin] = await cells(page, "#plugins tbody tr");
  assert.deepEqual([plugin[0], plugin.at(-5)], ["alpha.so", "1,111"]);
});

pageTest("check --html shows what was left behind", "checked", async (page) => {
  assert.match(await page.innerText("#alerts"), /Left behind at unload: [1-9]\d* errors/);
  assert.match(await page.innerText("#findings"), /5,333 B lost[^]*1,111 B lost.* leak_direct/);
  await page.selectOption("#metric", "Bytes leaked");
  assert.match(await status(page), /5,333 B/);
});
