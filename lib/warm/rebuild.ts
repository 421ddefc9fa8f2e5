// A prefill that is built from the session, as after a compaction or a restart of pi. proof.ts says what it may hold.

import { getCurrentTools } from "@earendil-works/pi-ai";
import { buildSessionProjection, type ExtensionContext, type SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Occasion, SentData } from "../session/entries.ts";
import { isSystem, type Message } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { takeSnapshot } from "../wire/read.ts";
import { decline, type Draft, type Foresight, NEEDLESS, type Needs, NEXT_PROMPT, type NoPrefill } from "./draft.ts";
import { measureWait } from "./occasion.ts";
import { isAsRecorded, listAlreadySent, withoutOmitted } from "./proof.ts";

interface Source {
  wire: Wire;
  occasion: Occasion;
  /** The record of the last request. */
  sent: SentData;
  foresight?: Foresight;
}

export async function rebuild(source: Source, ctx: ExtensionContext, needs: Needs): Promise<Draft | NoPrefill> {
  const { wire, occasion, sent, foresight } = source;
  const { recorder, requests, cacheForecast, side } = needs;
  if (!sent.omitted) return NEEDLESS;
  const branch = ctx.sessionManager.getBranch();
  const sentBranch = ctx.sessionManager.getBranch(sent.reply);
  const alreadySent = withoutOmitted(listAlreadySent(branch, sentBranch), sent);
  const wait = measureWait(occasion, branch, alreadySent);
  if (!wait) return NEEDLESS;
  if (recorder.sumSetup(ctx) !== sent.setup || cacheForecast.isEdited(sent, ctx)) {
    return decline("the prompt, the extensions or blockImages have changed since the last request");
  }

  const asTurn = async (messages: Message[], branch: SessionEntry[]): Promise<Message[]> =>
    applyForced(await needs.holdPatches(messages, branch, ctx), requests.last?.forced);
  const settings = { model: ctx.model!, thinking: sent.thinking };
  const beforeReply = sentBranch.slice(0, -1);
  const lastMessages = withoutOmitted(buildSessionProjection(beforeReply).messages, sent);
  const lastPayload = await side.build(ctx, { ...settings, messages: await asTurn(lastMessages, beforeReply) });
  if (!isAsRecorded(takeSnapshot(wire, lastPayload), sent, sentBranch)) {
    return decline("the last request cannot be rebuilt, as when another extension edits it");
  }

  const messages = [...await asTurn(alreadySent, branch), NEXT_PROMPT];
  return { kind: "draft", wait, request: { ...settings, messages, edit: foresight?.arrange } };
}

/** pi applies a system prompt that an extension has returned in this way. It is not saved, so a restart loses it. */
function applyForced(messages: Message[], forced: string | undefined): Message[] {
  if (forced === undefined) return messages;
  const head: Message = { role: "system", content: forced, toolsAdded: getCurrentTools(messages), timestamp: 0 };
  return [head, ...messages.filter((message) => !isSystem(message))];
}
