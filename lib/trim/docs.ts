import { splitSections } from "../session/sections.ts";

const ROUTING_LINE = /^Pi documentation \(.*\):\s*$/;
const BULLET = /^\s*- /;

export interface DocsIndex {
  bullets: string[];
  /** What stays in the section. Never empty, because pi ignores an empty override. */
  rest: string;
  /** How many characters shorter that makes the section. */
  saved: number;
}

/** Splits the `docs` section of a rendered prompt, if it has the shape of pi's index. */
export function splitDocs(prompt: string): DocsIndex | undefined {
  const section = splitSections(prompt).get("docs") ?? "";
  const lines = section.split(/\r?\n/);
  const bullets = lines.filter((line) => BULLET.test(line));
  if (bullets.length === 0 || !lines.some((line) => ROUTING_LINE.test(line))) return undefined;
  const others = lines.filter((line) => !BULLET.test(line) && !ROUTING_LINE.test(line)).join("\n");
  const rest = others.trim() ? others : " ";
  return { bullets, rest, saved: section.length - rest.length };
}
