// Causes read off the transcript, for requests that report did not compare itself.

import { getSystemMessageText, type SystemMessage } from "@earendil-works/pi-ai";
import type { Cause } from "../session/cause.ts";
import { type Abilities, modelKey } from "../models.ts";
import { compareText, compareTools } from "./compare.ts";
import { CACHE_TTL_MS } from "./misses.ts";
import type { Prompt } from "./snapshot.ts";
import type { Step } from "./timeline.ts";

/** Whether a cause lies in the request's content. The others are the user's moves and the provider's doing. */
export function isChange({ kind }: Cause): boolean {
  return !["model-switch", "tree", "idle", "unknown"].includes(kind);
}

/** A move that the user made on purpose. */
export function inferMove({ reply, previous, parent }: Step): Cause | undefined {
  const model = modelKey(reply.provider, reply.model);
  if (previous && model !== modelKey(previous.reply.provider, previous.reply.model)) {
    return { kind: "model-switch", model };
  }
  return parent === previous ? undefined : { kind: "tree" };
}

/** A patch that must have changed the head. */
export function inferPatch({ prompt, previous, noted, newHead }: Step, abilities: Abilities): Cause | undefined {
  if (!prompt || !previous?.prompt || prompt === previous.prompt || noted && !newHead) return undefined;
  const [before, after] = [previous.prompt, prompt].map(toPrompt);
  return (abilities.tools ? undefined : compareTools(before, after)) ??
    (abilities.patches ? undefined : compareText(before, after, false));
}

/** What is left to say of a miss when no change is known. */
export function explainMiss({ reply, previous, baseline, newHead }: Step): Cause {
  if (newHead && newHead !== "first-request" && newHead !== "patched") return { kind: "new-head" };
  const [was, is] = [previous?.reply.responseModel, reply.responseModel];
  if (was && is && was !== is) return { kind: "model-switch", model: modelKey(reply.provider, is) };
  const idleMs = reply.timestamp - (baseline?.timestamp ?? reply.timestamp);
  return idleMs > CACHE_TTL_MS ? { kind: "idle", idleMs } : { kind: "unknown" };
}

function toPrompt(head: SystemMessage): Prompt {
  return { text: getSystemMessageText(head), tools: new Map(head.toolsAdded?.map((tool) => [tool.name, tool])) };
}
