import type { Toy } from "../gguf.ts";

/** Everything that the figures of a replay depend on, but for the package. Only arms with equal setups are compared. */
export interface Setup {
  /** A real llama-server with that toy model, or a scripted server. */
  server: Toy | "simulated";
  thinking: boolean;
  window: number;
  keepRecentTokens: number;
  /** Tokens a second. */
  speeds: { read: number; write: number };
  /** Adds an extension whose text in the system prompt differs at every prompt. */
  recalls: boolean;
}

export const ARMS = { alone: "pi alone", package: "system-pin" };

export type Arm = keyof typeof ARMS;
