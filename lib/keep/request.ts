import type { SystemMessage } from "@earendil-works/pi-ai";
import type { NoteData } from "../session/entries.ts";
import type { Message } from "../session/messages.ts";
import type { Anchors } from "./anchors.ts";
import type { Ledger } from "./ledger.ts";

/** The notes up to the first whose anchor is missing from the request, or out of order. */
export function listStanding<Note extends NoteData>(notes: Note[], anchors: Anchors): Note[] {
  let from = 0;
  const lost = notes.findIndex(({ anchor }) => {
    const previous = from;
    if (anchor) from = anchors.locate(anchor);
    return from < previous;
  });
  return lost < 0 ? notes : notes.slice(0, lost);
}

/** The request with the ledger's head in place of pi's system messages, and each note in its anchor. */
export function buildRequest({ head, notes }: Ledger, messages: readonly Message[], anchors: Anchors): Message[] {
  const notesAt = Map.groupBy(notes, ({ anchor }) => anchor ? anchors.locate(anchor) : -1);
  // Copies, because later handlers may edit messages in place and the ledger belongs to the session.
  const request: Message[] = [{ role: "system", ...structuredClone(head), timestamp: messages[0]?.timestamp ?? 0 }];
  messages.forEach((message, index) => {
    const here = notesAt.get(index);
    if (here) request.push(...carry(message, here));
    else if (message.role !== "system") request.push(message);
  });
  return request;
}

function carry(message: Message, notes: readonly NoteData[]): Message[] {
  const declarations = notes.filter(({ tools }) => tools.length > 0).map(({ tools }): SystemMessage => (
    { role: "system", content: "", toolsAdded: structuredClone(tools), timestamp: message.timestamp }
  ));
  // As pi does it: a declaration follows a tool result and precedes a prompt.
  if (message.role !== "user" && message.role !== "custom") return [message, ...declarations];
  const block = (text: string) => ({ type: "text" as const, text });
  const blocks = notes.filter(({ text }) => text).map(({ text }) => block(text));
  const content = typeof message.content === "string" ? [block(message.content)] : message.content;
  return [...declarations, { ...message, content: [...content, ...blocks] }];
}
