/**
 * Pure functions for tools that work on pi transcripts. Importing this module does not load pi-coding-agent.
 *
 * @module
 */

export type { Cause } from "./session/cause.ts";
export { analyzeSession } from "./analysis/analyze.ts";
export type { AccountLine, Analysis, AnalysisOptions, Finding, Overhead, Reread, Total } from "./analysis/types.ts";
