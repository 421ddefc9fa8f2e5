import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { PartApi } from "../pi/hooks.ts";
import { idle, quiet, type StatusReader, working } from "../pi/status.ts";
import type { IdleJob } from "../requests/idle.ts";
import { MAX_FAILURES } from "../requests/side.ts";
import { listData, record, toRead } from "../session/entries.ts";
import { formatTokens } from "../text.ts";
import { isPromptText, wasMissed } from "./occasion.ts";
import { type Needs, preparePrefill } from "./prepare.ts";

const FAILING = "the server has twice failed a read-ahead";

/** Has a self-hosted server read ahead while the user is away. */
export function registerWarm(pi: PartApi, needs: Needs): StatusReader {
  const { notices, requests, side, idleWorker } = needs;
  let refusal: string | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;

  // Behind a proxy any request may load a model, so it is not enough that a session has been opened.
  pi.on("session_start", ({ reason }, ctx) => {
    if (reason === "reload") return;
    const stopListening = ctx.ui.onTerminalInput(() => {
      // The editor takes the key after this handler.
      clearTimeout(timer);
      timer = setTimeout(() => {
        if (!isPromptText(ctx.ui.getEditorText())) return;
        stopListening();
        idleWorker.schedule(ctx, () => plan(ctx, !requests.last));
      });
      return undefined;
    });
  });
  pi.on("session_shutdown", () => clearTimeout(timer));

  const schedule = (_event: unknown, ctx: ExtensionContext): void => idleWorker.schedule(ctx, () => plan(ctx, false));
  pi.on("agent_settled", schedule);
  pi.on("session_compact", schedule);
  pi.on("session_tree", (event, ctx) => event.summaryEntry && schedule(event, ctx));

  async function plan(ctx: ExtensionContext, isResumed: boolean): Promise<IdleJob | undefined> {
    if (findEnd(ctx)) return undefined;
    const prefill = await preparePrefill(pi, ctx, needs, isResumed);
    if (prefill.kind !== "needless") refusal = prefill.kind === "declined" ? prefill.why : undefined;
    if (prefill.kind !== "ready") return undefined;
    const { wait, job } = prefill;
    return {
      ...job,
      status: `reading ahead: ~${formatTokens(wait.tokens)} tokens`,
      conclude(reply, ms) {
        if (reply.stopReason === "aborted") return;
        const failed = reply.stopReason === "error" || undefined;
        record(pi, "system-pin.warm", { occasion: wait.occasion, read: toRead(reply.usage), ms, failed });
        side.book("warm", reply);
        if (findEnd(ctx) === FAILING) notices.once(ctx, `Nothing more is read ahead in this session: ${FAILING}.`);
      },
    };
  }

  return (ctx) => {
    const obstacle = idleWorker.findObstacle(ctx);
    if (obstacle?.isUsual) return quiet(idle(obstacle.why));
    const why = obstacle?.why ?? findEnd(ctx) ?? refusal;
    return why ? idle(`steps aside: ${why}`) : working();
  };
}

/** Why there is no more reading ahead in this session. */
function findEnd({ sessionManager }: ExtensionContext): string | undefined {
  const entries = sessionManager.getEntries();
  if (listData(entries, "system-pin.warm").filter(({ failed }) => failed).length >= MAX_FAILURES) return FAILING;
  return wasMissed(entries) ? "a prompt has missed what it read ahead" : undefined;
}
