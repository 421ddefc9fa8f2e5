// From the session to the request that has the server read ahead, or the reason why there is none.

import { getCurrentTools } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  type ExtensionAPI,
  type ExtensionContext,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { LLAMA_CPP } from "../cache/lifetime.ts";
import { countTokensAtStake, findHabit } from "../cache/reasoning.ts";
import type { Notices } from "../pi/notices.ts";
import type { IdleJob, IdleWorker } from "../requests/idle.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import { findLastSent, type Recorder } from "../requests/record.ts";
import type { Requests } from "../requests/requests.ts";
import type { SideRequest, SideRequests } from "../requests/side.ts";
import { isReply, isSystem, type Message, modelKey } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { wireOf } from "../wire/apis.ts";
import { countShared, sameContent } from "../wire/equal.ts";
import { limitOutput } from "../wire/extend.ts";
import { hasBreakpoint } from "../wire/breakpoints.ts";
import { readThinkingBudget, takeSnapshot } from "../wire/read.ts";
import { findOccasion, measureWait, type Wait } from "./occasion.ts";
import { isAsRecorded, listAlreadySent, withoutOmitted } from "./proof.ts";

/** A template renders the conversation as the next request will have it only if a prompt follows. */
const PLACEHOLDER: Message = { role: "user", content: [{ type: "text", text: "." }], timestamp: 0 };

export interface Needs {
  notices: Notices;
  recorder: Recorder;
  requests: Requests;
  cacheForecast: CacheForecast;
  side: SideRequests;
  idleWorker: IdleWorker;
  /** What pin would make of a request's messages. */
  holdPatches(messages: Message[], branch: SessionEntry[], ctx: ExtensionContext): Promise<Message[]>;
  /** What keep will make of the next request, if keep is on. */
  foresee(ctx: ExtensionContext): { arrange(payload: unknown): unknown; lift?(): void } | undefined;
}

type Prefill =
  | { kind: "ready"; wait: Wait; job: Omit<IdleJob, "status" | "conclude"> }
  | { kind: "needless" }
  | { kind: "declined"; why: string };

function decline(why: string): Prefill {
  return { kind: "declined", why };
}

export async function preparePrefill(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  needs: Needs,
  isResumed: boolean,
): Promise<Prefill> {
  const { recorder, requests, cacheForecast, side } = needs;
  const { model, sessionManager } = ctx;
  const wire = wireOf(model?.api);
  const entries = sessionManager.getEntries();
  const sent = findLastSent(entries);
  const isLatest = sent?.omitted && sent.reply === entries.findLast(isReply)?.id;
  if (!model || !wire || !isLatest || sent.model !== modelKey(model) || cacheForecast.findChange(ctx)) {
    return { kind: "needless" };
  }

  const branch = sessionManager.getBranch();
  const kept = needs.foresee(ctx);
  const reasoningTokens = countTokensAtStake(branch, findHabit(branch, sent.model, sent.server) ?? "keeps");
  const signs = { isResumed, reasoningTokens, hasChangingNote: kept?.lift !== undefined };
  const occasion = findOccasion(branch, signs);
  if (!occasion) return { kind: "needless" };

  const sentBranch = sessionManager.getBranch(sent.reply);
  const alreadySent = withoutOmitted(listAlreadySent(branch, sentBranch), sent);
  const wait = measureWait(occasion, branch, alreadySent, signs);
  if (!wait) return { kind: "needless" };
  if (recorder.sumSetup(ctx) !== sent.setup || cacheForecast.findEdit(sent, ctx)) {
    return decline("the prompt, the extensions or blockImages have changed since the last request");
  }

  const asTurn = async (messages: Message[], branch: SessionEntry[]): Promise<Message[]> =>
    applyForced(await needs.holdPatches(messages, branch, ctx), requests.last?.forced);
  const beforeReply = sentBranch.slice(0, -1);
  const again = await asTurn(withoutOmitted(buildSessionProjection(beforeReply).messages, sent), beforeReply);
  const rebuilt = await side.build(ctx, { model, thinking: sent.thinking, messages: again });
  if (!isAsRecorded(takeSnapshot(wire, rebuilt), sent, sentBranch)) {
    return decline("the last request cannot be rebuilt, as when another extension edits it");
  }

  const messages = [...await asTurn(alreadySent, branch), PLACEHOLDER];
  const edit = (built: unknown): unknown => limitOutput(wire, kept?.arrange(built) ?? built, 1);
  const request: SideRequest = { model, thinking: pi.getThinkingLevel(), messages, edit };
  const payload = edit(await side.build(ctx, request));
  if (readThinkingBudget(wire, payload) > 0) return decline("a thinking budget rules out a short reply");
  const isMarked = sent.server !== LLAMA_CPP && takeSnapshot(wire, payload).items.some(hasBreakpoint);
  if (isMarked) return decline("this provider would cache it only with the placeholder for your prompt");
  const serves = (next: unknown): boolean => startsAlike(wire, payload, next);
  const begin = (): void => {
    if (!kept?.lift) return;
    kept.lift();
    requests.noteRearranged(kept.arrange);
  };
  return { kind: "ready", wait, job: { request, serves, begin } };
}

/** As pi applies a system prompt that an extension has returned. It is not saved, so it is unknown after a restart. */
function applyForced(messages: Message[], forced: string | undefined): Message[] {
  if (forced === undefined) return messages;
  const head: Message = { role: "system", content: forced, toolsAdded: getCurrentTools(messages), timestamp: 0 };
  return [head, ...messages.filter((message) => !isSystem(message))];
}

/** Whether the `next` payload has all of the one that is being `read`, but for the placeholder. */
function startsAlike(wire: Wire, read: unknown, next: unknown): boolean {
  const [ours, theirs] = [read, next].map((payload) => takeSnapshot(wire, payload));
  const hasHead = sameContent([ours.tools, ours.text, ours.settings], [theirs.tools, theirs.text, theirs.settings]);
  return hasHead && countShared(ours.items, theirs.items) >= ours.items.length - 1;
}
