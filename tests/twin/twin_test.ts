import assert from "node:assert/strict";
import fc from "fast-check";
import { seeded } from "../support/seed.ts";
import { history } from "./history.ts";
import { judge } from "./rules.ts";

Deno.test("beside any neighbours, on any server, the user is never worse off than with pi alone", async () => {
  const work = { fromCache: 0, fromPause: 0, readAheads: 0, notes: 0 };
  const property = fc.asyncProperty(history, async (history) => {
    const { fault, end } = await judge(history);
    assert.equal(JSON.stringify(fault), undefined);
    for (const kind of Object.keys(work)) work[kind] += end[kind];
  });
  await fc.assert(property, { ...seeded(100), includeErrorInReport: true });
  // A package that did nothing would pass too.
  assert(Object.values(work).every((count) => count > 0), JSON.stringify(work));
});
