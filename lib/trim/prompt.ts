import { type BeforeAgentStartEvent, createSyntheticSourceInfo, type Skill } from "@earendil-works/pi-coding-agent";
import { writeIfChanged } from "../files.ts";
import { idle, quiet, type Status, working } from "../pi/status.ts";
import { splitSections } from "../session/sections.ts";
import { splitDocs } from "./docs.ts";
import type { SkillFile } from "./file.ts";
import { findListedPath, renderSkill, SKILL_DESCRIPTION, SKILL_NAME } from "./skill.ts";

export type Prompt = Pick<BeforeAgentStartEvent, "systemPrompt" | "systemPromptOptions">;

/** Changes the event's prompt completely or not at all, and says which. */
export function trimPrompt(event: Prompt, activeTools: readonly string[], file: SkillFile): Status {
  const options = event.systemPromptOptions;
  if (!options?.sections || !options.skills) return idle("does nothing: this pi has no prompt sections");
  if (options.skills.some(({ name }) => name === SKILL_NAME)) return idle(`does nothing: a ${SKILL_NAME} skill exists`);
  // An earlier handler may have changed either list, and pi does not update the other one.
  if (!["read", "bash"].some((tool) => options.selectedTools.includes(tool) && activeTools.includes(tool))) {
    return idle("does nothing: neither read nor bash is on");
  }
  const before = renderSections(event);
  const docs = options.customPrompt ? undefined : splitDocs(before);
  if (!docs) return idle("does nothing: the prompt has no docs index");

  options.skills.push(toSkill(file));
  let done = false;
  try {
    const listed = renderSections(event);
    if (findListedPath(listed) === undefined) return idle("does nothing: the skill does not show in the prompt");
    const forced = options.forceSystemPrompt;
    const trimmedForced = forced === undefined ? undefined : trimForced(forced, before, listed, docs.rest);
    if (forced !== undefined && !trimmedForced) return idle("does nothing: an extension forces a prompt of its own");

    writeIfChanged(file.filePath, renderSkill(docs.bullets));
    options.sections.docs = docs.rest;
    if (trimmedForced) options.forceSystemPrompt = trimmedForced;
    done = true;
    return quiet(working(`a net ${docs.saved - (listed.length - before.length)} characters fewer in each request`));
  } finally {
    if (!done) options.skills.pop();
  }
}

function toSkill(file: SkillFile): Skill {
  return {
    ...file,
    name: SKILL_NAME,
    description: SKILL_DESCRIPTION,
    sourceInfo: createSyntheticSourceInfo(file.filePath, { source: "system-pin", baseDir: file.baseDir }),
    disableModelInvocation: false,
  };
}

/** pi's own prompt, also where an earlier handler has forced another. Each read of `systemPrompt` renders it anew. */
function renderSections(event: Prompt): string {
  const options = event.systemPromptOptions;
  const forced = options.forceSystemPrompt;
  if (forced === undefined) return event.systemPrompt;
  options.forceSystemPrompt = undefined;
  try {
    return event.systemPrompt;
  } finally {
    options.forceSystemPrompt = forced;
  }
}

/**
 * Makes the same two edits in a forced prompt, or trim would flap with the extension that forces it. Undefined unless
 * it still holds pi's own text in both places.
 */
function trimForced(forced: string, before: string, listed: string, docsRest: string): string | undefined {
  const old = splitSections(before);
  const now = splitSections(listed);
  const names = [...now.keys()];
  const skills = wrap("skills", now.get("skills"));
  const next = names[names.indexOf("skills") + 1];
  const following = wrap(next, now.get(next));
  const replaceDocs = { from: wrap("docs", old.get("docs")), to: wrap("docs", docsRest) };
  const replaceSkills = { from: wrap("skills", old.get("skills")), to: skills };
  const insertSkills = { from: following, to: `${skills}\n\n${following}` };
  const edits = [replaceDocs, old.has("skills") ? replaceSkills : insertSkills];
  if (!edits.every(({ from }) => forced.includes(from))) return undefined;
  let prompt = forced;
  for (const { from, to } of edits) prompt = prompt.replace(from, () => to);
  return prompt;
}

function wrap(name: string, text: string | undefined): string {
  return `<${name}>\n${text}\n</${name}>`;
}
