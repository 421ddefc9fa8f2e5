import type { Subject } from "./subject.ts";

export type Log = (line: object) => void;

/** Whoever tunes the wording of notes on one half of the cases should report only the other. */
export type Half = "tuning" | "held-out";

export function chooseHalf(index: number): Half {
  return index % 2 === 0 ? "tuning" : "held-out";
}

/** One question about a model. */
export interface Trial {
  /** The most requests that it makes, retries aside. */
  requests: number;
  /** Prints its tables, gives `log` each answer, and returns false if it has missed a target. */
  run(subject: Subject, log: Log): Promise<boolean>;
}
