import { getCurrentSystemPrompt } from "@earendil-works/pi-ai";
import {
  type BeforeAgentStartEvent,
  type ExtensionAPI,
  type ExtensionCommandContext,
  type ExtensionContext,
  getAgentDir,
  getPackageDir,
} from "@earendil-works/pi-coding-agent";
import { listPatches } from "../session/messages.ts";
import type { Notices } from "../pi/notices.ts";
import { idle, type Status, working } from "../pi/status.ts";
import { abilitiesOf } from "../wire/apis.ts";
import { locateSkill } from "./file.ts";
import { type Prompt, trimPrompt } from "./prompt.ts";
import { describeMove } from "./resume.ts";

/** Moves pi's docs index into a skill. */
export class Trim {
  readonly file = locateSkill(getAgentDir(), getPackageDir());
  #status = working();

  /** `flaps` says whether a section of trim's own would flap, as it does before pi 1.2 without pin. */
  constructor(
    private readonly pi: ExtensionAPI,
    private readonly notices: Notices,
    private readonly flaps: (ctx: ExtensionContext) => boolean,
  ) {}

  warnOfMovedSkill(ctx: ExtensionContext): void {
    if (this.flaps(ctx)) return;
    try {
      const recorded = getCurrentSystemPrompt(listPatches(ctx.sessionManager.getBranch()));
      const warning = describeMove(recorded, this.file.filePath, !abilitiesOf(ctx.model).patches);
      if (warning) this.notices.once(ctx, warning);
    } catch {
      // A session that cannot be replayed lists no skill to warn about.
    }
  }

  moveDocsToSkill(event: BeforeAgentStartEvent, ctx: ExtensionContext): void {
    if (this.flaps(ctx)) return;
    // This status stands if the next statement throws.
    this.#status = idle("does nothing: the skill cannot be written");
    this.#status = trimPrompt(event, this.pi.getActiveTools(), this.file);
  }

  /** pi's own prompt as the next run will have it. pi renders it only from its own options, so those are lent to trim. */
  previewPrompt(ctx: ExtensionCommandContext): string {
    if (this.flaps(ctx)) return ctx.getSystemPrompt();
    const options = ctx.getSystemPromptOptions() as Prompt["systemPromptOptions"];
    const { skills, sections } = options;
    Object.assign(options, { skills: skills && [...skills], sections: sections && { ...sections } });
    try {
      const prompt: Prompt = {
        systemPromptOptions: options,
        get systemPrompt() {
          return ctx.getSystemPrompt();
        },
      };
      trimPrompt(prompt, this.pi.getActiveTools(), this.file);
      return prompt.systemPrompt;
    } finally {
      Object.assign(options, { skills, sections });
    }
  }

  status(ctx: ExtensionContext): Status {
    return this.flaps(ctx) ? idle('does nothing: before pi 1.2 it cannot work with "pin": false') : this.#status;
  }
}
