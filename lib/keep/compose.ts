import type { SystemMessage, TextContent } from "@earendil-works/pi-ai";
import type { NoteData } from "../session/entries.ts";
import { isSystem, type Message } from "../session/messages.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { type Anchors, isCarrier } from "./note/anchors.ts";
import type { Patches } from "./patches.ts";

/** The request with the ledger's head in place of pi's system messages, and each note with its anchor. */
export function composeRequest(
  { head, notes }: Ledger,
  messages: readonly Message[],
  anchors: Anchors,
  patches: Patches | undefined,
): Message[] {
  const notesAt = Map.groupBy(notes, ({ anchor }) => anchor ? anchors.locate(anchor) : -1);
  // Copies, because later handlers may edit messages in place and the ledger belongs to the session.
  const request: Message[] = [{ role: "system", ...structuredClone(head), timestamp: messages[0]?.timestamp ?? 0 }];
  for (const [index, message] of messages.entries()) {
    const carried = notesAt.get(index);
    const kept = isSystem(message) ? patches?.inPlace.get(message) : message;
    if (carried) request.push(...carry(message, carried));
    else if (kept) request.push(kept);
  }
  return request;
}

function carry(message: Message, notes: readonly NoteData[]): Message[] {
  if (!isCarrier(message)) return [message];
  const declarations = notes.filter(({ tools }) => tools.length > 0).map(({ tools }): SystemMessage => (
    { role: "system", content: "", toolsAdded: structuredClone(tools), timestamp: message.timestamp }
  ));
  const blocks = notes.filter(({ text }) => text).map(({ text }) => toBlock(text));
  const content = typeof message.content === "string" ? [toBlock(message.content)] : message.content;
  const carrier = { ...message, content: [...content, ...blocks] };
  // As pi does it: a declaration follows a tool result and precedes a prompt.
  return message.role === "toolResult" ? [carrier, ...declarations] : [...declarations, carrier];
}

function toBlock(text: string): TextContent {
  return { type: "text", text };
}
