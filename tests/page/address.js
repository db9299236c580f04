// The view is in the address.

import assert from "node:assert/strict";
import {
  clickFrame,
  clickText,
  drawn,
  isInView,
  open,
  pageTest,
  press,
  records,
  search,
  select,
  shownText,
  status,
  tab,
  text,
  travel,
  urlOf,
  withAll,
  withOne,
} from "./harness.js";

/** What the reader sees of the view. */
const seen = async () => [await status(), await withOne("#search", (input) => input.value)];

pageTest("Back undoes one step at a time, and Forward redoes it", "player", async () => {
  const views = [await seen()];
  const steps = [
    () => select("#metric", "Bytes allocated"),
    () => search("codec"),
    () => clickFrame(2, 0.1),
    () => select("#thread", "main (100)"),
  ];
  for (const step of steps) {
    await step();
    await tab.reload();
    await drawn();
    views.push(await seen());
  }
  assert.match(views[3][0], /^blur: 60,000 B/);
  assert.equal(new Set(views.map(String)).size, views.length);

  for (const view of views.slice(0, -1).reverse()) {
    await travel(-1);
    assert.deepEqual(await seen(), view);
  }
  await travel(1);
  assert.deepEqual(await seen(), views[1]);
});

pageTest("a link restores the inverted graph, its range and its zoom", "player", async () => {
  await open(`${urlOf("player")}#time=0:1&plugin=codec.so`);
  await press("i", "ArrowDown", "ArrowRight", "Enter");
  await open(await tab.evaluate(() => location.href));
  assert.match(await status(), /^memcpy: 150 ms \(21.4%\)/);
  assert.equal(await withOne("#invert", (button) => button.ariaPressed), "true");
  assert.equal(await text("#range"), "0.000 s to 1.000 s");
});

pageTest("a link restores the table, its order and its function", "player", async () => {
  await press("t");
  await clickText("#functions th", "Function");
  await clickText("#functions", "decode");
  await open(await tab.evaluate(() => location.href));
  assert.equal((await records("#functions"))[0].Function, "blur");
  assert.equal(await shownText("#details h3"), "decode");
});

pageTest("a link to a section keeps the view", "idle", async () => {
  await press("t");
  await clickText("#description", "blind spot");
  assert.equal(await tab.evaluate(() => location.hash), "#view=functions");
});

pageTest("a mistyped address gives the defaults", "player", async () => {
  await open(
    `${urlOf("player")}#metric=x&plugin=libc.so.6&thread=9&time=2:x&zoom=99.-1.x&function=.5&sort=%`,
  );
  assert.match(await status(), /^CPU time: 1.00 s/);
  await press("t");
  assert.equal((await records("#functions"))[0].Function, "butterfly");
});

pageTest("the chosen frame outlives a reload, and Back undoes it", "player", async () => {
  await press("f", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight");
  await open(await tab.evaluate(() => location.href));
  assert.match(await status(), /^memcpy: 150 ms/);
  await press("f", "ArrowUp");
  await travel(-1);
  assert.match(await status(), /^memcpy: 150 ms/);
});

pageTest("a link opens its finding, and Back goes to the one before", "buried", async () => {
  const opened = () =>
    withAll(".finding[open] > summary > code:first-child", (all) =>
      all.map((each) => each.textContent),
    );
  await clickText("#findings", "work.c:7");
  await clickText("#findings", "lesser findings");
  await clickText("#findings", "work.c:19");
  const link = await tab.evaluate(() => location.href);
  await travel(-1);
  assert.deepEqual(await opened(), ["work.c:5", "work.c:7"]);
  await open(link);
  assert.deepEqual(await opened(), ["work.c:5", "work.c:19"]);
  assert.ok(await isInView(".finding:last-of-type .blamed"));
});
