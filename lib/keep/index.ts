// keep acts once, on the finished payload. arrange.ts reads it (turn.ts), has each block placed (plan.ts), and writes
// the head (head.ts) and the notes (note.ts). The layout is saved once the provider has begun to answer.

import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { listTruncations } from "../cache/truncation.ts";
import { sameJson } from "../json.ts";
import type { Notices } from "../pi/notices.ts";
import type { BasePromptTracker } from "../pi/prompt.ts";
import { idle, type Status, working } from "../pi/status.ts";
import { findLastSent } from "../requests/record.ts";
import type { Requests } from "../requests/requests.ts";
import type { ServerMemory } from "../servers/memory.ts";
import { type HeadReason, isOurs, type LayoutData, record, saveLines } from "../session/entries.ts";
import { type Message, modelKey } from "../session/messages.ts";
import { plural } from "../text.ts";
import { abilitiesOf, wireOf } from "../wire/apis.ts";
import { judgeBreakpoints } from "../wire/breakpoint_support.ts";
import { Arranger, type Situation } from "./arrange.ts";
import { findLimits } from "./limits.ts";
import { foldRefreshed, hasUnfoldedPatches } from "./patches.ts";
import type { Layout } from "./plan.ts";
import { isEdited, type Preview, previewEdit } from "./preview.ts";
import { isRefusal, recallOutcome } from "./refusals.ts";
import { findLayout, isRefreshDue, liftNote, readLayout } from "./saved.ts";
import { renderLayoutEntry } from "./transcript.ts";

interface Needs {
  notices: Notices;
  requests: Requests;
  base: BasePromptTracker;
  /** Whether the server might drop old messages of this payload, and any note with them. */
  mayBeTruncated?(payload: unknown, ctx: ExtensionContext): boolean;
  memory: ServerMemory;
}

/** This is what keep knows of a turn until its reply comes. */
interface Pending {
  model: Model<Api>;
  layout: Layout;
  last?: Layout;
  addsBreakpoint: boolean;
}

const REFUSED = "This request may have failed because of a cache breakpoint that system-pin had added. " +
  "This model gets none for a week. Please send the prompt again.";

/** keep moves new text of the system prompt out of the head. */
export class Keep {
  readonly #arranger = new Arranger();
  #pending?: Pending;

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs) {
    pi.registerEntryRenderer("system-pin.layout", renderLayoutEntry);
  }

  /** Starts a turn. After a refresh, a model that takes pi's patches gets those so far folded into the head. */
  foldRefreshed(messages: Message[], ctx: ExtensionContext): Message[] {
    this.#pending = undefined;
    return abilitiesOf(ctx.model).patches ? foldRefreshed(messages, this.needs.requests.readBranch(ctx)) : messages;
  }

  /** Returns the payload to send, or undefined where keep cannot read it. */
  arrange(payload: unknown, ctx: ExtensionContext): unknown {
    const { requests } = this.needs;
    const situation = this.#describe(ctx, payload);
    if (!situation || !ctx.model) return undefined;
    if (requests.isReplay(payload, ctx)) return this.#repeat(payload, situation);
    const arrangement = this.#arranger.arrange(payload, situation);
    if (!arrangement) return undefined;
    const { layout, addsBreakpoint, noteRemovedAt } = arrangement;
    this.#pending = { model: ctx.model, layout, last: situation.last, addsBreakpoint };
    requests.markNoteRemoved(noteRemovedAt);
    return arrangement.payload;
  }

  /** Ends a turn. A layout is saved only if the provider has read the request, since only then is it in the cache. */
  saveLayout(reply: AssistantMessage, ctx: ExtensionContext): void {
    const pending = this.#pending;
    if (!pending) return;
    if (pending.addsBreakpoint) this.#learnOfBreakpoint(pending.model, reply, ctx);
    if (!this.needs.requests.wasRead(reply)) return;
    this.#save(pending.layout, pending.last, ctx);
    this.#pending = undefined;
  }

  /**
   * The returned `arrange` lays out a side request as a turn, less the text that will go with the next prompt. If the
   * newest note has been changing, that includes its text, and `lift` records that the server reads the run without it.
   */
  foresee(ctx: ExtensionContext): { arrange(payload: unknown): unknown; lift?(): void } | undefined {
    const situation = this.#describe(ctx);
    if (!situation) return undefined;
    const lifted = situation.objection ? undefined : liftNote(situation.last, situation.branch);
    const arrange = (payload: unknown): unknown => {
      const ahead = { ...this.#fitToPayload(situation, payload, ctx), last: lifted ?? situation.last, isAhead: true };
      return this.#arranger.arrange(payload, ahead)?.payload;
    };
    return { arrange, lift: lifted && (() => this.#save(lifted, situation.last, ctx)) };
  }

  /**
   * Says what an edit of pi's own prompt, a refresh or the risk of truncation will do to the head at the next prompt.
   * It does not look at tools or at a compaction, and saves nothing. It returns undefined where keep cannot tell.
   */
  previewNextPrompt(ctx: ExtensionContext): Preview | undefined {
    const { requests, base } = this.needs;
    const entries = ctx.sessionManager.getEntries();
    const sent = findLastSent(entries);
    const described = base.isKnown && ctx.isIdle() ? this.#describe(ctx, requests.last?.wanted) : undefined;
    if (!sent || !described?.last) return undefined;
    const { last, model, objection } = described;
    if (last.basis.model !== model) return "new-head";

    const situation = { ...described, base: base.read() };
    const edited = isEdited(situation.base, entries);
    if (edited === undefined) return undefined;
    if (objection === "refresh") return this.hasTextToFold(ctx) ? "new-head" : "same-head";
    if (this.#sendsPatches(ctx)) return "same-head";
    if (objection === "cut") return edited || last.notes.length > 0 ? "new-head" : "same-head";
    return edited ? previewEdit(situation, last, entries) : "same-head";
  }

  /** Whether `/system-pin refresh` would change the next request. */
  hasTextToFold(ctx: ExtensionContext): boolean {
    const { base } = this.needs;
    const situation = base.isKnown ? this.#describe(ctx) : undefined;
    if (!situation?.last) return false;
    if (situation.last.notes.length > 0) return true;
    if (this.#sendsPatches(ctx) && hasUnfoldedPatches(situation.branch)) return true;
    return ctx.isIdle() && isEdited(base.read(), ctx.sessionManager.getEntries()) === true;
  }

  status(ctx: ExtensionContext): Status {
    const situation = this.#describe(ctx);
    if (ctx.model?.api === "pi-virtual") return idle("does nothing under a virtual model, which hides the real one");
    if (!situation) return ctx.model ? idle(`does nothing: no adapter for ${ctx.model.api}`) : working();
    if (situation.objection === "cut") return idle("moves no text, since the server drops old messages");
    const notes = situation.last?.basis.model === situation.model ? situation.last.notes : [];
    return working(notes.length > 0 ? `with ${plural(notes.length, "note")}` : "");
  }

  /** pi's timer replays the last request, which must come out as it did, whatever has happened since. */
  #repeat(payload: unknown, situation: Situation): unknown {
    const last = this.#pending?.layout ?? situation.last;
    if (!last) return undefined;
    const asThen = { ...situation, last, ownPrompt: last.basis.ownPrompt, objection: undefined };
    return this.#arranger.arrange(payload, asThen)?.payload;
  }

  #learnOfBreakpoint(model: Model<Api>, reply: AssistantMessage, ctx: ExtensionContext): void {
    const { memory, notices, requests } = this.needs;
    const now = Date.now();
    const known = recallOutcome(memory.read(model), now);
    if (isRefusal(reply, known)) {
      memory.update(model, { breakpoint: { outcome: "refused", at: now } });
      notices.once(ctx, REFUSED, "warning", `breakpoint ${modelKey(model)}`);
    } else if (!known && requests.wasRead(reply)) {
      memory.update(model, { breakpoint: { outcome: "taken", at: now } });
    }
  }

  /** Whether the last request had pi's patches in place. After a restart, only its record shows a forced prompt. */
  #sendsPatches(ctx: ExtensionContext): boolean {
    const wasForced = findLastSent(ctx.sessionManager.getEntries())?.forced === true;
    return abilitiesOf(ctx.model).patches && !this.needs.requests.isFolded && !wasForced;
  }

  /** The `payload` is missing where the next request has not been built yet. */
  #describe(ctx: ExtensionContext, payload?: unknown): Situation | undefined {
    const { requests, base } = this.needs;
    const wire = wireOf(ctx.model?.api);
    if (!ctx.model || !wire) return undefined;
    const model = modelKey(ctx.model);
    const entries = ctx.sessionManager.getEntries().filter(isOurs);
    const branch = requests.readBranch(ctx);
    const last = readLayout(entries, findLayout(entries, branch, model));

    const objections: [HeadReason, boolean][] = [
      ["refresh", isRefreshDue(entries, model)],
      ["cut", listTruncations(branch, model).includes("cut")],
      // pi's own patches keep this model's cache, and they refer to what the head says.
      ["patched", abilitiesOf(ctx.model).patches && !requests.isFolded],
    ];
    const objection = objections.find(([, holds]) => holds)?.[0];
    const limits = findLimits(ctx.model, true);
    const situation = { wire, model, limits, branch, base: base.ofRun, ownPrompt: base.ofRun.own, last, objection };
    return this.#fitToPayload(situation, payload, ctx);
  }

  /** Adds what depends on the request itself: whether it can take a cache breakpoint, and might be truncated. */
  #fitToPayload(situation: Situation, payload: unknown, ctx: ExtensionContext): Situation {
    const { model, modelRegistry } = ctx;
    if (!model) return situation;
    const support = judgeBreakpoints(
      { wire: situation.wire, model, usesOAuth: modelRegistry.isUsingOAuth(model) },
      payload,
    );
    const setsBreakpoints = support === "available" &&
      recallOutcome(this.needs.memory.read(model), Date.now()) !== "refused";
    const limits = findLimits(model, setsBreakpoints || support === "needless");
    const mayBeTruncated = payload !== undefined && this.needs.mayBeTruncated?.(payload, ctx);
    const objection = situation.objection ?? (mayBeTruncated ? "cut" : undefined);
    return { ...situation, limits, setsBreakpoints, objection };
  }

  #save(layout: Layout, last: Layout | undefined, ctx: ExtensionContext): void {
    // A refresh stays due until a layout follows it, so one is saved then even if nothing has changed.
    if (last && isSameLayout(last, layout) && layout.reason !== "refresh") return;
    const head = saveLines(this.pi, this.needs.requests.readBranch(ctx), layout.head);
    const repeats = layout.change === "changes" && last?.change === "changes";
    const saved: LayoutData = { ...layout, head, repeats };
    record(this.pi, "system-pin.layout", saved);
  }
}

function isSameLayout(a: Layout, b: Layout): boolean {
  return sameJson(a.basis, b.basis) && sameJson(a.head, b.head) && sameJson(a.notes, b.notes);
}
