// Some providers save a prompt only up to certain blocks, and keep each such prefix for a certain time.

import { crc32 } from "node:zlib";
import { CHARACTERS_PER_TOKEN } from "./cache.ts";

export interface Prefix {
  key: string;
  tokens: number;
}

/** Returns the prefix that ends with each block. A block's `settings` must match too, and count as no tokens. */
export function listPrefixes(blocks: { text: string; settings?: string }[]): Prefix[] {
  let checksum = 0;
  let size = 0;
  return blocks.map(({ text, settings = "" }) => {
    checksum = crc32(settings + text, checksum);
    size += text.length;
    return { key: `${size} ${checksum}`, tokens: Math.ceil(size / CHARACTERS_PER_TOKEN) };
  });
}

export class SavedPrefixes {
  readonly #entries = new Map<string, { usedAt: number; lifetimeMs: number }>();

  /** Returns the tokens of the longest of these prefixes that is saved. Finding it renews it. */
  find(prefixes: Prefix[], now: number): number {
    const saved = prefixes.filter((prefix) => this.#findLifetime(prefix, now) > 0);
    const longest = saved.sort((a, b) => a.tokens - b.tokens).at(-1);
    if (!longest) return 0;
    this.save(longest, now, 0);
    return longest.tokens;
  }

  /** A prefix that is saved already keeps the longer of the two lifetimes. */
  save(prefix: Prefix, now: number, lifetimeMs: number): void {
    this.#entries.set(prefix.key, { usedAt: now, lifetimeMs: Math.max(lifetimeMs, this.#findLifetime(prefix, now)) });
  }

  clear(): void {
    this.#entries.clear();
  }

  #findLifetime({ key }: Prefix, now: number): number {
    const entry = this.#entries.get(key);
    return entry && now < entry.usedAt + entry.lifetimeMs ? entry.lifetimeMs : 0;
  }
}
