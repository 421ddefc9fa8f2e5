// keep acts once, on the finished payload. arrange.ts reads it (turn.ts), has each line placed (plan.ts), and writes
// the head (head.ts) and the notes (note.ts). The layout is saved once the provider has begun to answer.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { listTruncations } from "../cache/truncation.ts";
import { sameJson } from "../json.ts";
import type { PartApi } from "../pi/hooks.ts";
import type { BasePromptTracker } from "../pi/prompt.ts";
import { idle, type Status, working } from "../pi/status.ts";
import type { Requests } from "../requests/requests.ts";
import { type HeadReason, isOurs, record, saveLines } from "../session/entries.ts";
import { modelKey } from "../session/messages.ts";
import { plural } from "../text.ts";
import { abilitiesOf, wireOf } from "../wire/apis.ts";
import { Arranger, type Situation } from "./arrange.ts";
import { findLimits } from "./limits.ts";
import { foldRefreshed } from "./patches.ts";
import type { Layout } from "./plan.ts";
import { findLayout, isRefreshDue, liftNote, readLayout } from "./saved.ts";
import { renderLayoutEntry } from "./transcript.ts";

export interface Keep {
  status(ctx: ExtensionContext): Status;
  /**
   * `arrange` lays out a side request as a turn, less the lines that will go with the next prompt. If the newest note
   * has been changing, those include its lines, and `lift` says that the server is about to read the run without it.
   */
  foresee(ctx: ExtensionContext): { arrange(payload: unknown): unknown; lift?(): void } | undefined;
}

/** Moves new lines of the system prompt out of the head. */
export function registerKeep(pi: PartApi, requests: Requests, base: BasePromptTracker): Keep {
  const arranger = new Arranger();
  let unsaved: { layout: Layout; last?: Layout } | undefined;

  pi.registerEntryRenderer("system-pin.layout", renderLayoutEntry);

  pi.hook("afterContextHandlers", "fold pi's patches", (context, ctx) => {
    unsaved = undefined;
    if (!abilitiesOf(ctx.model).patches) return;
    return { ...context, messages: foldRefreshed(context.messages, requests.readBranch(ctx)) };
  });

  pi.hook("afterPayloadHandlers", "keep the head", (payload, ctx) => {
    const situation = describe(ctx);
    if (!situation) return;
    if (requests.isReplay(payload, ctx)) return repeat(payload, situation);
    const arrangement = arranger.arrange(payload, situation);
    unsaved = arrangement && { layout: arrangement.layout, last: situation.last };
    requests.markNoteRemoved(arrangement?.noteRemovedAt);
    return arrangement?.payload;
  });

  pi.hook("beforeReplyHandlers", "save the layout", (reply, ctx) => {
    if (!unsaved || !requests.wasRead(reply)) return;
    save(unsaved.layout, unsaved.last, ctx);
    unsaved = undefined;
  });

  /** pi's timer replays the last request, which must come out as it did, whatever has happened since. */
  function repeat(payload: unknown, situation: Situation): unknown {
    const last = unsaved?.layout ?? situation.last;
    const asThen = last && { ...situation, last, ownPrompt: last.basis.ownPrompt, objection: undefined };
    return asThen && arranger.arrange(payload, asThen)?.payload;
  }

  function describe(ctx: ExtensionContext): Situation | undefined {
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

  function save(layout: Layout, last: Layout | undefined, ctx: ExtensionContext): void {
    const isSame = last && (["basis", "notes", "head"] as const).every((key) => sameJson(last[key], layout[key]));
    if (isSame && layout.reason !== "refresh") return;
    const head = saveLines(pi, requests.readBranch(ctx), layout.head);
    const repeats = layout.change === "changes" && last?.change === "changes";
    record(pi, "system-pin.layout", { ...layout, head, repeats });
  }

  return {
    foresee(ctx) {
      const situation = describe(ctx);
      if (!situation) return undefined;
      const lifted = situation.objection ? undefined : liftNote(situation.last, situation.branch);
      const ahead = { ...situation, last: lifted ?? situation.last, isAhead: true };
      const arrange = (payload: unknown): unknown => arranger.arrange(payload, ahead)?.payload;
      const lift = (): void => {
        save(lifted!, situation.last, ctx);
        if (requests.last) requests.last.payload = arrange(requests.last.wanted);
      };
      return { arrange, lift: lifted && lift };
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
