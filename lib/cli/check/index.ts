// `system-pin check` gives each extension a pi to itself (trial.ts), and then compares the requests (judge.ts).

import { availableParallelism } from "node:os";
import { describeError } from "../../text.ts";
import { type Judgement, judgeTrial } from "./judge.ts";
import { holdsExtension, type Subject } from "./subjects.ts";
import { runTrial, type TrialOptions } from "./trial.ts";

const MAX_AT_ONCE = 4;
const WORST_FIRST: CheckResult["verdict"][] = ["breaks", "unknown", "passes"];

export interface CheckResult extends Judgement {
  name: string;
  path: string;
  verdict: "passes" | "breaks" | "unknown";
  requests: number;
  /** The extension has these commands, and no `--prompt` has run them. */
  untried: string[];
  /** These commands were among the prompts, and the extension does not have them. */
  unknownCommands: string[];
  /** This says why the verdict is unknown. */
  error?: string;
}

/** Several trials run at once. This describes the one that began first. */
export interface Progress {
  finished: number;
  name: string;
  /** This is the number of the prompt that is being played, from 1. It is 0 while pi starts. */
  prompt: number;
}

/** The worst extension comes first in the result. */
export async function checkExtensions(
  subjects: readonly Subject[],
  options: TrialOptions,
  onProgress: (progress: Progress) => void,
): Promise<CheckResult[]> {
  const results: CheckResult[] = [];
  const running = new Map<Subject, number>();
  let finished = 0;
  const notePrompt = (subject: Subject, prompt: number): void => {
    running.set(subject, prompt);
    const [[oldest, itsPrompt]] = running;
    onProgress({ finished, name: oldest.name, prompt: itsPrompt });
  };

  // The workers share one iterator, so each takes the next subject that is free.
  const queue = subjects.entries();
  const work = async (): Promise<void> => {
    for (const [index, subject] of queue) {
      notePrompt(subject, 0);
      results[index] = await checkExtension(subject, options, (prompt) => notePrompt(subject, prompt));
      running.delete(subject);
      finished++;
    }
  };
  const workers = Math.min(MAX_AT_ONCE, availableParallelism());
  await Promise.all(Array.from({ length: workers }, work));
  return results.sort(compareResults);
}

async function checkExtension(
  { name, path, sources }: Subject,
  options: TrialOptions,
  onPrompt: (prompt: number) => void,
): Promise<CheckResult> {
  try {
    if (!await holdsExtension(sources)) throw new Error("pi finds no extension there. Is it built?");
    const trial = await runTrial(sources, options, onPrompt);
    const judgement = judgeTrial(trial);
    const typedCommands = new Set(options.prompts.flatMap((prompt) => prompt.match(/^\/\S+/) ?? []));
    return {
      name,
      path,
      verdict: judgement.brokenRequests > 0 ? "breaks" : "passes",
      requests: trial.turns.length,
      ...judgement,
      untried: trial.commands.filter((command) => !typedCommands.has(command)),
      unknownCommands: [...typedCommands].filter((command) => !trial.commands.includes(command)),
    };
  } catch (error) {
    const counts = { requests: 0, brokenRequests: 0, tokens: 0, tokensWithSystemPin: 0 };
    const lists = { breaks: [], untried: [], unknownCommands: [] };
    return { name, path, verdict: "unknown", ...counts, ...lists, error: describeError(error) };
  }
}

function compareResults(a: CheckResult, b: CheckResult): number {
  return WORST_FIRST.indexOf(a.verdict) - WORST_FIRST.indexOf(b.verdict) || b.tokens - a.tokens;
}

export function toExitCode(results: readonly CheckResult[]): number {
  const verdicts = results.map(({ verdict }) => verdict);
  if (verdicts.includes("breaks")) return 1;
  return verdicts.includes("unknown") ? 2 : 0;
}
