// A note repeats the whole section of each block that it brings, under the tags, headings and text that enclose that
// section. An extension's text is repeated whole, since what it quotes may have headings of its own. Small models do
// worse after any sentence about the prompt, so a note has none.

import { sum } from "../numbers.ts";
import { type Block, listContext } from "../session/outline.ts";

const PLAIN_TAG = { opener: "<instructions>", closer: "</instructions>" };

export interface NoteText {
  text: string;
  /** This many of its characters are also in the head or in an earlier note. */
  repeatedChars: number;
}

/**
 * `all` is the whole prompt. `later` holds the blocks that later notes bring. They are left out, so that this note
 * keeps its bytes when its section grows again.
 */
export function writeNote(brought: readonly Block[], all: readonly Block[], later: ReadonlySet<Block>): NoteText {
  const inContext = [...listContext(brought)].flatMap((section) => section.blocks);
  const wanted = new Set([...inContext, ...listExtensionsText(brought, all)]);
  const shown = all.filter((block) => wanted.has(block) && !later.has(block));
  const passages = splitPassages(shown).map(writePassage);
  return { text: passages.join("\n\n"), repeatedChars: countChars(shown) - countChars(brought) };
}

/** Lists the passages outside pi's own sections that hold any of the `brought` blocks. */
function listExtensionsText(brought: readonly Block[], all: readonly Block[]): Block[] {
  const foreign = new Set(brought.filter(({ section }) => !section.isInPiSection));
  const passages = splitPassages(all).filter((passage) => passage.some((block) => foreign.has(block)));
  return passages.flat().filter(({ section }) => !section.isInPiSection);
}

/** Splits the blocks into outermost elements, and the stretches of text between them. */
function splitPassages(blocks: readonly Block[]): Block[][] {
  const passages: Block[][] = [];
  for (const block of blocks) {
    const before = passages.at(-1)?.at(-1);
    const startsPassage = !before || isOuterTag(block, "opener") || isOuterTag(before, "closer");
    if (startsPassage) passages.push([]);
    passages.at(-1)!.push(block);
  }
  return passages;
}

function isOuterTag({ role, section }: Block, wanted: Block["role"]): boolean {
  return role === wanted && !section.parent;
}

function writePassage(blocks: readonly Block[]): string {
  const lines: string[] = [];
  for (const [index, { text, gap, role }] of blocks.entries()) {
    const isAtEdge = index === 0 || blocks[index - 1].role === "opener" || role === "closer";
    if (gap.length > 0 && !isAtEdge) lines.push("");
    lines.push(text.replaceAll("\r\n", "\n"));
  }
  const isElement = isOuterTag(blocks[0], "opener");
  return (isElement ? lines : [PLAIN_TAG.opener, ...lines, PLAIN_TAG.closer]).join("\n");
}

function countChars(blocks: readonly Block[]): number {
  return sum(blocks, ({ text }) => text.length);
}
