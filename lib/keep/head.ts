// A head is saved as the hashes of its lines, and is put together again from the prompt at hand.

import type { Line } from "../session/outline.ts";

/** In a head's shape, these stand for the end of one of the prompt's texts and for an empty line. */
const BLOCK_END = 0;
const EMPTY = 1;

/** The hash of each line in order, negative if the line ends in a carriage return. */
export type Shape = number[];

/** The shape of a head. If the prompt's `first` line has moved out, the empty lines after it go too. */
export function toShape(lines: readonly Line[], first: Line): Shape {
  const shape: Shape = [];
  const addEmpty = (raw: string): number => shape.push(raw ? -EMPTY : EMPTY);
  lines.forEach((line, index) => {
    if (index > 0 || line === first) line.gap.forEach(addEmpty);
    shape.push(line.endsInReturn ? -line.hash : line.hash);
    line.trail.forEach(addEmpty);
    if (lines[index + 1]?.block !== line.block) shape.push(BLOCK_END);
  });
  return shape;
}

export function listHashes(shape: Shape): number[] {
  return shape.map(Math.abs).filter((hash) => hash > EMPTY);
}

/** The lines that have these hashes, in order. Undefined unless all are there. */
export function findLines(lines: Iterable<Line>, hashes: readonly number[]): Line[] | undefined {
  const found: Line[] = [];
  const openedAt = new Map<Line | undefined, number>();
  for (const line of lines) {
    if (found.length === hashes.length && openedAt.size === 0) break;
    const start = line.isCloser ? openedAt.get(line.parent) : found.length;
    if (start === undefined) continue;
    if (line.isCloser) openedAt.delete(line.parent);
    if (line.hash !== hashes[found.length]) {
      // An element that only began like the one that is looked for, as one skill does like another, is let go whole.
      found.length = start;
      continue;
    }
    if (line.closer) openedAt.set(line, found.length);
    found.push(line);
  }
  return found.length === hashes.length ? found : undefined;
}

/** The prompt's `texts`, holding only the head's `lines`, with the line endings and empty lines that it had. */
export function writeHead(shape: Shape, lines: readonly Line[], texts: readonly string[]): string[] {
  const blocks = texts.map((): string[] => []);
  let next = 0;
  let block = lines[0].block;
  for (const hash of shape) {
    if (hash === BLOCK_END) {
      block = lines[next]?.block ?? block;
      continue;
    }
    const line = Math.abs(hash) === EMPTY ? undefined : lines[next++];
    block = line?.block ?? block;
    blocks[block].push((line?.text ?? "") + (hash < 0 ? "\r" : ""));
  }
  // A text without a line has no place in the shape.
  return texts.map((text, index) => /^[\r\n]*$/.test(text) ? text : blocks[index].join("\n"));
}

/**
 * The lines of a new head: all that is pi's own, and an extension's text if the old head had its whole passage.
 * What an extension has changed once is likely to change again.
 */
export function chooseHead(lines: readonly Line[], isOwn: (line: Line) => boolean, old: readonly number[]): Line[] {
  const others = lines.filter((line) => !isOwn(line));
  const fresh = new Set(others.map(({ hash }) => hash)).difference(new Set(old));
  if (fresh.size === 0) return [...lines];

  const passages = findPassages(lines);
  const changed = new Set(others.filter(({ hash }) => fresh.has(hash)).map((line) => passages.get(line)));
  const head = new Set<Line>();
  for (const line of lines) {
    const mayStay = isOwn(line) || line.isCloser || !changed.has(passages.get(line));
    if (mayStay && (!line.parent || head.has(line.parent))) head.add(line);
  }
  // Of lines that are alike, it must have those that the next request will find.
  return findLines(lines, [...head].map(({ hash }) => hash)) ?? [...head];
}

/** For each line, the first of its passage: the outermost element that it is in, or else its paragraph. */
function findPassages(lines: readonly Line[]): Map<Line, Line> {
  const passages = new Map<Line, Line>();
  let first = lines[0];
  for (const line of lines) {
    const isInElement = first.closer !== undefined && line.parent !== undefined && passages.get(line.parent) === first;
    if (!isInElement && (line.gap.length > 0 || line.closer || first.closer || line.block !== first.block)) {
      first = line;
    }
    passages.set(line, first);
  }
  return passages;
}
