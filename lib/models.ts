import type { Api, Model } from "@earendil-works/pi-ai";

/** What a model can be told without a new head. */
export interface Abilities {
  /** It takes system messages mid-conversation. If not, it is a folding model. */
  patches: boolean;
  /** It takes new tools mid-conversation. */
  tools: boolean;
}

/** pi-ai has one flag for each API. */
const TOOL_FLAGS = [
  "supportsMidConvoToolAdditions",
  "supportsMidConvoToolChanges",
  "supportsAdditionalTools",
  "supportsToolSearch",
];

export function abilitiesOf(model: Pick<Model<Api>, "compat"> | undefined): Abilities {
  const flags: Record<string, unknown> = { ...model?.compat };
  const patches = flags.supportsMidConvoSystemMessages === true;
  return { patches, tools: patches && TOOL_FLAGS.some((flag) => flags[flag] === true) };
}

export function modelKey(provider: string, id: string): string {
  return `${provider}/${id}`;
}
