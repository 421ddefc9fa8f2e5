// How much of a new head the provider still has, because the old one began in the same way.

import { getCurrentTools } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { sum } from "../numbers.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import { findLastSent } from "../requests/record.ts";
import type { Requests } from "../requests/requests.ts";
import type { Servers } from "../servers/index.ts";
import { findData, readLines } from "../session/entries.ts";
import { guessTokens, listPatches } from "../session/messages.ts";
import { MIN_HASH, outline } from "../session/outline.ts";
import { wireOf } from "../wire/apis.ts";
import { judgeBreakpoints } from "../wire/breakpoint_support.ts";
import { listSystemTexts } from "../wire/read.ts";

interface Needs {
  servers: Servers;
  requests: Requests;
  cacheForecast: CacheForecast;
  /** pi's own system prompt, as trim will leave it. */
  previewPrompt(ctx: ExtensionContext): string;
}

export function countSharedHead(ctx: ExtensionContext, needs: Needs): number {
  const { model } = ctx;
  const wire = wireOf(model?.api);
  // On llama.cpp that depends on the model's architecture, which the server does not tell.
  if (!model || !wire || needs.servers.find(ctx)?.kind === "llama.cpp") return 0;
  const branch = needs.requests.readBranch(ctx);
  const toolTokens = guessTokens(JSON.stringify(getCurrentTools(listPatches(branch))));
  const usesOAuth = ctx.modelRegistry.isUsingOAuth(model);
  if (judgeBreakpoints({ wire, model, usesOAuth }) !== "needless") {
    // pi gives Claude a breakpoint after the tools. It gives GPT none at all.
    return findData(branch, "system-pin.watch")?.marked ? toolTokens : 0;
  }

  const layout = findData(branch, "system-pin.layout");
  const saved = layout && readLines(ctx.sessionManager.getEntries(), layout.head);
  const oldHead = saved?.map(Math.abs).filter((hash) => hash >= MIN_HASH) ?? [];
  const texts = listNextTexts(ctx, needs);
  const blocks = outline(texts, texts[0]?.split("\n", 1)[0]);
  const firstNew = blocks.findIndex(({ hash }, index) => hash !== oldHead[index]);
  return toolTokens + sum(blocks.slice(0, firstNew < 0 ? undefined : firstNew), ({ text }) => guessTokens(text));
}

/** What extensions will add is known only from the last request, and only while pi's own prompt is as it was then. */
function listNextTexts(ctx: ExtensionContext, { requests: { last }, cacheForecast, previewPrompt }: Needs): string[] {
  const wire = wireOf(last?.model.api);
  const sent = findLastSent(ctx.sessionManager.getEntries());
  const isAsSent = last && wire && sent && !cacheForecast.isEdited(sent, ctx);
  return isAsSent ? listSystemTexts(wire, last.wanted) : [previewPrompt(ctx)];
}
