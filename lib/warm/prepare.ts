// From the session to the request that has the server read ahead, or the reason why there is none.

import { getCurrentTools } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  type ExtensionAPI,
  type ExtensionContext,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { findPendingChange } from "../analysis/pending.ts";
import type { Background, Errand } from "../requests/background.ts";
import type { Hooks } from "../pi/hooks.ts";
import type { Notices } from "../pi/notices.ts";
import type { Requests } from "../requests/requests.ts";
import { LLAMA_CPP } from "../requests/llama.ts";
import type { SideRequest, SideRequests } from "../requests/side.ts";
import { isSystem, type Message, modelKey } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { wireOf } from "../wire/apis.ts";
import { limitOutput } from "../wire/extend.ts";
import { hasMarker, sameContent } from "../wire/markers.ts";
import { readThinkingBudget, takeSnapshot } from "../wire/read.ts";
import { foreseeWait, type Wait, wasMissed } from "./occasion.ts";
import { digestPayload, digestSetup, findLastSent, listProvenMessages, withoutOmitted } from "./proof.ts";

/** A template renders the conversation as the next request will have it only if a prompt follows. */
const PLACEHOLDER: Message = { role: "user", content: [{ type: "text", text: "." }], timestamp: 0 };

export interface Needs {
  notices: Notices;
  hooks: Hooks;
  requests: Requests;
  side: SideRequests;
  background: Background;
}

/** What the other parts would make of a request. */
export interface Rebuild {
  messages(messages: Message[], branch: SessionEntry[], ctx: ExtensionContext): Promise<Message[]>;
  payload(payload: unknown, ctx: ExtensionContext): unknown;
}

export type ReadAhead =
  | { kind: "ready"; wait: Wait; errand: Omit<Errand, "status" | "conclude"> }
  | { kind: "needless" }
  | { kind: "declined"; why: string };

const NEEDLESS: ReadAhead = { kind: "needless" };

function decline(why: string): ReadAhead {
  return { kind: "declined", why };
}

export async function prepareReadAhead(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  { hooks, requests, side, background }: Needs,
  rebuild: Rebuild,
  resumed: boolean,
): Promise<ReadAhead> {
  const { model, sessionManager } = ctx;
  const wire = wireOf(model?.api);
  const sent = findLastSent(sessionManager.getEntries());
  if (!model || !wire || sent?.model !== modelKey(model) || !background.mayWork(sent.server, ctx)) return NEEDLESS;

  const branch = sessionManager.getBranch();
  const sentBranch = sessionManager.getBranch(sent.reply);
  const proven = withoutOmitted(listProvenMessages(branch, sentBranch), sent);
  const wait = foreseeWait(branch, proven, sent.model, resumed);
  if (!wait || findPendingChange(branch)) return NEEDLESS;
  if (wasMissed(sessionManager.getEntries())) return decline("a prompt has missed what it read ahead");
  if (digestSetup(pi, ctx, hooks.runner!) !== sent.setup) {
    return decline("the prompt, the extensions or blockImages have changed since the last request");
  }

  const beforeReply = sentBranch.slice(0, -1);
  const asTurn = async (messages: Message[], branch: SessionEntry[]): Promise<Message[]> =>
    applyForced(await rebuild.messages(messages, branch, ctx), requests.last?.forced);
  const again = await asTurn(withoutOmitted(buildSessionProjection(beforeReply).messages, sent), beforeReply);
  const messages = await asTurn(proven, branch);
  const rebuilt = await side.build(ctx, { model, thinking: sent.thinking, messages: again });
  if (digestPayload(model, rebuilt) !== sent.digest) {
    return decline("another extension, or a setting of pi's, edits requests");
  }

  const request: SideRequest = { model, thinking: pi.getThinkingLevel(), messages: [...messages, PLACEHOLDER] };
  const payload = rebuild.payload(await side.build(ctx, request), ctx);
  if (readThinkingBudget(wire, payload) > 0) return decline("a thinking budget rules out a short reply");
  const isMarked = sent.server !== LLAMA_CPP && takeSnapshot(wire, payload).items.some(hasMarker);
  if (isMarked) return decline("this provider would cache it only with the placeholder for your prompt");
  request.onPayload = (built) => limitOutput(wire, rebuild.payload(built, ctx), 1);
  const serves = (next: unknown): boolean => startsAlike(wire, payload, next);
  return { kind: "ready", wait, errand: { request, server: sent.server, serves } };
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
  const shared = ours.items.length - 1;
  return sameContent(
    [ours.tools, ours.text, ours.items.slice(0, shared)],
    [theirs.tools, theirs.text, theirs.items.slice(0, shared)],
  );
}
