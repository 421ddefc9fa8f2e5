/**
 * Pure functions for tools that work on pi transcripts. Importing this module does not load pi-coding-agent.
 *
 * @module
 */

import type { FileEntry } from "@earendil-works/pi-coding-agent";
import { findRereads } from "./analysis/analyze.ts";
import type { Analysis, AnalysisOptions } from "./analysis/types.ts";
import { totalByKind } from "./report/text/totals.ts";

export type { Cause } from "./session/cause.ts";
export type {
  AccountLine,
  Analysis,
  AnalysisOptions,
  Finding,
  Overhead,
  Reread,
  Shape,
  Suspect,
  Total,
} from "./analysis/types.ts";

/** @internal Tells `deno doc --lint` that this type is pi's to export, not ours. */
type PiFileEntry = FileEntry;

/**
 * Finds what broke the prompt cache in a pi session, and what that cost.
 *
 * It reads sessions recorded with or without the extension, skips damaged entries, and changes nothing.
 *
 * @example List the misses in a session file
 * ```ts
 * import assert from "node:assert/strict";
 * import { analyzeSession } from "@scope/system-pin/core";
 *
 * const file = await Deno.readTextFile("tests/fixtures/session_v1.jsonl");
 * const entries = file.trim().split("\n").map((line) => JSON.parse(line));
 * const { findings, misses } = analyzeSession(entries);
 *
 * assert.deepEqual(findings[0].cause, { kind: "tool-added", tool: "grep" });
 * assert.equal(findings[0].tokens, misses.tokens);
 * ```
 *
 * @param entries All entries in the order of the file, not just one branch: `ctx.sessionManager.getEntries()`.
 * With the file's header before them, a fork is recognised.
 * @param options What is known about the models.
 * @returns The requests, the findings and their totals, as plain data.
 */
export function analyzeSession(entries: readonly PiFileEntry[], options: AnalysisOptions = {}): Analysis {
  const figures = findRereads(entries, options);
  return { ...figures, account: totalByKind([...figures.findings, ...figures.overheads]) };
}
