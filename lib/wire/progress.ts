// llama.cpp tells how far it has read a prompt, if a Chat Completions request asks it to.

import { asRecord, setAt } from "../json.ts";
import type { Wire } from "./adapter.ts";
import { completions } from "./chat.ts";

/** In tokens. The first report comes before anything is read. */
export interface Progress {
  total: number;
  cached: number;
  /** Those from the cache included. */
  processed: number;
  ms: number;
}

export function hasProgress(wire: Wire | undefined): boolean {
  return wire === completions;
}

export function askForProgress(payload: unknown): unknown {
  return setAt(payload, "return_progress", true);
}

export function readProgress(chunk: unknown): Progress | undefined {
  const { total, cache: cached, processed, time_ms: ms } = asRecord(asRecord(chunk).prompt_progress);
  const progress = { total, cached, processed, ms };
  return Object.values(progress).every(Number.isFinite) ? progress as Progress : undefined;
}
