// Plays a short conversation in pi with one extension, in scratch folders.

import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { asRecord, listRecords } from "../../json.ts";
import type { Message } from "../../session/messages.ts";
import type { ScriptedCall } from "../../wire/scripted.ts";
import { ScriptedModel } from "./model.ts";
import { type TurnFacts, writeProbe } from "./probe.ts";
import { PiProcess } from "./process.ts";

const POLL_MS = 25;
/** A command may start its run a little later. */
const AFTER_COMMAND_MS = 500;
const NOTES = Array.from({ length: 100 }, (_, line) => `Note ${line}: the nightly job must finish before six.\n`);

const SCRIPT: [prompt: string, call: ScriptedCall][] = [
  ["What do the notes say about the nightly job?", { name: "read", args: { path: "notes.txt" } }],
  ["Which files are in this project?", { name: "bash", args: { command: "ls" } }],
  ["Save a plan for the fix.", { name: "write", args: { path: "plan.md", content: "Start the job earlier.\n" } }],
  ["Show me the plan.", { name: "read", args: { path: "plan.md" } }],
  ["Is the plan in line with the notes?", { name: "read", args: { path: "notes.txt" } }],
  ["How many notes are there?", { name: "bash", args: { command: "wc -l notes.txt" } }],
];

export interface TrialOptions {
  /** In place of those of the script. */
  prompts?: string[];
  timeoutSeconds: number;
  signal: AbortSignal;
}

export interface Trial {
  turns: (TurnFacts & { payload: unknown })[];
  /** What the session held at the end. */
  saved: Message[];
  /** The extension's commands, each with its slash. */
  commands: string[];
}

/** Throws an error that says why, if the conversation did not come to its end. */
export async function runTrial(extension: string, options: TrialOptions): Promise<Trial> {
  options.signal.throwIfAborted();
  const dir = mkdtempSync(join(tmpdir(), "system-pin-check-"));
  const model = new ScriptedModel();
  const late = new AbortController();
  const why = `it did not finish within ${options.timeoutSeconds} s. --timeout gives it longer`;
  const timer = setTimeout(() => late.abort(why), 1000 * options.timeoutSeconds);
  let pi: PiProcess | undefined;
  try {
    pi = startPi(dir, extension, await model.listen(), AbortSignal.any([options.signal, late.signal]));
    const commands = await listCommands(pi);
    await converse(pi, model, options.prompts ?? SCRIPT.map(([prompt]) => prompt));
    const { messages } = await pi.send("get_messages");
    const facts = readFileSync(join(dir, "turns.jsonl"), "utf8").split("\n");
    const turns = [...model.payloads].map(([number, payload]) => ({ ...JSON.parse(facts[number]), payload }));
    return { turns, saved: messages as Message[], commands };
  } finally {
    clearTimeout(timer);
    await pi?.close();
    model.close();
    rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** pi gets none of the user's variables but PATH, and so no key. */
function startPi(dir: string, extension: string, provider: object, signal: AbortSignal): PiProcess {
  const files = {
    "home/.pi/agent/models.json": JSON.stringify({ providers: { check: provider } }),
    "home/.pi/agent/settings.json": JSON.stringify({ defaultProvider: "check", defaultModel: "scripted" }),
    "project/notes.txt": NOTES.join(""),
    "probe.mjs": writeProbe(join(dir, "turns.jsonl")),
    "turns.jsonl": "",
  };
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  const quiet = { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" };
  const path = (process.env.PATH ?? "").split(delimiter).map((folder) => resolve(folder));
  const env = { PATH: path.join(delimiter), HOME: join(dir, "home"), TMPDIR: dir, ...quiet };
  // Some extensions put the state of the repository in the prompt.
  spawnSync("git", ["init"], { cwd: join(dir, "project"), env });
  const args = ["--no-context-files", "-e", join(dir, "probe.mjs"), "-e", extension];
  return new PiProcess(args, join(dir, "project"), env, signal);
}

async function listCommands(pi: PiProcess): Promise<string[]> {
  const commands = listRecords((await pi.send("get_commands")).commands);
  const own = commands.filter(({ source, sourceInfo }) =>
    source === "extension" && asRecord(sourceInfo).source === "cli"
  );
  return own.map(({ name }) => `/${name}`);
}

async function converse(pi: PiProcess, model: ScriptedModel, prompts: readonly string[]): Promise<void> {
  for (const [index, message] of prompts.entries()) {
    [, model.nextCall] = SCRIPT[index % SCRIPT.length];
    await pi.send("prompt", { message, streamingBehavior: "followUp" });
    if (message.startsWith("/")) await sleep(AFTER_COMMAND_MS);
    for (let isBusy = true; isBusy;) {
      await sleep(POLL_MS);
      const { isStreaming, isCompacting } = await pi.send("get_state");
      isBusy = Boolean(isStreaming || isCompacting);
    }
  }
}
