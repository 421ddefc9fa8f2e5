// A prefill that goes on from the last request. That has passed every extension, so their edits stay in it.

import { contentText } from "@earendil-works/pi-ai";
import { extendRequest } from "../requests/extend.ts";
import type { Answered } from "../requests/requests.ts";
import type { SideRequest } from "../requests/side.ts";
import { isAnswer } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { type Foresight, NEXT_PROMPT } from "./draft.ts";

/** It returns undefined unless the run has ended with a reply that a prompt can follow. */
export function extendLast(wire: Wire, last: Answered, foresight: Foresight | undefined): SideRequest | undefined {
  const { reply } = last;
  const hasCalls = reply.content.some((block) => block.type === "toolCall");
  if (!isAnswer(reply) || hasCalls || !contentText(reply.content).trim()) return undefined;
  const payload = foresight?.lift ? foresight.arrange(last.wanted) : last.payload;
  return payload === undefined ? undefined : extendRequest(wire, last, [reply, NEXT_PROMPT], payload);
}
