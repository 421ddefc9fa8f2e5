// This file writes the report on session files as text, from top to bottom.

import { sumTotals } from "../../analysis/analyze.ts";
import { sum } from "../../numbers.ts";
import type { Setup } from "../../report/text/advice.ts";
import { hasSize, renderSavings, renderSize } from "../../report/text/render.ts";
import { plural, printable, wrap } from "../../text.ts";
import { compareSizes, sumSizes } from "../models.ts";
import type { SessionReport, Survey } from "../survey.ts";
import { renderCauses } from "./causes.ts";
import { renderOpening } from "./opening.ts";
import { renderModelTable } from "./table.ts";

const MAX_SESSIONS = 5;

export function renderSurvey(survey: Survey, setup: Setup, width: number): string {
  const { sessions } = survey;
  const blocks = [
    renderOpening(survey).flatMap((sentence) => wrap(sentence, width)),
    renderUnreported(sessions, width),
    renderCauses(sessions, setup, width),
    renderModelTable(survey.models),
    renderSaved(sessions),
    renderCostliest(sessions),
    renderSkipped(survey),
  ];
  return blocks.filter((lines) => lines.length > 0).map((lines) => lines.join("\n")).join("\n\n");
}

function renderUnreported(sessions: readonly SessionReport[], width: number): string[] {
  const unreported = sumTotals(sessions.map((session) => session.unreported));
  if (unreported.count === 0) return [];
  const size = renderSize({ ...unreported, estimated: true });
  const text = `Not counted above: ${size} went again to models that never reported a cached token. ` +
    "Either they have no cache, or they do not report it.";
  return wrap(text, width);
}

function renderSaved(sessions: readonly SessionReport[]): string[] {
  const lines = renderSavings(sessions).map((line) => `  ${line}`);
  return lines.length > 0 ? ["Saved already (estimates)", ...lines] : [];
}

function renderCostliest(sessions: readonly SessionReport[]): string[] {
  const sized = sessions.map(({ path, account }) => ({ path, account, ...sumSizes(account) }));
  const costliest = sized.filter(hasSize).sort(compareSizes).slice(0, MAX_SESSIONS);
  if (sessions.length < 2 || costliest.length === 0) return [];
  const lines = costliest.flatMap((session) => {
    const [mainCause] = session.account.toSorted(compareSizes);
    return [`  ${renderSize(session)}, mostly: ${mainCause.label}`, `    ${printable(session.path)}`];
  });
  return ["Sessions with the costliest re-reads", ...lines];
}

function renderSkipped({ sessions, unreadable }: Survey): string[] {
  const damaged = sessions.filter(({ damagedEntries }) => damagedEntries > 0);
  if (damaged.length === 0 && unreadable.length === 0) return [];
  const entries = plural(sum(damaged, ({ damagedEntries }) => damagedEntries), "damaged entry", "damaged entries");
  return [
    `Skipped: ${plural(unreadable.length, "file")} and ${entries}`,
    ...unreadable.map(({ path, why }) => printable(`  ${path}: ${why}`)),
    ...damaged.map(({ path, damagedEntries }) => `  ${printable(path)}: ${plural(damagedEntries, "entry", "entries")}`),
  ];
}
