// These tests cover what only pi's TUI shows. It runs on Node, in tmux.

import assert from "node:assert/strict";
import { age, hosted, readNewFile } from "../support/hosted.ts";
import { installPi } from "../support/node.ts";
import { start, UNPRICED } from "../support/pi.ts";
import { PrefillProxy } from "../support/prefill_proxy.ts";
import { lines, TOOL_OUTPUT } from "../support/samples.ts";
import { openTerminal } from "../support/terminal.ts";

function submit({ tmux }, pi, text, step) {
  pi.server.script.push(step);
  tmux("send-keys", "-l", text);
  tmux("send-keys", "Enter");
}

Deno.test("the TUI prefills when typing starts, tells of a note, and shows the report", async () => {
  const command = await installPi();
  await using pi = await start({
    command,
    model: UNPRICED,
    server: { name: "llama.cpp" },
  });
  await pi.prompt(TOOL_OUTPUT);
  await pi.rpc.close();
  pi.server.restart();

  await using terminal = openTerminal(pi, [...command, ...pi.args]);
  const { tmux, shown } = terminal;
  await shown("Line 599");

  const { promise, resolve } = Promise.withResolvers();
  using _release = { [Symbol.dispose]: resolve };
  pi.server.script.push(() => promise, { text: "Finished." });
  assert.equal(pi.requests.length, 1);
  tmux("send-keys", "-l", "List.");
  await shown("prefilling ~");
  pi.order({ sections: { clock: "Noon." } });
  tmux("send-keys", "Enter");
  await shown("waiting for the prefill");
  resolve();
  await shown("Finished.");
  assert.match(tmux("capture-pane", "-p"), /New text of the system prompt is sent with this message/);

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

  await using terminal = openTerminal(pi, [...command, ...pi.args]);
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

  submit(terminal, pi, "Go on.", { text: "Finished." });
  await shown("Finished.");
  // The draft is begun as soon as the request has left, so it does not matter how long the reply takes to show.
  submit(terminal, pi, "Once more.", () => void tmux("send-keys", "-l", "A draft"));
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

  await using terminal = openTerminal(pi, [...command, ...pi.args]);
  const { tmux, shown } = terminal;
  await shown("D 499");
  tmux("send-keys", "-l", "/compact ");
  tmux("send-keys", "Enter");
  await shown("Compacted from");
  await shown('"keepRecentTokens":');
});

const NARROW_COLUMNS = 60;

/** The puppet is left out, since it has a status of its own. */
async function startAlone(options) {
  return await start({ ...options, command: await installPi(), puppet: false });
}

/** Quits the pi that has made the session, and resumes that `seconds` later in a narrow terminal. */
async function resumeNarrow(pi, seconds = 0) {
  await pi.rpc.close();
  age(pi, seconds);
  return openTerminal(pi, [...pi.options.command, ...pi.args], NARROW_COLUMNS);
}

/** Waits until the screen's last line, which has the statuses, is all of one text and nothing else. */
async function awaitStatusLine(pi, { tmux }, pattern) {
  const readLastLine = () => tmux("capture-pane", "-p").trimEnd().split("\n").at(-1).trim();
  await pi.until(`showing ${pattern}`, () => pattern.test(readLastLine()))
    .catch(() => assert.match(readLastLine(), pattern));
}

Deno.test("at 60 columns, the countdown shows whole, with the time first", async () => {
  await using pi = await startAlone(hosted());
  await pi.prompt(TOOL_OUTPUT);
  await using terminal = await resumeNarrow(pi, 240);
  await awaitStatusLine(pi, terminal, /^\d0 s until the cache expires, then ~\$0\.0\d+$/);
});

Deno.test("at 60 columns, an expired cache shows whole, with its price and that of /compact first", async () => {
  await using pi = await startAlone(hosted());
  for (let run = 0; run < 15; run++) await pi.prompt(lines(10), readNewFile(pi, `File${run}`, 600));
  await using terminal = await resumeNarrow(pi, 600);
  await awaitStatusLine(pi, terminal, /^~\$[\d.]+, or ~\$[\d.]+ with \/compact: cache expired$/);
});

Deno.test("at 60 columns, keep-alive's sum shows whole, with the price first", async () => {
  const options = hosted({ promptCache: { short: 13 } });
  const settings = { ...options.settings, systemPin: { keepalive: true } };
  await using pi = await startAlone({ ...options, settings });
  await pi.prompt(TOOL_OUTPUT);
  await using terminal = await resumeNarrow(pi);
  await terminal.shown("Line 599");
  // Keep-alive needs an answered request. The second prompt has one before it, however soon pi's timer goes off.
  for (const text of ["First reply.", "Second reply."]) {
    submit(terminal, pi, "Go on.", { text });
    await terminal.shown(text);
  }
  await awaitStatusLine(pi, terminal, /^\$0\.0*[1-9]\d* so far to keep the cache alive$/);
});

Deno.test("at 60 columns, a prefill's progress takes the place of its status, with the time first", async () => {
  const firstBatch = Promise.withResolvers();
  await using proxy = new PrefillProxy(async function* () {
    await firstBatch.promise;
    yield { choices: [], prompt_progress: { total: 10_000, cache: 0, processed: 2_500, time_ms: 15_000 } };
  });
  await using pi = await startAlone({ model: { ...UNPRICED, baseUrl: proxy.url }, server: { name: "llama.cpp" } });
  proxy.target = pi.server.url;
  await pi.prompt(TOOL_OUTPUT);
  pi.server.restart();
  await using terminal = await resumeNarrow(pi);
  await terminal.shown("Line 599");

  terminal.tmux("send-keys", "-l", "List.");
  await awaitStatusLine(pi, terminal, /^prefilling ~[\d.]+k tokens$/);
  firstBatch.resolve();
  await awaitStatusLine(pi, terminal, /^~\d+ s left · reading 10k tokens: 25%$/);
  assert.equal(proxy.prefills[0].signal.aborted, false);
  assert.doesNotMatch(terminal.tmux("capture-pane", "-p"), /prefilling/);
});
