// This file plays a recorded session through keep's own arranger, without pi. `system-pin check` learns from it what
// keep would save.

import type { Api, Model } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { BasePrompt } from "../pi/prompt.ts";
import { record, saveLines } from "../session/entries.ts";
import { modelKey } from "../session/messages.ts";
import { wireOf } from "../wire/apis.ts";
import { Arranger } from "./arrange.ts";
import { findLimits } from "./limits.ts";
import type { Layout } from "./plan.ts";

export interface RecordedRequest {
  /** The payload as the last extension left it. */
  payload: unknown;
  /** The session's branch at the time of the request. */
  branch: readonly SessionEntry[];
  /** The system prompt that pi had built, before any extension. */
  basePrompt: string;
}

export type DryRunModel = Pick<Model<Api>, "provider" | "id" | "api" | "contextWindow" | "cost">;

/** The user's own system prompt is taken to stay the same, so any checksum can stand for it. */
const OWN_PROMPT = 0;

/**
 * Returns the payload that keep would have sent for each request of one session. It takes every request to have been
 * answered, by a model that folds system messages and whose server can resume at any token.
 */
export function dryRun(requests: readonly RecordedRequest[], model: DryRunModel): unknown[] {
  const wire = wireOf(model.api);
  if (!wire) return requests.map(({ payload }) => payload);
  const arranger = new Arranger();
  const constants = { wire, model: modelKey(model), limits: findLimits(model, true), ownPrompt: OWN_PROMPT };
  const saved: SessionEntry[] = [];
  const payloads: unknown[] = [];
  let last: Layout | undefined;

  for (const { payload, branch, basePrompt } of requests) {
    const base = new BasePrompt(basePrompt, OWN_PROMPT);
    const arrangement = arranger.arrange(payload, { ...constants, base, branch: [...saved, ...branch], last });
    payloads.push(arrangement?.payload ?? payload);
    if (!arrangement) continue;
    last = arrangement.layout;
    saveLayout(last, saved);
  }
  return payloads;
}

/** After an undo, keep looks among the session's entries for the head that it had before. */
function saveLayout(layout: Layout, saved: SessionEntry[]): void {
  const session = {
    appendEntry(customType: string, data: unknown): void {
      saved.push({ type: "custom", id: `dry-run-${saved.length}`, parentId: null, timestamp: "", customType, data });
    },
  };
  const head = saveLines(session, saved, layout.head);
  record(session, "system-pin.layout", { ...layout, head, repeats: false });
}
