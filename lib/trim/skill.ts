import { splitSections } from "../session/sections.ts";

export const SKILL_NAME = "pi-docs";
export const SKILL_DESCRIPTION =
  "Docs for pi itself: CLI, SDK, extensions, themes, skills, TUI, providers, models, MCP, codemode, settings, " +
  "sessions. Read for questions on pi, or before work on pi or an extension.";

const LISTING = new RegExp(`<name>${SKILL_NAME}</name>[^]*?<location>(.*)</location>`);
const XML_ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

export function renderSkill(bullets: readonly string[]): string {
  return [
    "---",
    `name: ${SKILL_NAME}`,
    `description: ${JSON.stringify(SKILL_DESCRIPTION)}`,
    "---",
    "",
    "# pi documentation",
    "",
    ...bullets,
    "",
  ].join("\n");
}

/** The path at which the skills section of a rendered prompt lists a skill of our name. */
export function findListedPath(prompt: string): string | undefined {
  return splitSections(prompt).get("skills")?.match(LISTING)?.[1]
    .replace(/&(\w+);/g, (entity, name) => XML_ENTITIES[name] ?? entity);
}
