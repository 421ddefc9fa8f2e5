/**
 * Pure functions for tools that work on pi transcripts. Importing this module does not load pi-coding-agent.
 *
 * @module
 */

export type { Cause } from "./session/cause.ts";
export { type Analysis, type AnalysisOptions, analyzeSession, type Finding, type Total } from "./analysis/analyze.ts";
