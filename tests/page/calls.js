// Timed calls. Of the effect's 1,000 blocks, ten compute for 20 ms.

import assert from "node:assert/strict";
import { cells, pageTest, records, status, tab } from "./harness.js";

/** @param {string} text such as "20.4 ms" */
function nanoseconds(text) {
  const [amount, unit] = text.split(" ");
  return Number(amount) * { ns: 1, µs: 1e3, ms: 1e6, s: 1e9 }[unit];
}

pageTest("a timed function has its figures, its slow calls and their graph", "timed", async () => {
  const [row] = await records("#calls");
  assert.deepEqual([row.Function, row.Calls], ["run_lv2 effect.so", "1,000"]);
  assert.ok(nanoseconds(row["p99.9"]) > 19e6);
  const slowest = await records("#slow-calls");
  assert.equal(slowest[0].Took, row.Max);
  assert.ok(nanoseconds(slowest[9].Took) > 19e6);
  await tab.click("#show-slow");
  assert.match(await status(), /^Time in the slowest calls/);
});

pageTest("a comparison has the percentiles of both builds", "timed-diff", async () => {
  const rows = await cells("#call-changes tbody tr");
  assert.deepEqual(
    rows.map(([name, percentile]) => `${name} ${percentile}`),
    ["run_lv2 p50", "run_lv2 p99", "run_lv2 p99.9", "run_lv2 Max"],
  );
  const [, , , after, change] = rows[2];
  assert.ok(nanoseconds(after) > 19e6);
  assert.match(change, /^\+/);
});
