// A survey as text.

import { sumLines } from "../view/account.ts";
import type { Setup } from "../view/advice.ts";
import { indent, renderAccount, renderItem, renderSize } from "../view/render.ts";
import { describe, type Item, kindOf } from "../view/wording.ts";
import { sum } from "../numbers.ts";
import { formatTokens, plural, printable } from "../text.ts";
import type { SessionAccount, Survey } from "./survey.ts";

const MAX_SESSIONS = 5;
const MAX_ADVISED_CAUSES = 3;

export function renderSurvey(survey: Survey, setup: Setup, width: number): string {
  const { sessions, account } = survey;
  const items = sessions.flatMap(({ findings, overheads }) => [...findings, ...overheads]);
  const blocks = account.length === 0 ? [["Nothing was read twice, as far as the files show."]] : [
    renderAccount(account, Infinity),
    renderPrevented(items, width),
    [
      "Largest of each main cause",
      ...account.slice(0, MAX_ADVISED_CAUSES).flatMap(({ kind }) => renderItem(findLargest(items, kind), setup, width)),
    ],
    renderCostliest(sessions),
  ];
  const filled = [renderTotals(sessions), ...blocks, renderDamage(survey)].filter((lines) => lines.length > 0);
  return filled.map((lines) => lines.join("\n")).join("\n\n");
}

function findLargest(items: readonly Item[], kind: string): Item {
  return items.filter((item) => kindOf(item) === kind).reduce((a, b) => b.tokens > a.tokens ? b : a);
}

function renderTotals(sessions: readonly SessionAccount[]): string[] {
  const prompt = sum(sessions, ({ promptTokens }) => promptTokens);
  const cached = sum(sessions, ({ cachedTokens }) => cachedTokens);
  const counts = `${plural(sessions.length, "session")}, ${
    plural(sum(sessions, ({ requests }) => requests), "request")
  }`;
  if (prompt === 0) return [counts];
  const misses = `pi counts ${plural(sum(sessions, ({ misses }) => misses.count), "miss", "misses")}`;
  return [`${counts}, ${formatTokens(prompt)} prompt tokens, ${Math.round(100 * cached / prompt)}% cached; ${misses}`];
}

function renderPrevented(items: readonly Item[], width: number): string[] {
  const preventable = items.filter(({ preventedBy, tokens }) => preventedBy && tokens > 0);
  const size = (some: readonly Item[]): string =>
    renderSize({ tokens: sum(some, ({ tokens }) => tokens), cost: sum(some, ({ cost }) => cost), estimated: true });
  const caveat =
    "A session file does not show forced prompts or extensions' edits to requests. Those are among the misses that were not compared.";
  const hidden = items.some((item) => kindOf(item) === "not-compared") ? indent(caveat, width) : [];
  if (preventable.length === 0) {
    return ["system-pin would have prevented none of the re-reads whose cause is known.", ...hidden];
  }
  const byPart = [...Map.groupBy(preventable, ({ preventedBy }) => preventedBy!)];
  return [
    `system-pin would have prevented ${size(preventable)}`,
    ...byPart.map(([part, some]) => `  ${part.padEnd(9)}${size(some)}`),
    ...hidden,
  ];
}

function renderCostliest(sessions: readonly SessionAccount[]): string[] {
  if (sessions.length < 2) return [];
  const ranked = sessions.filter(({ account }) => account.length > 0)
    .map((session) => ({ session, total: sumLines(session.account) }))
    .sort((a, b) => b.total.cost - a.total.cost || b.total.tokens - a.total.tokens);
  return [
    "Costliest sessions",
    ...ranked.slice(0, MAX_SESSIONS).flatMap(({ session, total }) => {
      const largest = findLargest([...session.findings, ...session.overheads], session.account[0].kind);
      return [`  ${renderSize(total)}, mostly ${describe(largest)}`, `    ${printable(session.path)}`];
    }),
  ];
}

function renderDamage({ sessions, unreadable }: Survey): string[] {
  const damaged = sessions.filter(({ damagedEntries }) => damagedEntries > 0);
  if (damaged.length + unreadable.length === 0) return [];
  const entries = plural(sum(damaged, ({ damagedEntries }) => damagedEntries), "damaged entry", "damaged entries");
  return [
    `Skipped: ${plural(unreadable.length, "file")} and ${entries}`,
    ...unreadable.map(({ path, why }) => printable(`  ${path}: ${why}`)),
    ...damaged.map(({ path, damagedEntries }) => `  ${printable(path)}: ${plural(damagedEntries, "entry", "entries")}`),
  ];
}
