import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { BuildSystemPromptOptions, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { BREAK_ENTRY, seal } from "../session/entries.ts";
import { isReply } from "../session/messages.ts";
import { modelKey } from "../models.ts";
import type { Notices } from "../host/notices.ts";
import { analyzeSession } from "../analysis/analyze.ts";
import { type Break, findBreak } from "../analysis/compare.ts";
import { isChange } from "../analysis/infer.ts";
import { composeNotice } from "./warning.ts";
import { type Snapshot, takeSnapshot } from "../analysis/snapshot.ts";

/** Compares each request with the one before and records the breaks. No handler here returns anything to pi. */
export function registerReport(pi: ExtensionAPI, notices: Notices): void {
  let options: BuildSystemPromptOptions | undefined;
  /** A cache-warming replay reaches the provider without a context having been built for it. */
  let awaitsPayload = false;
  let payload: unknown;
  let previous: { snapshot: Snapshot; model: string; forced: boolean } | undefined;

  pi.on("before_agent_start", (event) => void (options = event.systemPromptOptions));
  pi.on("session_tree", () => void (previous = undefined));
  pi.on("context_with_system", () => void (awaitsPayload = true));
  pi.on("before_provider_request", (event) => {
    if (awaitsPayload) payload = event.payload;
    awaitsPayload = false;
  });

  // By the time of the reply, later handlers have made their in-place edits to the payload, and the cost is known.
  pi.on(
    "message_end",
    notices.guard("compare the request with the one before", ({ message }, ctx) => {
      if (message.role !== "assistant" || payload === undefined) return;
      const snapshot = takeSnapshot(payload);
      const model = modelKey(message.provider, message.model);
      const forced = options?.forceSystemPrompt !== undefined;
      const before = previous;
      previous = snapshot && { snapshot, model, forced };
      payload = undefined;
      const found = before
        ? snapshot && before.model === model && findBreak(before.snapshot, snapshot, forced || before.forced)
        : inferBreak(message, ctx);
      if (!found) return;

      const branch = ctx.sessionManager.getBranch();
      const recent = branch.slice(branch.findLastIndex(isReply) + 1);
      if (recent.some((entry) => entry.type === "compaction")) return;
      const notice = composeNotice(found, message.usage, recent, () => ctx.sessionManager.getEntries());
      pi.appendEntry(BREAK_ENTRY, seal({ ...found, inferred: !before, noticed: notice !== undefined }));
      if (notice) notices.once(ctx, notice);
    }),
  );
}

/** What the transcript shows to have broken the request that `message`, not yet saved, answers. */
function inferBreak(message: AssistantMessage, { sessionManager, modelRegistry }: ExtensionContext): Break | undefined {
  const reply = {
    type: "message",
    id: "unsaved",
    parentId: sessionManager.getLeafId(),
    timestamp: "",
    message,
  } as const;
  const { requests, findings } = analyzeSession([...sessionManager.getEntries(), reply], {
    findModel: (...id) => modelRegistry.find(...id),
  });
  const last = findings.at(-1);
  if (last && requests[last.request - 1].entryId === reply.id && isChange(last.cause)) {
    return { cause: last.cause, tokens: last.tokens };
  }
}
