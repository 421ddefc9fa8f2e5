// The scripted prefix cache, with the quirks of self-hosted servers.

import assert from "node:assert/strict";
import { MINUTE_MS } from "./support/cache.ts";
import { PrefixCache } from "./support/prefix_cache.ts";
import { cachesAtMost, cachesBlocks, forgetsAfter, FOUR_REPLICAS, RESUMES_FROM_END } from "./support/quirks.ts";
import { Request } from "./support/request.ts";

/** Sends one message of about 5,000 tokens for each letter. */
function send(cache, letters, minutes = 0) {
  const messages = [...letters].map((letter) => ({ role: "user", content: letter.repeat(20_000) }));
  return cache.read(new Request(JSON.stringify({ messages })), { model: "one", now: minutes * MINUTE_MS });
}

function readAfter(quirks, first, second, minutes = 0) {
  const cache = new PrefixCache(quirks);
  send(cache, first);
  return send(cache, second, minutes).cached;
}

Deno.test("a cache with a lifetime is there until it ends", () => {
  assert(readAfter(forgetsAfter(5), "a", "ab", 4) > 5_000);
  assert.equal(readAfter(forgetsAfter(5), "a", "ab", 6), 0);
});

Deno.test("a cache that resumes only from the end serves no request that departs before it", () => {
  assert(readAfter(RESUMES_FROM_END, "ab", "abc") > 10_000);
  assert.equal(readAfter(RESUMES_FROM_END, "ab", "ac"), 0);
});

Deno.test("a cache of blocks ends at the last whole one, and a full cache at its size", () => {
  assert.equal(readAfter(cachesBlocks(), "a", "ab"), 2 * 2_048);
  assert.equal(readAfter(cachesAtMost(), "abcdef", "abcdefg"), 24_576);
});

Deno.test("of four replicas, each has the request that came four before", () => {
  const cache = new PrefixCache(FOUR_REPLICAS);
  for (const letters of ["a", "ab", "abc", "abcd"]) assert.equal(send(cache, letters).cached, 0);
  assert.equal(send(cache, "abcde").cached, readAfter({}, "a", "a"));
});
