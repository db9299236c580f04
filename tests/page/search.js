// Searching for functions.

import assert from "node:assert/strict";
import {
  colourAt,
  isChosenFrameInView,
  pageTest,
  press,
  records,
  search,
  status,
  tab,
  text,
} from "./harness.js";

pageTest("search marks frames and sums their stacks once", "player", async () => {
  const unmarked = await colourAt(3, 0.5);
  await press("/");
  await tab.keyboard.type("transform|butter");
  assert.equal(await text("#matches"), "2 functions, 55.0%");
  assert.notDeepEqual(await colourAt(3, 0.5), unmarked);
  for (const [query, answer] of [
    ["host+0x12", "1 function, 10.0%"],
    ["codec.c:22", "1 function, 55.0%"],
    ["(", "No match"],
    ["[truncated]", "No match"],
    ["[jit]", "No match"],
  ]) {
    await search(query);
    assert.equal(await text("#matches"), answer, query);
  }
});

pageTest("a marker is searched for as text", "large", async () => {
  await press("t");
  for (const [query, name] of [
    ["[jit]", "Managed.Run"],
    ["[truncated]", "[truncated]"],
  ]) {
    await search(query);
    assert.deepEqual(
      (await records("#functions")).map((row) => row.Function),
      [name],
    );
  }
});

for (const keys of [[], ["i"]]) {
  pageTest(
    `search leads to a deep and narrow match${keys.length ? ", inverted" : ""}`,
    "large",
    async () => {
      await press(...keys);
      await search("needle");
      assert.match(await status(), /^needle: 2.00 ms/);
      assert.ok(await isChosenFrameInView());
      assert.match(await tab.evaluate(() => location.hash), /zoom=/);
      await press("Enter", "n");
      assert.match(await status(), /^needle: 1.00 ms/);
      assert.ok(await isChosenFrameInView());
    },
  );
}
