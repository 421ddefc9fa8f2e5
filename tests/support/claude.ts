// This file scripts Claude's prompt cache, on every API.
// See https://platform.claude.com/docs/en/build-with-claude/prompt-caching.

import { type Block, listBlocks } from "./blocks.ts";
import { type Arrival, MINUTE_MS, type PromptCache, type Reading } from "./cache.ts";
import { lastsAnHour, takesBreakpoint } from "./claude_limits.ts";
import { ThinkingBindings } from "./claude_thinking.ts";
import { passOn } from "./gateway.ts";
import { type Fields, fields, type Request } from "./request.ts";
import { listPrefixes, type Prefix, SavedPrefixes } from "./saved_prefixes.ts";

/** A breakpoint's own block is the first of them. */
const LOOK_BACK_POSITIONS = 20;
const SHORT_LIFETIME_MS = 5 * MINUTE_MS;
const LONG_LIFETIME_MS = 60 * MINUTE_MS;

const STALE_THINKING = "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";

export interface ClaudeModel {
  /** The model saves no shorter prefix. That is 512 tokens on Claude 5, and up to 4,096 before. */
  minTokens?: number;
  /** As Claude 5.1 and later, it takes a thinking block back only if nothing before it has changed. */
  bindsThinking?: boolean;
}

interface Breakpoint {
  prefix: Prefix;
  isLong: boolean;
  /** The provider looks for these prefixes from this breakpoint. */
  reach: Prefix[];
}

/** Bedrock has Anthropic's settings in a field of their own. */
const findSettings = (body: Fields): Fields => fields(body.additionalModelRequestFields ?? body);

/** A change of thinking or of `tool_choice` loses the messages, and not the tools or the system prompt. */
function describeSettings(body: Fields): string {
  const { thinking, output_config: output, reasoning, tool_choice: toolChoice } = findSettings(body);
  return JSON.stringify([thinking, output, reasoning, toolChoice ?? fields(body.toolConfig).toolChoice]);
}

/** Parallel tool calls count as one position, and so do their results. */
function listPositions(blocks: Block[]): number[] {
  let position = 0;
  return blocks.map(({ type }, index) => {
    const continuesRun = ["tool_use", "tool_result"].includes(type) && blocks[index - 1]?.type === type;
    return continuesRun ? position : ++position;
  });
}

function listBreakpoints(body: Fields, blocks: Block[], prefixes: Prefix[]): Breakpoint[] {
  const positions = listPositions(blocks);
  const last = blocks.findLast(takesBreakpoint);
  return blocks.flatMap((block, index) => {
    const cacheControl = block.cacheControl ?? (block === last ? body.cache_control : undefined);
    if (!cacheControl) return [];
    const first = positions.findIndex((position) => position > positions[index] - LOOK_BACK_POSITIONS);
    return { prefix: prefixes[index], isLong: lastsAnHour(cacheControl), reach: prefixes.slice(first, index + 1) };
  });
}

function countWritten(breakpoints: Breakpoint[], cached: number): number {
  return Math.max(cached, ...breakpoints.map(({ prefix }) => prefix.tokens)) - cached;
}

export class ClaudeCache implements PromptCache {
  readonly #saved = new SavedPrefixes();
  readonly #bindings = new ThinkingBindings();

  constructor(readonly model: ClaudeModel = {}) {}

  read(request: Request, { model, now }: Arrival): Reading {
    const body = passOn(request);
    const sent = listBlocks(body);
    const dropped = this.#listStale(sent);
    const blocks = sent.filter((block) => !dropped.includes(block));
    const settings = describeSettings(body);
    const prefixes = listPrefixes(blocks.map(({ text, role }) => {
      return { text, settings: role === "tools" || role === "system" ? model : model + settings };
    }));
    const { minTokens = 1_024 } = this.model;
    const breakpoints = listBreakpoints(body, blocks, prefixes).filter(({ prefix }) => prefix.tokens >= minTokens);

    const cached = this.#saved.find(breakpoints.flatMap(({ reach }) => reach), now);
    for (const { prefix, isLong } of breakpoints) {
      this.#saved.save(prefix, now, isLong ? LONG_LIFETIME_MS : SHORT_LIFETIME_MS);
    }
    return {
      read: prefixes.at(-1)!.tokens - cached,
      cached,
      written: countWritten(breakpoints, cached),
      writtenLong: countWritten(breakpoints.filter(({ isLong }) => isLong), cached),
      dropped: dropped.map(({ path }) => path),
    };
  }

  /** Signatures stay valid, since they are no part of the cache. */
  clear(): void {
    this.#saved.clear();
  }

  findRefusal(request: Request): string | undefined {
    const body = passOn(request);
    const binding = fields(fields(findSettings(body).thinking).block_binding);
    if (binding.prefix_mismatch_behavior === "drop_block") return undefined;
    const [stale] = this.#listStale(listBlocks(body));
    return stale && `${stale.path}: ${STALE_THINKING}`;
  }

  sign(request: Request): string {
    return this.model.bindsThinking ? this.#bindings.sign(listBlocks(passOn(request))) : "signed";
  }

  #listStale(blocks: Block[]): Block[] {
    return this.model.bindsThinking ? this.#bindings.listStale(blocks) : [];
  }
}
