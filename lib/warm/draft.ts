// What the three ways of writing a prefill have in common: extend.ts, rebuild.ts and opening.ts.

import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { BasePromptTracker } from "../pi/prompt.ts";
import type { CacheForecast } from "../requests/cache_forecast.ts";
import { PLACEHOLDER, toContent } from "../requests/extend.ts";
import type { Recorder } from "../requests/record.ts";
import type { Requests } from "../requests/requests.ts";
import type { SideRequest, SideRequests } from "../requests/side.ts";
import type { TruncationWatch } from "../requests/truncation.ts";
import type { Message } from "../session/messages.ts";
import type { Wait } from "./occasion.ts";

export const NEXT_PROMPT: Message = { role: "user", content: toContent(PLACEHOLDER), timestamp: 0 };

/** What keep will make of the next request. `lift` says that the server is about to read the run without its note. */
export interface Foresight {
  arrange(payload: unknown): unknown;
  lift?(): void;
}

export interface Needs {
  base: BasePromptTracker;
  recorder: Recorder;
  requests: Requests;
  cacheForecast: CacheForecast;
  truncation: TruncationWatch;
  side: SideRequests;
  /** Whether the user has set `"warm": true`. */
  insists(ctx: ExtensionContext): boolean;
  /** What pin would make of a request's messages. */
  holdPatches(messages: Message[], branch: SessionEntry[], ctx: ExtensionContext): Promise<Message[]>;
  /** It returns undefined if keep is off. */
  foresee(ctx: ExtensionContext): Foresight | undefined;
  /** pi's own system prompt, as trim will leave it. */
  previewPrompt(ctx: ExtensionContext): string;
}

export interface Draft {
  kind: "draft";
  wait: Wait;
  request: SideRequest;
  /** It is called once the prefill is certain to be sent. */
  begin?(): void;
}

export type NoPrefill = { kind: "needless" } | { kind: "declined"; why: string };

export const NEEDLESS: NoPrefill = { kind: "needless" };

export function decline(why: string): NoPrefill {
  return { kind: "declined", why };
}
