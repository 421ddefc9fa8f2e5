// Payloads for side requests.

import { type Fields, getAt, listRecords, setAt } from "../json.ts";
import type { Wire } from "./adapter.ts";
import { removeMarker } from "./markers.ts";
import { countLeading } from "./read.ts";

/** The `sent` payload, with the conversation of `tail` after its own, and the signal of `tail`. */
export function appendConversation(wire: Wire, sent: unknown, tail: unknown): unknown {
  const earlier = listRecords(getAt(sent, wire.itemsAt));
  const built = listRecords(getAt(tail, wire.itemsAt));
  // The cache marker stays where the cache ends. A second one would pay to store what nobody reads again.
  const later = built.slice(countLeading(wire, built)).map(removeMarker);
  const extended = setAt(sent, wire.itemsAt, join(wire, earlier, later));
  return wire.signalAt ? setAt(extended, wire.signalAt, getAt(tail, wire.signalAt)) : extended;
}

/** An effort marker at the end belongs to the reply that follows. The tail may have its own, or lack the reply. */
function join(wire: Wire, earlier: Fields[], later: Fields[]): Fields[] {
  const endsInMarker = wire.roleOf(earlier.at(-1) ?? {}) === "marker";
  const replyFollows = wire.roleOf(later[0]) === "assistant";
  return [...endsInMarker && !replyFollows ? earlier.slice(0, -1) : earlier, ...later];
}

/** Changes the cap on the reply's tokens. A payload without one gets none, since its provider may refuse it. */
export function limitOutput(wire: Wire, payload: unknown, tokens: number): unknown {
  const path = wire.outputLimitAt.find((path) => getAt(payload, path) !== undefined);
  return path ? setAt(payload, path, tokens) : payload;
}
