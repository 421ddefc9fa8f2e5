// These tests put an extension that breaks the cache between two that edit every request in a stable way.

import assert from "node:assert/strict";
import { ALL_APIS, breaks, call, Pi, start } from "../support/pi.ts";
import { readReport, viewOf, warnings } from "../support/report.ts";
import { AGENTS_MD, lines, PIXEL, TOOL_OUTPUT } from "../support/samples.ts";
import { runCommand } from "../support/shell.ts";
import { EMBEDDED_ONLY, VERSIONS } from "../support/versions.ts";

/** It edits the prompt, the messages and the payload, and its message has a new timestamp each time. */
function decorator(pi) {
  pi.on("before_agent_start", ({ systemPromptOptions }) => void (systemPromptOptions.sections.tone = "Be kind."));
  pi.on("context", ({ messages }) => ({
    messages: [{ role: "user", content: "House rules apply.", timestamp: Math.random() }, ...messages],
  }));
  pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("some", "any")));
}

/** It rewrites what the culprits write, so its own edits differ whenever its input does. */
function redactor(pi) {
  const redact = (value) => JSON.parse(JSON.stringify(value).replace(/secret/g, "[a redacted word]"));
  pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: `${redact(systemPrompt)} Stay calm.` }));
  pi.on("context", ({ messages }) => ({ messages: redact(messages) }));
  pi.on("before_provider_request", ({ payload }) => redact(payload));
}

function pruner(pi) {
  pi.on("context", ({ messages }) => {
    const large = messages.filter(({ role, content }) => role === "toolResult" && content[0].text.length > 1000);
    for (const result of large.slice(0, -3)) result.content = [{ type: "text", text: "A secret stub." }];
  });
}

function nonce(pi) {
  pi.on("before_provider_request", ({ payload }) => {
    const [tool] = payload.tools;
    (tool.function ?? tool).description += ` The secret is ${Math.random()}.`;
  });
}

function replacer(pi) {
  pi.on("before_agent_start", () => ({ systemPrompt: `You know the secret ${Math.random()}.` }));
}

function customizer(pi) {
  pi.on("before_agent_start", ({ systemPromptOptions }) => {
    systemPromptOptions.customPrompt = `You know the secret ${Math.random()}.`;
  });
}

function recaller(pi) {
  pi.on("context", ({ messages }) => {
    const memory = { role: "user", content: `Recall the secret ${Math.random()}.`, timestamp: 1 };
    return { messages: [memory, ...messages] };
  });
}

const CULPRITS = { pruner, nonce, replacer, customizer, recaller };

const listWarnings = (pi) => warnings(pi).filter((text) => text.endsWith("More in /system-pin."));
const listPending = (pi) => warnings(pi).filter((text) => text.includes("a warning will name"));
const listNames = (pi) => pi.saved("break").map(({ cause }) => cause.extensions);

/** An embedded pi numbers its extensions in load order. The puppet comes before those of the test. */
const inlineName = (pi, index) => `<inline:${index + (pi.options.last ? 2 : 3)}>`;

async function work(pi, prompts = 6) {
  for (let count = 0; count < prompts; count++) await pi.prompt("Work.", call("work", { output: TOOL_OUTPUT }));
}

function assertOnlyNamed(pi, name) {
  const names = listNames(pi);
  assert.deepEqual(names.at(-1), [name]);
  assert.deepEqual([...new Set(names.flat().filter(Boolean))], [name]);
  assert.equal(names.length, breaks(pi.requests).length);
  const [warning, ...others] = listWarnings(pi);
  assert(warning.includes(`, by ${name}.`), warning);
  assert.match(warning, /To switch it off, use `pi config`/);
  assert.deepEqual(others, []);
}

for (const [title, culprit] of Object.entries(CULPRITS)) {
  for (const last of [false, true]) {
    Deno.test(`the ${title} alone is named, when it is loaded ${last ? "before" : "after"} the package`, async () => {
      await using pi = await start({ last, extensions: [decorator, culprit, redactor] });
      await work(pi);
      const name = inlineName(pi, 1);
      assertOnlyNamed(pi, name);
      for (const command of ["/system-pin", "/system-pin diff"]) {
        const shown = await pi.command(command);
        assert.deepEqual([...new Set(shown.match(/<inline:\d+>/g))], [name], shown);
      }
      assert.doesNotMatch(JSON.stringify([pi.saved("break"), pi.saved("warning")]), /secret|redacted/);
    });
  }
}

for (const version of VERSIONS) {
  for (const culprit of [pruner, nonce, replacer]) {
    Deno.test(`on pi ${version}, the ${culprit.name} is named by its path`, async () => {
      await using pi = await start({ version, spawn: true, extensions: [decorator, culprit, redactor] });
      await work(pi);
      assertOnlyNamed(pi, pi.box.path("extension1.mjs"));
      const notices = pi.events.filter(({ message }) => warnings(pi).includes(message));
      assert.deepEqual(notices.map(({ notifyType }) => notifyType), ["info", "warning"]);
    });
  }

  Deno.test(`on pi ${version}, a package has the name that the settings give it, in the shell's report too`, async () => {
    const files = {
      "recall/package.json": { name: "recall", pi: { extensions: ["quiet.js", "recall.js"] } },
      "recall/quiet.js": `export default ${decorator}`,
      "recall/recall.js": `export default ${recaller}`,
    };
    await using pi = await start({ version, spawn: true, files, settings: { packages: ["../recall"] } });
    await work(pi, 3);
    assertOnlyNamed(pi, "../recall");
    const { out } = await runCommand(pi.box, [pi.sessionFile]);
    assert.match(out, /block before the history, by \.\.\/recall/);
  });
}

for (const api of ALL_APIS) {
  Deno.test(`${api}: an extension that edits tool results in the payload is named`, async () => {
    const stamper = (pi) => {
      const stamp = (value) => {
        if (typeof value === "string") return value.replace("Marked.", `Marked ${Math.random()}.`);
        if (typeof value !== "object" || !value || value instanceof AbortSignal) return value;
        for (const key of Object.keys(value)) value[key] = stamp(value[key]);
        return value;
      };
      pi.on("before_provider_request", ({ payload }) => void stamp(payload));
    };
    const copier = (pi) => pi.on("context", ({ messages }) => ({ messages: structuredClone(messages) }));
    await using pi = await start({ api, extensions: [copier, stamper, copier] });
    await pi.prompt("Work.", call("work", { output: "Marked." }));
    for (let count = 0; count < 3; count++) await pi.prompt();
    assert.deepEqual(listNames(pi).at(-1), [inlineName(pi, 1)]);
  });
}

Deno.test("the first break gets a notice, and the one warning comes with the name", async () => {
  await using pi = await start({ extensions: [recaller] });
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt();
  assert.match(
    listPending(pi).join(),
    /tokens missed the cache\. This looks like an extension/,
  );
  await pi.prompt();
  assert.deepEqual(listWarnings(pi), []);
  await pi.prompt();
  assertOnlyNamed(pi, inlineName(pi, 0));

  await pi.reload();
  for (let count = 0; count < 4; count++) await pi.prompt();
  assert.deepEqual(listNames(pi).at(-1), [inlineName(pi, 0)]);
  assert.equal(listWarnings(pi).length, 1);
});

Deno.test("a prompt that is rewritten only through pi's options gets one warning, with keep on or off", async () => {
  for (const parts of [["keep", "report"], ["report"]]) {
    await using pi = await start({ parts, extensions: [decorator, customizer, decorator] });
    await work(pi);
    assert.equal(pi.saved("break").at(-1).cause.kind, "section");
    assertOnlyNamed(pi, inlineName(pi, 1));
  }
});

Deno.test("an extension whose text is sent with each prompt is named too, without a warning", async () => {
  const clock = (pi) =>
    pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt}\n\nIt is ${Math.random()}.` }));
  await using pi = await start({ extensions: [decorator, clock] });
  await work(pi);
  const { cause } = (await readReport(pi)).findings.at(-1);
  assert.deepEqual(cause, { kind: "note-ended", extensions: [inlineName(pi, 1)] });
  assert.deepEqual(listWarnings(pi), []);
});

Deno.test("of two extensions that break the messages, the one behind the first difference is named", async () => {
  const reminder = (pi) =>
    pi.on("context", ({ messages }) => ({ messages: [...messages, { role: "user", content: "Mind.", timestamp: 1 }] }));
  for (const extensions of [[reminder, pruner], [pruner, reminder]]) {
    await using pi = await start({ extensions });
    await work(pi);
    const causes = pi.saved("break").map(({ cause }) => cause).filter((cause) => cause.extensions);
    const namesFor = (kind) => [...new Set(causes.filter((cause) => cause.kind === kind).flatMap((c) => c.extensions))];
    assert.deepEqual(namesFor("message-rewritten"), [inlineName(pi, extensions.indexOf(pruner))]);
    assert.deepEqual(namesFor("message-unsaved"), [inlineName(pi, extensions.indexOf(reminder))]);
  }
});

Deno.test("no extension is named for a tool that the user switches on, or a file that they edit", async () => {
  const files = { "project/AGENTS.md": AGENTS_MD };
  await using pi = await start({ files, parts: ["report"], extensions: [decorator, redactor] });
  await pi.prompt(TOOL_OUTPUT);
  for (const tool of ["grep", "find", "ls"]) {
    await pi.tools({ on: [tool] });
    await pi.prompt();
  }
  await pi.edit("project/AGENTS.md", "Keep the secret.");
  await pi.prompt();
  assert.equal(breaks(pi.requests).length, 4);
  assert.doesNotMatch(await viewOf(pi), /inline/);
  assert.deepEqual(listPending(pi), []);
});

/** It logs all that it is given, and fails or unsubscribes on the way. */
function witness(pi) {
  const log = (text) => pi.appendEntry("witness", text.replace(/"timestamp":\d+|\/tmp\/pin-\w+|call_\w+/g, ""));
  pi.on("before_agent_start", ({ systemPrompt }, ctx) => log(`${systemPrompt} ${ctx.getSystemPrompt()}`));
  pi.on("context", ({ messages }) => log(JSON.stringify(messages.map(({ role, content }) => [role, content]))));
  pi.on("before_provider_request", ({ payload }) => log(JSON.stringify(payload)));
  pi.on("context", () => {
    throw new Error("The witness fails.");
  });
}

Deno.test("once the probes run, handlers get the same input, and errors keep their owner", async () => {
  const counter = (pi) =>
    pi.on("context", ({ messages }) => ({
      messages: [{ role: "user", content: `${messages.length} messages.`, timestamp: 1 }, ...messages],
    }));
  const play = async (parts) => {
    await using pi = await start({ parts, last: true, extensions: [witness, counter, witness] });
    for (let count = 0; count < 5; count++) await pi.prompt();
    const errors = pi.events.filter(({ type }) => type === "extension_error");
    for (const error of errors) pi.events.splice(pi.events.indexOf(error), 1);
    const given = pi.entries.filter(({ customType }) => customType === "witness").map(({ data }) => data);
    const failed = errors.map(({ extensionPath, event, error }) => `${extensionPath} ${event} ${error}`);
    return { given, failed, names: listNames(pi) };
  };
  const ours = await play(["report"]);
  const alone = await play(false);
  assert.deepEqual(ours.names.at(-1), ["<inline:3>"]);
  assert.deepEqual(ours.given, alone.given);
  assert.equal(alone.failed.length, 10);
  assert.deepEqual(ours.failed, alone.failed);
});

/** It counts how often a tool's name is read in the payload that it hands on. */
function meter(pi) {
  pi.on("before_provider_request", ({ payload }) => {
    const [tool] = payload.tools;
    let reads = 0;
    const { name } = tool.function;
    Object.defineProperty(tool.function, "name", { enumerable: true, get: () => (reads++, name) });
    globalThis.countReads = () => reads;
  });
}

Deno.test("no probe runs until something has broken the cache", async () => {
  const reporter = (pi) => pi.on("before_provider_request", () => pi.appendEntry("reads", globalThis.countReads()));
  await using pi = await start({ extensions: [meter, reporter] });
  const listReads = () => pi.entries.filter(({ customType }) => customType === "reads").map(({ data }) => data);
  await work(pi, 2);
  assert.deepEqual([...new Set(listReads())], [0]);
  await pi.tools({ on: ["grep"] });
  await work(pi, 1);
  assert(listReads().at(-1) > 0);
});

/** This extension makes pi's list look as it might in a later release, to all but the runner's own loops. */
const DISGUISER = `
  import { ExtensionRunner } from "@earendil-works/pi-coding-agent";
  export default () => {};
  const { emitContext } = ExtensionRunner.prototype;
  ExtensionRunner.prototype.emitContext = function (messages) {
    for (const extension of this.extensions) {
      const { handlers } = extension;
      if (handlers instanceof Map) extension.handlers = { get: (type) => handlers.get(type) };
    }
    return emitContext.call(this, messages);
  };`;

Deno.test("without the runner's list, the first break gets a warning that names no extension", async () => {
  await using pi = new Pi();
  pi.options.extensions = [pi.box.write("disguiser.ts", DISGUISER), recaller];
  await pi.open();
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt();
  assert.match(listWarnings(pi).join(), /block before the history: message 1 \(user\)\. /);
  await work(pi, 2);
  assert.deepEqual(listNames(pi).filter(Boolean), []);
  assert.equal(listWarnings(pi).length, 1);
});

Deno.test(
  "an extension that only appends a reminder is not named when pi itself takes images out",
  EMBEDDED_ONLY,
  async () => {
    const reminder = { role: "user", content: "Remember the list.", timestamp: 1 };
    const reminds = (pi) => pi.on("context", ({ messages }) => ({ messages: [...messages, reminder] }));
    await using pi = await start({ extensions: [reminds], model: { input: ["text", "image"] } });
    await pi.promptWithImage("Look.", PIXEL);
    for (let turn = 0; turn < 5; turn++) await pi.prompt(lines(200, `Turn ${turn}`));
    assert.equal(pi.saved("break").at(-1).cause.extensions.length, 1);
    await pi.rpc.send("block_images");
    await pi.prompt();
    const { position, extensions } = pi.saved("break").at(-1).cause;
    assert.deepEqual({ position, extensions }, { position: 1, extensions: undefined });
  },
);
