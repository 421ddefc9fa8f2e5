// What the session keeps of each run's last request.

import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { checksum, sameJson } from "../json.ts";
import type { Hooks, PartApi } from "../pi/hooks.ts";
import type { Notices } from "../pi/notices.ts";
import type { BasePromptTracker } from "../pi/prompt.ts";
import { openSettings } from "../pi/settings.ts";
import { isEntry, parseEntry, record, saveLines, type SentData } from "../session/entries.ts";
import { hasFigures, isAnswer, isReply, modelOf } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import type { Comparer } from "./comparer.ts";
import type { Requests } from "./requests.ts";

/** An extension that leaves out more than this is pruning, and the next request will start elsewhere. */
const MAX_OMITTED = 200;

interface Needs {
  notices: Notices;
  hooks: Hooks;
  base: BasePromptTracker;
  requests: Requests;
  comparer: Comparer;
}

export function recordLastRequests(pi: PartApi, { notices, hooks, base, requests, comparer }: Needs): void {
  // The comparison shows which checksums of the request before still hold.
  pi.hook("beforeReplyHandlers", "record the last request", (reply, ctx) => void comparer.compare(ctx, reply));
  pi.on(
    "agent_settled",
    notices.guard("record the last request", (_event, ctx) => {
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
        setup: sumSetup(pi, hooks, ctx),
        base: { lines: saveLines(pi, branch, prompt.hashes), own: prompt.own, tools: base.toolSums },
        ...comparer.print(last, wire, branch),
      });
    }),
  );
}

/** Covers the server's address, which extensions are loaded, and whether pi takes images out. */
export function sumSetup(pi: PartApi, { runner }: Hooks, ctx: ExtensionContext): number {
  return checksum([ctx.model?.baseUrl, runner?.getExtensionPaths(), openSettings(pi, ctx).getBlockImages()]);
}

/** The record of the session's last request. Undefined if a provider has read another since. */
export function findLastSent(entries: readonly SessionEntry[]): SentData | undefined {
  const last = entries.findLast((entry) => hasFigures(entry) || isEntry(entry, "system-pin.sent"));
  return last && parseEntry(last, "system-pin.sent");
}
