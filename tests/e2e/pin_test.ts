import assert from "node:assert/strict";
import { breaks, call, MID_CONVERSATION, newHeads, start } from "../support/pi.ts";
import { lines } from "../support/samples.ts";
import { FIXED, FLAWED } from "../support/versions.ts";

const sections = { memory: "MEMORY", rules: "OUR RULES", zzz: "LAST" };
const SETUPS = {
  "folding": { api: "openai-completions" },
  "mid-conversation": { api: "anthropic-messages", model: MID_CONVERSATION },
};

function assertHeld(requests) {
  assert.deepEqual(newHeads(requests), []);
  for (const { system, text } of requests) {
    assert(system.includes("MEMORY") && system.includes("OUR RULES"));
    assert.doesNotMatch(text, /Removed system prompt section|Be concise/);
  }
}

for (const version of FLAWED) {
  for (const [kind, setup] of Object.entries(SETUPS)) {
    const test = (name, scenario, options) =>
      Deno.test(`pin on ${version}, ${kind} model: ${name}`, async () => {
        await using pi = await start({ version, parts: ["pin"], orders: { sections }, ...setup, ...options });
        await scenario(pi);
      });

    test("sections hold through wake-ups, reopening, /tree and a fork", async (pi) => {
      await pi.prompt();
      await pi.wake();
      await pi.prompt();
      await pi.wake();
      await pi.restart();
      await pi.wake();
      await pi.prompt("Try this.");
      assert.deepEqual(breaks(pi.requests), []);
      assert.equal(pi.saved("patch").length, 2);
      assert.match(pi.saved("patch")[0].key, /^\d+:[0-9a-f]{16}$/);

      const before = pi.requests.at(-2);
      await pi.tree("Try this.");
      assert((await pi.prompt("Try that.")).bytes.startsWith(before.bytes));
      await pi.fork("Try that.");
      assert((await pi.wake()).bytes.startsWith(before.bytes));
      assertHeld(pi.requests);
      assert.deepEqual(pi.saved("release"), []);
      assert.deepEqual(pi.notices, []);
    });

    test("tool changes in a pinned patch apply, and a meant change is released", async (pi) => {
      await pi.prompt();
      const woken = await pi.wake(call("work", { on: ["grep"] }));
      assert(woken.tools.includes("grep"));
      assert(woken.text.includes("MEMORY") && !woken.text.includes("- grep:"));

      pi.order({ sections: { rules: "OUR RULES", zzz: "LAST" } });
      const { text } = await pi.prompt();
      assert(text.includes("- grep:"));
      assert(!text.includes("MEMORY") || text.includes('Removed system prompt section "memory"'));
      await pi.prompt();
      const [{ key }] = pi.saved("patch");
      assert.deepEqual(pi.saved("release"), [{ key: `${key}#tools` }, { key: `${key}#memory` }]);
      assert(!breaks(pi.requests).includes(5));
    });

    for (const [where, keepRecentTokens] of [["summarized", 1], ["in the kept window", 250]]) {
      test(`a pinned patch that is ${where} stays held over two compactions, until released`, async (pi) => {
        await pi.prompt(lines(30));
        await pi.prompt(lines(30));
        await pi.wake();
        await pi.compact();
        const ids = pi.entries.map((entry) => entry.id);
        const pinnedAt = pi.entries.findIndex((entry) => entry.customType === "system-pin.patch");
        assert.equal(ids.indexOf(pi.entries.at(-1).firstKeptEntryId) < pinnedAt, keepRecentTokens > 1);
        await pi.wake();
        await pi.prompt(lines(30));
        await pi.prompt(lines(30));
        await pi.wake();
        await pi.compact();
        await pi.wake();
        assertHeld(pi.requests);

        pi.order({ sections: { rules: "OUR RULES", zzz: "LAST" } });
        assert(!(await pi.prompt()).text.includes("MEMORY"));
      }, { settings: { compaction: { enabled: false, keepRecentTokens } } });
    }

    test("the fold after another extension's context handler is repaired", async (pi) => {
      await pi.prompt();
      await pi.wake();
      await pi.prompt();
      assertHeld(pi.requests);
      assert.deepEqual(breaks(pi.requests), []);
    }, { orders: { sections, copy: true } });

    test("a first run that is custom keeps its head until the first user prompt", async (pi) => {
      await pi.wake();
      await pi.prompt();
      await pi.prompt();
      assert.deepEqual(breaks(pi.requests), kind === "folding" ? [3] : []);
      assert(!pi.requests[1].text.includes("<cwd>"));
      assert(["<cwd>", "MEMORY"].every((text) => pi.requests[2].text.includes(text)));
    });

    test("a prompt that fails after before_agent_start does not shelter the next custom run", async (pi) => {
      await pi.prompt();
      pi.order({ sections: { "Not A Name": "x" } });
      await assert.rejects(pi.command("This fails."), /Invalid system prompt section name/);
      await pi.wake();
      assertHeld(pi.requests);
    });
  }

  Deno.test(`pin on ${version}: malformed and unknown entries are skipped`, async () => {
    await using pi = await start({ version, parts: ["pin"], orders: { sections } });
    await pi.prompt();
    await pi.wake();
    await pi.restart({}, () =>
      pi.rewrite((entries) => {
        const odd = [["patch", null], ["patch", { key: 1 }], ["patch", { key: "x" }], ["release", []], ["new", {}]];
        for (const [i, [kind, data]] of odd.entries()) {
          const { id: parentId, timestamp } = entries.at(-1);
          entries.push({ type: "custom", customType: `system-pin.${kind}`, data, id: `odd${i}`, parentId, timestamp });
        }
      }));
    await pi.prompt();
    assert.deepEqual(breaks(pi.requests), []);
    assert.deepEqual(pi.notices, []);
  });

  Deno.test(`pin on ${version}: patches from before the install are not pinned`, async () => {
    await using pi = await start({ version, parts: false, orders: { sections } });
    await pi.prompt();
    await pi.wake();
    await pi.restart({ parts: ["pin"] });
    assert(!(await pi.wake()).text.includes("MEMORY"));
    assert.deepEqual(breaks(pi.requests), [3]);
  });
}

for (const version of FIXED) {
  Deno.test(`pin on ${version}: pins nothing, and alone says once that it can go`, async () => {
    await using pi = await start({ version, parts: ["pin"], orders: { sections } });
    await pi.prompt();
    assert((await pi.wake(call("work", { on: ["grep"] }))).system.includes("- grep:"));
    await pi.reload();
    assert.deepEqual(pi.saved("patch"), []);
    assert.equal(pi.notices.length, 1);
    assert.match(pi.notices[0], /You can remove the package/);
  });
}
