// Each figure that the page shares with the text report reads the same in both. The cases, with the
// text's tables, come from support/page_parity.py.

import assert from "node:assert/strict";
import { cells, pageTest, report, tab, withAll, withOne } from "./harness.js";

const { seed, reports, diffs } = report("parity");

/** The text's titles for the page's columns of plugins. */
const PLUGIN_COLUMNS = {
  WALL: "Wall time",
  CPU: "CPU time",
  SHARE: "Share",
  "OWN CODE": "Own code",
  CALLEES: "Callees",
  ALLOCS: "Allocations",
  ALLOCATED: "Allocated",
  PEAK: "Peak",
  "AT END": "Live at the end",
  LEAKED: "Leaked",
  LOADS: "Loads",
};

/** The page's name for a row of plugins. */
const rowName = (name) => ({ "[host]": "Host", "[unsampled]": "Unsampled" })[name] ?? name;

/** All of a table's rows, by title. A column with no title is known by the one before, and "+". */
const read = (selector) =>
  withAll(selector, (tables) =>
    tables.flatMap((table) => {
      table.querySelector("td.link")?.click();
      if (!table.checkVisibility()) return [];
      const [head, ...rows] = [...table.rows].map(({ cells }) =>
        [...cells].map((cell) => cell.textContent),
      );
      const titles = head.map((title, at) => title || `${head[at - 1] ?? at}+`);
      return rows.map((row) => Object.fromEntries(row.map((cell, at) => [titles[at], cell])));
    }),
  );

const click = (selector, name = "") =>
  withAll(
    selector,
    (all, wanted) => all.find((each) => each.textContent.split(" ")[0].startsWith(wanted)).click(),
    name,
  );

/** The same rows, in any order. */
function assertSame(what, shown, expected) {
  const lines = (rows) => rows.map((row) => row.map((cell) => cell ?? "").join(" | ")).sort();
  assert.deepEqual(lines(shown), lines(expected), what);
}

/** A plugin that is chosen in the page leaves the other rows, and so the shares, as they are. */
async function comparePlugins({ plugins, address }, columns) {
  const isChosen = address.includes("plugin=");
  const shown = await read("#plugins");
  for (const row of plugins.filter(({ PLUGIN }) => !isChosen || PLUGIN !== "Total")) {
    const own = shown.find(({ Plugin }) => Plugin === rowName(row.PLUGIN));
    const titles = Object.keys(row).filter((title) => title !== "PLUGIN");
    for (const title of titles.filter((each) => !isChosen || each !== "SHARE")) {
      assert.equal(columns(own, title), row[title], `${title} of ${row.PLUGIN}`);
    }
  }
  if (!isChosen) assert.equal(shown.length, plugins.length);
}

/** Each frame of the flame graph, as its status line has it. */
const readTree = () =>
  tab.evaluate(async () => {
    const [{ readProfile }, { parseView }, { Figures }, { formatMetric, formatShare }] =
      await Promise.all(
        ["data", "address", "figures", "format"].map((name) => import(`page/${name}.js`)),
      );
    const profile = await readProfile(document.getElementById("data").textContent);
    const { root, metric } = new Figures(profile, parseView(profile, location.hash)).graph(false);
    const below = (branch) => branch.children.flatMap((child) => [child, ...below(child)]);
    return below(root).map(({ func, value, self }) => [
      profile.functions[func][0],
      formatMetric(metric, value),
      formatShare(value, root.value),
      self ? formatMetric(metric, self) : "",
    ]);
  });

const withoutBranches = (name) => name.replace(/^[↳├└│ ]+/, "");

async function compareFunctions({ functions, chosen, callers, lines }) {
  await click("#show-table");
  assertSame(
    "functions",
    (await read("#functions")).map((r) => [
      r.Function,
      r.Self,
      r["Self+"],
      r.Total,
      r.Source,
      r.Module,
    ]),
    functions.map((r) => [r.FUNCTION, r.SELF, r.SHARE, r.TOTAL, r.SOURCE, r.MODULE]),
  );
  if (!chosen) return;

  await click("#functions td.name", chosen);
  await withAll(".callers .link", (openers) => openers.forEach((each) => each.click()));
  assertSame(
    `callers of ${chosen}`,
    await cells(".callers tbody tr"),
    callers.map((r) => [r.FUNCTION, r.TOTAL]),
  );
  await click("#show-source");
  assertSame(
    `lines of ${chosen}`,
    (await read("#source table")).map((r) => [r.Line, r.Self, r.Total]),
    lines.map((r) => [r.LINE, r.SELF, r.TOTAL]),
  );
}

async function compareCalls({ calls, slow, is_merged: isMerged }) {
  assertSame(
    "calls",
    (await read("#calls")).map((r) => [
      r.Function,
      r.Calls,
      r.Total,
      r.p50,
      r.p99,
      r["p99.9"],
      r.Max,
      r.Unfinished,
    ]),
    calls.map((r) => [
      `${r.FUNCTION} ${r.MODULE}`,
      r.CALLS,
      r.TOTAL,
      r.P50,
      r.P99,
      r["P99.9"],
      r.MAX,
      r.UNFINISHED,
    ]),
  );
  for (const { FUNCTION: name } of calls) {
    const { calls: expected = [], places = [] } = slow[name] ?? {};
    await click("#calls td.text", name);
    // The page puts merged recordings end to end.
    assertSame(
      `slow calls of ${name}`,
      (await read("#slow-calls")).map((r) => [
        isMerged || r.At,
        r.Took,
        r.Ran,
        r.Preempted,
        r["Page faults"],
        r.Allocations,
        r.Thread,
      ]),
      expected.map((r) => [
        isMerged || r.AT,
        r.TOOK,
        r.RAN,
        r.PREEMPTED,
        r.FAULTS,
        r.ALLOCS,
        r.THREAD,
      ]),
    );
    assertSame(
      `places of ${name}`,
      (await read("#slow-places")).map((r) => [
        r["Slow calls"],
        r["Other calls"],
        r["Time in"],
        r.Source,
      ]),
      places.map((r) => [r["SLOW CALLS"], r["OTHER CALLS"], r["TIME IN"], r.SOURCE]),
    );
  }
}

async function compareRange({ counted, address }) {
  if (!counted) return;
  const label = address.includes("time=") ? "#plugins-hint" : "#description";
  const text = await withOne(label, (node) => node.textContent);
  assert.deepEqual(/([\d.]+) s to ([\d.]+) s/.exec(text).slice(1).map(Number), counted);
}

const titleOf = ({ name, options, address }) =>
  `${name} of seed ${seed} reads as the text does: ${options.join(" ")} #${address}`;

for (const each of reports) {
  pageTest(titleOf(each), `${each.name}#${each.address}`, async () => {
    await compareRange(each);
    await comparePlugins(each, (row, title) => row[PLUGIN_COLUMNS[title]]);
    assertSame(
      "tree",
      await readTree(),
      each.tree.map((r) => [withoutBranches(r.FUNCTION), r.TOTAL, r.SHARE, r.SELF]),
    );
    assertSame(
      "memory",
      (await read("#memory")).map((r) => [
        r.Resident,
        r.Growth,
        r["In blocks"],
        r["In mappings"],
        r.Unexplained,
      ]),
      each.memory.map((r) => [
        r.RESIDENT,
        r.GROWTH,
        r["IN BLOCKS"],
        r["IN MAPPINGS"],
        r.UNEXPLAINED,
      ]),
    );
    await compareFunctions(each);
    await compareCalls(each);
  });
}

/** The text has no word for no change. */
const changeIn = (row, title) =>
  `${row[title]} ${row[`${title}+`].replace("same", "")}`.trim().replace("  ", " ");

for (const each of diffs) {
  pageTest(titleOf(each), `${each.name}#${each.address}&view=functions`, async () => {
    await comparePlugins(each, (row, title) =>
      title === "CHANGE" ? changeIn(row, "Change") : row[title[0] + title.slice(1).toLowerCase()],
    );
    assertSame(
      "functions",
      (await read("#functions"))
        .filter((r) => /^[+-]/.test(r.Self))
        .map((r) => [r.Function, changeIn(r, "Self"), r.Total, r.Module]),
      each.functions.map((r) => [r.FUNCTION, r.CHANGE, r["WITH CALLEES"], r.MODULE]),
    );
    assertSame(
      "calls",
      (await read("#call-changes")).map((r) => [r.Before, r.After, changeIn(r, "Change")]),
      each.calls.map((r) => [r.BEFORE, r.AFTER, r.CHANGE]),
    );
  });
}
