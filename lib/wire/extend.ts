// Payloads for side requests.

import { getAt, listRecords, setAt } from "../json.ts";
import type { Wire } from "./adapter.ts";
import { removeBreakpoint } from "./breakpoints.ts";

/** The `sent` payload, with the signal of `tail` and, after its own conversation, that of `tail` from the first reply on. */
export function appendConversation(wire: Wire, sent: unknown, tail: unknown): unknown {
  const earlier = listRecords(getAt(sent, wire.itemsAt));
  const built = listRecords(getAt(tail, wire.itemsAt));
  // The cache marker stays where the cache ends. A second one would pay to store what nobody reads again.
  const later = built.slice(built.findIndex((item) => wire.roleOf(item) === "assistant")).map(removeBreakpoint);
  const extended = setAt(sent, wire.itemsAt, [...earlier, ...later]);
  return wire.signalAt ? setAt(extended, wire.signalAt, getAt(tail, wire.signalAt)) : extended;
}

/** Changes the cap on the reply's tokens. A payload without one gets none, since its provider may refuse it. */
export function limitOutput(wire: Wire, payload: unknown, tokens: number): unknown {
  const path = wire.outputLimitAt.find((path) => getAt(payload, path) !== undefined);
  return path ? setAt(payload, path, Math.max(tokens, wire.minOutputLimit ?? 1)) : payload;
}
