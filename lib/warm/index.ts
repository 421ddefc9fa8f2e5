import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { checksum } from "../json.ts";
import type { Notices } from "../pi/notices.ts";
import { idle, quiet, type Status, working } from "../pi/status.ts";
import type { IdleJob, IdleWorker } from "../requests/idle.ts";
import { MAX_FAILURES } from "../requests/side.ts";
import type { Servers } from "../servers/index.ts";
import type { Server } from "../servers/server.ts";
import { listData, type Occasion, record, toRead } from "../session/entries.ts";
import { modelKey } from "../session/messages.ts";
import { formatTokens } from "../text.ts";
import { wireOf } from "../wire/apis.ts";
import type { Needs as DraftNeeds } from "./draft.ts";
import { wasMissed } from "./occasion.ts";
import { rememberOpening } from "./opening.ts";
import { preparePrefill } from "./prepare.ts";

const FAILING = "the server has twice failed a prefill";

interface Needs extends DraftNeeds {
  notices: Notices;
  servers: Servers;
  idleWorker: IdleWorker;
}

/** Has a self-hosted server prefill the next request while the user is away or typing. */
export class Warm {
  /** Why the last prefill that was wanted was not sent. */
  #refusal?: string;
  /** Whether the session has just been opened, so that the server may not have it. */
  #isJustOpened = false;
  /** A checksum of the situation in which there was last nothing to prefill. Typing asks again and again. */
  #fruitless?: number;
  #firstToolsSum?: number;

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs) {}

  noteOpened(): void {
    this.#isJustOpened = true;
  }

  schedulePrefill(ctx: ExtensionContext): void {
    this.needs.idleWorker.schedule(ctx, { prepare: (server) => this.#prepare(server, ctx) });
  }

  /** Behind a proxy any request may load a model, so it is typing that starts a prefill, and not opening a session. */
  schedulePrefillForTyping(ctx: ExtensionContext): void {
    const { idleWorker } = this.needs;
    if (idleWorker.isWorking) return;
    idleWorker.schedule(ctx, { isTyping: true, prepare: (server) => this.#prepare(server, ctx) });
  }

  /** Remembers the head of the last request, for the project's next session. That will start with the same tools. */
  rememberOpening(ctx: ExtensionContext): void {
    const { servers, requests, base } = this.needs;
    const { last } = requests;
    const server = last && servers.find(ctx, last.model);
    const wire = wireOf(last?.model.api);
    if (!last || !wire || !server?.kind || server !== servers.find(ctx)) return;
    server.remember({ lastSession: sumSession(ctx) });
    this.#firstToolsSum ??= base.toolSums[0];
    if (base.sumTools() === this.#firstToolsSum) rememberOpening(wire, last, server, ctx, this.needs);
  }

  status(ctx: ExtensionContext): Status {
    const obstacle = this.needs.idleWorker.findObstacle(ctx);
    if (obstacle?.isUsual) return quiet(idle(obstacle.why));
    const why = obstacle?.why ?? findEnd(ctx) ?? this.#refusal;
    return why ? idle(`does not prefill: ${why}`) : working();
  }

  async #prepare(server: Server, ctx: ExtensionContext): Promise<IdleJob | undefined> {
    const { requests, base } = this.needs;
    // A prefill would only take a model that cannot rewind off a conversation that it still has.
    const isServersLatest = server.remembered.lastSession === sumSession(ctx);
    const isLost = server.loss !== undefined || this.#isJustOpened && !requests.last && !isServersLatest;
    const situation = checksum([ctx.sessionManager.getLeafId(), modelKey(server.model), isLost, base.sumTools()]);
    if (situation === this.#fruitless || findEnd(ctx)) return undefined;

    const prefill = await preparePrefill(this.pi, { server, isLost }, ctx, this.needs);
    if (prefill.kind === "declined") this.#refusal = prefill.why;
    if (prefill.kind !== "ready") {
      this.#fruitless = situation;
      return undefined;
    }
    this.#refusal = undefined;
    const { wait, job } = prefill;
    return {
      ...job,
      status: `prefilling ~${formatTokens(wait.tokens)} tokens`,
      conclude: (reply, ms) => this.#conclude(wait.occasion, reply, ms, ctx),
    };
  }

  #conclude(occasion: Occasion, reply: AssistantMessage, ms: number, ctx: ExtensionContext): void {
    if (reply.stopReason === "aborted") return;
    const failed = reply.stopReason === "error" || undefined;
    if (!failed) this.#isJustOpened = false;
    record(this.pi, "system-pin.warm", { occasion, read: toRead(reply.usage), ms, failed });
    this.needs.side.book("warm", reply);
    if (findEnd(ctx) === FAILING) {
      this.needs.notices.once(ctx, `Nothing more is prefilled in this session: ${FAILING}.`);
    }
  }
}

function sumSession({ sessionManager }: ExtensionContext): number {
  return checksum(sessionManager.getSessionId());
}

/** Why there are no more prefills in this session. */
function findEnd({ sessionManager }: ExtensionContext): string | undefined {
  const entries = sessionManager.getEntries();
  const failures = listData(entries, "system-pin.warm").filter(({ failed }) => failed);
  if (failures.length >= MAX_FAILURES) return FAILING;
  return wasMissed(entries) ? "the server did not reuse an earlier prefill" : undefined;
}
