import { getCurrentSystemPrompt } from "@earendil-works/pi-ai";
import {
  type BeforeAgentStartEvent,
  createSyntheticSourceInfo,
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  getPackageDir,
} from "@earendil-works/pi-coding-agent";
import { listPatches } from "../session/messages.ts";
import type { Notices } from "../host/notices.ts";
import { splitDocs } from "./docs.ts";
import { locateSkill, type SkillFile, writeIfChanged } from "./file.ts";
import { describeMove } from "./resume.ts";
import { findListedPath, renderSkill, SKILL_DESCRIPTION, SKILL_NAME } from "./skill.ts";

/**
 * Moves pi's docs index into a skill, and returns a function that gives trim's status.
 * `survivesChange` says whether the session's cache would outlive a changed section.
 */
export function registerTrim(
  pi: ExtensionAPI,
  notices: Notices,
  survivesChange: (ctx: ExtensionContext) => boolean,
): () => string {
  const file = locateSkill(getAgentDir(), getPackageDir());
  let status = "on";

  pi.on("session_start", ({ reason }, ctx) => {
    if (reason === "reload") return;
    try {
      const recorded = getCurrentSystemPrompt(listPatches(ctx.sessionManager.getBranch()));
      const warning = describeMove(recorded, file.filePath, !survivesChange(ctx));
      if (warning) notices.once(ctx, warning);
    } catch {
      // A session that cannot be replayed lists no skill to warn about.
    }
  });

  pi.on(
    "before_agent_start",
    notices.guard(`write the skill "${file.filePath}"`, (event) => {
      status = "stands down: the skill cannot be written";
      status = trimPrompt(event, pi.getActiveTools(), file);
    }),
  );
  return () => status;
}

/** Changes the event's prompt completely or not at all, and says which. */
function trimPrompt(event: BeforeAgentStartEvent, activeTools: readonly string[], file: SkillFile): string {
  const options = event.systemPromptOptions;
  if (!options?.sections || !options.skills) return "stands down: this pi has no prompt sections";
  if (options.forceSystemPrompt !== undefined) return "stands down: an extension forces the prompt";
  if (options.skills.some(({ name }) => name === SKILL_NAME)) return `stands down: a ${SKILL_NAME} skill exists`;
  // An earlier handler may have changed either list, and pi does not update the other one.
  if (!["read", "bash"].some((tool) => options.selectedTools.includes(tool) && activeTools.includes(tool))) {
    return "stands down: neither read nor bash is on";
  }
  const before = event.systemPrompt;
  const docs = options.customPrompt ? undefined : splitDocs(before);
  if (!docs) return "stands down: the prompt has no docs index";

  options.skills.push({
    ...file,
    name: SKILL_NAME,
    description: SKILL_DESCRIPTION,
    sourceInfo: createSyntheticSourceInfo(file.filePath, { source: "system-pin", baseDir: file.baseDir }),
    disableModelInvocation: false,
  });
  let done = false;
  try {
    // Each read of `systemPrompt` renders it anew.
    const listed = event.systemPrompt;
    if (findListedPath(listed) === undefined) return "stands down: the skill does not show in the prompt";
    writeIfChanged(file.filePath, renderSkill(docs.bullets));
    options.sections.docs = docs.rest;
    done = true;
    return `on, a net ${docs.saved - (listed.length - before.length)} characters fewer in each request`;
  } finally {
    if (!done) options.skills.pop();
  }
}
