// These helpers make up sessions, and report on them.

import assert from "node:assert/strict";
import { analyzeSession } from "../../lib/core.ts";
import { toStored } from "../../lib/session/entries.ts";
import { advise, describe } from "../../lib/report/text/wording.ts";
import { assistant, branchOf, custom, unpriced, user } from "./entries.ts";

export const MINUTE = 60_000;
export const PRICES = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 4 };
export const STATED = { cost: PRICES, promptCache: { short: 300, long: 3600 } };
export const NOT_INSTALLED = { keep: "unknown", summary: "unknown", warm: "unknown" };
export const DEFAULTS = { keep: "working", summary: "working", warm: "idle" };

/** Returns the analysis, and its last finding with the words for it. */
export function reportOn(items, { model, ...setup } = {}) {
  const findModel = () => model;
  const analysis = analyzeSession(branchOf(...items), { findModel, onDamaged: (entry) => assert.fail(entry.id) });
  const adviseOn = (item) => advise(item, { parts: NOT_INSTALLED, cacheWarming: "streaming", findModel, ...setup });
  const last = analysis.findings.at(-1);
  const words = last ? `${describe(last)}. ${adviseOn(last).text}` : "";
  return { ...analysis, adviseOn, last, kind: last?.cause.kind, words };
}

export const ours = (kind, data) => custom(kind, toStored(data));
export const sawBreak = (cause) => ours("break", { cause, tokens: 1, inferred: false, noticed: false });
export const sawNoBreak = ours("watch", { compared: true, waitMs: 1 });
export const words = (tokens) => "four".repeat(tokens);

/** Builds a hit, then `between`, then a miss of `tokens` whose prompt is `growth` longer. */
export function missAfter(minutes, { tokens = 100_000, growth = 100, between = [user(1)], ...fields } = {}) {
  const reply = (at, usage) => assistant(at, { ...usage, ...fields });
  return [
    user(0),
    reply(0, { cacheRead: tokens }),
    ...between,
    reply(minutes * MINUTE, { cacheWrite: tokens + growth }),
  ];
}

export const free = (items) => items.map((item) => item.role === "assistant" ? unpriced(item) : item);
