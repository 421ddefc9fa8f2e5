import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** Replaces the file in one step, as another pi may be reading or writing it. */
export function writeIfChanged(filePath: string, content: string): void {
  if (existsSync(filePath) && readFileSync(filePath, "utf8") === content) return;
  mkdirSync(dirname(filePath), { recursive: true });
  const draft = `${filePath}.${crypto.randomUUID()}.tmp`;
  try {
    writeFileSync(draft, content);
    renameSync(draft, filePath);
  } finally {
    rmSync(draft, { force: true });
  }
}
