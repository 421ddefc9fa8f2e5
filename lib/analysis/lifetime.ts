import type { Api, Model } from "@earendil-works/pi-ai";

/** What pi assumes of a provider that states no lifetime. */
export const DEFAULT_LIFETIME_MS = 5 * 60 * 1000;

export type Retention = "short" | "long";

/** How long the model's provider keeps a prompt, if its catalogue entry says so. */
export function findLifetimeMs(
  model: Pick<Model<Api>, "promptCache"> | undefined,
  retention: Retention,
): number | undefined {
  const seconds = model?.promptCache?.[retention] ?? model?.promptCache?.short;
  return seconds === undefined ? undefined : seconds * 1000;
}
