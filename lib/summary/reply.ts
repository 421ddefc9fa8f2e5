// Whether a reply is a summary. At the end of its conversation a model may just as well go on with the task.

import { type AssistantMessage, contentText } from "@earendil-works/pi-ai";
import { findTruncation } from "../cache/truncation.ts";
import type { Flaw } from "../session/entries.ts";
import type { Sizes } from "./cost.ts";

export const MIN_HEADINGS = 2;

export function listHeadings(text: string): string[] {
  return [...new Set(text.split("\n").filter((line) => /^#+ \S/.test(line)).map(normalize))];
}

/** Models write a heading at another level, in bold or with a colon. */
function normalize(line: string): string {
  return line.replace(/[#*:]/g, "").trim().toLowerCase();
}

export function findFlaw(reply: AssistantMessage, instruction: string, sizes: Sizes): Flaw | undefined {
  const { stopReason, content, usage } = reply;
  if (content.some((block) => block.type === "toolCall")) return "tool-call";
  if (stopReason === "length") return "cut-off";
  if (stopReason !== "stop") return "error";
  const text = contentText(content);
  if (text.trim() === "") return "empty";
  const lines = new Set(text.split("\n").map(normalize));
  if (listHeadings(instruction).filter((heading) => lines.has(heading)).length < MIN_HEADINGS) return "no-headings";
  return findTruncation({ before: sizes.sent, added: sizes.tail, reasoning: sizes.reread }, usage) && "server-cuts";
}
