// This file asks the server about its cache around each of pi's requests, and stores the answer with the request.

import { setTimeout as sleep } from "node:timers/promises";
import { type AssistantMessage, isContextOverflow } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { countMissed } from "../cache/miss.ts";
import type { Servers } from "../servers/index.ts";
import type { Presence } from "../servers/presence.ts";
import { DEADLINE_MS, type Server } from "../servers/server.ts";
import { wasPrefilled } from "../session/entries.ts";
import { countPromptTokens, isAnswer, isAnswered, isPrompt, listSince } from "../session/messages.ts";
import type { Comparer } from "./comparer.ts";
import type { Requests, Sent } from "./requests.ts";

/** Another pi notices our run within 100 ms, and the server then frees its slot within a second. */
const MAX_WAIT_FOR_OTHER_MS = 2_000;
const OTHER_POLL_MS = 20;

interface Needs {
  servers: Servers;
  presence: Presence;
  requests: Requests;
  comparer: Comparer;
}

export class ServerWatch {
  constructor(private readonly needs: Needs) {}

  async askBeforeRequest(payload: unknown, ctx: ExtensionContext): Promise<void> {
    const { servers, requests } = this.needs;
    if (!requests.isReplay(payload, ctx) && !ctx.signal?.aborted) await servers.find(ctx)?.askBeforeRequest();
  }

  /** Tells other pis on the server of this run, and lets their work in a pause get out of its way. */
  async announceRun(ctx: ExtensionContext): Promise<void> {
    const { servers, presence } = this.needs;
    const server = servers.find(ctx);
    if (!server?.kind || ctx.isIdle()) return presence.withdraw("run");
    const isFirstRequest = !presence.isAnnounced("run");
    if (!presence.announce("run", server.model) || !isFirstRequest) return;
    const deadline = performance.now() + MAX_WAIT_FOR_OTHER_MS;
    const isWaiting = (): boolean => performance.now() < deadline && !ctx.signal?.aborted;
    while (isWaiting() && presence.seesOther(["work"], server.model)) await sleep(OTHER_POLL_MS);
  }

  endRun(): void {
    this.needs.presence.withdraw("run");
  }

  noteResponse(status: number, headers: Record<string, string>, ctx: ExtensionContext): void {
    if (status < 400) this.#findCurrent(ctx)?.noteResponse(headers.server);
  }

  suspectOllama(ctx: ExtensionContext): void {
    this.#findCurrent(ctx)?.suspect();
  }

  /** Ollama gives the window and the expiry of a model only once a request has loaded it. */
  async askAfterRun(ctx: ExtensionContext): Promise<void> {
    const server = this.needs.servers.find(ctx);
    if (ctx.hasUI && server && server.kind !== "llama.cpp") await server.askAfterRequest();
  }

  /** Notes on the current request what the server has to say of its miss, if it had one. */
  async explainMiss(reply: AssistantMessage, ctx: ExtensionContext): Promise<void> {
    const sent = this.needs.requests.current;
    const server = this.#findCurrent(ctx);
    if (!sent?.response && isRefusal(reply)) server?.noteResponse(undefined);
    if (!sent || !server?.kind || !this.needs.requests.wasRead(reply)) return;
    sent.serverSaid = server.loss;
    if (!server.loss && await this.#isRewritten(sent, reply, server, ctx)) sent.serverSaid = "rewrite";
    if (isAnswer(reply)) server.noteRead();
  }

  /** The template is asked only after a miss, so that no prompt waits for it. */
  async #isRewritten(sent: Sent, reply: AssistantMessage, server: Server, ctx: ExtensionContext): Promise<boolean> {
    const branch = this.needs.requests.readBranch(ctx);
    const before = branch.findLast(isAnswered)?.message;
    if (!before || !isAnswer(reply) || !listSince(branch, isAnswered).some(isPrompt) || wasPrefilled(branch)) {
      return false;
    }
    if (countMissed(countPromptTokens(before.usage), reply.usage.cacheRead) === 0) return false;
    if (this.needs.comparer.compare(ctx, reply).kind !== "extends") return false;
    return await server.rewritesLastRun(sent.payload, DEADLINE_MS);
  }

  #findCurrent(ctx: ExtensionContext): Server | undefined {
    const { servers, requests } = this.needs;
    return requests.current && servers.find(ctx, requests.current.model);
  }
}

/**
 * pi does not show the headers of an error. So one that may be about a field of llama.cpp's is taken to come from
 * another server, until a reply says otherwise.
 */
function isRefusal(reply: AssistantMessage): boolean {
  return reply.stopReason === "error" && !isContextOverflow(reply) && /\b4(00|22)\b/.test(reply.errorMessage ?? "");
}
