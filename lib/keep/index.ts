import { crc32 } from "node:zlib";
import type { BuildSystemPromptOptions, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { HEAD_ENTRY, NOTE_ENTRY, RESET_ENTRY, seal } from "../session/entries.ts";
import { abilitiesOf, modelKey } from "../models.ts";
import type { Notices } from "../host/notices.ts";
import { plural } from "../text.ts";
import { MAX_NOTES_BYTES, measureNotes } from "./decide.ts";
import { isDefeated, type Ledger, type Reading, readLedger, recallForced } from "./ledger.ts";
import { deliver, expect, type Expected, swapHead } from "./payload.ts";
import { planRequest } from "./plan.ts";
import { renderNoteEntry } from "./render.ts";

export interface Keep {
  status(ctx: ExtensionContext): string;
  /** Whether a prompt change would now travel as a note. */
  holdsHead(ctx: ExtensionContext): boolean;
  refresh(): void;
}

/** Sends each model the head that it was first sent, and every change since as a note. */
export function registerKeep(pi: ExtensionAPI, notices: Notices): Keep {
  /** The live options of the latest run, in which a forced prompt lands whichever extension loads first. */
  let options: BuildSystemPromptOptions | undefined;
  /** pi reads the user's own prompt only at load, so later differences are the work of extensions. */
  let ownPrompt: number | undefined;
  /** What the latest request must carry. Undefined until this copy of the extension has seen one. */
  let latest: { expected?: Expected; forced?: boolean } | undefined;
  let known: Ledger | undefined;

  pi.registerEntryRenderer(NOTE_ENTRY, renderNoteEntry);

  pi.on("before_agent_start", (event) => {
    options = event.systemPromptOptions;
    ownPrompt ??= crc32(JSON.stringify([options.customPrompt, options.appendSystemPrompt]));
  });

  pi.on(
    "context_with_system",
    notices.guard("keep the head", ({ messages }, ctx) => {
      latest = {};
      const branch = ctx.sessionManager.getBranch();
      if (!ctx.model || whyStandDown(ctx, branch)) return;
      const forced = options ? options.forceSystemPrompt : recallForced(branch);
      const plan = planRequest({
        model: modelKey(ctx.model.provider, ctx.model.id),
        abilities: abilitiesOf(ctx.model),
        branch,
        messages,
        forced: forced === undefined ? undefined : { text: forced, lost: forced !== ctx.getSystemPrompt() },
        ownPrompt,
        hiddenTools: options?.hiddenTools?.toSorted(),
        known,
      });
      if (plan.head) pi.appendEntry(HEAD_ENTRY, plan.head);
      if (plan.note) pi.appendEntry(NOTE_ENTRY, plan.note);
      known = plan.ledger;
      if (!plan.messages) return;
      latest = { expected: expect(plan.ledger), forced: forced !== undefined };
      return { messages: plan.messages };
    }),
  );

  pi.on(
    "before_provider_request",
    notices.guard("put the kept head in the payload", (event, ctx) => {
      if (!latest) {
        // A cache-warming replay of a request from before a reload.
        const ledger = read(ctx)?.ledger;
        return ledger?.told.forced ? swapHead(event.payload, expect(ledger)) : undefined;
      }
      if (!latest.expected) return;
      const { payload, missing } = deliver(event.payload, latest.expected, latest.forced === true);
      if (missing && !isDefeated(ctx.sessionManager.getBranch())) {
        pi.appendEntry(RESET_ENTRY, seal({ reason: "defeated" }));
        const harm = missing === "head" ? "replaced its head" : "removed its notes";
        notices.once(ctx, `keep stands down for this session: another extension ${harm}. ${RETRY}`);
      }
      return payload;
    }),
  );

  return {
    status(ctx) {
      const why = whyStandDown(ctx);
      const reading = read(ctx);
      return why ? `stands down: ${why}` : describe(reading?.ended ? undefined : reading?.ledger);
    },
    holdsHead(ctx) {
      const reading = read(ctx);
      return !whyStandDown(ctx) && reading !== undefined && !reading.ended;
    },
    refresh: () => pi.appendEntry(RESET_ENTRY, seal({ reason: "refresh" })),
  };
}

const RETRY = "/system-pin refresh tries again.";

function whyStandDown(ctx: ExtensionContext, branch = ctx.sessionManager.getBranch()): string | undefined {
  if (ctx.model?.api === "pi-virtual") return "a virtual model hides the real one";
  if (isDefeated(branch)) return `another extension undid its work. ${RETRY}`;
}

function read({ model, sessionManager }: ExtensionContext): Reading | undefined {
  return model && readLedger(sessionManager.getBranch(), modelKey(model.provider, model.id));
}

function describe(ledger: Ledger | undefined): string {
  const notes = ledger?.notes.filter(({ text }) => text) ?? [];
  if (notes.length === 0) return "on, no notes outstanding";
  const { dropped } = ledger!.told;
  const size = `${(measureNotes(notes) / 1000).toFixed(1)} of ${MAX_NOTES_BYTES / 1000} KB`;
  const tools = dropped.length > 0 ? `, ${plural(dropped.length, "dropped tool")} held` : "";
  return `on, ${plural(notes.length, "note")} outstanding (${size})${tools}`;
}
