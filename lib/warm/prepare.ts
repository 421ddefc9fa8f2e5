// This file builds the prefill of the session's next request, or says why there is none.

import { buildSessionProjection, type ExtensionAPI, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { classifyPrompt, findLastRun, findOutcome } from "../cache/resumption.ts";
import type { IdleJob } from "../requests/idle.ts";
import { asPrefill } from "../requests/prefill.ts";
import { findLastSent } from "../requests/record.ts";
import type { Server } from "../servers/server.ts";
import { isReply, modelKey } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { wireOf } from "../wire/apis.ts";
import { hasBreakpoint } from "../wire/breakpoints.ts";
import { countShared, sameContent } from "../wire/equal.ts";
import { readThinkingBudget, takeSnapshot } from "../wire/read.ts";
import { decline, type Draft, NEEDLESS, type Needs, type NoPrefill } from "./draft.ts";
import { extendLast } from "./extend.ts";
import { findOccasion, measureWait, type Wait } from "./occasion.ts";
import { draftOpening } from "./opening.ts";
import { rebuild } from "./rebuild.ts";

/** No prompt waits for the template, and a long conversation takes a while to render. */
const TEMPLATE_TIMEOUT_MS = 10_000;

export interface Prefill {
  kind: "ready";
  wait: Wait;
  job: Omit<IdleJob, "status" | "conclude">;
}

/** `isLost` says that the server does not have the conversation. */
export async function preparePrefill(
  pi: ExtensionAPI,
  { server, isLost }: { server: Server; isLost: boolean },
  ctx: ExtensionContext,
  needs: Needs,
): Promise<Prefill | NoPrefill> {
  const wire = wireOf(server.model.api);
  const isNewSession = !ctx.sessionManager.getEntries().some(isReply);
  if (!wire || isNewSession && !isLost) return NEEDLESS;
  const draft = isNewSession
    ? await draftOpening(pi, wire, server, ctx, needs)
    : await draftConversation(wire, server, isLost, ctx, needs);
  if (draft.kind !== "draft") return draft;

  const request = asPrefill(wire, server.kind, draft.request);
  const payload = request.edit(await needs.side.build(ctx, request));
  if (readThinkingBudget(wire, payload) > 0) return decline("a thinking budget rules out a short reply");
  if (needs.truncation.isNearWindow(payload, ctx)) return decline("the conversation is near the server's window");
  if (!server.kind && takeSnapshot(wire, payload).items.some(hasBreakpoint)) {
    return decline("this provider could not reuse it for your next prompt");
  }
  const asksTemplate = draft.wait.occasion === "rewrite" && server.kind === "llama.cpp";
  if (asksTemplate && !await server.rewritesLastRun(payload, TEMPLATE_TIMEOUT_MS)) return NEEDLESS;
  const serves = (next: unknown): boolean => startsAlike(wire, payload, next);
  return { kind: "ready", wait: draft.wait, job: { request, serves, begin: draft.begin } };
}

async function draftConversation(
  wire: Wire,
  server: Server,
  isLost: boolean,
  ctx: ExtensionContext,
  needs: Needs,
): Promise<Draft | NoPrefill> {
  const { requests, cacheForecast } = needs;
  const entries = ctx.sessionManager.getEntries();
  const sent = findLastSent(entries);
  if (!sent || sent.reply !== entries.findLast(isReply)?.id || sent.model !== modelKey(server.model)) return NEEDLESS;

  const branch = ctx.sessionManager.getBranch();
  const foresight = needs.foresee(ctx);
  const mayRewrite = server.kind === "llama.cpp" || needs.insists(ctx) && hasRewritten(server, ctx, needs);
  const occasion = findOccasion(branch, { isLost, mayRewrite, hasChangingNote: foresight?.lift !== undefined });
  if (!occasion || cacheForecast.findChange(ctx)) return NEEDLESS;

  const begin = (): void => {
    if (!foresight?.lift) return;
    foresight.lift();
    requests.noteRearranged(foresight.arrange);
  };
  const last = requests.findExtensible(ctx);
  const isAsSent = last?.model.baseUrl === server.model.baseUrl && !cacheForecast.isEdited(sent, ctx);
  const request = last && isAsSent ? extendLast(wire, last, foresight) : undefined;
  if (!request) {
    const rebuilt = await rebuild({ wire, occasion, sent, foresight }, ctx, needs);
    return rebuilt.kind === "draft" ? { ...rebuilt, begin } : rebuilt;
  }
  const wait = measureWait(occasion, branch, buildSessionProjection(branch).messages);
  return wait ? { kind: "draft", wait, request, begin } : NEEDLESS;
}

/** Whether a server that cannot be asked has read a run like the last one again at the next prompt. */
function hasRewritten({ model }: Server, ctx: ExtensionContext, { cacheForecast }: Needs): boolean {
  const { lifetime, isUnreported } = cacheForecast.readEvidence(model, ctx);
  const branch = ctx.sessionManager.getBranch();
  const shape = classifyPrompt(findLastRun(branch));
  const outcome = findOutcome(shape, branch, { model: modelKey(model), lifetimeMs: lifetime.ms });
  return !isUnreported && (outcome === "rewinds" || outcome === "restarts");
}

/** Whether the `next` payload begins with all of the `prefill`, but for the placeholder. */
function startsAlike(wire: Wire, prefill: unknown, next: unknown): boolean {
  const ours = takeSnapshot(wire, prefill);
  const theirs = takeSnapshot(wire, next);
  const messageCount = ours.items.length - 1;
  const hasPrompt = messageCount === 0 ? theirs.text.startsWith(ours.text) : theirs.text === ours.text;
  const hasHead = hasPrompt && sameContent([ours.tools, ours.settings], [theirs.tools, theirs.settings]);
  return hasHead && countShared(ours.items, theirs.items) >= messageCount;
}
