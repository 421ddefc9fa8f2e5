// From the payload that pi and the other extensions have built to the one that is sent.

import { isDeepStrictEqual } from "node:util";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { checksum } from "../json.ts";
import type { BasePrompt } from "../pi/prompt.ts";
import type { HeadReason } from "../session/entries.ts";
import { type Block, outline } from "../session/outline.ts";
import type { Wire } from "../wire/adapter.ts";
import { prefixMessages, replaceSystemTexts } from "../wire/edit.ts";
import { listConversation, listSystemTexts, listTexts, listTools } from "../wire/read.ts";
import { toShape, writeHead } from "./head.ts";
import { choosePlan, type Layout, type Limits, type Plan } from "./plan.ts";
import { listEarlier } from "./saved.ts";
import { readConversation } from "./turn.ts";

export interface Situation {
  wire: Wire;
  model: string;
  branch: readonly SessionEntry[];
  base: BasePrompt;
  ownPrompt: number;
  limits: Limits;
  last?: Layout;
  /** Why the request must be pi's own, if that is known beforehand. */
  objection?: HeadReason;
  /** Set for a request without the next prompt. Lines that would go with that prompt are left out. */
  isAhead?: boolean;
}

/** Holds the last prompt's lines, since most requests have the same. */
export class Arranger {
  #prompt?: { texts: string[]; opening: string; blocks: Block[] };

  /** Undefined for a payload of a shape that is not expected. */
  arrange(
    payload: unknown,
    situation: Situation,
  ): { payload: unknown; layout: Layout; noteRemovedAt?: number } | undefined {
    const { wire, model, branch, base, ownPrompt, limits, last, objection } = situation;
    const items = listConversation(wire, payload);
    if (!items) return undefined;
    const texts = listSystemTexts(wire, payload);
    const blocks = this.#outline(texts, base.opening);
    const start = checksum(listTexts(wire, items[0]));
    const basis = { model, tools: checksum(listTools(wire, payload)), start, ownPrompt };

    const turn = { basis, blocks, ownTexts: base.texts, limits, ...readConversation(wire, items, branch) };
    turn.startsRun ||= situation.isAhead === true;
    const plan: Plan = last && !objection
      ? choosePlan(last, turn, () => listEarlier(branch, basis))
      : { kind: "as-built", reason: objection ?? "first-request" };
    if (plan.kind === "as-built") {
      return { payload, layout: { basis, head: toShape(blocks), notes: [], reason: plan.reason } };
    }

    const { reason, change, noteRemovedAt } = plan;
    const head = plan.shape ?? toShape(plan.head);
    const notes = plan.notes.map(({ anchor, blocks }) => ({ anchor, hashes: blocks.map(({ hash }) => hash) }));
    const sent = plan.notes.filter(({ isNew }) => !isNew || !situation.isAhead);
    const prefixes = sent.map(({ anchor, text }) => ({ at: anchor.at, text }));
    // A provider that caches only at markers must have the conversation up to a note by the time that note goes.
    const marked = [noteRemovedAt, prefixes.at(-1)?.at].filter((at) => at !== undefined);

    const written = writeHead(head, plan.head, texts);
    const headed = isDeepStrictEqual(written, texts) ? payload : replaceSystemTexts(wire, payload, written);
    const arranged = marked.length > 0 ? prefixMessages(wire, headed, prefixes, marked) : headed;
    return { payload: arranged, layout: { basis, head, notes, reason, change }, noteRemovedAt };
  }

  #outline(texts: string[], opening: string): Block[] {
    if (!this.#prompt || this.#prompt.opening !== opening || !isDeepStrictEqual(this.#prompt.texts, texts)) {
      this.#prompt = { texts, opening, blocks: outline(texts, opening) };
    }
    return this.#prompt.blocks;
  }
}
