import type { Api, AssistantMessage, Model, SystemMessage, Usage } from "@earendil-works/pi-ai";
import type { ContextEvent, SessionEntry, SessionMessageEntry } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../json.ts";

/** Any message of a request, as pi hands it to extensions. */
export type Message = ContextEvent["messages"][number];

export type ReplyEntry = SessionMessageEntry & { message: AssistantMessage };

export const CHARACTERS_PER_TOKEN = 4;
/** What pi takes any image to come to. */
const IMAGE_CHARS = 4_800;
/** This matches an image as a data URL, or as PNG, JPEG, GIF or WebP in base64. */
const IMAGE = /^(data:image\/|iVBORw0K|\/9j\/|R0lGOD|UklGR)/;

export function isSystem(message: Message): message is SystemMessage {
  return message.role === "system";
}

export function isReply(entry: SessionEntry): entry is ReplyEntry {
  return entry.type === "message" && entry.message.role === "assistant";
}

/** A user's or an extension's message: what starts a run, or steers one. */
export function isPrompt(entry: SessionEntry): boolean {
  return entry.type === "custom_message" || entry.type === "message" && entry.message.role === "user";
}

export function isCompaction(entry: SessionEntry): boolean {
  return entry.type === "compaction";
}

/** Whether the model got to the end of its reply. pi leaves the others out of later requests. */
export function isAnswer({ stopReason }: AssistantMessage): boolean {
  return stopReason !== "error" && stopReason !== "aborted";
}

export function isAnswered(entry: SessionEntry): entry is ReplyEntry {
  return isReply(entry) && isAnswer(entry.message);
}

/** The patches among `entries`, including those that a compaction has folded since. */
export function listPatches(entries: readonly SessionEntry[]): SystemMessage[] {
  const patches: SystemMessage[] = [];
  for (const entry of entries) {
    if (entry.type === "message" && isSystem(entry.message)) patches.push(entry.message);
  }
  return patches;
}

/** The entries after the last one that `matches`, or all if none does. */
export function listSince(entries: readonly SessionEntry[], matches: (entry: SessionEntry) => boolean): SessionEntry[] {
  return entries.slice(entries.findLastIndex(matches) + 1);
}

/** Returns a key that identifies a saved message in a request, where messages have no ids. */
export function messageKey({ role, timestamp }: Message): string {
  return `${role} ${timestamp}`;
}

export function modelKey({ provider, id }: { provider: string; id: string }): string {
  return `${provider}/${id}`;
}

/** An id may hold slashes, and a provider's name does not. */
export function splitModelKey(key: string): [provider: string, id: string] {
  const [provider, ...id] = key.split("/");
  return [provider, id.join("/")];
}

/** The model that was asked, as `provider/id`. */
export function modelOf({ provider, model }: AssistantMessage): string {
  return modelKey({ provider, id: model });
}

export function countPromptTokens(usage: Usage): number {
  return usage.input + usage.cacheRead + usage.cacheWrite;
}

export function hasFigures(entry: SessionEntry): entry is ReplyEntry {
  return isReply(entry) && countPromptTokens(entry.message.usage) > 0;
}

export function toUsage(tokens: Partial<Usage>): Usage {
  const none = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return { ...none, totalTokens: 0, cost: { ...none, total: 0 }, ...tokens };
}

export function emptyReply({ api, provider, id }: Model<Api>, timestamp: number): AssistantMessage {
  const usage = toUsage({});
  return { role: "assistant", content: [], api, provider, model: id, usage, stopReason: "stop", timestamp };
}

/** pi's timer has renewed the provider's cache. */
export function isRenewal(entry: SessionEntry): entry is Extract<SessionEntry, { type: "usage" }> {
  return entry.type === "usage" && entry.kind === "cache_warm";
}

/** The replies that one model, given as `provider/id`, has finished. */
export function listAnswers(entries: readonly SessionEntry[], model: string): AssistantMessage[] {
  return entries.filter(isAnswered).map(({ message }) => message).filter((reply) => modelOf(reply) === model);
}

export function usesCache({ cacheRead, cacheWrite }: Usage): boolean {
  return cacheRead + cacheWrite > 0;
}

export function isBilled({ cost }: Usage): boolean {
  return cost.input + cost.cacheWrite + cost.cacheRead > 0;
}

/** Only text blocks count. Images and reasoning may never reach the model. */
export function guessTextTokens(message: Message): number {
  const blocks = "content" in message && Array.isArray(message.content) ? message.content : [];
  return guessTokens(blocks.map((block) => block.type === "text" && block.text));
}

/** pi's rule of thumb, for data of any shape. */
export function guessTokens(value: unknown): number {
  if (typeof value === "string") {
    const isImage = value.length > IMAGE_CHARS && IMAGE.test(value);
    return (isImage ? IMAGE_CHARS : value.length) / CHARACTERS_PER_TOKEN;
  }
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return 0;
  let tokens = 0;
  for (const inner of Object.values(value)) tokens += guessTokens(inner);
  return tokens;
}

/** Throws if it is damaged. */
export function checkUsage(usage: Usage): Usage {
  const isWhole = isRecord(usage) && isRecord(usage.cost) &&
    [usage.input, usage.cacheRead, usage.cacheWrite].every(Number.isFinite);
  if (!isWhole) throw new Error("The usage is damaged.");
  // A price in models.json that is no number gives costs that are none.
  const isPriced = [usage.cost.input, usage.cost.cacheRead, usage.cost.cacheWrite].every(Number.isFinite);
  return isPriced ? usage : { ...usage, cost: toUsage({}).cost };
}

/** A damaged session file may have a block that is null. */
export function hasReasoning({ content }: AssistantMessage): boolean {
  return content.some((block) => block?.type === "thinking");
}
