// The page of `diff --html`.

import assert from "node:assert/strict";
import {
  cells,
  chroma,
  clickFrame,
  colourAt,
  open,
  pageTest,
  press,
  records,
  shownText,
  status,
  text,
  urlOf,
  withAll,
} from "./harness.js";

pageTest("a comparison shows growth in red, with a total and percentages", "diff", async () => {
  const rows = await cells("#plugins tbody tr");
  assert.deepEqual(rows[0], ["codec.so", "700", "1,200", "+500", "+71.4% ±13.4%"]);
  assert.deepEqual(rows.at(-1), ["Total", "1,000", "1,500", "+500", "+50.0% ±10.1%"]);
  const [red, , blue] = await colourAt(4, 0.3);
  assert.ok(red > blue + 40);
  assert.ok(chroma(await colourAt(2, 0.99)) < 30);
  await clickFrame(4, 0.3);
  assert.match(await status(), /^butterfly: 500 → 1,000 \(\+100.0% ±18.0%\)/);
  await press("t");
  assert.deepEqual((await cells("#functions tbody tr"))[0].slice(0, 3), [
    "butterfly",
    "+500",
    "+100.0% ±18.0%",
  ]);
});

pageTest("what one side did not measure is withheld", "unlike", async () => {
  const titles = await withAll("#metric option", (all) => all.map((each) => each.text));
  assert.ok(titles.includes("Bytes allocated") && !titles.includes("Bytes leaked"));
  assert.ok(titles.includes("CPU time") && !titles.includes("CPU samples"));
  assert.match(await text("#notes"), /Not compared: .*leaked_space.*crashed.plugprof was/);
  await open(`${urlOf("unlike")}#metric=leaked_space`);
  assert.match(await status(), /^CPU time/);
});

pageTest("unsampled time is not the host's", "unlike", async () => {
  const rows = await records("#plugins");
  assert.equal(rows.find((row) => row.Plugin === "Unsampled").Change, "+300 ms");
  assert.equal(rows.find((row) => row.Plugin === "Host").Change, "0 ms");
});

pageTest("a comparison says which run crashed", "unlike", async () => {
  assert.match(await shownText("#crashes p"), /^After, crashed.plugprof: .* crashed with SIGSEGV/);
});

pageTest("a change that sampling explains is grey", "noise", async () => {
  assert.ok(chroma(await colourAt(2, 0.1)) < 30);
  assert.ok(chroma(await colourAt(2, 0.95)) > 60);
  await clickFrame(2, 0.1);
  assert.match(await status(), /^steady: 1,000 → 1,020 \(\+2.0%, within noise\)/);
  await press("t");
  const styles = await withAll("#functions td:nth-child(2)", (all) =>
    all.map((cell) => `${cell.textContent} ${cell.className}`),
  );
  assert.deepEqual(styles, ["+200 bad", "+20 faint", "0 faint"]);
});
