// The source view, and the lines that the page blames.

import assert from "node:assert/strict";
import {
  cells,
  clickText,
  isInView,
  pageTest,
  press,
  shownText,
  status,
  tab,
  text,
} from "./harness.js";

pageTest("the source has each line's cost, and the lines around", "sourced", async () => {
  await press("s");
  const rows = await cells("#source tbody tr");
  assert.deepEqual(rows.map((row) => row.at(-1)).slice(-2), ["line 11", "line 12"]);
  assert.deepEqual(rows[5], ["40.0 ms", "40.0 ms", "6", "    line 6"]);
  assert.ok(rows[3][3].startsWith(process.env.HOSTILE_SHOWN.split("\\x0a")[0]));
  assert.equal(await tab.$("img"), null);
  assert.match(await text("#description"), /Holds source code/);

  await clickText(".callers", "main");
  assert.match(await text("#source"), /^host.c.*could not be read.*--source-dir/);
});

pageTest(
  "a page without source has the lines' costs, and says how to get it",
  "lines",
  async () => {
    await press("t");
    await clickText(".lines", "work.c:4");
    assert.match(await shownText("#source"), /holds no source.*--with-source/);
    assert.deepEqual((await cells("#source tbody tr"))[0], ["30.0 ms", "30.0 ms", "4"]);
  },
);

pageTest("a comparison has the later build's source", "sourced-diff#view=source", async () => {
  assert.deepEqual((await cells("#source tbody tr"))[5], ["40", "40", "6", "    line 6"]);
});

pageTest("a finding of check --with-source shows its line", "checked", async () => {
  assert.match(await text("#findings .excerpt .marked"), /^\d+ +REQUIRE\(open\("\/dev\/null"/);
  assert.ok(await isInView("#findings .excerpt .marked"));
});

pageTest(
  "record --with-source shows the plugin's lines",
  "recorded#metric=alloc_objects",
  async () => {
    await press("s");
    assert.match(await text("#source .costliest"), /alloc\(/);
  },
);

pageTest("the inverted graph gives a caller the line of this call", "effects", async () => {
  await press("i", "ArrowDown");
  assert.match(await status(), /^run: 110 ms .* echo.c:10 /);
  await press("ArrowRight", "ArrowRight", "ArrowDown");
  assert.match(await status(), /^run: 20.0 ms .* echo.c:12 /);
});
