// The words of a note. Sessions record them, so changing them here leaves old sessions as they are.

import { PREAMBLE, UNTAGGED } from "../session/sections.ts";
import { fileName } from "../text.ts";
import { type Change, EXCERPT_CHARS } from "./changes.ts";
import type { News } from "./news.ts";

/** Longer text that the model already has is identified by its two ends. */
const MAX_REPEATED_CHARS = 300;

const WRAPPER = "prompt_update";
/** How every note starts, in any format. */
export const OPENING = `<${WRAPPER}`;

/** The note for these changes, or "" if there are none. */
export function renderNote({ changes, ...tools }: Pick<News, "changes" | "off" | "on">): string {
  const body = [
    ...changes.map(renderChange),
    ...tools.off.map((name) => `The tool ${quote(name)} is not available now. Do not call it.`),
    ...tools.on.map((name) => `The tool ${quote(name)} is available again.`),
  ].join("\n\n");
  if (!body) return "";
  const tag = WRAPPER + "_".repeat(longestMatch(body, new RegExp(`${WRAPPER}_*`, "gi"), WRAPPER.length - 1));
  return `<${tag}>\nYour system prompt has changed.\n\n${body}\n</${tag}>`;
}

/** A few words for the transcript view. */
export function summarize({ changes, ...tools }: News): string {
  const places = changes.map(({ file, section }) => file ? fileName(file) : section || "added text");
  const switched = [...tools.off.map((name) => `${name} off`), ...tools.on.map((name) => `${name} on`)];
  return [...new Set(places), ...switched].join(", ");
}

function renderChange({ section, whole, file, after, removed, added }: Change): string {
  const tagged = section !== UNTAGGED && section !== PREAMBLE;
  if (whole === "removed" && tagged) return `Section ${quote(section)} no longer applies.`;
  const name = tagged ? `section ${quote(section)}` : section ? "the opening text" : "the text outside any section";
  const place = whole ? [`In ${whole === "added" && tagged ? "the new " : ""}${name}`] : [
    `In ${name}`,
    ...file ? [`file ${quote(file)}`] : [],
    after ? `after ${renderLandmark(after)}` : "at the start",
  ];
  return [
    `${place.join(", ")}:`,
    ...removed ? [renderRemoved(removed)] : [],
    ...added ? [`Applies now:\n${fence(added)}`] : [],
  ].join("\n");
}

function renderLandmark({ line, occurrence }: NonNullable<Change["after"]>): string {
  const which = occurrence > 1 ? `occurrence ${occurrence} of the line` : "the line";
  return line.length >= EXCERPT_CHARS
    ? `${which} that ends ${excerpt(line, -EXCERPT_CHARS)}`
    : `${which} ${quote(line)}`;
}

function renderRemoved(text: string): string {
  if (text.length <= MAX_REPEATED_CHARS) return `No longer applies:\n${fence(text)}`;
  const count = text.split("\n").length;
  const ends = `from ${excerpt(text, 0, EXCERPT_CHARS)} to ${excerpt(text, -EXCERPT_CHARS)}`;
  return `No longer applies: the ${count === 1 ? "line" : `${count} lines`} ${ends}.`;
}

function excerpt(text: string, start: number, end?: number): string {
  return quote(text.slice(start, end).replace(/\p{Surrogate}/gu, ""));
}

function quote(text: string): string {
  return JSON.stringify(text);
}

/** Text goes in verbatim, so the fence, like the wrapper, grows until the text does not contain it. */
function fence(text: string): string {
  const ticks = "`".repeat(3 + longestMatch(text, /`{3,}/g, 2));
  return `${ticks}\n${text}\n${ticks}`;
}

/** By how much the longest match exceeds `beyond` characters. */
function longestMatch(text: string, pattern: RegExp, beyond: number): number {
  return (text.match(pattern) ?? [] as string[]).reduce((most, match) => Math.max(most, match.length - beyond), 0);
}
