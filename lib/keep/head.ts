// A head is saved as the hashes of its blocks, and is put together again from the prompt at hand.

import { type Block, listEnclosing, type Section } from "../session/outline.ts";

/** In a head's shape, these numbers stand for the end of one of the prompt's texts and for an empty line. */
const TEXT_END = 0;
const EMPTY_LINE = 1;

/** A shape has the hash of each block in order. A number is negative if its line ends in a carriage return. */
export type Shape = number[];

/** If the prompt's first block has moved out of the head, the empty lines after it go too. */
export function toShape(head: readonly Block[]): Shape {
  const shape: Shape = [];
  const toNumber = (emptyLine: string): number => emptyLine === "\r" ? -EMPTY_LINE : EMPTY_LINE;
  const addEmptyLines = (lines: readonly string[]): void => lines.forEach((line) => shape.push(toNumber(line)));
  for (const [index, block] of head.entries()) {
    if (index > 0 || block.position === 0) addEmptyLines(block.gap);
    shape.push(block.endsInReturn ? -block.hash : block.hash);
    addEmptyLines(block.trail);
    if (head[index + 1]?.textIndex !== block.textIndex) shape.push(TEXT_END);
  }
  return shape;
}

export function listHashes(shape: Shape): number[] {
  return shape.map(Math.abs).filter((hash) => hash > EMPTY_LINE);
}

/** Returns the blocks that have these hashes, in order, or undefined unless all are there. */
export function findBlocks(blocks: Iterable<Block>, hashes: readonly number[]): Block[] | undefined {
  const found: Block[] = [];
  // For each open element, this holds how many blocks had been found before it.
  const foundBefore = new Map<Section, number>();
  for (const block of blocks) {
    if (found.length === hashes.length && foundBefore.size === 0) break;
    const isCloser = block.role === "closer";
    const lengthOnMismatch = isCloser ? foundBefore.get(block.section) : found.length;
    if (lengthOnMismatch === undefined) continue;
    if (isCloser) foundBefore.delete(block.section);
    if (block.hash !== hashes[found.length]) {
      // An element that only began like the one that is looked for, as one skill does like another, is let go whole.
      found.length = lengthOnMismatch;
      continue;
    }
    if (block.role === "opener") foundBefore.set(block.section, found.length);
    found.push(block);
  }
  return found.length === hashes.length ? found : undefined;
}

/** Returns the prompt's `texts` with only the `head`'s blocks, and the line endings and empty lines that it had. */
export function writeHead(shape: Shape, head: readonly Block[], texts: readonly string[]): string[] {
  const linesByText = texts.map((): string[] => []);
  let next = 0;
  let textIndex = head[0].textIndex;
  for (const hash of shape) {
    if (hash === TEXT_END) {
      textIndex = head[next]?.textIndex ?? textIndex;
      continue;
    }
    const block = Math.abs(hash) === EMPTY_LINE ? undefined : head[next++];
    textIndex = block?.textIndex ?? textIndex;
    const ending = hash < 0 ? "\r" : "";
    linesByText[textIndex].push((block?.text ?? "") + ending);
  }
  // A text of only empty lines has no place in the shape.
  return texts.map((text, index) => /^[\r\n]*$/.test(text) ? text : linesByText[index].join("\n"));
}

/**
 * Chooses the blocks of a new head. What an extension has changed once is likely to change again, so that stays out.
 * The text around it stays out too, since a note repeats that anyway, unless something in the head stands under it.
 */
export function chooseHead(
  blocks: readonly Block[],
  isOwn: (block: Block) => boolean,
  oldHashes: readonly number[],
): Block[] {
  const old = new Set(oldHashes);
  const changed = new Set(blocks.filter((block) => !isOwn(block) && !old.has(block.hash)));
  if (changed.size === 0) return [...blocks];

  const repeated = listEnclosing(changed);
  const staying = listEnclosing(blocks.filter((block) => isOwn(block) || !repeated.has(block.section)));
  const head = new Set<Block>();
  for (const block of blocks.toReversed()) {
    const isSteady = !changed.has(block) || block.role !== "text";
    if (isSteady && staying.has(block.section)) head.add(block);
    if (head.has(block) && block.antecedent) head.add(block.antecedent);
  }
  const chosen = blocks.filter((block) => head.has(block));
  // Of blocks that are alike, the head must have those that the next request will find.
  return findBlocks(blocks, chosen.map(({ hash }) => hash)) ?? chosen;
}
