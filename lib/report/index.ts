import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { analyzeSession } from "../analysis/analyze.ts";
import type { Break } from "../analysis/compare.ts";
import { isChange } from "../analysis/infer.ts";
import type { Host } from "../host/host.ts";
import { BREAK_ENTRY, record } from "../session/entries.ts";
import { isCompaction, isReply, listSince } from "../session/messages.ts";
import { composeNotice } from "./warning.ts";

/** Compares each request with the one before and records the breaks. No handler here returns anything to pi. */
export function registerReport(pi: ExtensionAPI, { notices, requests }: Host): void {
  // By the time of the reply, later handlers have made their in-place edits to the payload, and the cost is known.
  pi.on(
    "message_end",
    notices.guard("compare the request with the one before", ({ message }, ctx) => {
      if (message.role !== "assistant" || !requests.current || message.stopReason === "error") return;
      const comparison = requests.compare(ctx, message);
      const inferred = requests.last === undefined;
      const found = comparison.kind === "break" ? comparison : inferred && inferBreak(message, ctx);
      if (!found) return;

      const recent = listSince(ctx.sessionManager.getBranch(), isReply);
      if (recent.some(isCompaction)) return;
      const notice = composeNotice(found, message.usage, recent, () => ctx.sessionManager.getEntries());
      record(pi, BREAK_ENTRY, { cause: found.cause, tokens: found.tokens, inferred, noticed: notice !== undefined });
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
