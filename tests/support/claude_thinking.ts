// Claude 5.1 and later bind a thinking block to all that came before it.
// See https://platform.claude.com/docs/en/build-with-claude/preserved-thinking.

import { crc32 } from "node:zlib";
import type { Block } from "./blocks.ts";
import { fields } from "./request.ts";

/** A context is what a thinking block follows. */
interface Context {
  /** This covers all blocks before it, other than thinking. */
  checksum: number;
  /** This is the signature of the last valid thinking block before it. */
  previous?: string;
}

function readSignature({ sent }: Block): string {
  return String(sent.signature ?? fields(fields(sent.reasoningContent).reasoningText).signature);
}

export class ThinkingBindings {
  readonly #contexts = new Map<string, Context>();

  /** Signatures are only counted, so two sessions that differ in their prompts still get the same ones. */
  sign(blocks: Block[]): string {
    const signature = `signature-${this.#contexts.size}`;
    this.#contexts.set(signature, this.#walk(blocks).end);
    return signature;
  }

  /** Returns the thinking blocks that no longer follow what they did when they were written. */
  listStale(blocks: Block[]): Block[] {
    return this.#walk(blocks).stale;
  }

  #walk(blocks: Block[]): { stale: Block[]; end: Context } {
    const stale: Block[] = [];
    const context: Context = { checksum: 0 };
    for (const block of blocks) {
      if (block.type !== "thinking") context.checksum = crc32(block.text, context.checksum);
      else if (this.#isValid(block, context)) context.previous = readSignature(block);
      else stale.push(block);
    }
    return { stale, end: context };
  }

  /** The oldest thinking may be left out, but none between two blocks. */
  #isValid(block: Block, { checksum, previous }: Context): boolean {
    const signed = this.#contexts.get(readSignature(block));
    return signed?.checksum === checksum && (previous === undefined || previous === signed.previous);
  }
}
