// A server that drops old messages loses keep's notes, and hides history from a summary.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isTruncated, measureGrowth } from "../analysis/truncation.ts";
import { HAZARD_ENTRY, record } from "../session/entries.ts";
import { guessTokens, isAnswer, modelOf } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { listTexts, takeSnapshot } from "../wire/read.ts";
import type { Requests, Sent } from "./requests.ts";

/** Records a cut where a request extended the last, and the server's count of it did not grow as it must have. */
export function recordCut(pi: ExtensionAPI, requests: Requests, reply: AssistantMessage, ctx: ExtensionContext): void {
  const growth = isAnswer(reply) && measureGrowth(ctx.sessionManager.getBranch(), reply);
  if (!growth || !isTruncated(growth, reply) || requests.compare(ctx, reply).kind !== "extends") return;
  // A handler may have shortened what the session has saved.
  const added = guessPayloadText(requests.current!) - guessPayloadText(requests.last!);
  if (!isTruncated({ ...growth, added }, reply)) return;
  record(pi, HAZARD_ENTRY, { kind: "cut", model: modelOf(reply) });
}

function guessPayloadText({ model, payload }: Sent): number {
  const wire = wireOf(model.api);
  return wire ? guessTokens(listTexts(wire, takeSnapshot(wire, payload).items)) : 0;
}
