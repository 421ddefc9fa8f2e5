// This part of the report lists the causes of re-reads, each with what the user can do about it.

import type { Setup } from "../../report/text/advice.ts";
import { showExtensions } from "../../report/text/names.ts";
import { hasSize, indent, renderSize } from "../../report/text/render.ts";
import { advise, describe, isFinding, type Item, labelOf } from "../../report/text/wording.ts";
import { plural } from "../../text.ts";
import { compareSizes, type Size, sumSizes } from "../models.ts";
import { listItems, type SessionReport } from "../survey.ts";

interface Group extends Size {
  text: string;
  items: Item[];
}

export function renderCauses(sessions: readonly SessionReport[], setup: Setup, width: number): string[] {
  const causes = groupItems(listItems(sessions).filter(hasSize), nameCause);
  if (causes.length === 0) return [];
  const legend = causes.some(({ estimated }) => estimated) ? " (~ marks an estimate)" : "";
  return [`Causes, the costliest first${legend}`, ...causes.flatMap((cause) => renderCause(cause, setup, width))];
}

/** Items with the same text form a group. The costliest group comes first. */
function groupItems(all: readonly Item[], toText: (item: Item) => string): Group[] {
  const groups = [...Map.groupBy(all, toText)].map(([text, items]) => ({ text, items, ...sumSizes(items) }));
  return groups.sort(compareSizes);
}

/** Two extensions that do the same thing are two causes, since the user can switch each off by itself. */
function nameCause(item: Item): string {
  const cause = isFinding(item) ? item.cause : item.breakCause;
  return cause?.extensions?.length ? `${labelOf(item)}, by ${showExtensions(cause.extensions)}` : labelOf(item);
}

/** Advice can differ within a cause, as it does with the length of a pause. This shows the advice that covers most. */
function renderCause(cause: Group, setup: Setup, width: number): string[] {
  const [advice] = groupItems(cause.items, (item) => advise(item, setup).text);
  const [largest] = advice.items.toSorted(compareSizes);
  const example = describe(largest);
  const lines = [`  ${renderSize(cause)} in ${plural(cause.items.length, "request")}: ${cause.text}`];
  const isOfSome = advice.items.length < cause.items.length;
  const lead = isOfSome ? `Example for ${advice.items.length} of them` : "Example";
  if (isOfSome || example !== cause.text) lines.push(...indent(`${lead}: ${example}.`, width));
  if (advice.text) lines.push(...indent(advice.text, width));
  return lines;
}
