// Many chat templates drop all earlier reasoning at each new prompt, so the server reads the last run again.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { countPromptTokens, isAnswered, isCompaction, isPrompt, modelOf } from "../session/messages.ts";
import { LLAMA_CPP } from "./lifetime.ts";

/** Caches work in blocks, and a template may end a request differently from how it goes on. */
const BOUNDARY_TOKENS = 128;

/** The answers to one prompt. */
export type Run = AssistantMessage[];

/** At a prompt after reasoning, a server goes on, winds back to that reasoning, or cannot and starts from nothing. */
export type Habit = "keeps" | "winds-back" | "restarts";

export function hasReasoning({ content }: AssistantMessage): boolean {
  return content.some((block) => block.type === "thinking");
}

/** What the reply to the `next` prompt shows of the server, if anything. */
export function observeHabit(run: Run, next: AssistantMessage, server: string | undefined): Habit | undefined {
  const first = run.find(hasReasoning);
  if (!first || modelOf(first) !== modelOf(next)) return undefined;
  const cached = next.usage.cacheRead;
  const [start, end] = [first, run.at(-1)!].map(({ usage }) => countPromptTokens(usage));
  if (cached > start + 2 * BOUNDARY_TOKENS) return "keeps";
  if (Math.abs(cached - start) <= BOUNDARY_TOKENS && end - cached > 2 * BOUNDARY_TOKENS) return "winds-back";
  return server === LLAMA_CPP && cached <= BOUNDARY_TOKENS ? "restarts" : undefined;
}

/** The runs of a branch. A compaction splits one, and adds an empty run so that the two are not compared. */
function listRuns(branch: readonly SessionEntry[]): Run[] {
  const runs: Run[] = [[]];
  for (const entry of branch) {
    if (isCompaction(entry)) runs.push([], []);
    else if (isPrompt(entry) && runs.at(-1)!.length > 0) runs.push([]);
    else if (isAnswered(entry)) runs.at(-1)!.push(entry.message);
  }
  return runs;
}

/** The worst that the model's server has shown, since a read-ahead makes any look as if it kept reasoning. */
export function findHabit(branch: readonly SessionEntry[], model: string, server?: string): Habit | undefined {
  const runs = listRuns(branch);
  const seen = runs.slice(1).map(([next], index) =>
    next && modelOf(next) === model && observeHabit(runs[index], next, server)
  );
  return (["restarts", "winds-back", "keeps"] as const).find((habit) => seen.includes(habit));
}

/** What a server with this habit reads again, if a prompt follows the branch's last answer. */
export function countTokensAtStake(branch: readonly SessionEntry[], habit: Habit): number {
  const run = listRuns(branch).findLast((run) => run.length > 0) ?? [];
  const first = run.find(hasReasoning);
  if (!first || habit === "keeps") return 0;
  return countPromptTokens(run.at(-1)!.usage) - (habit === "restarts" ? 0 : countPromptTokens(first.usage));
}
