// This file runs `system-pin check`, with the arguments that cli.ts has parsed.

import process from "node:process";
import { printJson, printProblem, readWidth, showProgress } from "../terminal.ts";
import { CONVERSATION } from "./conversation.ts";
import { checkExtensions, type Progress, toExitCode } from "./index.ts";
import { renderProgress, renderResults } from "./render.ts";
import { findSubject, listInstalled, type Subject } from "./subjects.ts";

const MAX_TIMEOUT_SECONDS = 3_600;
const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

export interface CheckFlags {
  json?: boolean;
  prompt?: string[];
  timeout: string;
}

/** The result is the exit code. */
export async function runCheck(wanted: readonly string[], flags: CheckFlags): Promise<number> {
  if (process.platform === "win32") throw new Error("Cannot check extensions on Windows. Use WSL.");
  const timeoutSeconds = parseTimeout(flags.timeout);
  const prompts = flags.prompt ?? CONVERSATION.map(({ prompt }) => prompt);
  const subjects = await chooseSubjects(wanted);

  // Each pi is in a process group of its own, where Ctrl+C would not reach it.
  const interrupted = new AbortController();
  const interrupt = (): void => interrupted.abort("the check was interrupted");
  for (const name of STOP_SIGNALS) process.on(name, interrupt);
  const onProgress = (progress: Progress): void => {
    showProgress(renderProgress(progress, subjects.length, prompts.length));
  };
  const results = await checkExtensions(subjects, { prompts, timeoutSeconds, signal: interrupted.signal }, onProgress);
  showProgress("");
  for (const name of STOP_SIGNALS) process.off(name, interrupt);

  if (flags.json) printJson({ extensions: results });
  else console.log(renderResults(results, readWidth()));
  return toExitCode(results);
}

function parseTimeout(text: string): number {
  const seconds = Number(text);
  if (seconds > 0 && seconds <= MAX_TIMEOUT_SECONDS) return seconds;
  throw new Error(`--timeout takes up to ${MAX_TIMEOUT_SECONDS} seconds, got "${text}".`);
}

async function chooseSubjects(wanted: readonly string[]): Promise<Subject[]> {
  if (wanted.length > 0) return await Promise.all(wanted.map(findSubject));
  const { subjects, skipped } = await listInstalled();
  for (const what of skipped) printProblem(`Not checking ${what}.`);
  return subjects;
}
