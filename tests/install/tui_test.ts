// What only pi's TUI shows. It runs on Node, in tmux.

import assert from "node:assert/strict";
import { installPi } from "../support/node.ts";
import { call, start, UNPRICED, use } from "../support/pi.ts";
import { TOOL_OUTPUT } from "../support/samples.ts";
import { openTerminal } from "../support/terminal.ts";

Deno.test("the TUI reads ahead when typing starts, draws a relayed call as the real tool, and shows the report", async () => {
  const command = await installPi();
  await using pi = await start({
    command,
    model: UNPRICED,
    server: { name: "llama.cpp" },
    insist: ["lateTools"],
    files: { "project/found.txt": "" },
  });
  await pi.prompt(TOOL_OUTPUT);
  await pi.rpc.close();

  using terminal = openTerminal(pi, [...command, ...pi.args]);
  const { tmux, shown } = terminal;
  await shown("Line 599");

  const { promise, resolve } = Promise.withResolvers();
  using _release = { [Symbol.dispose]: resolve };
  pi.server.script.push(() => promise, call("work", { on: ["ls"] }), use("ls", { path: "." }), { text: "Finished." });
  assert.equal(pi.requests.length, 1);
  tmux("send-keys", "-l", "List.");
  await shown("reading ahead: ~");
  tmux("send-keys", "Enter");
  await shown("waiting for the read-ahead");
  resolve();
  await shown("Finished.");
  assert.equal(pi.saved("relay").length, 1);
  assert.match(tmux("capture-pane", "-p"), /Prompt change sent as a note: ls on\s+ls \.\s+found\.txt\s+Finished\./);

  tmux("send-keys", "-l", "/system-pin");
  await shown("Show what was read twice");
  tmux("send-keys", "Enter");
  await shown("Hits");
  const [, faint] = tmux("capture-pane", "-p", "-e").match(/system-pin on pi[^]*\n(.*)Hits/);
  assert(!faint.includes("[2m"));
});
