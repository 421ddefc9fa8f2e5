// A survey as text.

import type { Total } from "../analysis/types.ts";
import { sum } from "../numbers.ts";
import { flow, formatTokens, plural, printable } from "../text.ts";
import { sumLines, sumTotals } from "../view/account.ts";
import type { Setup } from "../view/advice.ts";
import { indent, renderAccount, renderSavings, renderSize } from "../view/render.ts";
import { advise, describe, type Item } from "../view/wording.ts";
import type { SessionAccount, Survey } from "./survey.ts";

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
  const total = (field: "saved" | "savedBySummary" | "savedByWarming"): Total =>
    sumTotals(sessions.map((session) => session[field]));
  const savings = renderSavings({
    account,
    saved: total("saved"),
    savedBySummary: total("savedBySummary"),
    savedByWarming: total("savedByWarming"),
  });
  const remedies = listRemedies(sessions, setup);
  const blocks = [
    renderTotals(sessions),
    renderRemedies(remedies, width),
    flow(judge(remedies, survey).join(" ").split(" "), " ", width),
    savings.length > 0 ? ["Saved already (estimates)", ...savings.map((line) => `  ${line}`)] : [],
    account.length > 0 ? renderAccount(account, Infinity) : [],
    renderCostliest(sessions),
    renderDamage(survey),
  ];
  return blocks.map((lines) => lines.join("\n")).filter(Boolean).join("\n\n");
}

function compareSizes(a: Pick<Total, "cost" | "tokens">, b: typeof a): number {
  return b.cost - a.cost || b.tokens - a.tokens;
}

function listItems({ findings, overheads }: SessionAccount): Item[] {
  return [...findings, ...overheads];
}

function listRemedies(sessions: readonly SessionAccount[], setup: Setup): Remedy[] {
  const all = sessions.flatMap(listItems).sort(compareSizes).map((item): Remedy => {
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

/** What it all comes to, and what the files cannot show. */
function judge(remedies: readonly Remedy[], { sessions, account }: Survey): string[] {
  const gain = sumTotals(remedies);
  const bill = sum(sessions, ({ promptCost }) => promptCost);
  const uncached = sum(sessions, ({ promptTokens, cachedTokens }) => promptTokens - cachedTokens);
  const summaries = sumLines(account.filter(({ kind }) => kind.includes("summary")));
  const percent = 100 *
    (gain.cost > 0 ? gain.cost / (bill + summaries.cost) : gain.tokens / (uncached + summaries.tokens));
  const share = `at most ${Math.ceil(percent)}% of ${gain.cost > 0 ? "what the prompts cost" : "the uncached tokens"}`;
  const unreported = sumTotals(sessions.map((session) => session.unreported));
  const unrecorded = account.find(({ kind }) => kind === "not-compared");
  const sentences = [
    gain.count > 0 && (percent < LITTLE_PERCENT ? `There is little to gain: ${share}.` : `Together that is ${share}.`),
    gain.count === 0 && account.length > 0 && "The files show nothing that a setting or system-pin would have saved.",
    account.length + unreported.count === 0 && "Nothing was re-billed, as far as the files show.",
    unrecorded &&
    `The cause of ${
      renderSize(unrecorded)
    } is not in the files. It may be a system prompt that changed, which system-pin mostly prevents, or an extension's edit, which it names.`,
    unreported.count > 0 &&
    `${
      renderSize({ ...unreported, estimated: true })
    } went again to models that never reported a cached token. Either they have no cache, or they do not report it.`,
  ];
  return sentences.filter((sentence) => typeof sentence === "string");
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

function renderCostliest(sessions: readonly SessionAccount[]): string[] {
  if (sessions.length < 2 || sessions.every(({ account }) => account.length === 0)) return [];
  const ranked = sessions.filter(({ account }) => account.length > 0)
    .map((session) => ({ session, total: sumLines(session.account) }))
    .sort((a, b) => compareSizes(a.total, b.total));
  return [
    "Costliest sessions",
    ...ranked.slice(0, MAX_SESSIONS).flatMap(({ session, total }) => {
      return [`  ${renderSize(total)}, main cause: ${session.account[0].label}`, `    ${printable(session.path)}`];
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
