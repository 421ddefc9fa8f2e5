// Work in a pause must not cost a re-read. Where it has, it is off for that server and model for a week.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isCostlyMiss } from "../cache/miss.ts";
import type { Notices } from "../pi/notices.ts";
import type { Server } from "../servers/server.ts";
import { countPromptTokens, hasFigures, isAnswer } from "../session/messages.ts";

const COOLDOWN_MS = 7 * 24 * 60 * 60_000;

const HARM = "has made this server read the conversation again, so none is sent for a week";
export const IN_COOLDOWN = `a background request ${HARM}. "warm": true overrides that`;
const COOLDOWN_BEGINS = `A background request ${HARM}. To send them all the same, set "warm": true.`;

export function isInCooldown(server: Server): boolean {
  const { harmedAt = -Infinity } = server.remembered;
  return Date.now() - harmedAt < COOLDOWN_MS;
}

/** A model that cannot rewind loses its whole cache to a request that the next one does not extend. */
export class HarmWatch {
  /** What the latest job found in the cache, and so what the request after it must find. */
  #foundTokens = 0;
  #lastTask?: number;

  constructor(private readonly notices: Notices) {}

  noteJob(cachedTokens: number, server: Server, ctx: ExtensionContext): void {
    this.#lastTask = server.lastTask;
    const usage = ctx.sessionManager.getBranch().findLast(hasFigures)?.message.usage;
    this.#foundTokens = Math.min(cachedTokens, usage ? countPromptTokens(usage) : 0);
  }

  /** The next request will not extend what the latest job has found. */
  forgetJob(): void {
    this.#foundTokens = 0;
  }

  /** `reply` is that of the request after a job. A restart, a sleep or another client's request is not the job's doing. */
  check(reply: AssistantMessage, server: Server, ctx: ExtensionContext): void {
    const hasOtherCause = server.loss !== undefined || server.lastTask !== this.#lastTask;
    // A prefill that is stopped at its output gets no token counts.
    const hasCounts = isAnswer(reply) && countPromptTokens(reply.usage) > 0;
    if (hasOtherCause || !hasCounts || !isCostlyMiss(this.#foundTokens, reply.usage.cacheRead)) return;
    server.remember({ harmedAt: Date.now() });
    this.notices.once(ctx, COOLDOWN_BEGINS);
  }
}
