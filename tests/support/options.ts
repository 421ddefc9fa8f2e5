// How a test sets up its pi.

import type { ExtensionFactory } from "@earendil-works/pi-coding-agent";
import type { ApiName } from "./apis.ts";
import type { Orders } from "./puppet.ts";
import type { Quirks } from "./server.ts";

export interface Options {
  version?: string;
  api?: ApiName;
  /** The parts that are on. With `false` the package is not loaded at all. */
  parts?: string[] | false;
  /** The switches that are set to true. */
  insist?: string[];
  /** Loads the package after the other extensions instead of before them. */
  last?: boolean;
  /** Paths, or functions that use nothing outside themselves. */
  extensions?: (string | ExtensionFactory)[];
  /** False leaves out the extension that takes `orders` and runs the commands below. */
  puppet?: boolean;
  orders?: Orders;
  files?: Record<string, string | object>;
  /** Additions to each model in models.json. */
  model?: object;
  settings?: object;
  server?: Quirks;
  env?: Record<string, string>;
  /** The user's own variables, in place of the dummy keys. */
  inherit?: Record<string, string>;
  args?: string[];
  /** How long a run may take. */
  timeoutMs?: number;
  /** Runs this command in place of pi under Deno. */
  command?: string[];
  /** Runs pi as a process, also where it could run in this one. */
  spawn?: boolean;
}

/** The `model` option for a model that takes system messages mid-conversation. */
export const MID_CONVERSATION = { compat: { supportsMidConvoSystemMessages: true } };

/** For one that also takes tools there, on any API that can. */
export const TAKES_TOOLS = {
  compat: {
    ...MID_CONVERSATION.compat,
    supportsMidConvoToolAdditions: true,
    supportsMidConvoToolChanges: true,
    supportsAdditionalTools: true,
  },
};

/** The `model` option for a self-hosted model. */
export const UNPRICED = { cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } };
