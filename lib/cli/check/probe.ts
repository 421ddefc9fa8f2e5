// The probe is an extension that `check` loads before the one under test. It changes nothing that a model reads.

import type { SessionEntry } from "@earendil-works/pi-coding-agent";

export const TURN_HEADER = "x-system-pin-turn";

/** The probe writes these facts of each turn as a line of JSON. */
export interface TurnFacts {
  /** This number goes up when pi itself starts the conversation anew, as it does at a compaction. */
  epoch: number;
  sessionId: string;
  branch: SessionEntry[];
  startsRun: boolean;
  /** This is true if an extension has returned a whole system prompt. */
  forced: boolean;
  /** pi had built this system prompt, before any extension. */
  basePrompt: string;
}

/** The probe puts pi's clock forward by two minutes before each run, so that a time in the prompt changes. */
export function writeProbe(logPath: string): string {
  return `import { appendFileSync } from "node:fs";

const state = globalThis[Symbol.for("system-pin.probe")] ??= { turns: 0, epoch: 0, skippedMs: 0 };
if (state.turns === 0) {
  const now = Date.now;
  Date.now = () => now() + state.skippedMs;
  globalThis.Date = new Proxy(Date, {
    construct: (real, args, target) => Reflect.construct(real, args.length > 0 ? args : [Date.now()], target),
    apply: () => new Date().toString(),
  });
}

export default function probe(pi) {
  let options;
  let basePrompt = "";
  let startsRun = false;
  let isTurn = false;
  pi.on("input", () => void (state.skippedMs += 120_000));
  pi.on("session_start", ({ reason }) => {
    if (reason !== "reload") state.epoch++;
  });
  pi.on("session_compact", () => void state.epoch++);
  pi.on("session_tree", () => void state.epoch++);
  pi.on("before_agent_start", (event) => {
    options = event.systemPromptOptions;
    basePrompt = event.systemPrompt;
  });
  pi.on("agent_start", () => void (startsRun = true));
  pi.on("context", () => void (isTurn = true));
  pi.on("before_provider_headers", ({ headers }, { sessionManager }) => {
    if (!isTurn) return;
    const facts = {
      epoch: state.epoch,
      sessionId: sessionManager.getSessionId(),
      branch: sessionManager.getBranch(),
      startsRun,
      forced: options?.forceSystemPrompt !== undefined,
      basePrompt,
    };
    appendFileSync(${JSON.stringify(logPath)}, JSON.stringify(facts) + "\\n");
    headers["${TURN_HEADER}"] = String(state.turns++);
    isTurn = false;
    startsRun = false;
  });
}
`;
}
