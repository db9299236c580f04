// Findings, endings, blind spots, and pages that are damaged or hostile.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import {
  clickFrame,
  pageTest,
  press,
  report,
  select,
  shownText,
  status,
  tab,
  takeFaults,
  text,
  urlOf,
  withAll,
  withOne,
} from "./harness.js";

pageTest("check --html shows what was left behind, and on which line", "checked", async () => {
  const [plugin] = report("checked-leaked_space").verdict.plugins;
  const summaries = await withAll("#findings summary", (all) => all.map((s) => s.textContent));
  const direct = plugin.findings.findIndex(({ stack }) => stack[0]?.function === "leak_direct");
  assert.match(await text("#findings h2"), /^Verdict: [1-9]\d* errors/);
  assert.match(await text("#findings h3"), /5,333 B lost/);
  assert.match(
    summaries[direct],
    new RegExp(`^\\w+\\.c:${plugin.findings[direct].stack[0].line} error: 1,111 B lost`),
  );
  await select("#metric", "Bytes leaked");
  assert.match(await status(), /5,333 B/);
});

pageTest("a baseline tells new, known and fixed findings apart", "gated", async () => {
  const summaries = await withAll("#findings summary", (all) => all.map((s) => s.textContent));
  assert.match(await text("#findings h2"), /^Verdict: 1 new error and 0 new warnings/);
  assert.match(await text("#findings .baseline"), /^Baseline known.json: \d+ known findings, 1 no/);
  assert.match(await text("#findings .fixed"), /^Fixed: leaky_plugin.c:\d+: leaky.so: 1,111 B/);
  assert.match(summaries[0], /\d error: 1,111 B lost/);
  assert.match(summaries[1], / known error: /);
  assert.match(await text("#findings details"), /Command: \S*strict_host -u -w0/);
});

pageTest("what is passed over is counted, and is no finding", "passed_over", async () => {
  assert.equal(
    await text("#findings .passed-over"),
    "Passed over 3 findings: 2 from start-up, 1 that go with their pool.",
  );
  assert.equal(await withOne("#findings", (part) => part.dataset.outcome), "good");
});

pageTest("memory with no plugin on its stack is shown apart", "unowned", async () => {
  assert.match(await text("#findings .unowned"), /^Allocated with no plugin .*64 B lost.*forget/s);
  assert.equal(await withOne("#findings", (part) => part.dataset.outcome), "good");
});

pageTest("each load has its total", "reloaded", async () => {
  assert.equal(
    await text("#findings .by-load"),
    "Lost in load 1: 700 B; in each of loads 2 to 3: 100 B; in load 4: 0 B.",
  );
});

pageTest("a count of one does not stand before a plural", "idle", async () => {
  assert.equal(await text("#blind-spots li"), "samples were lost (1 in all)");
});

pageTest("a hostile name stays text", "hostile", async () => {
  await clickFrame(2, 0.5);
  await tab.hover("#timeline");
  assert.ok((await text("#tooltip")).includes(process.env.HOSTILE_SHOWN));
  await press("c");
  for (const id of ["command", "details", "thread", "crashes", "blind-spots"]) {
    assert.ok((await text(`#${id}`)).includes(process.env.HOSTILE_SHOWN), id);
  }
  assert.match(await text("#crashes"), /crashed with SIGSEGV/);
  assert.equal(await tab.$("img"), null);
});

pageTest("a cut recording says so", "cut", async () => {
  assert.match(await shownText("#alerts"), /incomplete/);
  assert.match(await status(), /700 ms/);
});

pageTest("a page that was cut short says so", "player", async () => {
  const whole = readFileSync("player.html");
  for (const length of [1024, whole.length >> 1, whole.length - 200]) {
    writeFileSync("short.html", whole.subarray(0, length));
    await tab.goto(urlOf("short"));
    assert.match(await shownText("#loading"), /the file was cut short/, `${length} bytes`);
  }
  takeFaults(); // a browser may complain of what it could not parse
});

pageTest("clean plugins share a line, and a crash is in the verdict", "crowded", async () => {
  assert.equal(await text("#findings h2"), "Verdict: 1 error and 0 warnings; the host crashed");
  assert.match(await text("#findings .clean summary"), /^99 plugins: No verdict/);
  assert.match(await text("#findings .stack"), /work.c:5 p7.socall host\[truncated\]/);
});

pageTest("a stack has its label, and folds around the plugin's frame", "buried", async () => {
  const items = () => withAll("#findings li", (all) => all.map((each) => each.textContent));
  assert.equal(await text("#findings .label"), "allocated at:");
  assert.deepEqual((await items()).slice(4), [
    "35 more frames",
    "inner host",
    "work work.c:5 work.so",
    "outer host",
    "39 more frames",
  ]);
  await tab.click("#findings .fold button");
  assert.equal((await items()).length, 43);
});

pageTest("a name in a message is code, without backticks", "realtime", async () => {
  assert.match(await text("#findings summary"), /error: malloc allocates memory/);
  assert.equal(await text("#findings summary b + code"), "malloc");
  assert.doesNotMatch(await text("main"), /`/);
  await select("#metric", "Time in the slowest calls");
  assert.doesNotMatch(await text("main"), / -F/);
});

pageTest("a run that timed out lists its threads", "hung", async () => {
  assert.equal(await text("#findings h2"), "Verdict: the run timed out");
  assert.match(await text(".hung-thread summary"), /^Deadlock 1: Thread .* waits for <b>$/);
  assert.match(await text(".hung-thread .stack"), /^work work.c:5 work.so/);
});

pageTest(
  "of many stacks, the later ones show their line until opened",
  "buried#finding=15",
  async () => {
    const last = ".finding:last-of-type";
    const closed = await withAll(`${last} .closed-stack summary`, (all) =>
      all.map((each) => each.textContent),
    );
    assert.equal((await tab.$$(`${last} > .stack`)).length, 3);
    assert.deepEqual(closed.slice(-2), [
      "passed on (5) at: share work.c:35",
      "passed on (6) at: share work.c:36",
    ]);
    assert.equal(await shownText(`${last} .closed-stack .stack`), "");
    await tab.click(`${last} .closed-stack summary`);
    assert.match(await shownText(`${last} .closed-stack .stack`), /^share work.c:33/);
  },
);

pageTest("load time is split by library and step", "slow_load", async () => {
  const rows = await withAll("#loads tbody tr", (all) =>
    all.map((row) => [...row.cells].map((cell) => cell.textContent).join("|")),
  );
  assert.deepEqual(rows, [
    "proxy.so|50.0 ms||30.0 ms|20.0 ms|||1",
    "libengine.so|30.0 ms||30.0 ms||||",
    "proxy.so|20.0 ms|||20.0 ms|||",
  ]);
});
