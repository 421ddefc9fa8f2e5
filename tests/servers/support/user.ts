// The user of the scenarios does these things, and waits for the tokens that the server reads.

import type { Embedded } from "../../support/embedded.ts";
import { asksForSummary, onlyReads, type Request } from "../../support/request.ts";
import { lines } from "../../support/samples.ts";
import type { Step } from "../../support/server.ts";
import type { LocalPi } from "./pi.ts";

/** A prompt that had to read fewer tokens than this, its own included, has not waited. */
export const FEW_TOKENS = 600;

/** A sample line has about this many tokens, by the toy's count. */
const TOKENS_PER_LINE = 12;

export function makeText(tokens: number, word: string): string {
  return lines(Math.round(tokens / TOKENS_PER_LINE), word);
}

export function listPrefills(pi: LocalPi): Request[] {
  return pi.requests.filter(onlyReads);
}

export function listSummaryRequests(pi: LocalPi): Request[] {
  return pi.requests.filter(asksForSummary);
}

/** It sends what is in the editor, or "Go on.", and returns the tokens that the server read for the first request. */
export async function submit(pi: LocalPi, ...steps: Step[]): Promise<number> {
  const editor = pi.rpc as Embedded;
  const text = editor.draft || "Go on.";
  const earlier = pi.requests.length;
  editor.draft = "";
  await pi.prompt(text, ...steps);
  const first = pi.requests.slice(earlier).find((request) => !onlyReads(request));
  return pi.readFor(first!);
}

/** This run reads a file of this size. It returns the tokens that its prompt had to read. */
export function work(pi: LocalPi, tokens: number): Promise<number> {
  const call = pi.callFor(makeText(tokens, "Line"));
  return submit(pi, { thinking: "Let me see.", ...call }, { thinking: "That is all.", text: "Done." });
}

/** The user comes back after a minute, and types a prompt for as long as the package has work to do. */
export async function comeBackAndType(pi: LocalPi): Promise<void> {
  // Within that minute the package has ended what it planned after the last run.
  await pi.rest();
  pi.skip(60);
  for (const keys of ["Now", " go", " on."]) {
    pi.type(keys);
    await pi.rest();
  }
}
