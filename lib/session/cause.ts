// lib/analysis/causes.ts says how to add a cause.

/** Why a provider had to read a conversation again. It never holds message content. */
export interface Cause {
  /**
   * What happened. Later releases may add kinds.
   *
   * - `message-reverted`: the newest user message changed once it had been answered.
   * - `message-unsaved`: the last message of one request was not in the next.
   * - `leading-block`: an unsaved message before the history changed.
   * - `history-changed`: the message at `position`, or a later one, changed. After a restart no more is known.
   * - `context-edit`: an extension saved an edit to an earlier message.
   * - `tools-strictness`: pi-ai gave up strict schemas, because the provider had refused them.
   * - `new-head`: keep started a new head for a reason of its own, such as a refresh.
   * - `note-ended`: keep took a note out of its message, since its text was no longer wanted.
   * - `template-rewrite`: the server said that its chat template renders the last run differently at a new prompt.
   * - `server-restart`, `server-sleep`, `model-unloaded`: the server said that it had lost its cache in this way.
   * - `reasoning-dropped`: at a new prompt, the cache ended where the last run's reasoning begins.
   * - `partial-block`: the server caches only whole blocks, and read the tokens after the last one.
   * - `truncated`: the user's own server dropped old messages.
   * - `shrunk`: another server, for a model without prices, counted far fewer tokens than the conversation had.
   * - `no-caching`: a model with prices has never reported a cached token.
   * - `slow-tool`: the cache expired while a tool ran.
   * - `idle`, `unknown`: a miss with no known change, with and without a long pause before it.
   */
  kind:
    | "tool-added"
    | "tool-redefined"
    | "tool-removed"
    | "tools-reordered"
    | "tools-strictness"
    | "section"
    | "forced-prompt"
    | "message-rewritten"
    | "message-reverted"
    | "message-unsaved"
    | "message-removed"
    | "message-inserted"
    | "leading-block"
    | "history-changed"
    | "context-edit"
    | "thinking-level"
    | "template-arguments"
    | "tool-choice"
    | "cache-key"
    | "new-head"
    | "note-ended"
    | "model-switch"
    | "fallback-model"
    | "tree"
    | "template-rewrite"
    | "server-restart"
    | "server-sleep"
    | "model-unloaded"
    | "reasoning-dropped"
    | "partial-block"
    | "truncated"
    | "shrunk"
    | "no-caching"
    | "slow-tool"
    | "idle"
    | "unknown";
  /** The first tool that changed, the tool whose result did, or the one that was slow. */
  tool?: string;
  /** All tools that came or went, if there were several. */
  tools?: { added: string[]; removed: string[] };
  /** The first prompt section that changed. */
  section?: string;
  /** The path of the context file that changed. */
  file?: string;
  /** True if the system prompt has only gained lines, which leave the old ones as they were. */
  added?: true;
  /** The changed message's role: `user`, `assistant`, `system` or `tool`. */
  role?: string;
  /** The `customType` of the changed message, if an extension wrote it. */
  customType?: string;
  /** The changed message's position among the provider's messages after the head, from 1. */
  position?: number;
  /** The model switched to, or the one that answered, as `provider/id`. */
  model?: string;
  /** The length of the pause, in milliseconds. */
  idleMs?: number;
  /**
   * The extension that made the change, or each that made such a change. A package has the name that `pi list`
   * shows, and any other extension has its path. It is missing if no extension was seen to make the change.
   */
  extensions?: string[];
}

export function isInPrompt({ kind }: Cause): boolean {
  return kind === "section" || kind === "forced-prompt";
}
