// A trial plays a conversation in pi with one extension or package, in scratch folders.

import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { asRecord, type Fields, listRecords } from "../../json.ts";
import type { Message } from "../../session/messages.ts";
import { describeError } from "../../text.ts";
import { CONVERSATION } from "./conversation.ts";
import type { Home } from "./environment.ts";
import { KEEPS_REAL_HOME } from "./guard.ts";
import { MODEL, ScriptedModel } from "./model.ts";
import type { TurnFacts } from "./probe.ts";
import { PiProcess } from "./process.ts";
import { LOG_NAME, prepareScratch } from "./scratch.ts";

const POLL_MS = 25;
/** A command may start its run a little later. */
const AFTER_COMMAND_MS = 500;

export interface TrialOptions {
  prompts: readonly string[];
  timeoutSeconds: number;
  signal: AbortSignal;
}

/** A turn is one request of the conversation. */
export interface Turn extends TurnFacts {
  payload: unknown;
}

export interface Trial {
  turns: Turn[];
  /** The session held these messages at the end. */
  saved: Message[];
  /** The extension has these commands, each with its slash. */
  commands: string[];
}

type OnPrompt = (number: number) => void;

/** If the conversation does not come to its end, this throws an error that says why. */
export async function runTrial(sources: readonly string[], options: TrialOptions, onPrompt: OnPrompt): Promise<Trial> {
  try {
    return await playTrial(sources, options, onPrompt, "real");
  } catch (error) {
    if (!describeError(error).includes(KEEPS_REAL_HOME)) throw error;
    return await playTrial(sources, options, onPrompt, "scratch");
  }
}

async function playTrial(
  sources: readonly string[],
  options: TrialOptions,
  onPrompt: OnPrompt,
  home: Home,
): Promise<Trial> {
  options.signal.throwIfAborted();
  const dir = mkdtempSync(join(tmpdir(), "system-pin-check-"));
  const model = new ScriptedModel();
  const late = new AbortController();
  const why = `it did not finish within ${options.timeoutSeconds} s. --timeout gives it longer`;
  const timer = setTimeout(() => late.abort(why), 1000 * options.timeoutSeconds);
  let pi: PiProcess | undefined;
  try {
    await model.listen();
    const launch = prepareScratch(dir, sources, model, home);
    // Some extensions put the state of the repository in the prompt.
    spawnSync("git", ["init"], { cwd: launch.cwd, env: { PATH: launch.env.PATH } });
    pi = new PiProcess(launch, AbortSignal.any([options.signal, late.signal]));
    const commands = await listCommands(pi);
    await converse(pi, model, options.prompts, onPrompt);
    const { messages } = await pi.send("get_messages");
    const facts = readFileSync(join(dir, LOG_NAME), "utf8").split("\n");
    const turns = [...model.payloads].map(([number, payload]) => ({ ...JSON.parse(facts[number]), payload }));
    return { turns, saved: messages as Message[], commands };
  } finally {
    clearTimeout(timer);
    await pi?.close();
    model.close();
    rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function listCommands(pi: PiProcess): Promise<string[]> {
  const commands = listRecords((await pi.send("get_commands")).commands);
  const own = commands.filter(({ source, sourceInfo }) =>
    source === "extension" && asRecord(sourceInfo).source === "cli"
  );
  return own.map(({ name }) => `/${name}`);
}

async function converse(
  pi: PiProcess,
  model: ScriptedModel,
  prompts: readonly string[],
  onPrompt: OnPrompt,
): Promise<void> {
  await readState(pi, model);
  for (const [index, message] of prompts.entries()) {
    onPrompt(index + 1);
    model.nextCall = CONVERSATION[index % CONVERSATION.length].call;
    await pi.send("prompt", { message, streamingBehavior: "followUp" });
    if (message.startsWith("/")) await sleep(AFTER_COMMAND_MS);
    await waitUntilIdle(pi, model);
  }
}

async function waitUntilIdle(pi: PiProcess, model: ScriptedModel): Promise<void> {
  while (true) {
    await sleep(POLL_MS);
    const { isStreaming, isCompacting } = await readState(pi, model);
    if (!isStreaming && !isCompacting) return;
  }
}

/** This throws unless pi reports the scripted model, so that no prompt goes to another. */
async function readState(pi: PiProcess, model: ScriptedModel): Promise<Fields> {
  const state = await pi.send("get_state");
  const { provider, id, baseUrl } = asRecord(state.model);
  if (provider !== MODEL.provider || id !== MODEL.id) {
    throw new Error(`the extension or a wrapper of pi has selected ${provider}/${id} in place of the scripted model`);
  }
  if (baseUrl !== model.url) {
    throw new Error("the extension or a wrapper of pi has given the scripted model another base URL");
  }
  return state;
}
