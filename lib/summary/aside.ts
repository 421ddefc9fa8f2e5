// Why summary leaves a summary to pi, and how that reads.

import type { AsideReason } from "../session/entries.ts";

export const ASIDES: Record<AsideReason, string> = {
  "theirs": "another extension writes summaries",
  "probe": "this once, to see whether another extension writes summaries",
  "unseen": 'a later extension may edit requests. If none redacts them, set "summary": true',
  "overflow": "the conversation has overflowed the window",
  "no-request": "there is no last request to extend",
  "no-adapter": "this API has no adapter",
  "no-room": "the window has no room for it",
  "expired": "the cache has expired",
  "costlier": "pi's shorter request costs less",
  "error": "the provider failed the request",
  "empty": "the reply was empty",
  "cut-off": "the reply was cut off",
  "tool-call": "the model called a tool, which did not run",
};

/** Ends an attempt from inside pi's own summary code, which is what calls us. */
export class SteppingAside extends Error {
  constructor(readonly reason: AsideReason) {
    super(ASIDES[reason]);
  }
}
