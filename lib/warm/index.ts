import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Host } from "../host/host.ts";
import { digestNeighbours } from "../host/neighbours.ts";
import { bookUsage, sendSideRequest } from "../host/side.ts";
import { record, SENT_ENTRY, toRead, WARM_ENTRY } from "../session/entries.ts";
import { countPromptTokens, isReply, type Message, modelKey } from "../session/messages.ts";
import { formatTokens } from "../text.ts";
import { wireOf } from "../wire/apis.ts";
import { limitOutput } from "../wire/extend.ts";
import { LLAMA_CPP, type Preparation, prepareReadAhead, type Rebuild } from "./prepare.ts";
import { digestPayload, findLastSent } from "./proof.ts";

const STATUS_KEY = "system-pin.warm";
/** pi announces a compaction before it is idle again, and a queued prompt may follow at once. */
const IDLE_POLL_MS = 25;
const MAX_IDLE_POLLS = 200;

/** A template renders the conversation as the next request will have it only if a prompt follows. */
const PLACEHOLDER: Message = { role: "user", content: [{ type: "text", text: "." }], timestamp: 0 };

/** Has a self-hosted server read ahead while the user is away. Returns a function that gives the part's status. */
export function registerWarm(pi: ExtensionAPI, host: Host, rebuild: Rebuild): (ctx: ExtensionContext) => string {
  const { requests } = host;
  /** Ends all that has been started. */
  let stop = new AbortController();
  let queue = Promise.resolve();
  /** The request that the server is working on. */
  let reading: Promise<void> | undefined;
  let refusal: string | undefined;

  pi.on("session_start", ({ reason }, ctx) => {
    if (reason === "reload") return;
    // An RPC client shows no sign of typing, so opening the session stands for it.
    if (ctx.mode === "rpc") return schedule(ctx, { resumed: true });
    let timer: ReturnType<typeof setTimeout> | undefined;
    const stopListening = ctx.ui.onTerminalInput(() => {
      // The editor takes the key after this handler.
      clearTimeout(timer);
      timer = setTimeout(() => {
        if (stop.signal.aborted || !isWritingPrompt(ctx)) return;
        stopListening();
        schedule(ctx, { resumed: true });
      });
      return undefined;
    });
  });

  pi.on(
    "agent_settled",
    host.notices.guard("record the last request", async (_event, ctx) => {
      await recordSent(ctx);
      schedule(ctx);
    }),
  );
  pi.on("session_compact", (_event, ctx) => schedule(ctx));
  pi.on("session_tree", ({ summaryEntry }, ctx) => summaryEntry && schedule(ctx));

  pi.on("context", (_event, ctx) => waitForReading(ctx.signal, ctx));
  pi.on("session_before_compact", ({ signal }, ctx) => waitForReading(signal, ctx));
  pi.on("session_before_tree", ({ preparation, signal }, ctx) => {
    return preparation.userWantsSummary ? waitForReading(signal, ctx) : undefined;
  });

  pi.on("model_select", (_event, ctx) => {
    end(ctx);
    stop = new AbortController();
  });
  pi.on("session_shutdown", (_event, ctx) => end(ctx));

  function end(ctx: ExtensionContext): void {
    if (reading) ctx.ui.setStatus(STATUS_KEY, undefined);
    stop.abort();
  }

  async function recordSent(ctx: ExtensionContext): Promise<void> {
    const { last } = requests;
    if (!last || last.server !== LLAMA_CPP && host.settings(ctx).switches.warm !== true) return;
    const reply = ctx.sessionManager.getBranch().filter(isReply).findLast(({ message }) => {
      return message.timestamp === last.reply.timestamp && message.stopReason !== "error";
    });
    const digest = digestPayload(last.model, last.payload);
    if (!reply || digest === undefined) return;
    const neighbours = digestNeighbours((await host.neighbourhood(ctx)).neighbours);
    const { server, thinking } = last;
    record(pi, SENT_ENTRY, { model: modelKey(last.model), reply: reply.id, thinking, server, digest, neighbours });
  }

  function schedule(ctx: ExtensionContext, { resumed } = { resumed: false }): void {
    if (ctx.mode !== "tui" && ctx.mode !== "rpc") return;
    if (!findLastSent(ctx.sessionManager.getEntries())) return;
    const { signal } = stop;
    // A failure costs only the wait that there would have been anyway, so it is quiet.
    queue = queue.then(() => readAhead(ctx, resumed, signal)).catch(() => {});
  }

  async function readAhead(ctx: ExtensionContext, resumed: boolean, signal: AbortSignal): Promise<void> {
    for (let polls = 0; polls === 0 || !ctx.isIdle(); polls++) {
      if (polls === MAX_IDLE_POLLS) return;
      await sleep(IDLE_POLL_MS, undefined, { signal });
    }
    const leafId = ctx.sessionManager.getLeafId();
    const preparation = await prepareReadAhead(pi, ctx, host, rebuild, resumed && !requests.last);
    if (preparation.kind !== "needless") refusal = preparation.kind === "unsafe" ? preparation.why : undefined;
    const stillIdle = !signal.aborted && ctx.isIdle() && ctx.sessionManager.getLeafId() === leafId;
    if (preparation.kind !== "ready" || !stillIdle) return;

    ctx.ui.setStatus(STATUS_KEY, `reading ahead: ~${formatTokens(preparation.wait.tokens)} tokens`);
    reading = send(preparation, ctx, signal);
    try {
      await reading;
    } finally {
      reading = undefined;
      if (!signal.aborted) ctx.ui.setStatus(STATUS_KEY, undefined);
    }
  }

  async function send(
    { model, wait, request }: Extract<Preparation, { kind: "ready" }>,
    ctx: ExtensionContext,
    signal: AbortSignal,
  ): Promise<void> {
    request.commit();
    const startedAt = Date.now();
    const { usage } = await sendSideRequest(pi, ctx, {
      model,
      thinking: pi.getThinkingLevel(),
      headers: requests.last?.model.provider === model.provider ? requests.last.headers : undefined,
      messages: [...request.messages, PLACEHOLDER],
      signal,
      onPayload: (payload) => limitOutput(wireOf(model.api)!, payload, 1),
    }).result();
    if (signal.aborted || countPromptTokens(usage) === 0) return;
    record(pi, WARM_ENTRY, { occasion: wait.occasion, read: toRead(usage), ms: Date.now() - startedAt });
    bookUsage(pi, "warm", model, usage);
  }

  /** A request that raced the read-ahead, or followed its abort, would land in another slot and read it all again. */
  async function waitForReading(signal: AbortSignal | undefined, ctx: ExtensionContext): Promise<void> {
    if (!reading || signal?.aborted) return;
    ctx.ui.setStatus(STATUS_KEY, "waiting for the read-ahead to finish (Esc cancels)");
    await Promise.race([reading.catch(() => {}), ...signal ? [once(signal, "abort")] : []]);
    if (reading !== undefined && signal?.aborted) ctx.ui.setStatus(STATUS_KEY, "reading ahead");
  }

  return (ctx) => {
    if (refusal) return `stands down: ${refusal}`;
    const isLlama = findLastSent(ctx.sessionManager.getEntries())?.server === LLAMA_CPP;
    return isLlama || host.settings(ctx).switches.warm ? "on" : "waits for a llama.cpp server";
  };
}

/** Not a command, and not a shell line. */
function isWritingPrompt(ctx: ExtensionContext): boolean {
  return /^[^/!]/.test(ctx.ui.getEditorText());
}
