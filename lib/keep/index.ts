// keep acts once, on the finished payload. arrange.ts reads it (turn.ts), has each line placed (plan.ts), and writes
// the head (head.ts) and the notes (note.ts). The layout is saved once the provider has begun to answer.

import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { isCutting } from "../cache/cuts.ts";
import type { PartApi } from "../pi/hooks.ts";
import { idle, type Status, working } from "../pi/status.ts";
import type { Requests } from "../requests/requests.ts";
import { type HeadReason, LAYOUT_ENTRY, readLines, record, saveLines } from "../session/entries.ts";
import { type Message, modelKey } from "../session/messages.ts";
import { plural } from "../text.ts";
import { abilitiesOf, wireOf } from "../wire/apis.ts";
import { type Arrangement, Arranger, isSameLayout, type Situation } from "./arrange.ts";
import { foldRefreshed } from "./patches.ts";
import { findLayout, isRefreshDue } from "./saved.ts";
import { renderLayoutEntry } from "./transcript.ts";

export interface Keep {
  status(ctx: ExtensionContext): Status;
  /** The messages of a request outside a run, as a turn would have them. */
  fold(messages: Message[], branch: SessionEntry[], ctx: ExtensionContext): Message[];
  /** The same for its payload. Lines that would go with the next prompt are left out. */
  foresee(payload: unknown, ctx: ExtensionContext): unknown;
}

/** Moves new lines of the system prompt out of the head. */
export function registerKeep(pi: PartApi, requests: Requests): Keep {
  const arranger = new Arranger();
  let unsaved: { arrangement: Arrangement; situation: Situation } | undefined;

  pi.registerEntryRenderer(LAYOUT_ENTRY, renderLayoutEntry);

  pi.hook("afterContextHandlers", "fold pi's patches", (context, ctx) => {
    unsaved = undefined;
    return { ...context, messages: fold(context.messages, ctx.sessionManager.getBranch(), ctx) };
  });

  pi.hook("afterPayloadHandlers", "keep the head", (payload, ctx) => {
    const situation = describe(ctx);
    if (!situation) return;
    if (requests.classify(payload, ctx) === "replay") return repeat(payload, situation);
    const arrangement = arranger.arrange(payload, situation);
    unsaved = arrangement && { arrangement, situation };
    return arrangement?.payload;
  });

  pi.hook("beforeReplyHandlers", "save the layout", (reply, ctx) => {
    if (!unsaved || !requests.wasRead(reply)) return;
    save(unsaved.arrangement, unsaved.situation, ctx);
    unsaved = undefined;
  });

  function fold(messages: Message[], branch: SessionEntry[], ctx: ExtensionContext): Message[] {
    return abilitiesOf(ctx.model).patches ? foldRefreshed(messages, branch) : messages;
  }

  /** pi's timer replays the last request, which must come out as it did, whatever has happened since. */
  function repeat(payload: unknown, situation: Situation): unknown {
    const last = unsaved ? { ...unsaved.arrangement.layout, head: unsaved.arrangement.head } : situation.last;
    const asThen = last && { ...situation, last, ownPrompt: last.basis.ownPrompt, objection: undefined };
    return asThen && arranger.arrange(payload, asThen)?.payload;
  }

  function describe(ctx: ExtensionContext): Situation | undefined {
    const wire = wireOf(ctx.model?.api);
    if (!ctx.model || !wire) return undefined;
    const model = modelKey(ctx.model);
    const entries = ctx.sessionManager.getEntries();
    const branch = ctx.sessionManager.getBranch();
    const layout = findLayout(entries, branch, model);
    const head = layout && readLines(entries, layout.head);
    const last = head && { ...layout, head };

    const objections: [HeadReason, boolean][] = [
      ["refresh", isRefreshDue(entries, model)],
      ["cut", isCutting(branch, model)],
      // pi's own patches keep this model's cache, and they refer to what the head says.
      ["patched", abilitiesOf(ctx.model).patches && !requests.isFolded],
    ];
    const objection = objections.find(([, holds]) => holds)?.[0];
    const { base, ownPrompt } = requests.readPrompt();
    return { wire, model, branch, base, ownPrompt, last, objection };
  }

  function save(arrangement: Arrangement, { last }: Situation, ctx: ExtensionContext): void {
    const { layout, head } = arrangement;
    if (last && layout.reason !== "refresh" && isSameLayout(last, arrangement)) return;
    const digest = saveLines(pi, ctx.sessionManager.getBranch(), head);
    const repeats = layout.change === "changes" && last?.change === "changes";
    record(pi, LAYOUT_ENTRY, { ...layout, head: digest, repeats });
  }

  return {
    fold,
    foresee(payload, ctx) {
      const situation = describe(ctx);
      const arrangement = situation && arranger.arrange(payload, { ...situation, isAhead: true });
      return arrangement?.payload ?? payload;
    },
    status(ctx) {
      const situation = describe(ctx);
      if (ctx.model?.api === "pi-virtual") return idle("does nothing under a virtual model, which hides the real one");
      if (!situation) return ctx.model ? idle(`does nothing: no adapter for ${ctx.model.api}`) : working();
      if (situation.objection === "cut") return idle("sends no notes: the server cuts old messages");
      const notes = situation.last?.basis.model === situation.model ? situation.last.notes : [];
      return working(notes.length > 0 ? `with ${plural(notes.length, "note")}` : "");
    },
  };
}
