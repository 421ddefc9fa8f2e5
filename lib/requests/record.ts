// What the session keeps of requests: cuts that their counts show, and the last of each run.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { findCut, isMostlyCached, listCuts, measureGrowth } from "../cache/cuts.ts";
import { LLAMA_CPP } from "../cache/lifetime.ts";
import { checksum, sameJson } from "../json.ts";
import type { Hooks, PartApi } from "../pi/hooks.ts";
import type { Notices } from "../pi/notices.ts";
import type { Base } from "../pi/prompt.ts";
import { openSettings } from "../pi/settings.ts";
import { HAZARD_ENTRY, isEntry, record, saveLines, SENT_ENTRY, type SentData, unseal } from "../session/entries.ts";
import { guessTokens, hasFigures, isAnswer, isReply, modelOf } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { wireOf } from "../wire/apis.ts";
import { listTexts } from "../wire/read.ts";
import type { Comparer } from "./comparer.ts";
import type { Requests, Sent } from "./requests.ts";

/** An extension that leaves out more than this is pruning, and the next request will start elsewhere. */
const MAX_OMITTED = 200;

interface Needs {
  notices: Notices;
  hooks: Hooks;
  base: Base;
  requests: Requests;
  comparer: Comparer;
}

export function recordCuts(pi: PartApi, requests: Requests, comparer: Comparer): void {
  pi.hook("beforeReplyHandlers", "check the server's count", (reply, ctx) => {
    comparer.compare(ctx, reply);
    const wire = wireOf(reply.api);
    const { current } = requests;
    if (wire && current && isAnswer(reply) && current.response?.server !== LLAMA_CPP) {
      recordCut(current, wire, reply, ctx);
    }
  });

  function recordCut(current: Sent, wire: Wire, reply: AssistantMessage, ctx: ExtensionContext): void {
    const branch = requests.readBranch(ctx);
    const growth = measureGrowth(branch, reply);
    const { tools, text } = comparer.read(current, wire).sent;
    const head = guessTokens([tools, text]);
    if (growth && isMostlyCached(growth.before, head, reply.usage)) return;
    const guess = (request: Sent): number => {
      const { tools, text, items } = comparer.read(request, wire).sent;
      return guessTokens([tools, text, listTexts(wire, items)]);
    };
    const total = guess(current);
    const isKnown = requests.listSinceLast(branch) && isAnswer(requests.last!.reply);
    // After a restart, what the session has gained counts only if nothing else has changed.
    const saved = comparer.compare(ctx, reply).kind === "extends" ? growth?.added : undefined;
    const added = isKnown ? total - guess(requests.last!) : saved;
    const since = growth && added !== undefined ? { ...growth, added } : { before: 0, added: 0, reasoning: 0 };
    const kind = findCut({ ...since, head, total }, reply.usage);
    const model = modelOf(reply);
    if (kind && !listCuts(branch, model).includes(kind)) record(pi, HAZARD_ENTRY, { kind, model });
  }
}

export function recordLastRequests(pi: PartApi, { notices, hooks, base, requests, comparer }: Needs): void {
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
      record(pi, SENT_ENTRY, {
        model: modelOf(last.reply),
        reply: saved.id,
        thinking: last.thinking,
        server: last.response?.server,
        forced: last.forced !== undefined,
        omitted: isAsWritten && last.omitted.length <= MAX_OMITTED ? last.omitted : undefined,
        setup: sumSetup(pi, hooks, ctx),
        base: { lines: saveLines(pi, branch, [...prompt.hashes]), own: prompt.own, tools: base.toolSums },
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
  const last = entries.findLast((entry) => hasFigures(entry) || isEntry(entry, SENT_ENTRY));
  return last && unseal(last, SENT_ENTRY);
}
