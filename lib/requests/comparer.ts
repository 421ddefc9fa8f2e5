// This file compares each request with the one before. After a restart, that one is known only by its saved checksums.

import { type AssistantMessage, getCurrentSystemPrompt } from "@earendil-works/pi-ai";
import {
  convertToLlm,
  type ExtensionContext,
  type SessionEntry,
  sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import {
  type Break,
  findBreak,
  findBreakSince,
  guessFrom,
  markAdded,
  readRequest,
  type Request,
} from "../analysis/compare.ts";
import { findCulprits, mayHaveCulprit, type Trace, type Verdict } from "../analysis/culprits.ts";
import { chainItems, thinChain } from "../analysis/fingerprint.ts";
import { asRecord, sameJson } from "../json.ts";
import type { Moments } from "../pi/moments.ts";
import type { Cause } from "../session/cause.ts";
import { findData, type SentData } from "../session/entries.ts";
import { hasFigures, isAnswer, isCompaction, listPatches, listSince, modelKey, modelOf } from "../session/messages.ts";
import type { Wire } from "../wire/adapter.ts";
import { wireOf } from "../wire/apis.ts";
import { countShared } from "../wire/equal.ts";
import type { Answered, Requests, Sent } from "./requests.ts";
import { Tracer } from "./tracer.ts";

export type Comparison = { kind: "not-compared" } | { kind: "extends" } | ({ kind: "break" } & Break);

const NOT_COMPARED: Comparison = { kind: "not-compared" };

export class Comparer {
  /** The key is the payload, because a prefill may give the last request another one. */
  readonly #requests = new WeakMap<object, Request>();
  readonly #results = new WeakMap<Sent, { model: string; result: Comparison }>();
  readonly #traces = new WeakMap<Sent, Trace>();
  readonly #tracer = new Tracer((ctx) => wireOf(ctx.model?.api) ?? wireOf(this.requests.last?.reply.api));
  /** These are the checksums of a request's items, as far as the latest request has the same items. */
  #chain: number[] = [];

  constructor(private readonly requests: Requests, private readonly moments: Moments) {}

  /** Compares the current request with the last. Without its `reply`, the model behind a virtual one is unknown. */
  compare(ctx: ExtensionContext, reply?: AssistantMessage): Comparison {
    const { current: sent } = this.requests;
    const wire = wireOf(reply?.api ?? sent?.model.api);
    if (!sent || !wire) return NOT_COMPARED;
    if (!this.#traces.has(sent)) this.#traces.set(sent, this.#tracer.copyTrace());
    const model = reply ? modelOf(reply) : modelKey(sent.model);
    const known = this.#results.get(sent);
    if (known?.model === model) return known.result;
    const result = this.#compare(sent, wire, model, this.requests.readBranch(ctx));
    this.#results.set(sent, { model, result });
    return result;
  }

  /**
   * Finds the extension behind the current request's break. Requests are traced only from the first such question on,
   * so that a healthy session pays nothing.
   */
  findCulprits(cause: Cause): Verdict {
    if (!mayHaveCulprit(cause) || !this.moments.observeEachExtension(this.#tracer)) return { kind: "nobody" };
    const { last, current } = this.requests;
    const traceOf = (sent: Sent | undefined): Trace => (sent && this.#traces.get(sent)) ?? {};
    return findCulprits(cause, traceOf(last), traceOf(current));
  }

  /** Returns what to save of the last request. Its head is left out if the branch's last record has the same. */
  fingerprint(last: Answered, wire: Wire, branch: readonly SessionEntry[]): Pick<SentData, "head" | "sums"> {
    const { head, wanted } = this.read(last, wire);
    this.#chain = chainItems(wanted.items, this.#results.has(last) ? this.#chain : []);
    return { head: sameJson(head, findHead(branch)) ? undefined : head, sums: thinChain(this.#chain) };
  }

  read({ wanted, payload }: Sent, wire: Wire): Request {
    const key = asRecord(payload);
    const request = this.#requests.get(key) ?? readRequest(wire, wanted, payload);
    this.#requests.set(key, request);
    return request;
  }

  #compare(current: Sent, wire: Wire, model: string, branch: readonly SessionEntry[]): Comparison {
    const { last } = this.requests;
    const later = this.read(current, wire);
    if (!last) return this.#compareWithRecord(later, current, model, branch);
    if (model !== modelOf(last.reply) || !this.requests.listSinceLast(branch)) {
      this.#chain = [];
      return NOT_COMPARED;
    }

    const earlier = this.read(last, wire);
    const found = findBreak(earlier, later, {
      forced: (last.forced ?? current.forced) !== undefined,
      wasAnswered: isAnswer(last.reply),
      customs: [...last.customs, ...current.customs],
      listSaved: () => convertToLlm(branch.flatMap(sessionEntryToContextMessages)),
    });
    this.#keepSharedChain(last, earlier, later, found);
    return found ? { kind: "break", ...found } : { kind: "extends" };
  }

  /** The checksums of items that have not changed are used again. */
  #keepSharedChain(last: Answered, earlier: Request, later: Request, found: Break | undefined): void {
    const isWhole = !found && isAnswer(last.reply);
    const shared = isWhole ? Infinity : countShared(earlier.wanted.items, later.wanted.items);
    this.#chain = this.#results.has(last) ? this.#chain.slice(0, shared) : [];
  }

  #compareWithRecord(
    later: Request,
    { forced, noteRemovedAt }: Sent,
    model: string,
    branch: readonly SessionEntry[],
  ): Comparison {
    this.#chain = chainItems(later.wanted.items);
    const since = listSince(branch, hasFigures);
    const record = findData(since, "system-pin.sent");
    const head = findHead(branch);
    if (record?.model !== model || !record.sums || !head || since.some(isCompaction)) return NOT_COMPARED;
    const isForced = forced !== undefined || record.forced === true;
    const found = findBreakSince(head, record.sums, later, this.#chain, isForced) ??
      findRemovedNote(later, noteRemovedAt);
    return found ? { kind: "break", ...addPiEdit(found, branch) } : { kind: "extends" };
  }
}

function findRemovedNote(request: Request, at: number | undefined): Break | undefined {
  return at === undefined ? undefined : { cause: { kind: "note-ended" }, tokens: guessFrom(request, at) };
}

/** The text of a request from before a `/reload` is gone, but the session has pi's own prompt as it was then. */
function addPiEdit(found: Break, branch: readonly SessionEntry[]): Break {
  if (found.cause.kind !== "section") return found;
  const earlier = branch.slice(0, branch.findLastIndex(hasFigures));
  const before = getCurrentSystemPrompt(listPatches(earlier));
  const after = getCurrentSystemPrompt(listPatches(branch));
  if (before === after) return found;
  return { ...found, cause: markAdded(found.cause, before, after), texts: [before, after] };
}

export function findHead(branch: readonly SessionEntry[]): SentData["head"] {
  return findData(branch, "system-pin.sent", ({ head }) => head !== undefined)?.head;
}
