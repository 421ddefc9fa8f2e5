// This file turns a request into checksums, by which the next request can be compared with it after a restart.

import { crc32 } from "node:zlib";
import { checksum, type Fields } from "../json.ts";
import type { HeadFingerprint, ToolFingerprint } from "../session/entries.ts";
import { splitFiles, splitSections } from "../session/sections.ts";
import { toPlain } from "../wire/breakpoints.ts";
import type { Snapshot } from "../wire/read.ts";

export function fingerprintTools(tools: readonly Fields[]): ToolFingerprint[] {
  // A provider's built-in tool has only a type.
  return tools.map((tool) => ({
    name: String(tool.name ?? tool.type),
    sum: checksum(toPlain(tool)),
    strict: tool.strict === true || undefined,
  }));
}

export function fingerprintSections(prompt: string): HeadFingerprint["sections"] {
  return [...splitSections(prompt)].flatMap(([section, text]) =>
    splitFiles(text).map(({ file, text }) => ({ section, file, sum: crc32(text) }))
  );
}

/** `sent` is the system prompt as keep left it. */
export function fingerprintHead({ tools, text, blocks, settings }: Snapshot, sent: string): HeadFingerprint {
  const sums = Object.entries(settings).map(([name, value]) => [name, checksum(value)]);
  return {
    tools: fingerprintTools(tools),
    sections: fingerprintSections(text),
    blocks,
    sent: crc32(sent),
    settings: Object.fromEntries(sums),
  };
}

/** Returns, for each item, a checksum of the conversation up to it. `known` has those of its first items. */
export function chainItems(items: readonly Fields[], known: readonly number[] = []): number[] {
  const chain = [...known];
  for (const item of items.slice(chain.length)) chain.push(crc32(JSON.stringify(toPlain(item)), chain.at(-1)));
  return chain;
}

/** Picks a few of a chain's sums, by position: the first, the last, and ever fewer back from there. */
export function thinChain(chain: readonly number[]): Record<number, number> {
  const positions = [0];
  for (let back = 1; back <= chain.length; back *= 2) positions.push(chain.length - back);
  return Object.fromEntries(positions.filter((at) => at < chain.length).map((at) => [at, chain[at]]));
}
