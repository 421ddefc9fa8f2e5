/** Why a provider had to read a conversation again. It never holds message content. */
export interface Cause {
  /**
   * What happened. Later releases may add kinds.
   *
   * - `message-reverted`: the newest user message changed once it had been answered.
   * - `message-unsaved`: the last message of one request was not in the next.
   * - `new-head`: keep started a new head, and the requests were not compared.
   * - `idle`, `unknown`: a miss although no change was seen, with and without a long pause before it.
   */
  kind:
    | "tool-added"
    | "tool-redefined"
    | "tool-removed"
    | "tools-reordered"
    | "section"
    | "forced-prompt"
    | "message-rewritten"
    | "message-reverted"
    | "message-unsaved"
    | "message-removed"
    | "message-inserted"
    | "new-head"
    | "model-switch"
    | "tree"
    | "idle"
    | "unknown";
  /** The first tool that changed, or the tool whose result did. */
  tool?: string;
  /** The first prompt section that changed. */
  section?: string;
  /** The path of the context file that changed. */
  file?: string;
  /** The changed message's role: `user`, `assistant`, `system` or `tool`. */
  role?: string;
  /** The changed message's position among the provider's messages after the head, from 1. */
  position?: number;
  /** The model switched to, as `provider/id`. */
  model?: string;
  /** The length of the pause, in milliseconds. */
  idleMs?: number;
}
