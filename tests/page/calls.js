// Timed calls. Of the effect's 1,000 blocks, ten compute for 20 ms.

import assert from "node:assert/strict";
import {
  cells,
  clickText,
  open,
  pageTest,
  records,
  select,
  shownText,
  status,
  tab,
  text,
  travel,
  urlOf,
} from "./harness.js";

/** @param {string} text such as "20.4 ms" */
function nanoseconds(text) {
  const [amount, unit] = text.split(" ");
  return Number(amount) * { ns: 1, µs: 1e3, ms: 1e6, s: 1e9 }[unit];
}

pageTest("a timed function has its figures, its slow calls and their graph", "timed", async () => {
  const [row] = await records("#calls");
  assert.deepEqual([row.Function, row.Calls], ["run_lv2 effect.so", "1,000"]);
  assert.ok(nanoseconds(row["p99.9"]) > 19e6);
  assert.match(await text("#slow-places"), /rebuild_tableeffect.c:\d+/);
  await tab.click("#slow-calls .link");
  const slowest = await records("#slow-calls");
  for (const call of slowest.slice(0, 10)) {
    assert.ok(nanoseconds(call.Took) > 19e6 && nanoseconds(call.Took) <= nanoseconds(row.Max));
    assert.match(call["Most time in"], /^rebuild_table effect.c:\d+$/);
  }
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

// The figures below are those of effects() in support/synthetic.py.

const slowCalls = async () =>
  (await records("#slow-calls")).map((row) => `${row.At}, ${row.Took}, ${row["Most time in"]}`);

pageTest("only calls that stand out are slow, and each names its line", "effects", async () => {
  assert.equal((await records("#calls"))[0].Unfinished, "3");
  assert.deepEqual(await slowCalls(), [
    "0.110 s, 20.0 ms, rebuild echo.c:3",
    "0.170 s, 8.00 ms, run echo.c:14",
  ]);
  assert.equal(await text("#call-legend"), "meanlongestslow call");
});

pageTest("the graph of the slow calls is of one function, or of one call", "effects", async () => {
  await tab.click("#show-slow");
  assert.match(await status(), /: 28.0 ms/);
  await clickText("#slow-calls", "8.00 ms");
  await open(await tab.evaluate(() => location.href));
  assert.match(await status(), /: 8.00 ms/);
  assert.match(await text("#slow-call"), /^The call at 0.170 s.*memcpy hostrun echo.c:14/);
  await select("#slow", "All timed functions");
  assert.match(await status(), /: 58.0 ms/);
  await travel(-1);
  assert.match(await text("#slow-calls [aria-current=true]"), /8.00 ms/);
});

pageTest("a short range counts its slice, and says so", "effects#time=0.165:0.18", async () => {
  assert.match(await status(), /^CPU time: 78.0 ms/);
  assert.match(await text("#range"), /^0.100 s to 0.200 s \(0.165 s to 0.180 s, widened/);
  assert.deepEqual(await slowCalls(), ["0.170 s, 8.00 ms, run echo.c:14"]);
  await tab.click("#show-slow");
  assert.match(await status(), /: 8.00 ms/);
});

pageTest("the calls follow the plugin and the thread", "effects#plugin=mixer.so", async () => {
  assert.deepEqual(
    (await records("#calls")).map((row) => row.Function),
    ["mix mixer.so"],
  );
  assert.deepEqual(await slowCalls(), ["0.220 s, 30.0 ms, mix mixer.c:4"]);
  await open(urlOf("effects#thread=2"));
  assert.match(
    await shownText("#slow-title"),
    /^None of the slow calls of run was in thread mixing/,
  );
});

pageTest(
  "a merged page has a slow call where its recording is",
  "merged#time=2.1:2.12",
  async () => {
    assert.deepEqual(await slowCalls(), ["2.110 s, 20.0 ms, rebuild echo.c:3"]);
  },
);

pageTest("an ordinary call is not called slow", "steady", async () => {
  assert.equal(await text("#slow-title"), "The longest calls of run. It usually takes 2.00 ms.");
  assert.doesNotMatch(await text("#call-legend"), /slow/);
});

pageTest("denormal numbers are counted, and explained for their function", "decaying", async () => {
  assert.deepEqual(
    (await records("#calls")).map((row) => `${row.Function}: ${row["With denormals"] ?? ""}`),
    ["run host: 10 of 40 examined", "mix host: "],
  );
  assert.match(await shownText("#slow-notes"), /10 of 40 .* denormal numbers, and took 8.0 times/);
  await clickText("#calls", "mix");
  assert.doesNotMatch(await text("#slow-notes"), /denormal/);
});
