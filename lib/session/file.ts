// Reads a session file of any format with pi's own parser. pi's SessionManager would also rewrite an old one.

import { readFileSync, statSync } from "node:fs";
import {
  migrateSessionEntries,
  parseSessionEntries,
  type SessionEntry,
  type SessionHeader,
} from "@earendil-works/pi-coding-agent";
import { isRecord } from "../json.ts";

/** A file is read as one string, and V8 cannot hold a string of twice this length. */
const MAX_FILE_BYTES = 256 * 1024 * 1024;

export interface SessionFile {
  header: SessionHeader;
  entries: SessionEntry[];
  /** How many lines are no entry at all. */
  damagedLines: number;
}

/** Throws an error that gives the cause, without the path. */
export function readSessionFile(path: string): SessionFile {
  const stats = statSync(path);
  // Reading a named pipe would wait for a writer. A pipe that a shell has set up, such as /dev/stdin, already has one.
  if (path.endsWith(".jsonl") && !stats.isFile()) throw new Error("it is not a regular file");
  if (stats.size > MAX_FILE_BYTES) throw new Error(`it is larger than ${MAX_FILE_BYTES / 1024 / 1024} MB`);
  const text = readFileSync(path, "utf8");
  // pi's parser drops what is not JSON without a word.
  const lineCount = text.split("\n").filter((line) => line.trim()).length;
  const parsed = parseSessionEntries(text).filter((entry) => isRecord(entry) && typeof entry.type === "string");
  // oh-my-pi writes a title before the header.
  const header = parsed.find(({ type }: { type: string }) => type !== "title");
  if (lineCount === 0) throw new Error("it is empty");
  if (header?.type !== "session") throw new Error("it does not start with a pi session header in UTF-8");
  const fromHeader = parsed.slice(parsed.indexOf(header));
  migrateSessionEntries(fromHeader);
  const entries = fromHeader.filter((entry) => entry.type !== "session");
  return { header, entries, damagedLines: lineCount - parsed.length };
}
