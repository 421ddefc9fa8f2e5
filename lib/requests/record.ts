// What the session keeps of each run's last request.

import { getCurrentSystemPrompt } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { checksum, sameJson } from "../json.ts";
import type { Moments } from "../pi/moments.ts";
import type { BasePromptTracker } from "../pi/prompt.ts";
import { openSettings } from "../pi/settings.ts";
import { isEntry, parseEntry, record, saveLines, type SentData } from "../session/entries.ts";
import { guessTokens, hasFigures, isAnswer, isReply, listPatches, modelOf } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { wireOf } from "../wire/apis.ts";
import { listTexts, takeSnapshot } from "../wire/read.ts";
import type { Comparer } from "./comparer.ts";
import type { Answered, Requests } from "./requests.ts";

/** An extension that leaves out more than this is pruning, and the next request will start elsewhere. */
const MAX_OMITTED = 200;

export class Recorder {
  constructor(
    private readonly pi: ExtensionAPI,
    private readonly moments: Moments,
    private readonly base: BasePromptTracker,
    private readonly requests: Requests,
    private readonly comparer: Comparer,
  ) {}

  recordLastRequest(ctx: ExtensionContext): void {
    const { pi, base, requests } = this;
    const { last } = requests;
    const wire = wireOf(last?.reply.api);
    const branch = requests.readBranch(ctx);
    const saved = branch.findLast(isReply);
    if (!last || !wire || saved?.message.timestamp !== last.reply.timestamp) return;
    // A handler may have put secrets back into the reply.
    const isAsWritten = !isAnswer(last.reply) || sameJson(saved.message.content, last.reply.content);
    const prompt = base.read();
    record(pi, "system-pin.sent", {
      model: modelOf(last.reply),
      reply: saved.id,
      thinking: last.thinking,
      server: last.response?.server,
      forced: last.forced !== undefined,
      omitted: isAsWritten && last.omitted.length <= MAX_OMITTED ? last.omitted : undefined,
      repeatedTokens: countRepeatedTokens(wire, last, branch) || undefined,
      setup: this.sumSetup(ctx),
      base: { lines: saveLines(pi, branch, prompt.hashes), own: prompt.own, tools: base.toolSums },
      ...this.comparer.fingerprint(last, wire, branch),
    });
  }

  /** The sum covers the server's address, which extensions are loaded, and whether pi takes images out. */
  sumSetup(ctx: ExtensionContext): number {
    const extensions = this.moments.runner?.getExtensionPaths();
    return checksum([ctx.model?.baseUrl, extensions, openSettings(this.pi, ctx).getBlockImages()]);
  }
}

/** keep's notes repeat text of the head, and pi's patches repeat whole sections of it. */
function countRepeatedTokens(wire: Wire, { payload, wanted }: Answered, branch: readonly SessionEntry[]): number {
  const inNotes = guessTokens(payload) - guessTokens(wanted);
  const { text, items } = takeSnapshot(wire, payload);
  const patchTexts = listTexts(wire, items.filter((item) => wire.roleOf(item) === "system"));
  const folded = getCurrentSystemPrompt(listPatches(branch));
  const inPatches = patchTexts.length > 0 ? guessTokens([text, patchTexts]) - guessTokens(folded) : 0;
  return Math.max(0, Math.round(inNotes + inPatches));
}

/** Returns the record of the session's last request, or undefined if a provider has read another since. */
export function findLastSent(entries: readonly SessionEntry[]): SentData | undefined {
  const last = entries.findLast((entry) => hasFigures(entry) || isEntry(entry, "system-pin.sent"));
  return last && parseEntry(last, "system-pin.sent");
}
