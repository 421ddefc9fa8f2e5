// The pauses of a saved session, each with what was cached before it and what the request after it had to read again.

import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import {
  countPromptTokens,
  hasFigures,
  isCompaction,
  isPrompt,
  isRenewal,
  isReply,
  modelOf,
} from "../../../lib/session/messages.ts";

export interface Pause {
  /** It is missing if pi does not know the model. */
  model?: Model<Api>;
  thinks: boolean;
  /** A cache's lifetime counts from the start of a request, and so does this. The session's last pause never ends. */
  ms: number;
  /** The size of the request before it. */
  tokens: number;
  /** The size of the session's first request, which stands for the tools and the system prompt. */
  headTokens: number;
  /** How many of `tokens` the next request read uncached. It is missing if that request had no use for the cache. */
  missedTokens?: number;
  /** The renewals that the session has already paid for. */
  renewals: number;
  /** How often the session had been compacted before it. */
  compactions: number;
}

export type FindModel = (key: string) => Model<Api> | undefined;

export function findPauses(branch: SessionEntry[], findModel: FindModel): Pause[] {
  const requests = branch.filter(hasFigures);
  return requests.flatMap((request, index) => {
    const next = requests.at(index + 1);
    const start = branch.indexOf(request);
    const between = branch.slice(start, next && branch.indexOf(next));
    const wasIdle = between.some((entry) => isReply(entry) && entry.message.stopReason !== "toolUse");
    if (!wasIdle || next && !between.some(isPrompt)) return [];

    const before = branch.slice(0, start);
    const thinking = before.findLast((entry) => entry.type === "thinking_level_change")?.thinkingLevel ?? "off";
    const goesOn = next && modelOf(next.message) === modelOf(request.message) && !between.some(isCompaction);
    return [{
      model: findModel(modelOf(request.message)),
      thinks: thinking !== "off",
      ms: next ? next.message.timestamp - request.message.timestamp : Infinity,
      tokens: countPromptTokens(request.message.usage),
      headTokens: countPromptTokens(requests[0].message.usage),
      missedTokens: goesOn ? countMissed(request.message, next.message) : undefined,
      renewals: between.filter(isRenewal).length,
      compactions: before.filter(isCompaction).length,
    }];
  });
}

function countMissed(last: AssistantMessage, next: AssistantMessage): number {
  const repeated = Math.min(countPromptTokens(last.usage), countPromptTokens(next.usage));
  return Math.max(0, repeated - next.usage.cacheRead);
}
