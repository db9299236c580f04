// What is in view, in a wide window and in a narrow one.

import assert from "node:assert/strict";
import {
  clickText,
  isChosenFrameInView,
  isInView,
  NARROW,
  pageTest,
  press,
  search,
  status,
  tab,
  text,
  WIDE,
  withAll,
} from "./harness.js";

for (const viewport of [WIDE, NARROW]) {
  const layoutTest = (title, name, body) =>
    pageTest(`${title} at ${viewport.width} px`, name, body, viewport);

  layoutTest("function names are whole and in view", "large", async () => {
    await press("t");
    const names = await withAll("#functions td.name", (all) =>
      all.slice(0, 50).map((cell) => ({
        length: cell.innerText.length,
        fits:
          cell.scrollWidth <= cell.clientWidth && cell.getBoundingClientRect().right <= innerWidth,
      })),
    );
    assert.ok(names.filter(({ length }) => length > 80).length >= 40);
    assert.ok(names.every(({ fits }) => fits));
    assert.ok(await isInView("#functions tbody tr td:nth-child(2)"));
    assert.ok(await tab.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  });

  layoutTest("the callers open in view", "large", async () => {
    await press("t", "ArrowDown", "Enter");
    assert.ok(await isInView(".callers tbody tr"));
    assert.ok(await isInView("#functions tr[aria-current=true] td"));
  });

  layoutTest("the keyboard's row stays in view", "large", async () => {
    await press("t", "Enter", ...Array(30).fill("ArrowDown"));
    assert.ok(await isInView("tr:focus td"));
    await press(...Array(25).fill("ArrowUp"));
    assert.ok(await isInView("tr:focus td"));
  });

  layoutTest("the keyboard's frame stays in view", "deep", async () => {
    await press("f", ...Array(31).fill("ArrowDown"));
    assert.match(await status(), /^left/);
    assert.ok(await isChosenFrameInView());
  });

  layoutTest("a crash's stack is on the first screen", "crashed", async () => {
    assert.match(await text("#crashes li"), /^decode codec.c:10 codec.so$/);
    assert.ok(await isInView("#crashes li"));
  });

  layoutTest("the findings are on the first screen", "checked", async () => {
    assert.ok(await isInView("#findings summary"));
    assert.ok(await isInView("#findings li"));
  });
}

pageTest("Show more hands the focus to the first new row", "large", async () => {
  await press("t");
  await tab.focus("#functions tbody tr:last-child");
  await press("Enter");
  assert.equal(await tab.evaluate(() => document.activeElement.sectionRowIndex), 200);
  assert.ok(await isInView("tr:focus td"));
});

pageTest("sorting and choosing a plugin keep the focus", "player", async () => {
  await press("t");
  await clickText("#functions th", "Total");
  assert.equal(await text(":focus"), "Total");
  await tab.focus("#plugins tbody tr");
  await press("ArrowDown", "Enter");
  assert.match(await text(":focus"), /^filter.so/);
});

pageTest("every caller can be reached", "popular#view=functions", async () => {
  await clickText(".callers", "Show the other 30");
  assert.match(await text(".callers tbody tr:last-child"), /^caller39/);
});

pageTest("the table marks the function of its panel", "large#view=functions", async () => {
  const assertBothShow = async (name) => {
    assert.equal(await text("#details h3"), name);
    assert.equal(await text("#functions [aria-current=true] td"), name);
    assert.ok(await isInView("#functions [aria-current=true] td"));
  };
  await press("t", "ArrowDown");
  await assertBothShow("level59");
  await clickText(".callers", "level58"); // beyond the table's first rows
  await assertBothShow("level58");
  await search("needle");
  await assertBothShow("needle");
  await clickText(".callers", "other"); // which the search leaves out
  await assertBothShow("other");
});
