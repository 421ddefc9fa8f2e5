// An extension that `check` loads before the one under test. It changes nothing that a model reads.

export const TURN_HEADER = "x-system-pin-turn";

/** What the probe writes of each turn, as a line of JSON. */
export interface TurnFacts {
  /** Goes up when pi itself starts the conversation anew, as at a compaction. */
  epoch: number;
  startsRun: boolean;
  forced: boolean;
  /** The system prompt before any extension. */
  base: string;
}

/** Two minutes pass before each run, so that a clock in the prompt shows. */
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
  let options, base, startsRun, isTurn;
  pi.on("input", () => void (state.skippedMs += 120_000));
  pi.on("session_start", ({ reason }) => void (reason === "reload" || state.epoch++));
  pi.on("session_compact", () => void state.epoch++);
  pi.on("session_tree", () => void state.epoch++);
  pi.on("before_agent_start", (event) => {
    options = event.systemPromptOptions;
    base = event.systemPrompt;
  });
  pi.on("agent_start", () => void (startsRun = true));
  pi.on("context", () => void (isTurn = true));
  pi.on("before_provider_headers", ({ headers }) => {
    if (!isTurn) return;
    const facts = { epoch: state.epoch, startsRun, forced: options?.forceSystemPrompt !== undefined, base: base ?? "" };
    appendFileSync(${JSON.stringify(logPath)}, JSON.stringify(facts) + "\\n");
    headers["${TURN_HEADER}"] = String(state.turns++);
    isTurn = startsRun = false;
  });
}
`;
}
