import { splitSections } from "../sections.ts";

const ROUTING_LINE = /^Pi documentation \(.*\):\s*$/;
const BULLET = /^\s*- /;

export interface DocsIndex {
  bullets: string[];
  /** What stays in the section. Never empty, because pi ignores an empty override. */
  rest: string;
}

/** Splits the `docs` section of a rendered prompt, if it has the shape of pi's index. */
export function splitDocs(prompt: string): DocsIndex | undefined {
  const lines = splitSections(prompt).get("docs")?.split(/\r?\n/) ?? [];
  const bullets = lines.filter((line) => BULLET.test(line));
  if (bullets.length === 0 || !lines.some((line) => ROUTING_LINE.test(line))) return undefined;
  const rest = lines.filter((line) => !BULLET.test(line) && !ROUTING_LINE.test(line)).join("\n");
  return { bullets, rest: rest.trim() ? rest : " " };
}
