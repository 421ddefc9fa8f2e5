// When a ledger cannot go on. The first rule that applies gives the new head its reason.

import { Buffer } from "node:buffer";
import { getCurrentSystemMessage } from "@earendil-works/pi-ai";
import { countConversationTokens } from "../host/tokens.ts";
import { sameJson } from "../json.ts";
import { sum } from "../numbers.ts";
import type { HeadReason, NoteData } from "../session/entries.ts";
import { CHARACTERS_PER_TOKEN, isAnswer, isReply } from "../session/messages.ts";
import { DIVIDER } from "./delivery.ts";
import { areNotesUnsafe, countFailedRuns, isBeingCut, listSinceHead } from "./ledger/history.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { textOf } from "./ledger/stored_head.ts";
import { losesLines } from "./note/lost_lines.ts";
import { type News, removesAny } from "./note/news.ts";
import { RELAY_NAME } from "./relay/envelope.ts";
import { failsAtRelaying, shouldRelay } from "./relay/policy.ts";
import type { Turn } from "./turn.ts";

/** About 6,000 tokens, against pi's compaction reserve of 16,384. */
export const MAX_NOTES_BYTES = 24_000;
/** Up to pi's noise floor of 1,024 tokens, notes may be longer than the conversation. */
const SMALL_NOTES_BYTES = 4_096;
const MAX_DROPPED_TOOLS = 16;

/** What would be sent if the ledger went on. */
export interface Proposal {
  turn: Turn;
  ledger: Ledger;
  news: News;
  /** The words of the next note. Empty if the model needs none. */
  text: string;
  /** Whether that note, or a declaration, has no message to go with. */
  lacksAnchor: boolean;
  /** Whether the request would differ from pi's by more than `call_tool`. */
  differsFromPi: boolean;
}

const RULES: [HeadReason, (proposal: Proposal) => boolean][] = [
  ["rejected", mayCauseErrors],
  ["cut", ({ differsFromPi, turn }) => differsFromPi && isBeingCut(turn.branch, turn.model)],
  ["edited", ({ differsFromPi, turn }) => differsFromPi && areNotesUnsafe(turn.branch)],
  ["edited", undoesHandler],
  ["unchecked", bypassesPayloadHandlers],
  ["own-prompt", changesOwnPrompt],
  ["lost-lines", ({ news, ledger }) => news.changes.length > 0 && losesLines(ledger.told.text, news.text)],
  ["expired", ({ differsFromPi, turn }) => differsFromPi && turn.cacheHasExpired],
  ["hidden-tools", ({ turn, ledger }) => !!turn.hiddenTools && !sameJson(turn.hiddenTools, ledger.entry.hiddenTools)],
  ["no-tools", ({ news, turn }) => news.dropped.length > 0 && turn.wanted.tools.length === 0],
  ["dropped-tools", ({ news }) => news.dropped.length > MAX_DROPPED_TOOLS],
  ["relay-failed", failsAtLateTools],
  ["new-tool", bringsUndeliverableTool],
  ["rewritten", isMostlyRewritten],
  ["notes-size", outgrowsRoom],
  ["mid-run", ({ lacksAnchor }) => lacksAnchor],
  ["moved", ({ differsFromPi, turn }) => differsFromPi && turn.leftBranch !== undefined],
  ["unanswered", wasNeverRead],
];

export function findReasonToEnd(proposal: Proposal): HeadReason | undefined {
  return RULES.find(([, applies]) => applies(proposal))?.[0];
}

/**
 * What keep holds may be why the provider refuses, but no status code tells that from a passing fault. So it lets go
 * after two failed runs, or after one if the user has then removed something.
 */
function mayCauseErrors({ differsFromPi, turn, news, ledger }: Proposal): boolean {
  const answered = (): boolean =>
    listSinceHead(turn.branch, turn.model).some((entry) => isReply(entry) && isAnswer(entry.message));
  // A provider that has answered under this head does not mind `call_tool`.
  if (!differsFromPi && (!ledger.told.relays || answered())) return false;
  const failedRuns = countFailedRuns(turn.branch, turn.model);
  return failedRuns >= 2 || failedRuns === 1 && removesAny(news);
}

function failsAtLateTools({ ledger, news, turn }: Proposal): boolean {
  return failsAtRelaying(turn, ledger.told.late.filter(({ name }) => !news.dropped.includes(name)));
}

/** The provider may then still have an earlier head, to which pi's own request would return. */
function wasNeverRead({ text, turn }: Proposal): boolean {
  if (!text) return false;
  const replies = listSinceHead(turn.branch, turn.model).filter(isReply);
  return !replies.some(({ message }) => isAnswer(message) || message.content.length > 0);
}

/** What pi still has, and the request lacks, was taken out by another extension. The head would bring it back. */
function undoesHandler({ turn, ledger, news }: Proposal): boolean {
  if (news.text === ledger.told.text && news.off.length === 0) return false;
  const own = getCurrentSystemMessage(turn.project().flatMap(({ messages }) => messages));
  if (own?.toolsAdded?.some(({ name }) => news.off.includes(name))) return true;
  if (!own || turn.forced) return false;
  const ownLines = new Set(textOf(own).split("\n"));
  const wantedLines = new Set(turn.wanted.text.split("\n"));
  return ledger.told.text.split("\n").some((line) => ownLines.has(line) && !wantedLines.has(line));
}

/** pi puts a forced prompt in the payload itself. The kept head must take its place where all handlers see it. */
function bypassesPayloadHandlers({ turn, ledger }: Proposal): boolean {
  const { wanted } = turn;
  const kept = textOf(ledger.head);
  if (kept === wanted.text) return false;
  // Handlers are shown both prompts with a divider between them, which must then be in neither.
  if (kept.includes(DIVIDER) || wanted.text.includes(DIVIDER)) return true;
  return turn.forced?.applied === true && !turn.canSwapHead;
}

function changesOwnPrompt({ turn, ledger, news }: Proposal): boolean {
  const before = ledger.entry.ownPrompt;
  if (before === null || turn.ownPrompt === undefined) return false;
  return before !== turn.ownPrompt && news.text !== ledger.told.text;
}

function bringsUndeliverableTool({ news, ledger, turn }: Proposal): boolean {
  if (news.relays && turn.wanted.tools.some(({ name }) => name === RELAY_NAME)) return true;
  if (news.late.length === 0) return false;
  return !news.relays || !shouldRelay(news.late, ledger.told, turn);
}

function isMostlyRewritten({ news, ledger }: Proposal): boolean {
  const added = sum(news.changes, ({ added }) => added.length);
  const removed = sum(news.changes, ({ removed }) => removed.length);
  return added > news.text.length / 2 || removed > ledger.told.text.length / 2;
}

function outgrowsRoom({ text, ledger, turn }: Proposal): boolean {
  if (!text) return false;
  const bytes = measureNotes([...ledger.notes, { text }]);
  if (bytes <= SMALL_NOTES_BYTES) return false;
  return bytes > MAX_NOTES_BYTES || bytes > countConversationTokens(turn.messages) * CHARACTERS_PER_TOKEN;
}

export function measureNotes(notes: readonly Pick<NoteData, "text">[]): number {
  return sum(notes, ({ text }) => Buffer.byteLength(text));
}
