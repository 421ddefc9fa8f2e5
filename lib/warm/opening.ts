// A prefill for a new session: the tools, and pi's system prompt as far as this server has had the same lines before.
// No other extension sees it, so it holds nothing that they have kept out of the requests of earlier sessions.

import { crc32 } from "node:zlib";
import type { Tool } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { checksum } from "../json.ts";
import type { Answered } from "../requests/requests.ts";
import type { Opening } from "../servers/memory.ts";
import type { Server } from "../servers/server.ts";
import { guessTokens, type Message } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { listTools, takeSnapshot } from "../wire/read.ts";
import { decline, type Draft, NEEDLESS, type Needs, NEXT_PROMPT, type NoPrefill } from "./draft.ts";

const MAX_PROJECTS = 12;

export function rememberOpening(wire: Wire, last: Answered, server: Server, ctx: ExtensionContext, needs: Needs): void {
  // keep has sent every line of the wanted prompt, in the head or in a note.
  const { tools, text } = takeSnapshot(wire, last.wanted);
  const opening: Opening = {
    project: checksum(ctx.cwd),
    setup: sumSetup(ctx, needs),
    tools: last.tools.map(toRemembered),
    toolsSum: checksum(tools),
    lines: chainLines(text.split("\n")),
  };
  const others = server.remembered.openings?.filter(({ project }) => project !== opening.project) ?? [];
  server.remember({ openings: [...others, opening].slice(-MAX_PROJECTS) });
}

export async function draftOpening(
  pi: ExtensionAPI,
  wire: Wire,
  server: Server,
  ctx: ExtensionContext,
  needs: Needs,
): Promise<Draft | NoPrefill> {
  const opening = server.remembered.openings?.find(({ project }) => project === checksum(ctx.cwd));
  if (opening?.setup !== sumSetup(ctx, needs)) return NEEDLESS;
  const lines = needs.previewPrompt(ctx).split("\n");
  const firstNew = chainLines(lines).findIndex((sum, index) => sum !== opening.lines[index]);
  const content = lines.slice(0, firstNew < 0 ? undefined : firstNew).join("\n");
  if (!content) return NEEDLESS;
  // A part of the prompt would take the place of a cache that may have the rest too, such as an extension's text.
  const isPart = firstNew >= 0 || lines.length < opening.lines.length;
  const isServersLatest = server.remembered.openings?.at(-1)?.project === opening.project;
  if (isPart && isServersLatest && !server.loss) return NEEDLESS;

  const toolsAdded = listDeclarations(pi, opening);
  const head: Message = { role: "system", content, toolsAdded, timestamp: 0 };
  const request = { model: server.model, thinking: pi.getThinkingLevel(), messages: [head, NEXT_PROMPT] };
  const tools = listTools(wire, await needs.side.build(ctx, request));
  if (checksum(tools) !== opening.toolsSum) return decline("another extension edits the tools in requests");
  return { kind: "draft", wait: { occasion: "new-session", tokens: guessTokens([tools, content]) }, request };
}

function sumSetup(ctx: ExtensionContext, { recorder, base }: Needs): number {
  return checksum([recorder.sumSetup(ctx), base.sumTools()]);
}

/** pi does not tell extensions whether a tool asks for a strict schema. A grammar is text, and is not remembered. */
function toRemembered({ name, constrainedSampling }: Tool): Opening["tools"][number] {
  const isStrictness = constrainedSampling && constrainedSampling.type === "json_schema";
  return isStrictness ? { name, constrainedSampling } : { name };
}

function listDeclarations(pi: ExtensionAPI, opening: Opening): Tool[] {
  const known = new Map(pi.getAllTools().map((tool) => [tool.name, tool]));
  return opening.tools.flatMap((remembered) => {
    const tool = known.get(remembered.name);
    return tool ? [{ ...remembered, description: tool.description, parameters: tool.parameters }] : [];
  });
}

function chainLines(lines: readonly string[]): number[] {
  const chain: number[] = [];
  for (const line of lines) chain.push(crc32(`${line}\n`, chain.at(-1)));
  return chain;
}
