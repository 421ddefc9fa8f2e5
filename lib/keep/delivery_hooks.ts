// The hooks around other extensions' payload handlers, and the record of what those did to keep's request.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Host, PartApi } from "../host/host.ts";
import { HAZARD_ENTRY, record, RESET_ENTRY } from "../session/entries.ts";
import { wireOf } from "../wire/apis.ts";
import { deliver, type Expected, type Harm, listExpected, showToHandlers } from "./delivery.ts";
import { hasHazard, isDefeated } from "./ledger/history.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { describeHarm } from "./status.ts";

/** What a request was built from. */
export interface KeptRequest {
  ledger: Ledger;
  /** Whether pi puts a forced prompt in the place of its head. */
  forced: boolean;
}

/** `findKept` gives the latest request, if keep built it. */
export function registerDelivery(
  pi: PartApi,
  { notices, requests }: Host,
  findKept: (ctx: ExtensionContext) => KeptRequest | undefined,
): void {
  /** The payload that is with the handlers. */
  let shown: { expected: Expected; wasAborted: boolean } | undefined;
  /** The last prompt that they were shown in full, and left for the notes to carry. */
  let passed: string | undefined;

  pi.hook("beforePayloadHandlers", "put the kept head in the payload", (payload, ctx) => {
    shown = undefined;
    const wire = wireOf(ctx.model?.api);
    const kept = findKept(ctx);
    if (!wire || !kept) return;
    shown = { expected: listExpected(kept.ledger, kept.forced, passed), wasAborted: ctx.signal?.aborted === true };
    return showToHandlers(wire, payload, shown.expected);
  });

  pi.hook("afterPayloadHandlers", "check what other extensions did", (edited, ctx) => {
    const wire = wireOf(ctx.model?.api);
    if (!wire || !shown) return;
    const { expected, wasAborted } = shown;
    const { payload, harms } = deliver(wire, edited, expected);
    if (requests.classify(payload, ctx) === "replay") return payload;

    const isStopped = ctx.signal?.aborted && !wasAborted;
    if (isStopped) record(pi, HAZARD_ENTRY, { kind: "stopped" });
    for (const harm of harms) recordHarm(harm, expected, ctx);
    if (!ctx.signal?.aborted && harms.every((harm) => harm === "tools-edited")) passed = expected.current;
    return payload;
  });

  function recordHarm(harm: Harm, expected: Expected, ctx: ExtensionContext): void {
    const branch = ctx.sessionManager.getBranch();
    if (isDefeated(branch) || harm !== "note-removed" && hasHazard(branch, harm)) return;
    if (harm === "note-removed") record(pi, RESET_ENTRY, { reason: "defeated" });
    else record(pi, HAZARD_ENTRY, { kind: harm });
    const notice = describeHarm(harm, expected);
    if (notice) notices.once(ctx, notice);
  }
}
