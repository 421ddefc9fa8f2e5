import { getCurrentSystemPrompt } from "@earendil-works/pi-ai";
import { type ExtensionAPI, type ExtensionContext, getAgentDir, getPackageDir } from "@earendil-works/pi-coding-agent";
import { listPatches } from "../session/messages.ts";
import type { Notices } from "../pi/notices.ts";
import { idle, type StatusReader, working } from "../pi/status.ts";
import { abilitiesOf } from "../wire/apis.ts";
import { locateSkill } from "./file.ts";
import { trimPrompt } from "./prompt.ts";
import { describeMove } from "./resume.ts";

/**
 * Moves pi's docs index into a skill, and returns a function that gives trim's status.
 * `flaps` says whether a section of trim's own would flap, as it does before pi 1.2 without pin.
 */
export function registerTrim(
  pi: ExtensionAPI,
  notices: Notices,
  flaps: (ctx: ExtensionContext) => boolean,
): StatusReader {
  const file = locateSkill(getAgentDir(), getPackageDir());
  let status = working();

  pi.on("session_start", ({ reason }, ctx) => {
    if (reason === "reload" || flaps(ctx)) return;
    try {
      const recorded = getCurrentSystemPrompt(listPatches(ctx.sessionManager.getBranch()));
      const warning = describeMove(recorded, file.filePath, !abilitiesOf(ctx.model).patches);
      if (warning) notices.once(ctx, warning);
    } catch {
      // A session that cannot be replayed lists no skill to warn about.
    }
  });

  pi.on(
    "before_agent_start",
    notices.guard(`write the skill "${file.filePath}"`, (event, ctx) => {
      if (flaps(ctx)) return;
      status = idle("stands down: the skill cannot be written");
      status = trimPrompt(event, pi.getActiveTools(), file);
    }),
  );
  return (ctx) => flaps(ctx) ? idle("stands down: before pi 1.2 it needs pin") : status;
}
