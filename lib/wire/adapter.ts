import type { Fields } from "../json.ts";

/** A "marker" is an item of pi-ai's own that sets the effort of the next reply. */
export type Role = "system" | "user" | "assistant" | "tool" | "marker";

/** The options of a request that are part of what a provider caches. */
export type Setting = "thinking" | "template" | "toolChoice" | "cacheKey";

/** What a model can be told without a new head. */
export interface Abilities {
  /** It takes system messages mid-conversation. If not, it is a folding model. */
  patches: boolean;
  /** Which changes of its tools it takes mid-conversation. */
  tools: "none" | "additions" | "changes";
}

export const FOLDING: Abilities = { patches: false, tools: "none" };

export interface Call {
  id: unknown;
  name: unknown;
}

/** A tool's result. Some APIs name the tool, and some give only the call's id. */
export interface Result extends Call {
  block: unknown;
}

/** One shape of payload, as `before_provider_request` sees it. Paths are dotted. */
export interface Wire {
  /** The conversation. System items at its start belong to the head. */
  itemsAt: string;
  /** The system prompt, where it is not such an item. */
  systemAt?: string;
  /** The cap on the reply's tokens, under each name that it may have. */
  outputLimitAt: string[];
  /** The smallest cap that the API takes, if that is not 1. */
  minOutputLimit?: number;
  /** The tokens set aside for thinking, which the cap must exceed. */
  thinkingBudgetAt?: string;
  /** The request's `AbortSignal`, where the payload carries it. */
  signalAt?: string;
  settingsAt: Partial<Record<Setting, string[]>>;
  /** The keys that lead from an item, or from the system prompt, to the text in it. */
  textKeys: string[];
  /** Whether pi-ai sends the session's id as a cache key unless told not to. */
  keysCache?: boolean;

  roleOf(item: Fields): Role;
  listCalls(item: Fields): Call[];
  listResults(item: Fields): Result[];
  /** The head's tools, each as the object that has its `name`, `description` and `strict`. */
  listTools(payload: Fields, leading: Fields[]): Fields[];
  /** What the model reads of an item, where an item holds more than that. */
  view?(item: Fields): Fields;
  /** The same system item with its text in one piece, where it has it in several fields. */
  flatten?(item: Fields): Fields;
  abilities(compat: Fields): Abilities;
}
