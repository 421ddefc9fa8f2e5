// Side requests that go on from the last request, exactly as that was sent.

import type { TextContent } from "@earendil-works/pi-ai";
import type { Message } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { appendConversation } from "../wire/extend.ts";
import type { Answered } from "./requests.ts";
import type { SideRequest } from "./side.ts";

/** A template renders the conversation as the next request will have it only if a prompt follows. */
export const PLACEHOLDER = ".";

/** `tail` begins with a reply. pi-ai writes only that, and it is appended to the `payload`. */
export function extendRequest(
  wire: Wire,
  last: Answered,
  tail: readonly Message[],
  payload: unknown = last.payload,
): SideRequest & Required<Pick<SideRequest, "edit">> {
  return {
    model: last.model,
    thinking: last.thinking,
    messages: [...writeLeadIn(last), ...tail],
    edit: (built) => appendConversation(wire, payload, built),
  };
}

export function toContent(text: string): TextContent[] {
  return [{ type: "text", text }];
}

/**
 * pi-ai needs the tools to write tool calls. It needs an image, if there was one, because some headers depend on that.
 */
function writeLeadIn({ tools, image }: Answered): Message[] {
  return [
    { role: "system", content: "-", toolsAdded: tools, timestamp: 0 },
    { role: "user", content: image ? [image] : toContent("-"), timestamp: 0 },
  ];
}
