// A prompt as the things that a note can name: sections, context files and skills.

import { splitSections } from "../../session/sections.ts";
import { fileName } from "../../text.ts";

export interface Piece {
  kind: "section" | "file" | "skill";
  /** A section's name, a file's path, or a skill's name. */
  name: string;
  text: string;
}

/** A file may quote either tag, so it ends only where the next begins or the section ends. */
const FILE_OPENS = /^<project_instructions path="(.*)">\n/m;
const FILE_BOUNDARY = /\n<\/project_instructions>\n\n(?=<project_instructions path=".*">\n)/;
const FILE_CLOSES = /\n<\/project_instructions>$/;
const SKILL = /^ {2}<skill>\n {4}<name>([^<\n]*)<\/name>\n(?:(?! {2}<\/?skill>\n).*\n)*? {2}<\/skill>\n/gm;

/** A piece that came lacks `was`, and one that went lacks `is`. */
export interface Pair {
  was?: Piece;
  is?: Piece;
}

/** Matches the pieces of two prompts, whatever their order. Those that went come first. */
export function pairPieces(told: string, wanted: string): Pair[] {
  const before = splitPieces(told);
  const after = splitPieces(wanted);
  const gone = [...before.values()].filter((piece) => !after.has(keyOf(piece)));
  const present = [...after.values()].map((is) => ({ was: before.get(keyOf(is)) ?? takeMovedFile(is, gone), is }));
  return [...gone.map((was) => ({ was })), ...present];
}

/** A file that left while one of the same name came has moved, as when the project's folder is renamed. */
function takeMovedFile(piece: Piece, gone: Piece[]): Piece | undefined {
  if (piece.kind !== "file") return undefined;
  const index = gone.findIndex(({ kind, name }) => kind === "file" && fileName(name) === fileName(piece.name));
  return index < 0 ? undefined : gone.splice(index, 1)[0];
}

function keyOf({ kind, name }: Piece): string {
  return `${kind} ${name}`;
}

/** By key, in the prompt's order. Line endings tell a model nothing, so they are made alike. */
function splitPieces(prompt: string): Map<string, Piece> {
  const pieces = new Map<string, Piece>();
  for (const [name, text] of splitSections(prompt.replaceAll("\r\n", "\n"))) {
    const split = name === "project_context" ? splitFiles : name === "skills" ? splitSkills : undefined;
    const [rest, ...inner] = split?.(text) ?? [text];
    for (const piece of [{ kind: "section" as const, name, text: rest }, ...inner]) {
      const twin = pieces.get(keyOf(piece));
      pieces.set(keyOf(piece), twin ? { ...piece, text: `${twin.text}\n${piece.text}` } : piece);
    }
  }
  return pieces;
}

function splitFiles(section: string): [rest: string, ...files: Piece[]] {
  const start = section.search(FILE_OPENS);
  if (start < 0) return [section];
  const files = section.slice(start).replace(FILE_CLOSES, "").split(FILE_BOUNDARY).map((block): Piece => {
    const [opening, name] = block.match(FILE_OPENS) ?? [block, ""];
    return { kind: "file", name, text: block.slice(opening.length) };
  });
  return [section.slice(0, start), ...files];
}

function splitSkills(section: string): [rest: string, ...skills: Piece[]] {
  const skills = [...section.matchAll(SKILL)].map(([text, name]): Piece => ({
    kind: "skill",
    name,
    text: text.trimEnd(),
  }));
  return [section.replace(SKILL, ""), ...skills];
}
