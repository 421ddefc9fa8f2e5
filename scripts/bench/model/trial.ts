import type { Subject } from "./subject.ts";

/** One question about a model. */
export interface Trial {
  /** The most requests that it makes, retries aside. */
  requests: number;
  /** Prints its tables, gives `log` each answer, and returns false if it has missed a target. */
  run(subject: Subject, log: (line: object) => void): Promise<boolean>;
}
