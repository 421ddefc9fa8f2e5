// What a scripted server asks of its prompt cache.

import type { Request } from "./request.ts";

export const CHARACTERS_PER_TOKEN = 4;
export const MINUTE_MS = 60_000;

export interface Reading {
  /** The tokens that the server had to process. */
  read: number;
  /** The tokens that it took from its cache. */
  cached: number;
  /** The part of `read` that is billed as written to the cache. */
  written?: number;
  /** The part of `written` that is billed for an hour. */
  writtenLong?: number;
  /** The paths of the thinking blocks that the server has left out. */
  dropped?: string[];
}

export interface Arrival {
  /** Each model has a cache of its own. */
  model: string;
  /** The time by the server's clock, in milliseconds. */
  now: number;
}

export interface PromptCache {
  /** Reads a request, and saves what the provider would. */
  read(request: Request, arrival: Arrival): Reading;
  clear(): void;
  /** Why the provider would answer this request with status 400. */
  findRefusal?(request: Request): string | undefined;
  /** The signature for the thinking in the reply to this request. */
  sign?(request: Request): string;
}
