// The hooks around other extensions' payload handlers, and the record of what those did to keep's request.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Host, PartApi } from "../host/host.ts";
import { HAZARD_ENTRY, record } from "../session/entries.ts";
import { wireOf } from "../wire/apis.ts";
import { collectTexts, deliver, showToHandlers, type Texts } from "./delivery.ts";
import { hasHazard, type Hazard } from "./ledger/history.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { describeHazard } from "./status.ts";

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
  let shown: { texts: Texts; wasAborted: boolean } | undefined;
  /** The last prompt that they were shown in full, and left for the notes to carry. */
  let checked: string | undefined;

  pi.hook("beforePayloadHandlers", "put the kept head in the payload", (payload, ctx) => {
    shown = undefined;
    const wire = wireOf(ctx.model?.api);
    const kept = findKept(ctx);
    if (!wire || !kept) return;
    shown = { texts: collectTexts(kept.ledger, kept.forced, checked), wasAborted: ctx.signal?.aborted === true };
    return showToHandlers(wire, payload, shown.texts);
  });

  pi.hook("afterPayloadHandlers", "check what other extensions did", (edited, ctx) => {
    const wire = wireOf(ctx.model?.api);
    if (!wire || !shown) return;
    const { texts, wasAborted } = shown;
    const { payload, hazards } = deliver(wire, edited, texts);
    if (requests.classify(payload, ctx) === "replay") return payload;

    const isStopped = ctx.signal?.aborted && !wasAborted;
    if (isStopped) record(pi, HAZARD_ENTRY, { kind: "stopped" });
    for (const hazard of hazards) handleHazard(hazard, texts, ctx);
    if (!ctx.signal?.aborted && hazards.every((hazard) => hazard === "tools-edited")) checked = texts.current;
    return payload;
  });

  function handleHazard(hazard: Hazard, texts: Texts, ctx: ExtensionContext): void {
    if (hasHazard(ctx.sessionManager.getBranch(), hazard)) return;
    record(pi, HAZARD_ENTRY, { kind: hazard });
    const notice = describeHazard(hazard, texts);
    if (notice) notices.once(ctx, notice);
  }
}
