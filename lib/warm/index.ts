import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { idle, quiet, type Status, working } from "../pi/status.ts";
import type { IdleJob } from "../requests/idle.ts";
import { MAX_FAILURES } from "../requests/side.ts";
import { listData, record, toRead } from "../session/entries.ts";
import { formatTokens } from "../text.ts";
import { isPromptText, wasMissed } from "./occasion.ts";
import { type Needs, preparePrefill } from "./prepare.ts";

const FAILING = "the server has twice failed a read-ahead";

/** Has a self-hosted server prefill the next request while the user is away. */
export class Warm {
  #refusal?: string;
  #timer?: ReturnType<typeof setTimeout>;

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs) {}

  /** Behind a proxy any request may load a model, so it is not enough that a session has been opened. */
  awaitTyping(ctx: ExtensionContext): void {
    const stopListening = ctx.ui.onTerminalInput(() => {
      // The editor takes the key after this handler.
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => {
        if (!isPromptText(ctx.ui.getEditorText())) return;
        stopListening();
        this.needs.idleWorker.schedule(ctx, () => this.#plan(ctx, !this.needs.requests.last));
      });
      return undefined;
    });
  }

  end(): void {
    clearTimeout(this.#timer);
  }

  schedulePrefill(ctx: ExtensionContext): void {
    this.needs.idleWorker.schedule(ctx, () => this.#plan(ctx, false));
  }

  status(ctx: ExtensionContext): Status {
    const obstacle = this.needs.idleWorker.findObstacle(ctx);
    if (obstacle?.isUsual) return quiet(idle(obstacle.why));
    const why = obstacle?.why ?? findEnd(ctx) ?? this.#refusal;
    return why ? idle(`steps aside: ${why}`) : working();
  }

  async #plan(ctx: ExtensionContext, isResumed: boolean): Promise<IdleJob | undefined> {
    const { pi, needs } = this;
    if (findEnd(ctx)) return undefined;
    const prefill = await preparePrefill(pi, ctx, needs, isResumed);
    if (prefill.kind !== "needless") this.#refusal = prefill.kind === "declined" ? prefill.why : undefined;
    if (prefill.kind !== "ready") return undefined;
    const { wait, job } = prefill;
    return {
      ...job,
      status: `reading ahead: ~${formatTokens(wait.tokens)} tokens`,
      conclude(reply, ms) {
        if (reply.stopReason === "aborted") return;
        const failed = reply.stopReason === "error" || undefined;
        record(pi, "system-pin.warm", { occasion: wait.occasion, read: toRead(reply.usage), ms, failed });
        needs.side.book("warm", reply);
        if (findEnd(ctx) === FAILING) {
          needs.notices.once(ctx, `Nothing more is read ahead in this session: ${FAILING}.`);
        }
      },
    };
  }
}

/** Why there is no more reading ahead in this session. */
function findEnd({ sessionManager }: ExtensionContext): string | undefined {
  const entries = sessionManager.getEntries();
  if (listData(entries, "system-pin.warm").filter(({ failed }) => failed).length >= MAX_FAILURES) return FAILING;
  return wasMissed(entries) ? "a prompt has missed what it read ahead" : undefined;
}
