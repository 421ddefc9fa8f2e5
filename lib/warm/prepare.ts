// From the session to the request that has the server read ahead, or the reason why there is none.

import type { Api, Model } from "@earendil-works/pi-ai";
import {
  buildSessionProjection,
  type ExtensionAPI,
  type ExtensionContext,
  type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import type { Host } from "../host/host.ts";
import { digestNeighbours, mayEditUnseen } from "../host/neighbours.ts";
import { buildPayload, type Rebuilt } from "../host/side.ts";
import type { SentData } from "../session/entries.ts";
import { type Message, modelKey } from "../session/messages.ts";
import { foreseeWait, type Wait } from "./occasion.ts";
import { digestPayload, findLastSent, listProvenMessages } from "./proof.ts";

/** Undefined if the other parts cannot tell before the next prompt. */
export type Rebuild = (
  messages: Message[],
  branch: SessionEntry[],
  ctx: ExtensionContext,
) => Promise<Rebuilt | undefined>;

export type Preparation =
  | { kind: "ready"; wait: Wait; model: Model<Api>; request: Rebuilt }
  | { kind: "needless" }
  | { kind: "unsafe"; why: string };

export const LLAMA_CPP = "llama.cpp";

export async function prepareReadAhead(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  host: Host,
  rebuild: Rebuild,
  resumed: boolean,
): Promise<Preparation> {
  const { model, sessionManager } = ctx;
  const sent = findLastSent(sessionManager.getEntries());
  const insisted = host.settings(ctx).switches.warm === true;
  if (!model || sent?.model !== modelKey(model) || sent.server !== LLAMA_CPP && !insisted) return { kind: "needless" };

  const branch = sessionManager.getBranch();
  const proven = buildSessionProjection(sessionManager.getBranch(sent.reply)).entries;
  const messages = listProvenMessages(buildSessionProjection(branch).entries, proven);
  const wait = foreseeWait(branch, messages, sent.model, resumed);
  if (!wait) return { kind: "needless" };

  const neighbourhood = await host.neighbourhood(ctx);
  if (mayEditUnseen(neighbourhood) && !insisted) return { kind: "unsafe", why: "a later extension may edit requests" };
  if (digestNeighbours(neighbourhood.neighbours) !== sent.neighbours) {
    return { kind: "unsafe", why: "the extensions have changed since the last request" };
  }
  if (!await rebuildsExactly(pi, ctx, model, sent, rebuild)) {
    return { kind: "unsafe", why: "another extension edits requests" };
  }
  const request = await rebuild(messages, branch, ctx);
  return request ? { kind: "ready", wait, model, request } : { kind: "needless" };
}

async function rebuildsExactly(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  model: Model<Api>,
  sent: SentData,
  rebuild: Rebuild,
): Promise<boolean> {
  const branch = ctx.sessionManager.getBranch(sent.reply).slice(0, -1);
  const request = await rebuild(buildSessionProjection(branch).messages, branch, ctx);
  if (!request) return false;
  const payload = await buildPayload(pi, ctx, { model, thinking: sent.thinking, messages: request.messages });
  return digestPayload(model, payload) === sent.digest;
}
