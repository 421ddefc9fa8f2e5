// Runs one scenario twice, so that a test or a table always has pi's own behaviour beside ours.

import { type Options, Pi } from "./pi.ts";
import { Request } from "./request.ts";

export type Scenario = (pi: Pi) => Promise<unknown>;

export interface Run {
  /** With the scratch folder's name taken out, so that two runs can be compared byte for byte. */
  requests: Request[];
  /** pi's own requests for a summary. */
  summaries: Request[];
  notices: string[];
  /** The reason for each head that keep started. */
  heads: unknown[];
}

export async function record(options: Options, scenario: Scenario): Promise<Run> {
  await using pi = new Pi(options);
  await scenario(await pi.open());
  return {
    requests: pi.requests.map(({ raw }) => new Request(raw.replaceAll(pi.box.dir, ""))),
    summaries: pi.server.summaries,
    notices: pi.notices.filter((text) => text.startsWith("system-pin")),
    heads: pi.saved("head").map((data) => (data as { reason: string } | null)?.reason),
  };
}

/** The scenario with `options.parts`, and without the package. */
export async function twins(options: Options, scenario: Scenario): Promise<{ ours: Run; alone: Run }> {
  const [ours, alone] = await Promise.all([record(options, scenario), record({ ...options, parts: false }, scenario)]);
  return { ours, alone };
}
