// Some servers drop old messages that do not fit, and say nothing. Ollama gives its window, so there a request is sized
// beforehand. On a server that cannot be asked, only the token count of a reply shows it.

import { Buffer } from "node:buffer";
import type { AssistantMessage, Usage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { hasPrices } from "../cache/cost.ts";
import {
  findTruncation,
  type Growth,
  guessUntruncated,
  isMostlyCached,
  listTruncations,
  measureGrowth,
} from "../cache/truncation.ts";
import { boundTokens, mayExceed, type Measured, USUAL_DENSITY } from "../cache/window.ts";
import type { Servers } from "../servers/index.ts";
import type { Server } from "../servers/server.ts";
import { record } from "../session/entries.ts";
import { countPromptTokens, guessTokens, isAnswer, isBilled, modelOf } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { listTexts, type Snapshot } from "../wire/read.ts";
import type { Comparer, Comparison } from "./comparer.ts";
import type { Requests, Sent } from "./requests.ts";

const MESSAGE_TOKENS = 10;
const NO_GROWTH = { before: 0, added: 0, reasoning: 0 };

export class TruncationWatch {
  readonly #measured = new WeakMap<Server, Measured>();

  constructor(
    private readonly pi: ExtensionAPI,
    private readonly servers: Servers,
    private readonly requests: Requests,
    private readonly comparer: Comparer,
  ) {}

  /** On Ollama, a generous guess at the tokens of a payload. Other servers refuse what does not fit. */
  boundTokens(payload: unknown, ctx: ExtensionContext): number | undefined {
    const server = this.servers.find(ctx);
    if (server?.kind !== "ollama" || !server.window) return undefined;
    return boundTokens(countBytes(payload), this.#measured.get(server));
  }

  /** Whether the payload comes near the window that Ollama last gave. */
  isNearWindow(payload: unknown, ctx: ExtensionContext): boolean {
    const tokens = this.boundTokens(payload, ctx);
    return tokens !== undefined && mayExceed(tokens, this.servers.find(ctx)!.window!, ctx.model!.contextWindow);
  }

  /** A request for which Ollama loads the model has no cache to lose, so it need not take a chance on the window. */
  mayBeTruncated(payload: unknown, ctx: ExtensionContext): boolean {
    const isInDoubt = !ctx.isIdle() && this.servers.find(ctx)?.isWindowInDoubt === true;
    return isInDoubt || this.isNearWindow(payload, ctx);
  }

  check(reply: AssistantMessage, ctx: ExtensionContext): void {
    const { current } = this.requests;
    if (!current || !isAnswer(reply)) return;
    const server = this.servers.find(ctx, current.model);
    if (server?.kind === "ollama") this.#measure(server, current, reply.usage);
    const canBeAsked = server?.kind === "llama.cpp" || server?.window !== undefined;
    // A hosted model refuses what does not fit, and its count falls for other reasons, as when it drops reasoning.
    const isHosted = hasPrices(current.model) || isBilled(reply.usage);
    if (!canBeAsked && !isHosted) this.#infer(current, reply, ctx);
  }

  #measure(server: Server, { payload }: Sent, usage: Usage): void {
    const bytes = countBytes(payload);
    const earlier = this.#measured.get(server)?.density ?? USUAL_DENSITY;
    this.#measured.set(server, { bytes, density: Math.max(earlier, countPromptTokens(usage) / bytes) });
  }

  #infer(current: Sent, reply: AssistantMessage, ctx: ExtensionContext): void {
    const { pi, requests, comparer } = this;
    const wire = wireOf(reply.api);
    if (!wire) return;
    const branch = requests.readBranch(ctx);
    const growth = measureGrowth(branch, reply);
    const { tools, text } = comparer.read(current, wire).sent;
    const head = guessTokens([tools, text]);
    if (growth && isMostlyCached(growth.before, head, reply.usage)) return;

    const guess = (request: Sent): Sizes => guessSizes(comparer.read(request, wire).sent);
    const sizes = guess(current);
    const isLastKnown = requests.listSinceLast(branch) && isAnswer(requests.last!.reply);
    // The two payloads show the growth better than the session's entries do.
    const added = isLastKnown ? subtract(sizes, guess(requests.last!)) : growth?.added;
    const isGrowthKnown = growth !== undefined && added !== undefined;
    const since = isGrowthKnown ? { ...growth, added } : NO_GROWTH;
    const found = findTruncation({ ...since, head, total: sizes.text }, reply.usage);
    const comparison = comparer.compare(ctx, reply);
    const hasEndedEarly = growth !== undefined && endsEarly(comparison, growth, reply.usage);
    if (!found && !hasEndedEarly) return;

    const kind = found === "cut" && comparison.kind === "extends" ? "cut" : "possible-cut";
    const model = modelOf(reply);
    const tokens = guessUntruncated({ ...since, total: sizes.text }, reply.usage);
    if (!listTruncations(branch, model).includes(kind)) record(pi, "system-pin.hazard", { kind, model, tokens });
  }
}

function countBytes(payload: unknown): number {
  return Buffer.byteLength(JSON.stringify(payload));
}

/** A small truncation shows only in that the cache ends long before the place at which the request has changed. */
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
  /** This includes calls, images and what a template puts around each message. */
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
