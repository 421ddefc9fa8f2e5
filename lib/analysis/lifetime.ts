import type { Api, Model } from "@earendil-works/pi-ai";

/** What pi assumes of a provider that states no lifetime. */
export const DEFAULT_LIFETIME_MS = 5 * 60 * 1000;

/** In public sessions, providers that state no lifetime still had the cache after 18 of 21 pauses of 5 to 10 minutes. */
const POSSIBLE_EXPIRY_MS = 10 * 60 * 1000;

export function isClaude(model: string): boolean {
  return /claude|sonnet|opus|haiku/i.test(model);
}

/** Where no lifetime is stated, the pause beyond which a miss was probably an expiry. Claude has one wherever it runs. */
export function guessLifetimeMs(model: string): number {
  return isClaude(model) ? DEFAULT_LIFETIME_MS : POSSIBLE_EXPIRY_MS;
}

export type Retention = "short" | "long";

/** How long the model's provider keeps a prompt, if its catalogue entry says so. */
export function findLifetimeMs(
  model: Pick<Model<Api>, "promptCache"> | undefined,
  retention: Retention,
): number | undefined {
  const seconds = model?.promptCache?.[retention] ?? model?.promptCache?.short;
  return seconds === undefined ? undefined : seconds * 1000;
}
