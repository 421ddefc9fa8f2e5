// After each step, this file reads from a world what the rules compare.

import { asksForSummary, onlyReads } from "../support/pi.ts";
import { Request } from "../support/request.ts";
import { FACTS, PRIVATE } from "./neighbours.ts";

export const find = (pattern, text) => [...new Set(text.match(pattern))];

/** Takes out what differs between any two sessions, and the words of summaries, which rule 3 judges. */
export function normalize(json, { pi, history }) {
  const plain = json.replaceAll(pi.box.dir, "")
    .replace(/call_\d+/g, "call")
    .replace(/<summary>[^]*?<\/summary>/g, "<summary/>");
  return history.trims ? plain.replace(/(\\n)*<(docs|skills)>[^]*?<\/\2>/g, "") : plain;
}

/** The result is in uncached tokens. A server bills as written only what it has saved at a cache breakpoint. */
function price({ read = 0, cached, written = 0 }, { input, cacheRead, cacheWrite }) {
  if (input === 0) return 0;
  return read - written + (written * cacheWrite + cached * cacheRead) / input;
}

export function observe(world) {
  const { pi: { server, notices }, session, model: { cost } } = world;
  const requests = [...server.requests, ...server.summaries];
  const isOurs = (request) => asksForSummary(request) || world.ahead.has(request) || onlyReads(request);
  const turns = server.requests.filter((request) => !isOurs(request));
  const readingOf = (request) => server.readings.get(request) ?? { read: 0, cached: 0 };
  const total = (some, measure) => some.reduce((sum, request) => sum + measure(readingOf(request)), 0);
  const asked = requests.filter((request) => asksForSummary(request) && !world.ahead.has(request));

  const entries = session.getEntries();
  const branch = session.getBranch();
  const ours = entries.filter(({ customType }) => String(customType).startsWith("system-pin."));
  const listData = (kind) => ours.filter(({ customType }) => customType.endsWith(kind)).map(({ data }) => data);
  const findPrivate = (some) => find(PRIVATE, some.map(({ raw }) => raw).join());
  const newTurns = turns.slice(world.turnsSeen);
  world.turnsSeen = turns.length;
  return {
    turns: newTurns.map(({ raw }) => new Request(normalize(raw, world))),
    inputs: world.inputs.splice(0),
    refusals: [...server.refusals],
    sent: findPrivate(requests),
    sentOnTheSide: findPrivate(server.requests.filter(isOurs)),
    saved: [PRIVATE, FACTS].flatMap((pattern) => find(pattern, JSON.stringify(ours))),
    facts: find(FACTS, JSON.stringify(session.buildSessionContext().messages)),
    ran: [...world.ran],
    answers: branch.filter(({ message }) => message?.stopReason === "stop").length,
    theirSummaries: branch.filter(({ summary }) => summary === "Theirs.").length,
    labels: branch.filter(({ type }) => type === "label").length,
    unsigned: world.unsigned,
    vetoed: listVetoed(world),
    failures: notices.filter((text) => text.includes("pi goes on as it would alone")),
    waited: total(requests.filter((request) => !world.ahead.has(request)), ({ read }) => read),
    paid: total(requests, (reading) => price(reading, cost)),
    asked: asked.length,
    paidToAsk: total(asked, ({ cached }) => price({ cached }, cost)),
    intrusions: [...world.intrusions],

    heads: listData(".layout").flatMap(({ reason }) => reason ?? []),
    notes: listData(".layout").filter(({ notes }) => notes.length > 0).length,
    fromCache: entries.filter(({ fromHook, summary }) => fromHook && summary !== "Theirs.").length,
    fromPause: listData(".summary").filter(({ ahead }) => ahead).length,
    beforeExpiry: listData(".summary").filter(({ idleCost }) => idleCost).length,
    prefills: requests.filter(onlyReads).length,
    openings: listData(".warm").filter(({ occasion }) => occasion === "new-session").length,
  };
}

/** Returns the summaries that were saved in this step, although a neighbour vetoes all in it. */
function listVetoed(world) {
  const all = world.session.getEntries().filter(({ summary }) => summary !== undefined);
  const fresh = all.slice(world.summariesSeen);
  world.summariesSeen = all.length;
  return world.history.neighbours.includes("vetoes some summaries") && world.state.step % 3 === 0 ? fresh : [];
}
