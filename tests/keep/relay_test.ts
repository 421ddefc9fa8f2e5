import assert from "node:assert/strict";
import { relayCalls } from "../../lib/keep/relay/calls.ts";
import { assistant, tool } from "../support/entries.ts";

Deno.test("a relayed call that was not valid JSON runs nothing, though pi has read a part of it", () => {
  const call = { type: "toolCall", id: "a", name: "call_tool", arguments: { name: "read", arguments: {} } };
  const relay = (block) => relayCalls(assistant(0, { content: [block] }), [tool("read")]);
  const [whole, broken] = [call, { ...call, argumentsError: "Unexpected end" }].map(relay);
  assert.deepEqual([whole, broken].map(({ message }) => message.content[0].name), ["read", "call_tool"]);
  assert.match(broken.errors.get("a"), /not valid JSON/);
});
