// A survey as text.

import { sumTotals } from "../analysis/analyze.ts";
import type { Total } from "../analysis/types.ts";
import { sum } from "../numbers.ts";
import { formatTokens, plural, printable, wrap } from "../text.ts";
import { sumLines, totalByKind } from "../report/text/totals.ts";
import { adviseOnUnknown, type Setup } from "../report/text/advice.ts";
import { indent, renderSavings, renderSize, renderTotalsByKind } from "../report/text/render.ts";
import { advise, describe, describeShape, type Item } from "../report/text/wording.ts";
import type { SessionReport, Survey } from "./survey.ts";

const MAX_SESSIONS = 5;
const MAX_REMEDIES = 5;
/** A saving of a smaller share of the bill is hardly worth a change of habit. */
const LITTLE_PERCENT = 5;

/** One thing that the user can do, with all that it would have saved. */
interface Remedy extends Total {
  text: string;
  largest: Item;
}

export function renderSurvey(survey: Survey, setup: Setup, width: number): string {
  const { sessions, account } = survey;
  const savings = renderSavings(sessions);
  const remedies = listRemedies(sessions, setup);
  const blocks = [
    sessions.length > 0 ? wrap(renderVerdict(survey), width) : [],
    renderTotals(sessions),
    renderRemedies(remedies, width),
    listDoubts(survey).flatMap((text) => wrap(text, width)),
    savings.length > 0 ? ["Saved already (estimates)", ...savings.map((line) => `  ${line}`)] : [],
    account.length > 0 ? renderTotalsByKind(account, Infinity) : [],
    renderCostliest(sessions),
    renderDamage(survey),
  ];
  return blocks.map((lines) => lines.join("\n")).filter(Boolean).join("\n\n");
}

function compareSizes(a: Pick<Total, "cost" | "tokens">, b: typeof a): number {
  return b.cost - a.cost || b.tokens - a.tokens;
}

function listRemedies(sessions: readonly SessionReport[], setup: Setup): Remedy[] {
  const items = sessions.flatMap(({ findings, overheads }) => [...findings, ...overheads]);
  const all = items.sort(compareSizes).map((item): Remedy => {
    const { text, share } = advise(item, setup);
    return { text, largest: item, count: 1, tokens: item.tokens * share, cost: item.cost * share };
  });
  const groups = Map.groupBy(all.filter(({ tokens }) => tokens > 0), ({ text }) => text);
  return [...groups.values()].map((group) => ({ ...group[0], ...sumTotals(group) })).sort(compareSizes);
}

function renderRemedies(remedies: readonly Remedy[], width: number): string[] {
  const lines = remedies.slice(0, MAX_REMEDIES).flatMap(({ text, largest, count, tokens, cost }) => [
    `  ${renderSize({ tokens, cost, estimated: true })}`,
    ...indent(`${describe(largest)}${count > 1 ? `, and ${count - 1} more like it` : ""}`, width),
    ...indent(text, width),
  ]);
  return lines.length > 0 ? ["What you can do, by the most that it would have saved (estimates)", ...lines] : [];
}

/** In money, unless most of the gain is on models without prices. */
function renderVerdict({ sessions, account, verdict: { atLeast, atMost } }: Survey): string {
  if (atMost.tokens < 1) return "The files show no re-read that installing system-pin would have saved.";
  const summaries = sumLines(account.filter(({ kind }) => kind.includes("summary")));
  const isPriced = sum(account, ({ cost, tokens }) => cost > 0 ? tokens : -tokens) > 0;
  const bill = summaries.cost + sum(sessions, ({ promptCost }) => promptCost);
  const uncached = summaries.tokens + sum(sessions, ({ promptTokens, cachedTokens }) => promptTokens - cachedTokens);
  const toPercent = ({ cost, tokens }: Total): number => Math.ceil(100 * (isPriced ? cost / bill : tokens / uncached));
  const [least, most] = [atLeast, atMost].map((total) =>
    total.tokens < 1 ? "nothing" : renderSize({ ...total, estimated: true })
  );
  const share = `${toPercent(atMost)}% of ${isPriced ? "what the prompts cost" : "the uncached tokens"}`;
  const doubt = toPercent(atLeast) < LITTLE_PERCENT ? "may be" : "is";
  const lead = toPercent(atMost) < LITTLE_PERCENT
    ? "system-pin has little to offer"
    : `system-pin ${doubt} worth having`;
  return `${lead}: it would have saved between ${least} and ${most}, at most ${share}.`;
}

/** What the files cannot show. */
function listDoubts({ sessions }: Survey): string[] {
  const unknown = sessions.flatMap(({ findings }) => findings).filter(({ cause }) => cause.kind === "unknown");
  const [commonest] = [...Map.groupBy(unknown, describeShape).values()].sort((a, b) => b.length - a.length);
  const unreported = { ...sumTotals(sessions.map((session) => session.unreported)), estimated: true };
  const silent = "models that never reported a cached token. Either they have no cache, or they do not report it";
  const size = renderSize(sumLines(totalByKind(unknown)));
  return [
    commonest &&
    `The files show no cause for ${size}. ${commonest.length} of ${plural(unknown.length, "miss", "misses")} ` +
      `came ${describeShape(commonest[0])}. ${adviseOnUnknown(commonest[0]).text}`,
    unreported.count > 0 && `${renderSize(unreported)} went again to ${silent}.`,
  ].filter((text) => typeof text === "string");
}

function renderTotals(sessions: readonly SessionReport[]): string[] {
  const prompt = sum(sessions, ({ promptTokens }) => promptTokens);
  const cached = sum(sessions, ({ cachedTokens }) => cachedTokens);
  const requests = plural(sum(sessions, (session) => session.requests), "request");
  const counts = `${plural(sessions.length, "session")}, ${requests}`;
  if (prompt === 0) return [counts];
  const misses = `pi counts ${plural(sum(sessions, ({ misses }) => misses.count), "miss", "misses")}`;
  return [`${counts}, ${formatTokens(prompt)} prompt tokens, ${Math.round(100 * cached / prompt)}% cached; ${misses}`];
}

function renderCostliest(sessions: readonly SessionReport[]): string[] {
  const ranked = sessions.filter(({ account }) => account.length > 0)
    .map(({ path, account }) => ({ path, label: account[0].label, ...sumLines(account) }))
    .sort(compareSizes);
  const lines = ranked.slice(0, MAX_SESSIONS)
    .flatMap((session) => [`  ${renderSize(session)}, main cause: ${session.label}`, `    ${printable(session.path)}`]);
  return sessions.length > 1 && lines.length > 0 ? ["Costliest sessions", ...lines] : [];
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
