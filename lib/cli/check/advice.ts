// This file says what the author of an extension can do instead of breaking the cache.

import type { Cause } from "../../session/cause.ts";

export function adviseAuthor({ kind }: Cause): string {
  switch (kind) {
    case "section":
    case "forced-prompt":
      return "Keep the system prompt the same. Return what changes as a `message` from before_agent_start.";
    case "tool-choice":
    case "thinking-level":
    case "template-arguments":
    case "cache-key":
      return "Set this option once, before the first request.";
    case "tool-added":
    case "tool-redefined":
    case "tool-removed":
    case "tools-reordered":
    case "tools-strictness":
      return "Declare all tools at the start, in words that stay the same. To forbid a tool, block its calls.";
    case "message-unsaved":
    case "message-inserted":
    case "leading-block":
      return "Return the message from before_agent_start, or send it with pi.sendMessage. pi then saves it in its place.";
    case "message-reverted":
      return "Change a prompt in the `input` event, which saves the change.";
    case "message-removed":
      return "Leave sent messages in their place. If the message is your own, send it with pi.sendMessage, " +
        "which saves it. If you must prune, do it rarely and much at a time.";
    default:
      return "Leave sent messages as they are. Shorten a tool's result as it arrives, before it is saved. " +
        "If you must prune, do it rarely and much at a time.";
  }
}
