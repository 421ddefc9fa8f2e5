// Watches the token count of each reply for a server that cuts old messages, and records it.

import type { AssistantMessage, Usage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import {
  findTruncation,
  type Growth,
  guessUncut,
  isMostlyCached,
  listTruncations,
  measureGrowth,
} from "../cache/truncation.ts";
import { LLAMA_CPP } from "../cache/lifetime.ts";
import { record } from "../session/entries.ts";
import { guessTokens, isAnswer, modelOf } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { listTexts, type Snapshot } from "../wire/read.ts";
import type { Comparer, Comparison } from "./comparer.ts";
import type { Requests, Sent } from "./requests.ts";

const MESSAGE_TOKENS = 10;

export class TruncationWatch {
  constructor(
    private readonly pi: ExtensionAPI,
    private readonly requests: Requests,
    private readonly comparer: Comparer,
  ) {}

  check(reply: AssistantMessage, ctx: ExtensionContext): void {
    const { pi, requests, comparer } = this;
    const wire = wireOf(reply.api);
    const { current } = requests;
    if (!wire || !current || !isAnswer(reply) || current.response?.server === LLAMA_CPP) return;
    const branch = requests.readBranch(ctx);
    const growth = measureGrowth(branch, reply);
    const { tools, text } = comparer.read(current, wire).sent;
    const head = guessTokens([tools, text]);
    if (growth && isMostlyCached(growth.before, head, reply.usage)) return;
    const guess = (request: Sent): Sizes => guessSizes(comparer.read(request, wire).sent);
    const sizes = guess(current);
    const isKnown = requests.listSinceLast(branch) && isAnswer(requests.last!.reply);
    const added = isKnown ? subtract(sizes, guess(requests.last!)) : growth?.added;
    const since = growth && added !== undefined ? { ...growth, added } : { before: 0, added: 0, reasoning: 0 };
    const found = findTruncation({ ...since, head, total: sizes.text }, reply.usage);
    const comparison = comparer.compare(ctx, reply);
    // After a restart, what the session has gained is sure to be in the request only if nothing else has changed.
    const isSure = found === "cut" && (isKnown || comparison.kind === "extends");
    if (!found && !(growth && endsEarly(comparison, growth, reply.usage))) return;
    const [kind, model] = [isSure ? "cut" : "possible-cut", modelOf(reply)] as const;
    const tokens = guessUncut({ ...since, total: sizes.text }, reply.usage);
    if (!listTruncations(branch, model).includes(kind)) record(pi, "system-pin.hazard", { kind, model, tokens });
  }
}

/** A small cut shows only in that the cache ends long before the place at which the request has changed. */
function endsEarly(
  comparison: Comparison,
  { before, reasoning }: Pick<Growth, "before" | "reasoning">,
  usage: Usage,
): boolean {
  if (comparison.kind === "not-compared" || usage.cacheRead === 0) return false;
  const changed = comparison.kind === "break" ? comparison.tokens : 0;
  return before - usage.cacheRead > 2 * (changed + reasoning);
}

interface Sizes {
  text: number;
  /** With calls, images and what a template puts around each message. */
  all: number;
}

function guessSizes({ wire, tools, text, items }: Snapshot): Sizes {
  const head = guessTokens([tools, text]);
  const all = head + guessTokens(items) + MESSAGE_TOKENS * items.length;
  return { text: head + guessTokens(listTexts(wire, items)), all };
}

/** The least by which a request has grown. A handler may have dropped calls while the text grew. */
function subtract(later: Sizes, earlier: Sizes): number {
  return Math.min(later.text - earlier.text, later.all - earlier.all);
}
