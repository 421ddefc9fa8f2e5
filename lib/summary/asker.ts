// What a summary that pi waits for shares with one that is written in a pause: planning the request, and booking it.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Background } from "../requests/background.ts";
import type { Answered, Requests } from "../requests/requests.ts";
import { readRetention } from "../pi/settings.ts";
import type { SideRequest, SideRequests } from "../requests/side.ts";
import { ATTEMPT_ENTRY, type AttemptData, isEntry, record, RESET_ENTRY, toRead } from "../session/entries.ts";
import { modelKey } from "../session/messages.ts";
import { type Aside, planQuestion, type Question } from "./question.ts";
import { findFlaw } from "./reply.ts";
import { readPiRequest, type Task } from "./task.ts";

export interface Needs {
  requests: Requests;
  side: SideRequests;
  background: Background;
  /** Whether the user has said that a server which reports no cached tokens has a cache. */
  trustsCache(ctx: ExtensionContext): boolean;
}

export class Asker {
  #displaced?: Answered;

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs) {}

  /** For when another request may take the last one's place, on a server that caches only one. */
  giveUpLastRequest(): void {
    this.#displaced = this.needs.requests.last;
  }

  async plan(task: Task, ctx: ExtensionContext, { isAwaited } = { isAwaited: true }): Promise<Question | Aside> {
    const { requests } = this.needs;
    const branch = ctx.sessionManager.getBranch();
    const since = requests.listSinceLast(branch);
    const isUsable = since && !since.some(withdrawsText) && requests.last !== this.#displaced;
    return planQuestion(task, await readPiRequest(task), {
      last: isUsable ? requests.last : undefined,
      branch,
      entries: ctx.sessionManager.getEntries(),
      isAwaited,
      trustsCache: this.needs.trustsCache(ctx),
      retention: readRetention(ctx),
      now: Date.now(),
    });
  }

  /** For a request whose usage no compaction will hold. */
  book({ last, sizes }: Question, reply: AssistantMessage, facts: Pick<AttemptData, "outcome" | "ms" | "ahead">): void {
    const read = toRead(reply.usage);
    record(this.pi, ATTEMPT_ENTRY, { model: modelKey(last.model), read, aloneTokens: sizes.alone, ...facts });
    this.needs.side.book("summary", reply);
  }
}

/** Text of the last request that is not to be sent again. */
function withdrawsText(entry: SessionEntry): boolean {
  return entry.type === "context_edit" || isEntry(entry, RESET_ENTRY);
}

export function toRequest({ last, messages, extend }: Question): SideRequest {
  return { model: last.model, thinking: last.thinking, messages, onPayload: extend };
}

/** Undefined if the reply is a summary. */
export function findFailure(
  { piRequest, sizes }: Question,
  reply: AssistantMessage,
): ReturnType<typeof findFlaw> | "aborted" {
  return reply.stopReason === "aborted" ? "aborted" : findFlaw(reply, piRequest.instruction, sizes);
}
