// The tables, the flame graph and the timeline. Most figures are those of player() in
// support/synthetic.py.

import assert from "node:assert/strict";
import {
  boxOf,
  cells,
  chroma,
  clickFrame,
  clickText,
  colourAt,
  open,
  pageTest,
  pointAtFrame,
  press,
  records,
  report,
  search,
  select,
  shownText,
  status,
  tab,
  text,
  urlOf,
  withOne,
} from "./harness.js";

pageTest("the overview has each plugin, and a row narrows the graph", "player", async () => {
  assert.deepEqual((await cells("#plugins tbody tr"))[0], [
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
  await clickText("#plugins", "filter.so");
  assert.match(await status(), /^CPU time: 200 ms/);
});

pageTest("plugins are vivid and the host is grey", "player", async () => {
  assert.ok(chroma(await colourAt(2, 0.5)) > 100);
  assert.ok(chroma(await colourAt(1, 0.5)) < 30);
});

pageTest("a click zooms, and Escape undoes it", "player", async () => {
  await clickFrame(2, 0.9);
  assert.match(await status(), /^blur: 200 ms \(20.0%\) filter.c:7 · filter.so/);
  await clickFrame(3, 0.1);
  assert.match(await status(), /^memcpy: 200 ms/);
  await press("Escape");
  await clickFrame(3, 0.1);
  assert.match(await status(), /^transform: 550 ms/);
});

pageTest("the keys move, invert and reach the callers", "player", async () => {
  await press("f", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight");
  assert.match(await status(), /^memcpy: 150 ms/);
  await press("i", "ArrowDown", "ArrowRight", "Enter");
  assert.match(await status(), /^memcpy: 350 ms/);
  await press("ArrowDown");
  assert.match(await status(), /^blur: 200 ms/);
  await press("ArrowUp", "c");
  assert.deepEqual(await cells(".callers tbody tr"), [
    ["blur", "200 ms"],
    ["decode", "150 ms"],
  ]);
});

pageTest("metric, thread and plugin can be chosen", "player", async () => {
  await select("#metric", "Bytes allocated");
  assert.match(await status(), /72,000 B/);
  await select("#thread", "main (100)");
  assert.match(await status(), /12,000 B/);
  await select("#metric", "Bytes live at the peak");
  assert.match(await status(), / 1,000 B/);
  await select("#plugin", "codec.so");
  assert.match(await status(), / 8,000 B/);
  await select("#plugin", "filter.so");
  assert.match(await shownText("#empty"), /Nothing matches/);
});

pageTest("a range of the timeline filters CPU time", "player", async () => {
  const { x, y, width } = await boxOf("#timeline");
  await tab.mouse.move(x + width * 0.55, y + 30);
  await tab.mouse.down();
  await tab.mouse.move(x + width - 2, y + 30);
  await tab.mouse.up();
  assert.match(await status(), /300 ms/);
  assert.match(await text("#tooltip"), /unload of codec.so/);
  await tab.click("#clear-range");
  assert.match(await status(), /1.00 s/);
  await tab.focus("#timeline");
  await tab.keyboard.down("Shift");
  await press(...Array(10).fill("ArrowRight"));
  await tab.keyboard.up("Shift");
  assert.match(await status(), /700 ms/);
});

pageTest("the live heap stays through a time with no slices", "idle", async () => {
  await tab.hover("#timeline");
  assert.match(await text("#tooltip"), /Live heap: up to 5,000 B/);
});

pageTest("the table sorts, and lists callees", "player", async () => {
  const first = async () => (await cells("#functions tbody tr"))[0];
  await press("t");
  assert.deepEqual(await first(), [
    "butterfly",
    "500 ms",
    "50.0%",
    "500 ms",
    "50.0%",
    "math.h:3",
    "codec.so",
  ]);
  await clickText("#functions th", "Total");
  assert.equal((await first())[0], "main");
  await clickText("#functions", "decode");
  assert.deepEqual(await cells(".callees tbody tr"), [
    ["transform", "550 ms"],
    ["memcpy", "150 ms"],
  ]);
});

pageTest("a long chain of outer frames is folded, and recursion counts once", "deep", async () => {
  await clickFrame(4, 0.1);
  assert.match(await status(), /^left/);
  await press("Escape");
  await clickFrame(1, 0.1);
  await clickFrame(4, 0.1);
  assert.match(await status(), /^recurse/);
  await press("c");
  assert.match(await text("#details"), /total 10.0 ms ±62.0% \(100.0%\)/);
});

pageTest("an empty profile says why", "empty", async () => {
  assert.match(await shownText("#empty"), /did not run for long enough/);
  await press("t", "i", "m", "c");
});

pageTest("record --html writes a page of the run", "recorded", async () => {
  const [plugin] = await records("#plugins");
  assert.deepEqual([plugin.Plugin, plugin.Allocations], ["alpha.so", "1,111"]);
});

pageTest("the theme follows a key", "player", async () => {
  const brightness = async () => (await colourAt(1, 0.5))[0];
  assert.ok((await brightness()) > 150);
  await press("d");
  assert.ok((await brightness()) < 100);
});

if (process.env.BROWSER === "chromium") {
  pageTest("the theme follows the system", "player", async () => {
    await tab.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
    await tab.waitForSelector("html[data-theme=dark]");
    assert.ok((await colourAt(1, 0.5))[0] < 100);
    await tab.emulateMediaFeatures([]);
  });
}

const placeOf = ({ file, line }) => (file ? `${file.split("/").pop()}:${line}` : "");
const inUnits = (shown) => Number(shown.replace(/[^\d.]/g, ""));

pageTest("Source is the costliest line for the metric", "lines", async () => {
  const source = async (name) =>
    (await records("#functions")).find((row) => row.Function === name).Source;
  await press("t");
  assert.equal(await source("work"), "work.c:6", "two addresses on one line add up");
  assert.equal(await source("main"), "host.c:3", "with no cost of its own, the costliest call");
  await select("#metric", "Bytes allocated");
  assert.equal(await source("work"), "work.c:5");
  await select("#metric", "Bytes leaked");
  assert.equal(await source("work"), "work.c:8");
  assert.deepEqual(await cells(".lines tbody tr"), [["work.c:8", "100 B"]]);
  await press("f");
  await clickFrame(2, 0.5);
  assert.match(await status(), /^work: 100 B \(100.0%\) work.c:8 /);
});

for (const [name, metric] of [
  ["lines", "samples"],
  ["checked", "leaked_space"],
  ["checked", "alloc_objects"],
]) {
  pageTest(`the lines and figures of ${metric} in ${name} are the report's`, name, async () => {
    await open(`${urlOf(name)}#view=functions&metric=${metric}`);
    const shown = (await records("#functions")).map((row) => [
      row.Source,
      inUnits(row.Self),
      inUnits(row.Total),
    ]);
    const expected = report(`${name}-${metric}`)
      .functions.filter(({ total }) => total[metric])
      .map((each) => [
        placeOf(each),
        each.requested[metric] ?? each.self[metric],
        each.total[metric],
      ]);
    assert.ok(expected.length > 1);
    assert.deepEqual(shown.sort(), expected.sort());
  });
}

for (const [name, fragment, scope] of [
  ["thread", "thread=2", /^Only thread worker \(101\)\.$/],
  ["time", "time=1:2", /^Only 1.000 s to 2.000 s\. Memory figures cover the whole run/],
]) {
  pageTest(`the table of plugins follows the ${name} as the report does`, "player", async () => {
    await open(`${urlOf("player")}#${fragment}`);
    const shown = (await records("#plugins")).filter((row) => row.Loads);
    const expected = report(`player-${name}`).plugins;
    assert.equal(shown.length, 2);
    for (const row of shown) {
      const plugin = expected.find((each) => each.name === row.Plugin);
      assert.deepEqual(
        [row["CPU time"], row["Own code"], row.Allocations, row.Peak, row["Live at the end"]].map(
          inUnits,
        ),
        [
          plugin.cpu / 1e6,
          plugin.own_cpu / 1e6,
          plugin.alloc_objects,
          plugin.peak_space,
          plugin.inuse_space,
        ],
      );
    }
    assert.equal(shown[1]["CPU time"], "0 ms");
    assert.match(await text("#plugins-hint"), scope);
  });
}

pageTest("a replaced plugin's peak is that of its highest build", "rebuilt", async () => {
  assert.equal((await records("#plugins"))[0].Peak, "3,000 B");
});

pageTest("the heap's track says that it does not follow a plugin", "player", async () => {
  assert.equal(await shownText("#heap-scope"), "");
  await select("#plugin", "codec.so");
  assert.match(await shownText("#heap-scope"), /covers the host and all plugins/);
});

pageTest("a sampled heap has its error bounds", "sampled", async () => {
  // 1.96 * sqrt(60,000 * 600) is 11,760.
  assert.equal((await records("#plugins"))[1].Allocated, "~60,000 B ±19.6%");
  await select("#metric", "Bytes allocated");
  await clickFrame(2, 0.1);
  assert.match(await status(), /^blur: ~60,000 B ±19.6% \(83.3%\)/);
  await press("t");
  assert.equal((await records("#functions"))[0].Self, "~60,000 B ±19.6%");
});

pageTest("plugprof's own work is stated once and is in no figure", "overhead", async () => {
  assert.match(await status(), /^CPU time: 1.00 s/);
  assert.equal((await records("#plugins"))[0].Share, "70.0%");
  assert.match(await text("#notes"), /^plugprof's own work took 250 ms .*20.0%.*--heap-sample/);
  await search("[plugprof]");
  assert.equal(await text("#matches"), "No match");
});

pageTest("generated code has a colour of its own", "large", async () => {
  await search("Managed.Run");
  await press("Enter", "Enter");
  await withOne("#search", (input) => ((input.value = ""), input.oninput()));
  assert.match(await status(), /^Managed.Run/);
  assert.ok(chroma(await colourAt(2, 0.5)) > 40);
  assert.ok(chroma(await colourAt(1, 0.5)) < 30);
});

pageTest("frames too narrow to draw are labelled as a group", "large", async () => {
  await press("i");
  await pointAtFrame(1, 0.99);
  assert.match(await shownText("#tooltip"), /^\d+ smaller functions\n/);
});

pageTest("the table names the caller of an allocator's wrapper", "wrapped", async () => {
  const firstRows = async () =>
    (await records("#functions"))
      .slice(0, 2)
      .map((row) => `${row.Function} ${row.Self} ${row.Source}`);
  await open(`${urlOf("wrapped")}#view=functions&metric=alloc_space`);
  assert.deepEqual(await firstRows(), ["fill 3,000 B work.c:5", "intern 200 B "]);
  await select("#plugin", "work.so");
  assert.deepEqual(await firstRows(), ["fill 3,000 B work.c:5", "name 200 B work.c:9"]);
});
