// How a head is saved: whole, or as its difference from the head before it.

import { getSystemMessageText, type SystemMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Head, HEAD_ENTRY, type HeadData, type Sealed, unseal } from "../../session/entries.ts";
import { applySplices, diffText } from "../diff.ts";

/** A whole head after this many differences keeps both the file and the time to read it linear. */
const MAX_DIFFERENCES = 100;

export function toHead(message: SystemMessage | undefined): Head {
  return { content: message?.content ?? "", sections: message?.sections, toolsAdded: message?.toolsAdded };
}

export function textOf(head: Head): string {
  return getSystemMessageText({ role: "system", timestamp: 0, ...head });
}

/** The head in the entry at `index`. Undefined if an entry that it builds on is damaged. */
export function readHead(branch: readonly SessionEntry[], index: number): Head | undefined {
  const chain = listChain(branch, index);
  return chain && JSON.parse(replay(chain));
}

export function storeHead(head: Head, branch: readonly SessionEntry[]): HeadData["head"] {
  const chain = listChain(branch, branch.length - 1);
  if (!chain || chain.length > MAX_DIFFERENCES) return head;
  const json = JSON.stringify(head);
  const edits = diffText(replay(chain), json);
  return JSON.stringify(edits).length < json.length / 2 ? { base: chain.at(-1)!.sum, edits } : head;
}

/** The last head entry up to `index`, and those that it builds on, from the whole head onwards. */
function listChain(branch: readonly SessionEntry[], index: number): Sealed<HeadData>[] | undefined {
  const chain: Sealed<HeadData>[] = [];
  let base: number | undefined;
  for (; index >= 0; index--) {
    const data = unseal(branch[index], HEAD_ENTRY);
    if (!data || base !== undefined && data.sum !== base) continue;
    chain.push(data);
    if (!("base" in data.head)) return chain.reverse();
    base = data.head.base;
  }
}

function replay(chain: readonly HeadData[]): string {
  let json = "";
  for (const { head } of chain) json = "base" in head ? applySplices(json, head.edits) : JSON.stringify(head);
  return json;
}
