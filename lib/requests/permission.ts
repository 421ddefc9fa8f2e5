// This file says when a job may start, which is a prefill or a summary that is written in a pause. All of these must
// hold, and idle.ts checks them in this order:
//
// 1. pi is interactive, and `findObstacle` finds nothing against the session's model.
// 2. pi is idle, and neither another extension's command nor another job is running.
// 3. `mayStart` agrees with what the server says now.
// 4. The part that scheduled the job still wants it, and meanwhile the user has changed nothing.
// 5. No other process has appended to the session's file, and no other pi is at work on the server. Other pis are
//    looked for only on llama.cpp and Ollama, and a long job does not start there if they cannot be seen.
//
// The user has asked to pay for the summary of `compactWhenIdle`, so summary/when_idle.ts decides on that in place of
// `findObstacle` and `mayStart`. These requests are no jobs, and are decided elsewhere:
//
// - A summary that pi waits for is decided in summary/planner.ts.
// - Renewals are decided in warm/keepalive.ts for a hosted cache, and in warm/keep_loaded.ts for Ollama's model.

import { hasPrices } from "../cache/cost.ts";
import type { ServerKind } from "../servers/memory.ts";
import type { Availability, Server } from "../servers/server.ts";
import { IN_COOLDOWN, isInCooldown } from "./cooldown.ts";

export interface Obstacle {
  why: string;
  /** Whether it is so for most users, who need not be told. */
  isUsual: boolean;
}

const NOT_FREE = { why: "prefills only on llama.cpp or Ollama, for a model without prices", isUsual: true };

/** `setting` is that of `warm`. Unset, the work must be free, of which a loopback address would prove nothing. */
export function findObstacle(server: Server | undefined, setting: boolean | undefined): Obstacle | undefined {
  if (!server || setting === false) return NOT_FREE;
  if (setting === true) return undefined;
  if (!server.kind || hasPrices(server.model)) return NOT_FREE;
  if (server.remembered.unloadsAtOnce) return { why: "Ollama unloads the model after each request", isUsual: false };
  return isInCooldown(server) ? { why: IN_COOLDOWN, isUsual: false } : undefined;
}

interface Moment {
  kind?: ServerKind;
  availability: Availability;
  isTyping: boolean;
  setting?: boolean;
}

export function mayStart({ kind, availability, isTyping, setting }: Moment): boolean {
  if (availability === "busy") return false;
  // The prompt that is being typed will wake the server anyway.
  if (availability === "unloaded") return isTyping;
  if (setting === true) return true;
  // Ollama does not say whether somebody else is at work.
  return availability === "free" && (kind === "llama.cpp" || isTyping);
}
