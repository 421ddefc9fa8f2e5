// Of several summaries pi takes the last, and shows no handler the others'. So summary must know that there are none.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { crc32 } from "node:zlib";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { digestNeighbours, mayEditUnseen, type Neighbourhood } from "../host/neighbours.ts";
import type { AsideReason, SummaryKind } from "../session/entries.ts";

/** Who wrote a summary that was left to the others. */
export type Author = "pi" | "extension";

/** `insisted` if the user has set the switch to true. `author` is what was remembered of these extensions. */
export function findObjection(
  kind: SummaryKind,
  neighbourhood: Neighbourhood,
  author: Author | undefined,
  insisted: boolean,
): AsideReason | undefined {
  const { neighbours } = neighbourhood;
  const suspected = neighbours.some(({ supplies }) => supplies.includes(kind));
  if (author === "extension") return "theirs";
  if (insisted) return suspected && !author ? "probe" : undefined;
  // Such an extension may leave one summary to pi and write the next, so pi having written one proves nothing.
  if (suspected) return "theirs";
  if (mayEditUnseen(neighbourhood)) return "unseen";
  return neighbours.length > 0 && !author ? "probe" : undefined;
}

/** One small file for each set of extensions, so that two pi processes never write over each other's answer. */
function locate(kind: SummaryKind, { neighbours }: Neighbourhood): string {
  const digest = crc32(digestNeighbours(neighbours)).toString(16);
  return join(getAgentDir(), "cache", "system-pin", `${kind}-${digest}`);
}

export function recallAuthor(kind: SummaryKind, neighbourhood: Neighbourhood): Author | undefined {
  const path = locate(kind, neighbourhood);
  const text = existsSync(path) ? readFileSync(path, "utf8").trim() : undefined;
  return text === "pi" || text === "extension" ? text : undefined;
}

export function rememberAuthor(kind: SummaryKind, neighbourhood: Neighbourhood, author: Author): void {
  const known = recallAuthor(kind, neighbourhood);
  if (neighbourhood.neighbours.length === 0 || known === author || known === "extension") return;
  const path = locate(kind, neighbourhood);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `${author}\n`);
}
