// open-page.js PAGE ROUNDS: prints, for each round, the seconds until the page has drawn its flame
// graph, the seconds that inverting it takes, and the MiB that its scripts then hold.

import { pathToFileURL } from "node:url";
import { launch } from "../tests/page/browser.js";

const [path, rounds] = process.argv.slice(2);
const browser = await launch("chromium");

/** @returns {Promise<number>} the page's clock once it has painted */
const painted = () =>
  new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));

for (let round = 0; round < Number(rounds); round++) {
  const page = await browser.newPage();
  await page.setViewport({ width: 1400, height: 900 });
  await page.goto(pathToFileURL(path).href);
  await page.waitForFunction(() => document.getElementById("status")?.textContent);
  const opened = await page.evaluate(painted);
  await page.keyboard.press("i");
  const inverted = await page.evaluate(painted);
  const session = await page.createCDPSession();
  await session.send("HeapProfiler.collectGarbage");
  const { usedSize, backingStorageSize } = await session.send("Runtime.getHeapUsage");
  console.log(opened / 1e3, (inverted - opened) / 1e3, (usedSize + backingStorageSize) / 2 ** 20);
  await page.close();
}
await browser.close();
