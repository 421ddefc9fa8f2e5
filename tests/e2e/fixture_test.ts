// Sessions recorded by earlier releases, and by a pi from before prompt sections.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { contentText } from "@earendil-works/pi-ai";
import { buildSessionProjection, convertToLlm } from "@earendil-works/pi-coding-agent";
import { findMisplaced } from "../support/moves.ts";
import { Pi } from "../support/pi.ts";
import { Request } from "../support/request.ts";
import { CURRENT, OWN_VERSIONS } from "../support/versions.ts";

const FOLDER = new URL("../fixtures/", import.meta.url);
const read = (name) => Deno.readTextFileSync(new URL(name, FOLDER));

function resume(name, options) {
  const pi = new Pi(options);
  pi.sessionFile = pi.box.write("session.jsonl", read(name));
  pi.rewrite(([header]) => header.cwd = pi.box.cwd);
  return pi.open();
}

const readReport = async (pi) => JSON.parse(await pi.command("/system-pin json"));

/** For each format, the kinds of entry that its session holds, and what the report makes of them. */
const FORMATS = {
  1: ["patch release head note reset break", "tool-added"],
  2: [
    "patch release head note run relay hazard reset summary sent warm break watch",
    "kept new-head read-ahead summary tool-added",
  ],
  3: [
    "patch release head note run relay hazard reset summary attempt sent warm keepalive break watch",
    "kept new-head read-ahead summary summary-attempt tool-added",
  ],
  4: [
    "patch release lines layout reset summary attempt sent warm keepalive break watch warning",
    "kept read-ahead section summary summary-attempt tool-added",
  ],
  5: [
    "patch release lines layout reset summary attempt sent warm break watch warning",
    "kept read-ahead section summary summary-attempt tool-added",
  ],
};

Deno.test("each recorded format is tested", () => {
  const recorded = readdirSync(FOLDER).flatMap((name) => name.match(/^session_v(\d+)\.jsonl$/)?.[1] ?? []);
  assert.deepEqual(recorded.sort(), Object.keys(FORMATS));
});

for (const [format, [kinds, causes]] of Object.entries(FORMATS)) {
  const name = `session_v${format}.jsonl`;

  Deno.test(`format ${format}: on pi ${CURRENT} the model gets every message, and the entries count`, async () => {
    await using ours = await resume(name, { parts: ["keep", "summary", "report"] });
    await using alone = await resume(name, { parts: false });
    const stored = ours.entries;
    assert.deepEqual(kinds.split(" ").filter((kind) => ours.saved(kind).length === 0), []);
    const report = await readReport(ours);
    assert.equal(report.account.map(({ kind }) => kind).sort().join(" "), causes);
    assert(report.saved.count > 0);

    const [request, own] = await Promise.all([ours, alone].map(async (pi) => {
      return new Request((await pi.prompt()).raw.replaceAll(pi.box.dir, ""));
    }));
    const messages = convertToLlm(buildSessionProjection(stored.slice(1)).messages).filter(({ role }) =>
      role !== "system"
    );
    const texts = own.items.map(({ content }) => contentText(content ?? ""));
    assert.deepEqual(texts, [...messages.map(({ content }) => contentText(content)), "Go on."]);
    assert.equal(findMisplaced(request, own), undefined);

    assert.deepEqual(ours.entries.slice(0, stored.length), stored);
    assert((await ours.prompt()).bytes.startsWith(ours.requests[0].bytes));
    assert(!ours.notices.some((text) => text.includes("Cannot")));
  });

  Deno.test(`format ${format}: on the pi that recorded it, its held patches stay held`, OWN_VERSIONS, async () => {
    await using pi = await resume(name, { version: "1.0.3" });
    await pi.prompt();
    await pi.wake();
    assert(pi.requests.at(-1).bytes.startsWith(pi.requests[0].bytes));
  });
}

Deno.test("report reads a session of pi 0.73, which has no system messages", async () => {
  await using pi = await resume("pi_0.73.jsonl");
  assert(!pi.entries.some(({ message }) => message?.role === "system"));
  const { findings } = await readReport(pi);
  assert.deepEqual(findings.map(({ cause }) => cause), [{ kind: "unknown" }, {
    kind: "model-switch",
    model: "local/two",
  }]);
});
