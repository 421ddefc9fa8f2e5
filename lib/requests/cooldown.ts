// The servers and models on which work in a pause has cost a re-read. Each has an empty file, whose age tells when.

import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Api, Model } from "@earendil-works/pi-ai";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { checksum } from "../json.ts";

const BAR_MS = 7 * 24 * 60 * 60_000;

function locate({ baseUrl, id }: Model<Api>): string {
  return join(getAgentDir(), "cache", "system-pin", `no-work-ahead-${checksum([baseUrl, id])}`);
}

export function isInCooldown(model: Model<Api>): boolean {
  const barredAt = statSync(locate(model), { throwIfNoEntry: false })?.mtimeMs ?? -Infinity;
  return Date.now() - barredAt < BAR_MS;
}

export function bar(model: Model<Api>): void {
  mkdirSync(dirname(locate(model)), { recursive: true });
  writeFileSync(locate(model), "");
}
