// This file follows a request from top to bottom, and says what runs at each moment, in order. It uses these words:
//
// - The head is the tools and the system prompt, which open every request. A change to it costs the whole cache.
// - A patch is a system message by which pi changes the head in the middle of a session.
// - A note is text of the system prompt that keep has moved into a user message, so that the head can stay as it is.
// - A side request is one that this package sends itself, beside the conversation: for a summary, or as a prefill.
// - A job is a side request that requests/idle.ts runs in a pause, while the user is away or typing.
//
// `pi.on` names one of pi's events, whose handlers run in the order in which the extensions were loaded. `moments.on`
// names a moment before or after the handlers of all extensions. Each `step` names the part that it belongs to and what
// it does. It is skipped if that part is off, and if it throws, the user is told and the next step runs.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { createParts, type Parts, type Setup } from "./parts.ts";
import { type AroundCommand, wrapCommands } from "./pi/commands.ts";
import { overlookOurEntries } from "./pi/preparation.ts";
import { type Part, PARTS } from "./pi/settings.ts";
import { isOllamaChunk } from "./servers/ollama.ts";
import { askForProgress, readProgress } from "./wire/progress.ts";

/** A step of several parts runs if any of them is on. */
type Step = <Result>(
  ctx: ExtensionContext,
  parts: Part | readonly Part[],
  action: string,
  work: () => Result | Promise<Result>,
) => Promise<Result | undefined>;

/** These parts need to know the requests as they were sent. */
const SHARED = ["keep", "summary", "warm", "report"] as const;
const FOLLOW = "follow the request";

export function startPipeline(pi: ExtensionAPI, setup: Setup): void {
  const step: Step = async (ctx, parts, action, work) => {
    const isOn = [parts].flat().some((part) => setup.switches.isOn(part, ctx));
    return isOn ? await setup.notices.attempt(ctx, action, work) : undefined;
  };
  const parts = createParts(pi, setup);
  onSession(pi, step, parts);
  onPrompt(pi, step, parts);
  onRequest(pi, step, parts);
  onReply(pi, step, parts);
  onPause(pi, step, parts);
  onCommand(pi, step, parts);
  onSummary(pi, step, parts);
}

/** A session opens, the user changes its model, or it ends. */
function onSession(pi: ExtensionAPI, step: Step, parts: Parts): void {
  const { trim, summary, warm, typing, wish, keepAlive, keepLoaded, footer, wait } = parts;
  const { meter, serverWatch, idleWorker, statusLine } = parts;

  pi.on("session_start", async (event, ctx) => {
    wish.takeOver(event, ctx);
    if (event.reason !== "reload") {
      await step(ctx, "trim", "check the skill's path", () => trim.warnOfMovedSkill(ctx));
      warm.noteOpened();
    }
    await step(ctx, "report", "price the next prompt", () => footer.start(ctx));
  });

  pi.on("model_select", async (_event, ctx) => {
    idleWorker.forgetLastJob();
    idleWorker.abort();
    await step(ctx, "report", "price the next prompt", () => footer.update(ctx));
  });

  pi.on("thinking_level_select", async (_event, ctx) => {
    await step(ctx, "report", "price the next prompt", () => footer.update(ctx));
  });

  pi.on("session_shutdown", (event, ctx) => {
    wish.handOver(event, ctx);
    idleWorker.end();
    serverWatch.endRun();
    summary.whenIdle.stop();
    typing.stop();
    keepLoaded.stop();
    footer.end();
    keepAlive.hide(ctx);
    wait.end(ctx);
    meter.end(ctx);
    statusLine.clear(ctx);
  });
}

/** The user sends a prompt, and pi starts a run. A run has one turn for each request. */
function onPrompt(pi: ExtensionAPI, step: Step, parts: Parts): void {
  const { trim, pin, summary, typing, keepLoaded, report, footer, base, requests, idleWorker } = parts;

  pi.on("input", async (_event, ctx) => {
    await step(ctx, SHARED, FOLLOW, () => base.noteInput());
    await step(ctx, SHARED, "wait for the server", () => idleWorker.makeWayForInput(ctx));
  });

  pi.on("before_agent_start", async (event, ctx) => {
    await step(ctx, SHARED, FOLLOW, () => base.noteRunStart());
    requests.noteOptions(event.systemPromptOptions);
    await step(ctx, "trim", `write the skill "${trim.file.filePath}"`, () => trim.moveDocsToSkill(event, ctx));
    pin?.openUserRun();
  });

  pi.on("agent_start", async (_event, ctx) => {
    summary.whenIdle.stop();
    keepLoaded.stop();
    await step(ctx, "report", "price the next prompt", () => footer.update(ctx));
  });

  pi.on("turn_start", async (_event, ctx) => {
    await step(ctx, SHARED, FOLLOW, () => base.noteTurnStart());
    idleWorker.dropPlans();
    typing.reset();
    report.noteTurnStart();
    // The last turn's reply is saved by now. For a handler of `turn_end`, pi would build the context twice more.
    await step(ctx, "report", "warn of a miss", () => report.warnOfMiss(ctx));
  });
}

/** pi builds a request: first its messages, then its headers and its payload. */
function onRequest(pi: ExtensionAPI, step: Step, parts: Parts): void {
  const { pin, keep, keepAlive, wait, windowWarnings, moments, servers, serverWatch, requests, side, idleWorker } =
    parts;

  if (pin) {
    pi.on("message_end", async ({ message }, ctx) => {
      await step(ctx, "pin", "record an update to the system prompt", () => pin.pinPatch(message));
    });
    pi.on("context_with_system", async ({ messages }, ctx) => {
      const holdBack = () => pin.holdBack(messages, ctx.sessionManager.getBranch());
      const held = await step(ctx, "pin", "hold back an update to the system prompt", holdBack);
      return held && { messages: held };
    });
  }

  moments.on("afterContextHandlers", async ({ saved, messages }, ctx) => {
    await step(ctx, SHARED, FOLLOW, () => requests.noteMessages(saved, messages));
    return await step(ctx, "keep", "merge pi's updates to the system prompt", () => keep.foldRefreshed(messages, ctx));
  });

  moments.on("beforeHeaderHandlers", async (headers, ctx) => {
    await step(ctx, SHARED, FOLLOW, () => requests.noteHeaders(headers));
    servers.noteHeaders(headers, ctx);
  });

  // This is the only place where a payload of pi's is edited. A side request does not pass here, and is edited in
  // requests/side.ts. `wanted` is what pi and the other extensions have built.
  moments.on("afterPayloadHandlers", async (wanted, ctx) => {
    await step(ctx, SHARED, "ask the server", () => serverWatch.askBeforeRequest(wanted, ctx));
    await step(ctx, "report", "check the server's window", () => windowWarnings.warnOfSmallServer(ctx));

    const arrange = () => keep.arrange(wanted, ctx);
    const arranged = await step(ctx, "keep", "keep the system prompt unchanged", arrange) ?? wanted;
    const ask = () => ctx.hasUI && side.reportsProgress(ctx) ? askForProgress(arranged) : arranged;
    const payload = await step(ctx, "report", "ask for progress", ask) ?? arranged;

    await step(ctx, "warm", "show the renewals", () => keepAlive.showRenewal(payload, ctx));
    await step(ctx, SHARED, "wait for the server", () => idleWorker.makeWay(ctx, ctx.signal, payload));
    await step(ctx, SHARED, "tell other pis of the run", () => serverWatch.announceRun(ctx));
    await step(ctx, SHARED, FOLLOW, () => requests.noteSending(wanted, payload, ctx));
    await step(ctx, "report", "show the wait", () => wait.start(ctx));
    return payload;
  });
}

/** The provider answers. analysis/causes.ts finds the cause of a miss in what is saved here. */
function onReply(pi: ExtensionAPI, step: Step, parts: Parts): void {
  const { keep, report, wait, moments, meter, serverWatch, requests, comparer, truncation, idleWorker } = parts;

  pi.on("after_provider_response", async ({ status, headers }, ctx) => {
    requests.noteResponse(status, headers);
    await step(ctx, SHARED, FOLLOW, () => serverWatch.noteResponse(status, headers, ctx));
  });

  pi.on("provider_stream_event", async ({ data }, ctx) => {
    if (isOllamaChunk(data)) serverWatch.suspectOllama(ctx);
    const progress = readProgress(data);
    if (progress) await step(ctx, "report", "show the wait", () => meter.update(progress, ctx));
  });

  pi.on("message_update", (_event, ctx) => {
    report.noteOutput();
    wait.end(ctx);
    meter.end(ctx);
  });

  moments.on("beforeReplyHandlers", async (reply, ctx) => {
    wait.end(ctx);
    meter.end(ctx);
    await step(ctx, SHARED, "compare the request with the one before", () => comparer.compare(ctx, reply));
    await step(ctx, SHARED, "check the server's count", () => truncation.check(reply, ctx));
    await step(ctx, "keep", "save where the system prompt's text went", () => keep.saveLayout(reply, ctx));
    await step(ctx, SHARED, "check what work in a pause has cost", () => idleWorker.checkNextRequest(reply, ctx));
    await step(ctx, SHARED, "ask the server", () => serverWatch.explainMiss(reply, ctx));
    await step(ctx, "report", "compare the request with the one before", () => report.recordRequest(reply, ctx));
  });

  moments.on("afterReplyHandlers", async (reply, ctx) => {
    await step(ctx, SHARED, FOLLOW, () => requests.noteReply(reply));
  });

  pi.on("agent_end", async (_event, ctx) => {
    await step(ctx, "report", "warn of a miss", () => report.warnOfMiss(ctx));
  });
}

/**
 * The run is over, and the user is away or typing. A job that is scheduled here starts only when requests/permission.ts
 * allows it. The jobs of one pause run one after the other, in the order of their scheduling.
 *
 * What the user may switch on besides is no job, and has rules of its own: `compactWhenIdle` in summary/when_idle.ts,
 * the renewals of a hosted cache in warm/keepalive.ts, and those of Ollama's model in warm/keep_loaded.ts.
 */
function onPause(pi: ExtensionAPI, step: Step, parts: Parts): void {
  const { pin, summary, warm, typing, keepAlive, keepLoaded, windowWarnings, moments, serverWatch, recorder } = parts;

  pi.on("agent_settled", async (_event, ctx) => {
    pin?.endUserRun();
    serverWatch.endRun();
    await step(ctx, ["warm", "report"], "record the last request", () => recorder.recordLastRequest(ctx));
    await step(ctx, SHARED, "ask the server", () => serverWatch.askAfterRun(ctx));
    await step(ctx, "report", "check the server's window", () => windowWarnings.warnOfSmallServer(ctx));
    await step(ctx, "warm", "remember the system prompt", () => warm.rememberOpening(ctx));
    await step(ctx, "warm", "plan a prefill", () => warm.schedulePrefill(ctx));
    await step(ctx, "summary", "plan a summary", () => summary.scheduleAhead(ctx));
    await step(ctx, "summary", "watch the cache's lifetime", () => summary.whenIdle.start(ctx));
    await step(ctx, "warm", "keep the cache alive", () => keepAlive.warnOfObstacle(ctx));
    await step(ctx, "warm", "keep the model loaded", () => keepLoaded.start(ctx));
  });

  const onTyping = async (ctx: ExtensionContext): Promise<void> => {
    await step(ctx, "warm", "plan a prefill", () => warm.schedulePrefillForTyping(ctx));
    await step(ctx, "warm", "keep the model loaded", () => keepLoaded.renew(ctx));
  };
  pi.on("session_start", async (_event, ctx) => {
    await step(ctx, "warm", "watch the editor", () => typing.start(ctx, () => onTyping(ctx)));
  });

  // pi's timer asks whether to renew a hosted cache. We answer first, so that another extension's word stands.
  moments.on("beforeRenewalHandlers", (event, ctx) => {
    return step(ctx, "warm", "keep the cache alive", () => keepAlive.decide(event, ctx));
  });
}

/** The user runs another extension's command, which may call the model. */
function onCommand(pi: ExtensionAPI, step: Step, parts: Parts): void {
  const { moments, requests, idleWorker } = parts;

  const aroundCommand: AroundCommand = async (run, ctx) => {
    await step(ctx, SHARED, "wait for the server", () => idleWorker.makeWayForCommand(ctx));
    try {
      await run();
    } finally {
      requests.noteCommand();
      idleWorker.resumeAfterCommand();
    }
  };
  pi.on("session_start", async (_event, ctx) => {
    const { runner } = moments;
    if (runner) await step(ctx, SHARED, "watch commands", () => wrapCommands(runner, aroundCommand));
  });
}

/**
 * pi compacts, or the user moves in the tree. A summary that pi waits for is no job, so requests/permission.ts
 * has no say in it. summary/planner.ts decides whether to ask for it.
 */
function onSummary(pi: ExtensionAPI, step: Step, parts: Parts): void {
  const { summary, warm, keepAlive, windowWarnings, moments, idleWorker } = parts;

  moments.on("beforeSummaryHandlers", async (event, ctx) => {
    await step(ctx, PARTS, "prepare the summary", () => overlookOurEntries(event));
    await step(ctx, "summary", "carry the file lists over", () => summary.prepare(event));
    // Other extensions may call the model from their handlers.
    await step(ctx, SHARED, "wait for the server", () => idleWorker.makeWay(ctx, event.signal));
  });

  moments.on("afterSummaryHandlers", ({ event, result }, ctx) => {
    return step(ctx, "summary", "summarize from the cache", () => summary.supply(event, result, ctx));
  });

  pi.on("session_compact", async (_event, ctx) => {
    idleWorker.forgetLastJob();
    keepAlive.hide(ctx);
    await step(ctx, "summary", "record the summary", () => summary.concludeCompaction(ctx));
    await step(ctx, "warm", "plan a prefill", () => warm.schedulePrefill(ctx));
    await step(ctx, "report", "check the room in the window", () => windowWarnings.warnOfLittleRoom(ctx));
  });

  pi.on("session_tree", async ({ summaryEntry }, ctx) => {
    idleWorker.forgetLastJob();
    keepAlive.hide(ctx);
    await step(ctx, "summary", "record the summary", () => summary.concludeMoveInTree(ctx));
    if (summaryEntry) await step(ctx, "warm", "plan a prefill", () => warm.schedulePrefill(ctx));
  });
}
