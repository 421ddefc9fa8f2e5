// A cache breakpoint says up to where a provider should save a prompt. It moves with each request, and is not content.

import { asRecord, type Fields, listRecords } from "../json.ts";

/** Claude's breakpoint is this field of a block, in Anthropic's format and in Chat Completions. */
export const CLAUDE_FIELD = "cache_control";
/** GPT's breakpoint is this field of a text block. pi-ai sets none itself. */
export const GPT_FIELD = "prompt_cache_breakpoint";

export function isBreakpointField(key: string): boolean {
  return key === CLAUDE_FIELD || key === GPT_FIELD;
}

/** Bedrock's breakpoint is a block of its own, which follows the block that it belongs to. */
export function isCachePoint(block: unknown): boolean {
  return asRecord(block).cachePoint !== undefined;
}

export function isClaudeBreakpoint(block: Fields): boolean {
  return block[CLAUDE_FIELD] !== undefined || isCachePoint(block);
}

/** Whether the item has a breakpoint of Claude's kind, without which such a provider saves nothing. */
export function hasBreakpoint(item: Fields): boolean {
  return listRecords(item.content).some(isClaudeBreakpoint);
}

/** Returns the item without any breakpoint of Claude's kind. */
export function removeBreakpoint(item: Fields): Fields {
  return hasBreakpoint(item) ? { ...item, content: removeFromBlocks(item.content) } : item;
}

export function removeFromBlocks(blocks: unknown): Fields[] {
  return listRecords(blocks).filter((block) => !isCachePoint(block)).map(removeFields);
}

function removeFields(block: Fields): Fields {
  return Object.fromEntries(Object.entries(block).filter(([key]) => !isBreakpointField(key)));
}

/** Whether an error from a provider speaks of a breakpoint. */
export function namesBreakpoint(errorMessage: string): boolean {
  return /cache_control|cache ?point|prompt_cache_breakpoint/i.test(errorMessage);
}

/**
 * Returns an item or a tool as its provider reads it. Plain text has to be wrapped in a block to take a breakpoint, so
 * both forms come out alike.
 */
export function toPlain(item: Fields): Fields {
  const plain = removeFields(item);
  if (typeof item.content === "string") plain.content = [{ type: "text", text: item.content }];
  if (Array.isArray(item.content)) plain.content = removeFromBlocks(item.content);
  if (Array.isArray(item.output)) plain.output = unwrapText(item.output) ?? removeFromBlocks(item.output);
  return plain;
}

/** Returns the text of a list that has one text block and nothing else, apart from a breakpoint. */
export function unwrapText(blocks: unknown): string | undefined {
  const [block, ...others] = removeFromBlocks(blocks);
  if (!block || others.length > 0) return undefined;
  const { type, text, ...rest } = block;
  const isText = (type === "text" || type === "input_text") && typeof text === "string";
  return isText && Object.keys(rest).length === 0 ? text : undefined;
}
