import { existsSync, readFileSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

/**
 * Whether another process has appended to the session's file since this one did. pi resumes a session at its last line,
 * so an entry of ours would then hide that process's turns.
 */
export function hasOtherWriter({ sessionManager }: ExtensionContext): boolean {
  const path = sessionManager.getSessionFile();
  const last = sessionManager.getEntries().at(-1);
  if (!path || !last || !existsSync(path)) return false;
  const bytes = readFileSync(path);
  const lastLine = bytes.subarray(bytes.lastIndexOf("\n", -2) + 1);
  return !lastLine.includes(`"id":${JSON.stringify(last.id)}`);
}
