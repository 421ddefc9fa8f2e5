// The words of a note. Sessions record them, so changing them here leaves old sessions as they are.

import type { Tool } from "@earendil-works/pi-ai";
import { PREAMBLE, UNTAGGED } from "../../session/sections.ts";
import { fileName, openingOf } from "../../text.ts";
import { RELAY_NAME } from "../relay/envelope.ts";
import { type Change, MAX_REPEATED_CHARS } from "./changes.ts";
import { hasWords, isBlank } from "./lines.ts";
import { isInToolSection, type News } from "./news.ts";
import type { Piece } from "./pieces.ts";

const WRAPPER = "prompt_update";
/** How every note starts, in any format. */
export const OPENING = `<${WRAPPER}`;
/** The notes at the end of a text. Most providers keep each in a block of its own, and some join a message's blocks. */
const TRAILING_NOTES = new RegExp(`${OPENING}_*>\\nYour system prompt[^]*</${WRAPPER}_*>$`);
const TOOL_NEWS = /^The tool ".*" is (not )?available .*(\n`+\n\{.*\n`+)?/gm;

type Contents = Pick<News, "changes" | "off" | "on" | "late">;

/** The note that tells this news, or "" if it needs no words. */
export function renderNote({ changes, off, on, late }: Contents): string {
  const paragraphs = [
    ...changes.map(renderChange),
    ...off.map((name) => `The tool ${quote(name)} is not available now. Do not call it.`),
    ...on.map((name) => `The tool ${quote(name)} is available again.`),
    ...late.map(renderLateTool),
  ];
  return wrap(paragraphs.join("\n\n"));
}

/** Reduces the notes at the end of a text to what they say of tools, which a current prompt does not make up for. */
export function withdrawPromptNews(text: string): string {
  return text.replace(TRAILING_NOTES, (notes) => wrap(notes.match(TOOL_NEWS)?.join("\n\n") ?? ""));
}

function wrap(body: string): string {
  if (!body) return "";
  const underscores = countLongest(body, new RegExp(`${WRAPPER}_*`, "gi")) - WRAPPER.length + 1;
  const tag = WRAPPER + "_".repeat(Math.max(0, underscores));
  return `<${tag}>\nYour system prompt has changed.\n\n${body}\n</${tag}>`;
}

/** A few words for the transcript view. */
export function summarize({ changes, off, on, late }: Contents): string {
  const arrived = [...on, ...late.map(({ name }) => name)];
  const tools = [...off.map((name) => `${name} off`), ...arrived.map((name) => `${name} on`)];
  // A tool's own prompt lines go without saying.
  const named = tools.length > 0 ? changes.filter((change) => !isInToolSection(change)) : changes;
  const places = named.map(({ piece: { kind, name } }) => kind === "file" ? fileName(name) : name || "added text");
  return [...new Set([...places, ...tools])].join(", ");
}

function renderChange(change: Change): string {
  const { piece, added, removed } = change;
  const name = namePiece(piece);
  switch (change.kind) {
    case "new":
      return `Added to the prompt, ${name}:\n${fence(added.trimEnd())}`;
    case "gone":
      // Text without a name is known only by its words.
      return [`Removed from the prompt, ${name}.`, ...isUnnamed(piece) ? renderLeft(removed, "excerpt") : []].join(
        "\n",
      );
    case "moved":
      return `The file ${quote(change.from)} is now at ${quote(piece.name)}.`;
    case "restated":
      return [`All of ${name} now reads:`, fence(piece.text.trimEnd()), ...renderLeft(removed, "omit")].join("\n");
    case "insert":
      return [locate(name, change.headings), `Added after ${nameLine(change.after)}:`, fence(added)].join("\n");
    case "replace":
      return `${locate(name, change.headings)}\n${renderReplacement(piece, removed, added)}`;
    case "passage": {
      const from = change.from ? nameLine(change.from) : "the start";
      const to = change.to ? nameLine(change.to) : "the end";
      const passage = [`The passage from ${from} to ${to} now reads:`, fence(change.text)];
      return [locate(name, change.headings), ...passage, ...renderLeft(removed, "omit")].join("\n");
    }
  }
}

function isUnnamed({ kind, name }: Piece): boolean {
  return kind === "section" && (name === UNTAGGED || name === PREAMBLE);
}

function namePiece(piece: Piece): string {
  if (!isUnnamed(piece)) return `the ${piece.kind} ${quote(piece.name)}`;
  return piece.name === PREAMBLE ? "the opening text" : "the text outside any section";
}

function locate(name: string, headings: readonly string[]): string {
  return headings.length > 0 ? `In ${name}, under ${headings.map(quote).join(" > ")}:` : `In ${name}:`;
}

function nameLine(line: string): string {
  const opening = openingOf(line);
  return `the line ${opening === line ? "" : "that begins "}${quote(opening)}`;
}

function renderReplacement({ kind }: Piece, removed: string, added: string): string {
  if (!added) return renderRemoved(removed);
  // A small model follows this form best. It suits a file's instructions, and not a section's facts, which stay true.
  const isCorrection = kind === "file" && !removed.includes("\n") && removed.length <= MAX_REPEATED_CHARS;
  const lead = isCorrection
    ? `Correction: instead of ${quote(removed)}, it now says:`
    : `${renderRemoved(removed)}\nAdded:`;
  return `${lead}\n${fence(added)}`;
}

function renderRemoved(text: string): string {
  return text.length <= MAX_REPEATED_CHARS ? `Removed:\n${fence(text)}` : `Removed: ${identify(text)}.`;
}

/** Names the lines that a restated text lacks, which a reader could otherwise find only by comparing. */
function renderLeft(text: string, ifLong: "excerpt" | "omit"): string[] {
  if (!text) return [];
  if (text.length <= MAX_REPEATED_CHARS) return ["No longer in the prompt:", fence(text)];
  return ifLong === "excerpt" ? [`No longer in the prompt: ${identify(text)}.`] : [];
}

function identify(text: string): string {
  const lines = text.split("\n").filter((line) => !isBlank(line));
  const first = nameLine(lines[0]);
  if (lines.length === 1) return first;
  const last = lines.at(-1)!;
  return `${lines.length} lines, from ${first} ${hasWords(last) ? `to ${nameLine(last)}` : "on"}`;
}

/** It has no example of a call, because a small model copies one into its reply as text. */
function renderLateTool({ name, description, parameters }: Tool): string {
  const availability = `The tool ${quote(name)} is available through the function ${RELAY_NAME}.`;
  const definition = JSON.stringify({ name, description, parameters });
  return `${availability} Its definition is now:\n${fence(definition)}`;
}

function quote(text: string): string {
  return JSON.stringify(text);
}

/** Text goes in verbatim, so the fence, like the wrapper, grows until the text does not contain it. */
function fence(text: string): string {
  const ticks = "`".repeat(Math.max(3, countLongest(text, /`+/g) + 1));
  return `${ticks}\n${text}\n${ticks}`;
}

function countLongest(text: string, pattern: RegExp): number {
  return [...text.matchAll(pattern)].reduce((longest, [match]) => Math.max(longest, match.length), 0);
}
