import type { Fields } from "../json.ts";

/** An "effort" item is one of pi-ai's own, which sets the thinking level of the next reply. */
export type Role = "system" | "user" | "assistant" | "tool" | "effort";

/** These options of a request are part of what a provider caches. */
export type Setting = "thinking" | "template" | "toolChoice" | "cacheKey";

/** Abilities say what a model can be told without a new head. */
export interface Abilities {
  /** It takes system messages mid-conversation. If not, it is a folding model. */
  patches: boolean;
  /** It takes these changes of its tools mid-conversation. */
  tools: "none" | "additions" | "changes";
}

export const FOLDING: Abilities = { patches: false, tools: "none" };

export interface Call {
  id: unknown;
  name: unknown;
}

/** In a tool's result, some APIs name the tool, and some give only the call's id. */
export interface Result extends Call {
  block: unknown;
}

/** A wire describes one shape of payload, as `before_provider_request` sees it. Paths are dotted. */
export interface Wire {
  /** The conversation is here. System items at its start belong to the head. */
  itemsAt: string;
  /** The system prompt is here, unless it is such an item. */
  systemAt?: string;
  /** The cap on the reply's tokens has one of these names. */
  outputLimitAt: string[];
  /** The API takes no smaller cap than this. It is 1 by default. */
  minOutputLimit?: number;
  /** The cap must exceed this budget of tokens for thinking. */
  thinkingBudgetAt?: string;
  /** Some payloads carry the request's `AbortSignal`. */
  signalAt?: string;
  settingsAt: Partial<Record<Setting, string[]>>;
  /** These keys lead from an item, or from the system prompt, to the text in it. */
  textKeys: string[];
  /** Whether pi-ai sends the session's id as a cache key unless told not to. */
  keysCache?: boolean;

  roleOf(item: Fields): Role;
  listCalls(item: Fields): Call[];
  listResults(item: Fields): Result[];
  /** Returns the head's tools, each as the object that has its `name`, `description` and `strict`. */
  listTools(payload: Fields, leading: Fields[]): Fields[];
  /** Returns what the model reads of an item, where an item holds more than that. */
  view?(item: Fields): Fields;
  /** Returns the same system item with its text in one piece, where it has it in several fields. */
  flatten?(item: Fields): Fields;
  abilities(compat: Fields): Abilities;
}
