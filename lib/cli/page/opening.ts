// The first lines of the report answer "what is this costing me?". There are at most five, each within 80 columns.

import { sum } from "../../numbers.ts";
import { hasSize, renderSize } from "../../report/text/render.ts";
import { plural } from "../../text.ts";
import { type ModelReport, sumSizes } from "../models.ts";
import { formatDate } from "../since.ts";
import type { Survey } from "../survey.ts";
import { formatDollars, formatPercent } from "./figures.ts";

export function renderOpening(survey: Survey): string[] {
  if (survey.sessions.length === 0) return [];
  const priced = survey.models.filter(({ spent }) => spent > 0);
  const unpriced = survey.models.filter(({ spent, requests }) => spent === 0 && requests > 0);
  const lines = [describePeriod(survey)];
  if (priced.length > 0) {
    lines.push(`You spent ${formatDollars(survey.spent)}, at list prices.`, describePriced(priced));
  } else {
    lines.push("No spending is recorded: these sessions have no prices.");
  }
  if (unpriced.length > 0) lines.push(describeUnpriced(unpriced));
  lines.push(describeSaving(survey));
  return lines;
}

function describePeriod({ sessions, period }: Survey): string {
  const requests = sum(sessions, (session) => session.requests);
  const counts = `${plural(sessions.length, "session")}, ${plural(requests, "request")}`;
  if (!period) return `${counts}.`;
  const from = formatDate(period.from);
  const to = formatDate(period.to);
  return from === to ? `On ${from}: ${counts}.` : `From ${from} to ${to}: ${counts}.`;
}

function describePriced(models: readonly ModelReport[]): string {
  const readAgain = sumSizes(models.map((model) => model.readAgain));
  if (!hasSize(readAgain)) return "The providers' figures show no tokens that were read again.";
  const share = formatPercent(readAgain.cost, sum(models, ({ spent }) => spent));
  const tokens = renderSize({ tokens: readAgain.tokens, cost: 0, estimated: readAgain.estimated });
  const cost = formatDollars(readAgain.cost, readAgain.estimated);
  return readAgain.tokens > 0
    ? `${cost} of that (${share}) went on reading ${tokens} again.`
    : `${cost} of that (${share}) went on renewing the cache.`;
}

function describeUnpriced(models: readonly ModelReport[]): string {
  const subject = `${plural(models.length, "model")} without prices`;
  const readAgain = sumSizes(models.map((model) => model.readAgain));
  if (!hasSize(readAgain)) return `${subject} reported no tokens that were read again.`;
  return `${subject} read ${renderSize(readAgain)} again.`;
}

function describeSaving({ verdict: { atLeast } }: Survey): string {
  if (atLeast.tokens < 1) return "The files show no re-read that system-pin would surely have saved.";
  return `system-pin would surely have saved ${renderSize({ ...atLeast, estimated: true })}.`;
}
