// Claude's cache, by Anthropic's documentation: a prefix is stored only where a request has a marker, and each marker
// looks for one in the 20 blocks up to it.

import { crc32 } from "node:zlib";
import { getAt, listRecords } from "../../lib/json.ts";

const LOOK_BACK_BLOCKS = 20;

type Block = Record<string, unknown>;

const toBlocks = (content: unknown): Block[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : content as Block[] ?? [];

/** Tools, system prompt and messages, as `{ text, isMarked }`. Bedrock's marker is a block after the one that it marks. */
export function listBlocks(body: Block) {
  const messages = listRecords(body.messages).flatMap(({ content, ...rest }: Block) => {
    const { tool_calls: calls = [], ...fields } = rest;
    return [...toBlocks(content), ...listRecords(calls)].map((block) =>
      block.cachePoint ? block : { ...fields, ...block }
    );
  });
  const blocks = [];
  for (
    const raw of [...listRecords(body.tools ?? getAt(body, "toolConfig.tools")), ...toBlocks(body.system), ...messages]
  ) {
    const { cache_control: marker, ...block } = raw;
    if (raw.cachePoint) blocks.at(-1)!.isMarked = true;
    else blocks.push({ block, text: JSON.stringify(block), isMarked: marker !== undefined });
  }
  return blocks;
}

/** How many characters of the request come from the `cache`, and how many it has. It stores the marked prefixes. */
export function readMarked(body: Block, cache: Map<string, string>) {
  let [sum, size] = [0, 0];
  const prefixes = listBlocks(body).map(({ text, isMarked }) => {
    [sum, size] = [crc32(text, sum), size + text.length];
    return { key: `${body.model} ${sum}`, size, isMarked };
  });
  const reachable = prefixes.flatMap(({ isMarked }, index) =>
    isMarked ? prefixes.slice(Math.max(0, index + 1 - LOOK_BACK_BLOCKS), index + 1) : []
  );
  const shared = Math.max(0, ...reachable.filter(({ key }) => cache.has(key)).map(({ size }) => size));
  for (const { key, isMarked } of prefixes) if (isMarked) cache.set(key, "");
  return { shared, size };
}
