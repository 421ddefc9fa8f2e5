// The replay's clock, and what the server has read and the user has waited for, by cause.

import type { Reading } from "../../../tests/support/server.ts";
import type { Setup } from "./setup.ts";

export const CAUSES = {
  new: "New tokens",
  summaryInRun: "Summaries in mid-run",
  keptInRun: "Kept messages, after a compaction in mid-run",
  summaryBetweenRuns: "Summaries between runs",
  keptBetweenRuns: "Kept messages, after one between runs",
  lastRun: "Re-reads at a prompt",
  idleSummary: "Summaries in a pause",
  afterIdleSummary: "Re-reads after a summary in a pause",
  prefill: "Prefills",
  other: "Other re-reads in mid-run",
};

export type Cause = keyof typeof CAUSES;

/** The tokens include those that were read in a pause, and the wait includes the writing of summaries. */
export type Costs = Record<Cause, { tokens: number; waitedMs: number }>;

export class Ledger {
  readonly costs = Object.fromEntries(Object.keys(CAUSES).map((cause) => [cause, { tokens: 0, waitedMs: 0 }])) as Costs;
  #nowMs = 0;
  /** The user is away from the end of a run's last reply until this time. */
  #backAtMs = 0;
  /** The part of an aborted prompt that the server has read, though it would not have had the time. */
  #unread?: { from: number; to: number };

  constructor(private readonly speeds: Setup["speeds"]) {}

  get nowMs(): number {
    return this.#nowMs;
  }

  get backAtMs(): number {
    return this.#backAtMs;
  }

  /** A reply takes time, which no cache saves, so it is not counted as waiting. */
  writeReply(tokens: number): void {
    this.#nowMs += this.#toMs(0, tokens);
  }

  beginPause(ms: number): void {
    this.#backAtMs = this.#nowMs + ms;
  }

  endPause(): void {
    this.#nowMs = Math.max(this.#nowMs, this.#backAtMs);
  }

  fitsPause(read: number, written: number): boolean {
    return this.#nowMs + this.#toMs(read, written) <= this.#backAtMs;
  }

  /** The server does a whole piece of work, and the user waits for as much of it as is outside a pause. */
  book(cause: Cause, read: number, written = 0): void {
    const endMs = this.#nowMs + this.#toMs(read, written);
    this.costs[cause].tokens += read;
    this.costs[cause].waitedMs += Math.max(0, endMs - Math.max(this.#nowMs, this.#backAtMs));
    this.#nowMs = endMs;
  }

  /** pi has aborted a request at the end of the pause. */
  bookAborted(cause: Cause, { read, cached }: Reading): void {
    const seconds = Math.max(0, this.#backAtMs - this.#nowMs) / 1000;
    const readInTime = Math.min(read, Math.floor(seconds * this.speeds.read));
    this.costs[cause].tokens += readInTime;
    this.#unread = { from: cached + readInTime, to: cached + read };
  }

  /** The server's counts for the next request, less any gain from tokens that it would not have got to. */
  correct({ read, cached }: Reading): Reading {
    const { from, to } = this.#unread ?? { from: 0, to: 0 };
    const unearned = Math.max(0, Math.min(cached, to) - from);
    this.#unread = undefined;
    return { read: read + unearned, cached: cached - unearned };
  }

  #toMs(read: number, written: number): number {
    return 1000 * (read / this.speeds.read + written / this.speeds.write);
  }
}
