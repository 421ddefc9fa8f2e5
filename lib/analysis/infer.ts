// Causes read off the transcript, for requests that report did not compare itself.

import { getSystemMessageText, type SystemMessage } from "@earendil-works/pi-ai";
import type { Cause } from "../session/cause.ts";
import { modelKey, modelOf } from "../session/messages.ts";
import type { Abilities } from "../wire/adapter.ts";
import type { Snapshot } from "../wire/read.ts";
import { compareText, compareTools } from "./compare.ts";
import { CACHE_TTL_MS } from "./misses.ts";
import type { Step } from "./timeline.ts";

/** Whether a cause lies in the request's content. The others are the user's moves and the provider's doing. */
export function isChange({ kind }: Cause): boolean {
  return !["model-switch", "tree", "idle", "unknown"].includes(kind);
}

/** A move that the user made on purpose. */
export function inferMove({ reply, previous, parent }: Step): Cause | undefined {
  const model = modelOf(reply);
  if (previous && model !== modelOf(previous.reply)) {
    return { kind: "model-switch", model };
  }
  return parent === previous ? undefined : { kind: "tree" };
}

/** A patch that must have changed the head. */
export function inferPatch({ prompt, previous, noted, newHead }: Step, abilities: Abilities): Cause | undefined {
  if (!prompt || !previous?.prompt || prompt === previous.prompt || noted && !newHead) return undefined;
  const [before, after] = [previous.prompt, prompt].map(toPrompt);
  return (abilities.tools === "none" ? compareTools(before.tools, after.tools) : undefined) ??
    (abilities.patches ? undefined : compareText(before.text, after.text, false));
}

/** What is left to say of a miss when no change is known. */
export function explainMiss({ reply, previous, baseline, newHead }: Step): Cause {
  if (newHead && newHead !== "first-request" && newHead !== "patched") return { kind: "new-head" };
  const [was, is] = [previous?.reply.responseModel, reply.responseModel];
  if (was && is && was !== is) return { kind: "model-switch", model: modelKey({ provider: reply.provider, id: is }) };
  const idleMs = reply.timestamp - (baseline?.timestamp ?? reply.timestamp);
  return idleMs > CACHE_TTL_MS ? { kind: "idle", idleMs } : { kind: "unknown" };
}

function toPrompt(head: SystemMessage): Pick<Snapshot, "text" | "tools"> {
  const tools = (head.toolsAdded ?? []).map((tool) => ({ ...tool, strict: false, definition: tool }));
  return { text: getSystemMessageText(head), tools };
}
