import { existsSync, readFileSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

/**
 * Whether the session's file ends with the entry that a new one would follow. pi resumes a session at its last line.
 * So after another process has appended, or after a move in the tree, an entry of ours would hide the turns there.
 */
export function isSafeToAppend({ sessionManager }: ExtensionContext): boolean {
  const path = sessionManager.getSessionFile();
  if (!path || !existsSync(path) || sessionManager.getEntries().length === 0) return true;
  const bytes = readFileSync(path);
  const lastLine = bytes.subarray(bytes.lastIndexOf("\n", -2) + 1);
  return lastLine.includes(`"id":${JSON.stringify(sessionManager.getLeafId())}`);
}
