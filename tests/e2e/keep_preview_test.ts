// These tests compare what keep says of the next prompt with what the server then receives.

import assert from "node:assert/strict";
import { Keep } from "../../lib/keep/index.ts";
import { MID_CONVERSATION, start } from "../support/pi.ts";
import { AGENTS_MD, lines, TOOL_OUTPUT } from "../support/samples.ts";

const RULES = `${AGENTS_MD}\n\n- Use tabs,\n  and no spaces.\n- Use named exports.`;
const WITH_NOTE = `${RULES}\n- Write tests.`;
const FILE = "project/AGENTS.md";

/** `/system-pin` asks keep for its status, and this asks the same keep for its preview then. */
async function ask(pi) {
  const { status } = Keep.prototype;
  let answer;
  Keep.prototype.status = function (ctx) {
    Keep.prototype.status = status;
    answer = { preview: this.previewNextPrompt(ctx), hasTextToFold: this.hasTextToFold(ctx) };
    return status.call(this, ctx);
  };
  await pi.command("/system-pin");
  return answer;
}

function swapLines(text) {
  const [first, second, ...rest] = text.split("\n");
  return [second, first, ...rest].join("\n");
}

const edit = (text) => (pi) => pi.box.write(FILE, text);

const CASES = {
  "no edit": ["same-head", () => {}],
  "a rule that is appended": ["note", edit(`${WITH_NOTE}\n- Be brief.`)],
  "the removal of a rule that is in a note": ["note", edit(RULES)],
  "two lines that are swapped": ["new-head", edit(swapLines(WITH_NOTE))],
  "a line that is added inside a block": ["new-head", edit(WITH_NOTE.replace("no spaces.", "no spaces.\n  Ever."))],
  "more text than the conversation has": ["new-head", edit(`${WITH_NOTE}\n\n${lines(2_000, "More")}`)],
  "a new appended prompt": ["new-head", (pi) => pi.box.write("agent/APPEND_SYSTEM.md", "Be kind.")],
  "a refresh": ["new-head", (pi) => pi.command("/system-pin refresh")],
};

for (const [name, [expected, change]] of Object.entries(CASES)) {
  for (const load of ["reload", "restart"]) {
    Deno.test(`after ${name} and a ${load}, the preview is "${expected}", and the next request agrees`, async () => {
      await using pi = await start({ files: { [FILE]: RULES }, orders: { sections: { mode: "Plan first." } } });
      await pi.prompt(TOOL_OUTPUT + TOOL_OUTPUT);
      await pi.edit(FILE, WITH_NOTE);
      const before = await pi.prompt();
      assert(before.newest.includes("Write tests."), "no note was sent");

      await change(pi);
      await pi[load]();
      const savedCount = pi.entries.length;
      assert.equal((await ask(pi)).preview, expected);
      assert.equal(pi.entries.length, savedCount);
      const after = await pi.prompt();
      assert.equal(after.head !== before.head, expected === "new-head");
    });
  }
}

for (const [name, model] of [["notes", {}], ["pi's patches", MID_CONVERSATION]]) {
  Deno.test(`a refresh has text to fold only while there are ${name}`, async () => {
    await using pi = await start({ model, files: { [FILE]: RULES } });
    await pi.prompt(TOOL_OUTPUT + TOOL_OUTPUT);
    assert.equal((await ask(pi)).hasTextToFold, false);
    await pi.edit(FILE, WITH_NOTE);
    await pi.prompt();
    await pi.command("/system-pin refresh");
    assert.deepEqual(await ask(pi), { preview: "new-head", hasTextToFold: true });
    await pi.prompt();
    await pi.command("/system-pin refresh");
    assert.deepEqual(await ask(pi), { preview: "same-head", hasTextToFold: false });
  });
}
