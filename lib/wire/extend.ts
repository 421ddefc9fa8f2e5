// These functions build the payloads of side requests.

import { getAt, listRecords, setAt } from "../json.ts";
import type { Wire } from "./adapter.ts";
import { removeBreakpoint } from "./breakpoints.ts";

/** Appends the conversation of `tail`, from its first reply on, to the `sent` payload. It gets `tail`'s signal. */
export function appendConversation(wire: Wire, sent: unknown, tail: unknown): unknown {
  const earlier = listRecords(getAt(sent, wire.itemsAt));
  const built = listRecords(getAt(tail, wire.itemsAt));
  const firstReply = built.findIndex((item) => wire.roleOf(item) === "assistant");
  // The cache breakpoint stays where the cache ends. A second one would pay to store what nobody reads again.
  const later = built.slice(firstReply).map(removeBreakpoint);
  const extended = setAt(sent, wire.itemsAt, [...earlier, ...later]);
  return wire.signalAt ? setAt(extended, wire.signalAt, getAt(tail, wire.signalAt)) : extended;
}

/** Changes the cap on the reply's tokens. A payload without one gets none, since its provider may refuse it. */
export function limitOutput(wire: Wire, payload: unknown, tokens: number): unknown {
  const path = wire.outputLimitAt.find((path) => getAt(payload, path) !== undefined);
  return path ? setAt(payload, path, Math.max(tokens, wire.minOutputLimit ?? 1)) : payload;
}
