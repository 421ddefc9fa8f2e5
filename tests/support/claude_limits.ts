// Claude takes only so many cache breakpoints, and only in some places. The errors are Anthropic's and Bedrock's.

import { type Block, listBlocks } from "./blocks.ts";
import { type Fields, fields, list } from "./request.ts";

export const MAX_BREAKPOINTS = 4;

export const lastsAnHour = (cacheControl: unknown): boolean => fields(cacheControl).ttl === "1h";

export const takesBreakpoint = ({ type, sent }: Block): boolean => type !== "thinking" && sent.text !== "";

/** A top-level `cache_control` takes one of the four, even if the last block has its own. */
export function countBreakpoints(body: Fields): number {
  const explicit = listBlocks(body).filter(({ cacheControl }) => cacheControl).length;
  return body.cache_control ? explicit + 1 : explicit;
}

function checkCount(body: Fields): string | undefined {
  const count = countBreakpoints(body);
  if (count > MAX_BREAKPOINTS) return `A maximum of 4 blocks with cache_control may be provided. Found ${count}.`;
}

function checkBlock({ path, type, sent, cacheControl }: Block): string | undefined {
  if (list(sent.content).some((inner) => inner.cache_control)) {
    return `${path}.tool_result: cache_control may not be specified within \`tool_result.content\`.`;
  }
  if (!cacheControl) return undefined;
  if (sent.reasoningContent) return "Cache point cannot be inserted after reasoning block.";
  if (type === "thinking") return `${path}.thinking.cache_control: Extra inputs are not permitted`;
  if (sent.text === "") return `${path}.text: cache_control cannot be set for empty text blocks`;
}

/** Bedrock wants a block before each cache point, in the same message. */
function checkCachePoints({ messages }: Fields): string | undefined {
  const startsWithOne = ({ content }: Fields) => list(content)[0]?.cachePoint;
  if (list(messages).some(startsWithOne)) return "There is nothing available to cache.";
}

function checkOrder(body: Fields, blocks: Block[]): string | undefined {
  const automatic = { path: "cache_control", cacheControl: body.cache_control };
  const breakpoints = [...blocks, automatic].filter(({ cacheControl }) => cacheControl);
  const firstShort = breakpoints.findIndex(({ cacheControl }) => !lastsAnHour(cacheControl));
  const late = firstShort >= 0 && breakpoints.slice(firstShort).find(({ cacheControl }) => lastsAnHour(cacheControl));
  if (late) return `${late.path}: a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.`;
}

function checkAutomatic({ cache_control: automatic }: Fields, blocks: Block[]): string | undefined {
  const own = blocks.findLast(takesBreakpoint)?.cacheControl;
  if (automatic && own && lastsAnHour(automatic) !== lastsAnHour(own)) {
    return "cache_control: When both are specified on the same block, they must have matching TTLs.";
  }
}

export function findBreakpointError(body: Fields): string | undefined {
  const blocks = listBlocks(body);
  return checkCount(body) ?? blocks.map(checkBlock).find(Boolean) ?? checkCachePoints(body) ??
    checkAutomatic(body, blocks) ?? checkOrder(body, blocks);
}
