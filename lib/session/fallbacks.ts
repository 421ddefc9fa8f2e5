// This file words the reasons why a summary is left to pi.

import type { Dropped, FallbackReason } from "./entries.ts";

export const FALLBACK_REASONS: Record<FallbackReason, string> = {
  "theirs": "another extension wrote it",
  "edited": "another extension changed what is to be summarized",
  "overflow": "the conversation has overflowed the window",
  "no-format": "the instructions ask for no headings by which to tell a summary",
  "no-request": "the conversation has changed, or pi has restarted, since the last request",
  "no-adapter": "system-pin cannot append to a request on this API",
  "no-room": "the window has no room for it",
  "pruned": "another extension leaves old messages out of requests",
  "server-cuts": "by the server's token counts, old messages may not have reached the model",
  "no-cache": 'the server has reported no cached tokens. If it has a cache, set "summary": true',
  "expired": "the cache has probably expired",
  "missed": "an earlier summary missed the cache",
  "missing": "the cache has stopped hitting",
  "evicted": "the server no longer had the conversation",
  "unproven": "llama.cpp cannot be asked whether it still has the conversation, on this pi or API",
  "unshown": "the server has not yet been seen to use its cache when a message is appended",
  "restarts": "the server has read the whole conversation again when a message was appended",
  "mode": "an extension may have changed the system prompt since the last request",
  "same-tag": "one of your messages has a tag that the system prompt has too",
  "costlier": "pi's own request may cost less",
  "failing": "this model has twice failed to write one",
  "error": "the provider failed the request",
  "empty": "the reply was empty",
  "cut-off": "the reply was cut off",
  "tool-call": "the model called a tool, which did not run",
  "no-headings": "the reply was not a summary",
};

export const DROPPED: Record<Dropped, string> = {
  instructions: "you gave instructions",
  model: "the model has changed",
  history: "the conversation has changed",
  outgrown: "the conversation has grown too much since",
};
