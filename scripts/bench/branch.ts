import { type SessionEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import { readSessionFile } from "../../lib/session/file.ts";

/** The branch that ends a session file. */
export function readBranch(path: string): SessionEntry[] {
  const { header, entries } = readSessionFile(path);
  return SessionManager.inMemory(".", undefined, [header, ...entries]).getBranch();
}
