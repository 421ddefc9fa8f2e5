// This file has the words for a miss that nothing explains: where the cache ended, and what may have ended it there.

import type { Shape, Suspect } from "../../analysis/types.ts";
import { describeTokens } from "../../text.ts";

/** Each is given the number of cached tokens, in words. */
const CACHE_ENDS: Record<Shape, (size: string) => string> = {
  "nothing": () => "with nothing cached",
  "head": () => "with only the tools and system prompt cached",
  "last-run": () => "with the cache ending at the previous prompt",
  "same-place": (size) => `with the cache always ending at ${size}`,
  "earlier-request": () => "with the cache ending a few requests back",
  "whole-block": () => "with the cache ending at its last whole block",
  "partway": (size) => `with only ${size} cached`,
};

/** Each is given "the server" or "the provider". */
const SUSPECTS: Record<Suspect, (host: string) => string> = {
  "change": () => "an extension changed the request, which `system-pin check` can find",
  "subagent": () => "the tool calls a model itself, as a subagent does",
  "other-client": () => "another conversation took the cache",
  "restart": (host) => `${host} restarted or slept`,
  "routing": () => "a load balancer routes requests to replicas that each have their own cache",
  "other-slot": () => "the request went to another of llama.cpp's slots",
  "eviction": (host) => `${host} dropped cached tokens to make room`,
  "template": () => "the chat template rewrites the answers to the previous prompt",
  "no-rewind": () => "the chat template drops reasoning, and the model cannot rewind",
  "cache-limit": (host) => `${host} caches no more than that of one conversation`,
};

export function describeCacheEnd(shape: Shape, cachedTokens: number): string {
  return CACHE_ENDS[shape](describeTokens(cachedTokens));
}

export function describeSuspect(suspect: Suspect, isOwnServer: boolean): string {
  return SUSPECTS[suspect](isOwnServer ? "the server" : "the provider");
}
