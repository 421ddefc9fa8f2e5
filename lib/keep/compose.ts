import type { SystemMessage, TextContent } from "@earendil-works/pi-ai";
import type { NoteData } from "../session/entries.ts";
import { isSystem, type Message } from "../session/messages.ts";
import { matchesPi } from "./decide.ts";
import { listSinceHead } from "./ledger/history.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { isCarrier } from "./note/anchors.ts";
import { keepPatches, type Patches } from "./patches.ts";
import type { Plan } from "./plan.ts";
import { restoreRelayedCalls } from "./relay/envelope.ts";
import type { Turn } from "./turn.ts";

/** The messages to send. Undefined where pi's own are right as they are. */
export function composeRequest({ ledger, head: newHead }: Plan, turn: Turn): Message[] | undefined {
  const { relays } = ledger.told;
  const patches = keepPatches(ledger, turn);
  const piLostForced = turn.forced?.applied === false;
  if (!relays && !piLostForced && matchesPi(ledger, turn, patches)) return undefined;
  const messages = applyLedger(ledger, turn, patches);
  // A new head declares every tool, so under it earlier calls go by their real names.
  if (!relays || newHead) return messages;
  return restoreRelayedCalls(messages, listSinceHead(turn.branch, turn.model), turn.model);
}

/** Puts the ledger's head in place of pi's system messages, and each note with its anchor. */
function applyLedger({ head, notes }: Ledger, { messages, anchors }: Turn, patches: Patches | undefined): Message[] {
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
