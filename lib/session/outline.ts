// This file sorts the blocks of a system prompt into nested sections, and gives each block a hash.

import { crc32 } from "node:zlib";
import { type RawBlock, splitBlocks } from "./blocks.ts";
import { PI_SECTIONS } from "./sections.ts";

/** This is enough to tell blocks apart. A collision costs a re-read at worst. */
const HASH_MASK = 0xffffff;
/** The smaller numbers are free for other uses. */
export const MIN_HASH = 2;

/** An element, a heading with its text, or text that has neither. */
export interface Section {
  parent?: Section;
  /** Its tags or its heading, and its text, without the blocks of its subsections. */
  blocks: Block[];
  /** A heading ends the open sections of its own level and below. Any other section has level 0. */
  level: number;
  isElement: boolean;
  /** Whether it is an element, or inside one. */
  isTagged: boolean;
  /** Whether it is pi's preamble or one of pi's sections, or inside one. */
  isInPiSection: boolean;
}

export interface Block extends RawBlock {
  /** Its place in the prompt, from 0. */
  position: number;
  section: Section;
  /** A tag has a role only if it has a partner. One without is text like any other. */
  role: "opener" | "closer" | "text";
  /** The block that this one continues or stands under. */
  antecedent?: Block;
  /** The hash covers the text and the antecedent's hash. So text that comes between the two changes this block. */
  hash: number;
}

/** `opening` is the first line of pi's own prompt, which nothing that an extension puts before it encloses. */
export function outline(texts: readonly string[], opening?: string): Block[] {
  const rawBlocks = texts.flatMap(splitBlocks);
  const roles = pairTags(rawBlocks);
  const blocks: Block[] = [];
  /** For each section, the block that a list or a subsection in it would stand under. */
  const leads = new Map<Section | undefined, Block>();
  let open: Section | undefined;

  for (const raw of rawBlocks) {
    const role = roles.get(raw) ?? "text";
    const section = findSection(open, raw, role, opening);
    const before = blocks.at(-1);
    const block: Block = { ...raw, position: blocks.length, section, role, hash: 0 };
    if (before && mayIntroduce(before, block)) leads.set(section.parent, before);
    block.antecedent = findAntecedent(block, before, leads);
    const seed = (block.antecedent?.hash ?? 0) + (role === "opener" ? 1 : 0);
    block.hash = MIN_HASH + (crc32(block.text, seed) & HASH_MASK);

    if (isTitle(block) || block.kind.type === "prose") leads.set(section, block);
    section.blocks.push(block);
    blocks.push(block);
    open = role === "closer" ? section.parent : section;
  }
  return blocks;
}

/** Returns the sections of these blocks, all that enclose them, and those whose last words may introduce any of these. */
export function listContext(blocks: Iterable<Block>): Set<Section> {
  const enclosing = listEnclosing(blocks);
  const introducing = [...enclosing].flatMap(({ blocks: [first] }) => first.antecedent ?? []);
  return enclosing.union(listEnclosing(introducing));
}

/** Returns the sections of these blocks, and all that enclose them. */
export function listEnclosing(blocks: Iterable<Block>): Set<Section> {
  const sections = new Set<Section>();
  for (const block of blocks) {
    let section: Section | undefined = block.section;
    while (section && !sections.has(section)) {
      sections.add(section);
      section = section.parent;
    }
  }
  return sections;
}

/** Prose that ends a section may be meant for the sections after it, and so may a heading that has no text. */
function mayIntroduce(before: Block, block: Block): boolean {
  return block.kind.type === "heading" && (before.kind.type === "prose" || before.kind.type === "heading");
}

function findSection(open: Section | undefined, raw: RawBlock, role: Block["role"], opening?: string): Section {
  const { kind, text } = raw;
  if (role === "closer") return findEnclosing(open, ({ isElement }) => isElement)!;

  const isElement = role === "opener";
  const level = kind.type === "heading" ? kind.level : 0;
  const isPiTag = isElement && kind.type === "opening-tag" && PI_SECTIONS.includes(kind.name);
  const isPiOpening = text.split(/\r?\n/, 1)[0] === opening;
  if (!open?.isTagged && (isPiTag || isPiOpening)) {
    return { blocks: [], level, isElement, isTagged: isElement, isInPiSection: true };
  }
  if (open && !isElement && level === 0) return open;

  const parent = isElement ? open : findEnclosing(open, (section) => section.level < level);
  const isTagged = isElement || parent?.isTagged === true;
  const isInPiSection = (parent ?? open)?.isInPiSection === true;
  return { parent, blocks: [], level, isElement, isTagged, isInPiSection };
}

function findEnclosing(open: Section | undefined, matches: (section: Section) => boolean): Section | undefined {
  let section = open;
  while (section && !matches(section)) section = section.parent;
  return section;
}

/**
 * A paragraph stands under its section's heading or tag. A list, code, a table or a subsection stands under the last
 * line of prose before it. Any other line continues the block before it.
 */
function findAntecedent(
  { kind, gap, role, section }: Block,
  before: Block | undefined,
  leads: ReadonlyMap<Section | undefined, Block>,
): Block | undefined {
  const [first] = section.blocks;
  if (!first) return leads.get(section.parent);
  if (kind.type === "listed") return leads.get(section);
  const followsGap = gap.length > 0 || before?.kind.type === "blank";
  const startsParagraph = kind.type === "prose" && followsGap;
  if (role === "closer" || kind.type === "blank" || startsParagraph) return isTitle(first) ? first : undefined;
  return before;
}

function isTitle({ role, kind }: Block): boolean {
  return role === "opener" || kind.type === "heading";
}

function pairTags(blocks: readonly RawBlock[]): Map<RawBlock, Block["role"]> {
  const roles = new Map<RawBlock, Block["role"]>();
  const open: { name: string; block: RawBlock }[] = [];
  const openCounts = new Map<string, number>();
  for (const block of blocks) {
    const { kind } = block;
    if (kind.type === "opening-tag") {
      open.push({ name: kind.name, block });
      openCounts.set(kind.name, (openCounts.get(kind.name) ?? 0) + 1);
    }
    while (kind.type === "closing-tag" && openCounts.get(kind.name) && !roles.has(block)) {
      const opener = open.pop()!;
      openCounts.set(opener.name, openCounts.get(opener.name)! - 1);
      if (opener.name !== kind.name) continue;
      roles.set(opener.block, "opener");
      roles.set(block, "closer");
    }
  }
  return roles;
}
