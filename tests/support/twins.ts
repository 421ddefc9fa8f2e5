// Runs one scenario twice, so that a test or a table always has pi's own behaviour beside ours.

import assert from "node:assert/strict";
import { findMisplaced } from "./moves.ts";
import { type Options, Pi } from "./pi.ts";
import { Request } from "./request.ts";
import type { Reading } from "./server.ts";

export type Scenario = (pi: Pi) => Promise<unknown>;

export interface Run {
  /** With the scratch folder's name taken out, so that two runs can be compared byte for byte. */
  requests: Request[];
  /** pi's own requests for a summary. */
  summaries: Request[];
  readings: (Reading | undefined)[];
  refusals: string[];
  notices: string[];
  /** The reason for each head that keep started. */
  heads: unknown[];
}

export async function record(options: Options, scenario: Scenario): Promise<Run> {
  await using pi = new Pi(options);
  await scenario(await pi.open());
  return {
    requests: pi.requests.map(({ raw }) => new Request(raw.replaceAll(pi.box.dir, ""))),
    readings: pi.requests.map((request) => pi.server.readings.get(request)),
    refusals: pi.server.refusals,
    summaries: pi.server.summaries,
    notices: pi.notices.filter((text) => text.startsWith("system-pin")),
    heads: pi.saved("layout").flatMap((data) => (data as { reason?: string } | null)?.reason ?? []),
  };
}

/** The scenario with `options.parts`, and without the package. */
export async function twins(options: Options, scenario: Scenario): Promise<{ ours: Run; alone: Run }> {
  const [ours, alone] = await Promise.all([record(options, scenario), record({ ...options, parts: false }, scenario)]);
  return { ours, alone };
}

/** The same with keep alone, checking that each request has only moved some lines of its twin's. */
export async function movedOnly(options: Options, scenario: Scenario): Promise<{ ours: Run; alone: Run }> {
  const { ours, alone } = await twins({ parts: ["keep"], ...options }, scenario);
  const faults = alone.requests.map((request, index) => findMisplaced(ours.requests[index], request));
  assert.deepEqual(faults, ours.requests.map(() => undefined));
  return { ours, alone };
}
