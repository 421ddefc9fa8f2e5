// This file turns the payload that pi and the other extensions have built into the one that is sent.

import { isDeepStrictEqual } from "node:util";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { checksum, sameJson } from "../json.ts";
import type { BasePrompt } from "../pi/prompt.ts";
import type { HeadReason } from "../session/entries.ts";
import { type Block, outline } from "../session/outline.ts";
import type { Wire } from "../wire/adapter.ts";
import { addBreakpoints } from "../wire/breakpoint_support.ts";
import { prefixMessages, replaceSystemTexts } from "../wire/edit.ts";
import { listConversation, listSystemTexts, listTexts, listTools } from "../wire/read.ts";
import { toShape, writeHead } from "./head.ts";
import { choosePlan, type Layout, type Limits, type Move, type Plan } from "./plan.ts";
import { listEarlier } from "./saved.ts";
import { type Conversation, readConversation } from "./turn.ts";

export interface Situation {
  wire: Wire;
  model: string;
  branch: readonly SessionEntry[];
  base: BasePrompt;
  ownPrompt: number;
  limits: Limits;
  last?: Layout;
  /** This says why the request must be pi's own, if that is known beforehand. */
  objection?: HeadReason;
  /** Whether the provider needs a cache breakpoint before a note, and takes one. */
  setsBreakpoints?: boolean;
  /** This is set for a request without the next prompt. Blocks that would go with that prompt are left out. */
  isAhead?: boolean;
}

export interface Arrangement {
  payload: unknown;
  layout: Layout;
  /** The position of the first message that a note has been taken out of. */
  noteRemovedAt?: number;
  /** Whether the payload has a cache breakpoint that it did not have before. */
  addsBreakpoint: boolean;
}

type Finished = Pick<Arrangement, "payload" | "addsBreakpoint">;

/** An arranger holds the blocks of the last prompt, since most requests have the same. */
export class Arranger {
  #prompt?: { texts: string[]; opening: string; blocks: Block[] };

  /** Returns undefined for a payload of a shape that is not expected. */
  arrange(payload: unknown, situation: Situation): Arrangement | undefined {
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
      return sendAsBuilt(payload, { basis, head: toShape(blocks), notes: [], reason: plan.reason }, turn, situation);
    }

    const { reason, change, noteRemovedAt } = plan;
    const head = plan.shape ?? toShape(plan.head);
    const notes = plan.notes.map(({ anchor, blocks }) => ({ anchor, hashes: blocks.map(({ hash }) => hash) }));
    const written = writeHead(head, plan.head, texts);
    const withHead = isDeepStrictEqual(written, texts) ? payload : replaceSystemTexts(wire, payload, written);
    const rereadTokens = noteRemovedAt === undefined ? undefined : turn.countTokensSince(noteRemovedAt);
    const layout = { basis, head, notes, reason, change, rereadTokens };
    return { ...addNotes(withHead, plan, situation), layout, noteRemovedAt };
  }

  #outline(texts: string[], opening: string): Block[] {
    if (!this.#prompt || this.#prompt.opening !== opening || !isDeepStrictEqual(this.#prompt.texts, texts)) {
      this.#prompt = { texts, opening, blocks: outline(texts, opening) };
    }
    return this.#prompt.blocks;
  }
}

/**
 * Even a request that keep does not rearrange may have the head of the last one, as when a mode ends on a model that
 * takes pi's patches. It then only takes notes out, and the provider can resume before the first of them.
 */
function sendAsBuilt(payload: unknown, layout: Layout, turn: Conversation, situation: Situation): Arrangement {
  const { last } = situation;
  const hasSameHead = last && sameJson(last.basis, layout.basis) && sameJson(last.head, layout.head);
  const removed = hasSameHead ? last.notes.find(({ anchor }) => turn.hasMessage(anchor)) : undefined;
  if (!removed) return { payload, layout, addsBreakpoint: false };
  const noteRemovedAt = removed.anchor.at;
  const rereadTokens = turn.countTokensSince(noteRemovedAt);
  const ended: Layout = { ...layout, reason: undefined, change: "ends", rereadTokens };
  return { ...finish(payload, [noteRemovedAt], situation), layout: ended, noteRemovedAt };
}

function addNotes(payload: unknown, move: Move, situation: Situation): Finished {
  const notes = move.notes.filter(({ isNew }) => !isNew || !situation.isAhead);
  const prefixes = notes.map(({ anchor, text }) => ({ at: anchor.at, text }));
  // The provider must have saved the conversation up to a note by the time that note goes, and must look there then.
  const positions = [move.noteRemovedAt, notes.at(-1)?.anchor.at].filter((at) => at !== undefined);
  return finish(prefixMessages(situation.wire, payload, prefixes), positions, situation);
}

/** Puts a cache breakpoint before the messages at these positions, where the provider needs and takes one. */
function finish(payload: unknown, positions: readonly number[], { wire, setsBreakpoints }: Situation): Finished {
  const finished = setsBreakpoints && positions.length > 0 ? addBreakpoints(wire, payload, positions) : payload;
  return { payload: finished, addsBreakpoint: finished !== payload };
}
