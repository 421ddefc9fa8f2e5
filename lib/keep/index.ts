// keep acts once, on the finished payload. arrange.ts reads it (turn.ts), has each line placed (plan.ts), and writes
// the head (head.ts) and the notes (note.ts). The layout is saved once the provider has begun to answer.

import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { listTruncations } from "../cache/truncation.ts";
import { sameJson } from "../json.ts";
import type { Notices } from "../pi/notices.ts";
import type { BasePromptTracker } from "../pi/prompt.ts";
import { idle, type Status, working } from "../pi/status.ts";
import { findLastSent } from "../requests/record.ts";
import type { Requests } from "../requests/requests.ts";
import type { ServerMemory } from "../servers/memory.ts";
import { type HeadReason, isOurs, record, saveLines } from "../session/entries.ts";
import { type Message, modelKey } from "../session/messages.ts";
import { plural } from "../text.ts";
import { abilitiesOf, wireOf } from "../wire/apis.ts";
import { Arranger, type Situation } from "./arrange.ts";
import { findLimits } from "./limits.ts";
import { foldRefreshed, hasUnfoldedPatches } from "./patches.ts";
import type { Layout } from "./plan.ts";
import { isEdited, type Preview, previewEdit } from "./preview.ts";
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

/** Moves new text of the system prompt out of the head. */
export class Keep {
  readonly #arranger = new Arranger();
  #unsaved?: { layout: Layout; last?: Layout };

  constructor(private readonly pi: ExtensionAPI, private readonly needs: Needs) {
    pi.registerEntryRenderer("system-pin.layout", renderLayoutEntry);
  }

  /** Starts a turn. After a refresh, a model that takes pi's patches gets those so far folded into the head. */
  foldRefreshed(messages: Message[], ctx: ExtensionContext): Message[] {
    this.#unsaved = undefined;
    return abilitiesOf(ctx.model).patches ? foldRefreshed(messages, this.needs.requests.readBranch(ctx)) : messages;
  }

  /** Returns the payload to send, or undefined where keep cannot read it. */
  arrange(payload: unknown, ctx: ExtensionContext): unknown {
    const situation = this.#describe(ctx);
    if (!situation) return undefined;
    if (this.needs.requests.isReplay(payload, ctx)) return this.#repeat(payload, situation);
    const arrangement = this.#arranger.arrange(payload, this.#guardAgainstTruncation(situation, payload, ctx));
    this.#unsaved = arrangement && { layout: arrangement.layout, last: situation.last };
    this.needs.requests.markNoteRemoved(arrangement?.noteRemovedAt);
    return arrangement?.payload;
  }

  saveLayout(reply: AssistantMessage, ctx: ExtensionContext): void {
    if (!this.#unsaved || !this.needs.requests.wasRead(reply)) return;
    this.#save(this.#unsaved.layout, this.#unsaved.last, ctx);
    this.#unsaved = undefined;
  }

  /**
   * `arrange` lays out a side request as a turn, less the text that will go with the next prompt. If the newest note
   * has been changing, that includes its text, and `lift` says that the server is about to read the run without it.
   */
  foresee(ctx: ExtensionContext): { arrange(payload: unknown): unknown; lift?(): void } | undefined {
    const situation = this.#describe(ctx);
    if (!situation) return undefined;
    const lifted = situation.objection ? undefined : liftNote(situation.last, situation.branch);
    const ahead = { ...situation, last: lifted ?? situation.last, isAhead: true };
    const arrange = (payload: unknown): unknown =>
      this.#arranger.arrange(payload, this.#guardAgainstTruncation(ahead, payload, ctx))?.payload;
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
    const described = base.isKnown && ctx.isIdle() ? this.#describe(ctx) : undefined;
    if (!sent || !described?.last) return undefined;
    const { last, model } = described;
    if (last.basis.model !== model) return "new-head";

    const situation = { ...described, base: base.read() };
    const edited = isEdited(situation.base, entries);
    if (edited === undefined) return undefined;
    const { objection } = requests.last
      ? this.#guardAgainstTruncation(situation, requests.last.wanted, ctx)
      : situation;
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
    if (situation.objection === "cut") return idle("sends no notes: the server cuts old messages");
    const notes = situation.last?.basis.model === situation.model ? situation.last.notes : [];
    return working(notes.length > 0 ? `with ${plural(notes.length, "note")}` : "");
  }

  /** pi's timer replays the last request, which must come out as it did, whatever has happened since. */
  #repeat(payload: unknown, situation: Situation): unknown {
    const last = this.#unsaved?.layout ?? situation.last;
    const asThen = last && { ...situation, last, ownPrompt: last.basis.ownPrompt, objection: undefined };
    return asThen && this.#arranger.arrange(payload, asThen)?.payload;
  }

  #guardAgainstTruncation(situation: Situation, payload: unknown, ctx: ExtensionContext): Situation {
    if (situation.objection || !this.needs.mayBeTruncated?.(payload, ctx)) return situation;
    return { ...situation, objection: "cut" };
  }

  /** Whether the last request had pi's patches in place. After a restart, only its record shows a forced prompt. */
  #sendsPatches(ctx: ExtensionContext): boolean {
    const wasForced = findLastSent(ctx.sessionManager.getEntries())?.forced === true;
    return abilitiesOf(ctx.model).patches && !this.needs.requests.isFolded && !wasForced;
  }

  #describe(ctx: ExtensionContext): Situation | undefined {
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
    return { wire, model, limits, branch, base: base.ofRun, ownPrompt: base.ofRun.own, last, objection };
  }

  #save(layout: Layout, last: Layout | undefined, ctx: ExtensionContext): void {
    const isSame = last && (["basis", "notes", "head"] as const).every((key) => sameJson(last[key], layout[key]));
    if (isSame && layout.reason !== "refresh") return;
    const head = saveLines(this.pi, this.needs.requests.readBranch(ctx), layout.head);
    const repeats = layout.change === "changes" && last?.change === "changes";
    record(this.pi, "system-pin.layout", { ...layout, head, repeats });
  }
}
