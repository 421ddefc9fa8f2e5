// What only pi's TUI shows. It runs on Node, in tmux.

import assert from "node:assert/strict";
import { age, hosted } from "../support/hosted.ts";
import { installPi } from "../support/node.ts";
import { start, UNPRICED } from "../support/pi.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { openTerminal } from "../support/terminal.ts";

Deno.test("the TUI reads ahead when typing starts, tells of a note, and shows the report", async () => {
  const command = await installPi();
  await using pi = await start({
    command,
    model: UNPRICED,
    server: { name: "llama.cpp" },
  });
  await pi.prompt(TOOL_OUTPUT);
  await pi.rpc.close();

  using terminal = openTerminal(pi, [...command, ...pi.args]);
  const { tmux, shown } = terminal;
  await shown("Line 599");

  const { promise, resolve } = Promise.withResolvers();
  using _release = { [Symbol.dispose]: resolve };
  pi.server.script.push(() => promise, { text: "Finished." });
  assert.equal(pi.requests.length, 1);
  tmux("send-keys", "-l", "List.");
  await shown("reading ahead: ~");
  pi.order({ sections: { clock: "Noon." } });
  tmux("send-keys", "Enter");
  await shown("waiting for the read-ahead");
  resolve();
  await shown("Finished.");
  assert.match(tmux("capture-pane", "-p"), /New text of the system prompt goes with this prompt/);

  tmux("send-keys", "-l", "/system-pin");
  await shown("Show the state of the prompt");
  tmux("send-keys", "Enter");
  await shown("Hits");
  const [, faint] = tmux("capture-pane", "-p", "-e").match(/Now {5}[^]*\n(.*)Hits/);
  assert(!faint.includes("[2m"));
});

Deno.test("the TUI prices an expired cache, runs refresh at the first Enter, and keeps the cache alive for a draft", async () => {
  const command = await installPi();
  // pi decides on a renewal three seconds after each request.
  await using pi = await start({ ...hosted({ promptCache: { short: 13 } }), command });
  await pi.prompt(TOOL_OUTPUT);
  await pi.rpc.close();
  age(pi, 600);

  using terminal = openTerminal(pi, [...command, ...pi.args]);
  const { tmux, shown } = terminal;
  await shown(" next prompt: cache expired");

  tmux("send-keys", "-l", "/system-pin");
  await shown("Show the state of the prompt");
  tmux("send-keys", "-l", " refres");
  await shown("Send the whole system prompt");
  tmux("send-keys", "-l", "h");
  await pi.until("closing the list", () => !tmux("capture-pane", "-p").includes("Send the whole system prompt"));
  tmux("send-keys", "Enter");
  await shown("The next request will have the whole system prompt");

  pi.server.script.push({ text: "Finished." });
  tmux("send-keys", "-l", "Go on.");
  tmux("send-keys", "Enter");
  await shown("Finished.");
  tmux("send-keys", "-l", "A draft");
  await pi.until("a renewal", () => pi.entries.some(({ kind }) => kind === "cache_warm"));
  assert.equal(pi.requests.at(-1).outputLimit, 1);
  await shown("so far to keep the cache alive");
});

Deno.test("the warning for a small window outlasts the redraw after a compaction", async () => {
  const command = await installPi();
  await using pi = await start({
    command,
    model: { contextWindow: 32_768 },
    settings: { compaction: { enabled: false } },
  });
  for (const word of "ZABCD") await pi.prompt(lines(500, word));
  await pi.rpc.close();
  pi.options.settings = { compaction: {} };
  pi.configure();

  using terminal = openTerminal(pi, [...command, ...pi.args]);
  const { tmux, shown } = terminal;
  await shown("D 499");
  tmux("send-keys", "-l", "/compact ");
  tmux("send-keys", "Enter");
  await shown("Compacted from");
  await shown('"keepRecentTokens":');
});
