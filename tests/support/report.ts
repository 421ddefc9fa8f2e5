// What `/system-pin` says, for the tests of report.

import { TOOL_OUTPUT } from "./samples.ts";

export const readReport = async (pi) => JSON.parse(await pi.command("/system-pin json"));
export const kindsIn = async (pi) => (await readReport(pi)).findings.map(({ cause }) => cause.kind);
export const viewOf = async (pi) => (await pi.command("/system-pin all")).replace(/\n +/g, " ");
export const readFooter = (pi) => pi.events.findLast(({ statusKey }) => statusKey === "system-pin")?.statusText;
export const warnings = (pi) => pi.notices.filter((text) => text.includes("Cache break"));

/** A reply that comes only once the status line shows the wait for it. An instant one leaves nothing to show. */
export function afterWait(pi) {
  return () => pi.until("the wait", () => pi.statuses.at(-1)?.includes(" uncached tokens: "));
}

export async function converse(pi) {
  await pi.prompt(TOOL_OUTPUT);
  await pi.prompt();
}
