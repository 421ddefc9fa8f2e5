// Many chat templates drop all earlier reasoning at each new prompt, so the server reads the last run again.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { countPromptTokens, isAnswer, isCompaction, isPrompt, isReply, modelOf } from "../session/messages.ts";

/** Caches work in blocks, and a template may end a request differently from how it goes on. */
const BOUNDARY_TOKENS = 128;

/** The answers to one prompt. */
export type Run = AssistantMessage[];

function hasReasoning({ content }: AssistantMessage): boolean {
  return content.some((block) => block.type === "thinking");
}

/** Whether the cache ended where the reasoning of the `run` before began, although the run went on well beyond. */
export function endsAtReasoning(run: Run, next: AssistantMessage): boolean {
  const first = run.find(hasReasoning);
  if (!first || modelOf(first) !== modelOf(next)) return false;
  const cached = next.usage.cacheRead;
  const runEnd = countPromptTokens(run.at(-1)!.usage);
  return Math.abs(cached - countPromptTokens(first.usage)) <= BOUNDARY_TOKENS && runEnd - cached > 2 * BOUNDARY_TOKENS;
}

/** The runs of a branch. A compaction splits one, and adds an empty run so that the two are not compared. */
function listRuns(branch: readonly SessionEntry[]): Run[] {
  const runs: Run[] = [[]];
  for (const entry of branch) {
    if (isCompaction(entry)) runs.push([], []);
    else if (isPrompt(entry) && runs.at(-1)!.length > 0) runs.push([]);
    else if (isReply(entry) && isAnswer(entry.message)) runs.at(-1)!.push(entry.message);
  }
  return runs;
}

/** The tokens that a new prompt would have the model's server read again, if it has been seen to drop reasoning. */
export function countTokensAfterReasoning(branch: readonly SessionEntry[], model: string): number {
  const runs = listRuns(branch);
  const seen = runs.some(([opening], index) =>
    index > 0 && opening && modelOf(opening) === model && endsAtReasoning(runs[index - 1], opening)
  );
  const run = runs.at(-1)!;
  const first = run.find(hasReasoning);
  if (!seen || !first) return 0;
  return countPromptTokens(run.at(-1)!.usage) - countPromptTokens(first.usage);
}

/** Whether the model's server has been seen to take a run with reasoning from its cache, at the next prompt. */
export function keepsReasoning(branch: readonly SessionEntry[], model: string): boolean {
  const runs = listRuns(branch);
  return runs.slice(1).some(([opening], index) => {
    const first = runs[index].find(hasReasoning);
    if (!first || !opening || modelOf(opening) !== model) return false;
    return opening.usage.cacheRead > countPromptTokens(first.usage) + 2 * BOUNDARY_TOKENS;
  });
}
