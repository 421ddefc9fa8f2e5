// pi's 11 chat APIs, and what each needs to run against a server on loopback with dummy keys.

import { isBefore } from "../../lib/pi/compat.ts";
import { CURRENT } from "./versions.ts";

const ALL = [
  "openai-completions",
  "anthropic-messages",
  "openai-responses",
  "azure-openai-responses",
  "openai-codex-responses",
  "mistral-conversations",
  "bedrock-converse-stream",
  "google-generative-ai",
  "google-vertex",
  "google-interactions",
  "pi-messages",
] as const;

export type ApiName = typeof ALL[number];

/** Those that the pi under test has. */
export const ALL_APIS: ApiName[] = ALL.filter((api) => api !== "google-interactions" || !isBefore(CURRENT, "1.9.0"));

/** The three that most models use, for scenarios that do not depend on the payload's shape. */
export const APIS: ApiName[] = ALL.slice(0, 3);

const CODEX_CLAIMS = { "https://api.openai.com/auth": { chatgpt_account_id: "test" } };

/** The provider's credentials in models.json. */
export function credentialsFor(api: ApiName): object {
  if (api === "openai-codex-responses") return { apiKey: `e30.${btoa(JSON.stringify(CODEX_CLAIMS))}.none` };
  return { apiKey: "none", authHeader: api === "google-interactions" };
}

/** Cloud SDKs get static keys, and are told not to look for others at a metadata address. */
export const CLOUD_ENV = {
  AWS_ACCESS_KEY_ID: "none",
  AWS_SECRET_ACCESS_KEY: "none",
  AWS_REGION: "us-east-1",
  AWS_BEDROCK_FORCE_HTTP1: "1",
  AWS_BEDROCK_FORCE_CACHE: "1",
  AWS_EC2_METADATA_DISABLED: "true",
  METADATA_SERVER_DETECTION: "none",
};
