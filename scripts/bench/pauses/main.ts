// Computes from saved sessions what `keepalive` and `compactWhenIdle` would have cost and saved. Nothing is sent.

import { parseArgs } from "node:util";
import { InMemoryCredentialStore, InMemoryModelsStore } from "@earendil-works/pi-ai";
import { DEFAULT_COMPACTION_SETTINGS, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { sum } from "../../../lib/numbers.ts";
import { hasFigures, modelKey } from "../../../lib/session/messages.ts";
import { describeError } from "../../../lib/text.ts";
import { readBranch } from "../branch.ts";
import { formatCount, printTable } from "../table.ts";
import { type FindModel, findPauses, type Pause } from "./find.ts";
import { listTimed, type Outcome, priceExpiry, pricePauses } from "./price.ts";

const CHOICES = {
  keepalive: { keepalive: true, compactWhenIdle: false },
  compactWhenIdle: { keepalive: false, compactWhenIdle: true },
  Both: { keepalive: true, compactWhenIdle: true },
};

interface Session {
  pauses: Pause[];
  /** What its replies were billed, in dollars. */
  spent: number;
}

export async function benchPauses(args: string[]): Promise<void> {
  const { values, positionals: paths } = parseArgs({
    args,
    allowPositionals: true,
    options: { model: { type: "string" } },
  });
  if (paths.length === 0) throw new Error("Usage: deno task bench pauses FILE… [--model PROVIDER/ID]");
  const findModel = await loadModels(values.model);
  const sessions = paths.map((path) => readSession(path, findModel));
  printOverview(sessions);

  const { keepRecentTokens } = DEFAULT_COMPACTION_SETTINGS;
  const rows = Object.entries(CHOICES).map(([name, choice]) => {
    const outcomes = sessions.flatMap(({ pauses }) => pricePauses(listTimed(pauses), { ...choice, keepRecentTokens }));
    return [name, ...describeOutcomes(outcomes)];
  });
  printTable(["Switched on", "Renewals", "Compactions", "Cost", "Of that, at the end", "Saved", "Net"], rows);
}

/** It has pi's catalogue and the user's models.json, and reads no credentials. A `standIn` replaces every model. */
async function loadModels(standIn?: string): Promise<FindModel> {
  const stores = { credentials: new InMemoryCredentialStore(), modelsStore: new InMemoryModelsStore() };
  const runtime = await ModelRuntime.create({ ...stores, refreshOnCreate: false });
  const models = new Map(runtime.getModels().map((model) => [modelKey(model), model]));
  if (standIn !== undefined && !models.has(standIn)) {
    throw new Error(`Cannot price the pauses as "${standIn}": expected the provider/id of a model that pi knows.`);
  }
  return (key) => models.get(standIn ?? key);
}

function readSession(path: string, findModel: FindModel): Session {
  try {
    const branch = readBranch(path);
    const spent = sum(branch.filter(hasFigures), ({ message }) => message.usage.cost.total);
    return { pauses: findPauses(branch, findModel), spent };
  } catch (error) {
    throw new Error(`Cannot read the pauses of "${path}": ${describeError(error)}.`);
  }
}

function printOverview(sessions: Session[]): void {
  const pauses = sessions.flatMap((session) => session.pauses);
  const timed = listTimed(pauses);
  const expired = timed.filter(({ ms, lifetimeMs }) => ms > lifetimeMs && ms < Infinity);
  const counts = [pauses.filter(({ ms }) => ms < Infinity).length, expired.length].map(formatCount);
  const sums = [sum(sessions, ({ spent }) => spent), sum(expired, priceExpiry)].map(formatDollars);
  printTable(["Pauses", "Longer than the cache", "Spent", "Of that, on expiry"], [[...counts, ...sums]]);
  if (timed.length === pauses.length) return;
  console.log(
    `\nNeither setting acts in ${formatCount(pauses.length - timed.length)} of ${formatCount(pauses.length)} ` +
      "pauses and session ends: pi knows no prices or no cache lifetime for their model. --model names one that has both.",
  );
}

function describeOutcomes(outcomes: Outcome[]): string[] {
  const total = (field: keyof Outcome): number => sum(outcomes, (outcome) => outcome[field]);
  const net = total("saved") - total("cost");
  const counts = [total("renewals"), total("compactions")].map(formatCount);
  const sums = [total("cost"), total("costAtEnd"), total("saved")].map(formatDollars);
  return [...counts, ...sums, `${formatDollars(Math.abs(net))} ${net < 0 ? "lost" : "saved"}`];
}

function formatDollars(dollars: number): string {
  return dollars.toLocaleString("en", { style: "currency", currency: "USD" });
}
