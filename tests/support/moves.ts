// keep moves text, and does nothing else. This file checks that for one request, against the request of pi alone.

import type { Request } from "./request.ts";

const PLAIN_TAG = /^<\/?instructions>$/;

const listLines = (text: string) => text.split(/\r?\n|\r$/).filter((line) => line !== "");

/** Returns the notes in a request, and its messages without them. `alone` tells where each note ends. */
export function splitNotes(ours: Request, alone: Request) {
  const notes: { index: number; role: unknown; text: string }[] = [];
  const [theirs, all] = [alone, ours].map((request) => request.conversation);
  const rest = all.map((item, index) => {
    if (item === theirs[index] || theirs[index] === undefined) return item;
    const [, before, note, after] = item.match(/^(.*?")(<.*>)\\n\\n(.*)$/s) ?? [];
    for (let end = note?.length; end > 0; end = note.lastIndexOf(">\\n\\n", end - 2) + 1) {
      if (before + `${note}\\n\\n${after}`.slice(end + 4) !== theirs[index]) continue;
      notes.push({ index, role: ours.roles[index], text: JSON.parse(`"${note.slice(0, end)}"`) });
      return theirs[index];
    }
    return item;
  });
  return { notes, rest };
}

/** Returns the `wanted` lines that are not in the `head`, or undefined if the head is not what they leave. */
function listMoved(wanted: string[], head: string[]) {
  let found = 0;
  const moved: string[] = [];
  for (const line of wanted) {
    if (line === head[found]) found++;
    else moved.push(line);
  }
  return found === head.length ? moved : undefined;
}

/** Says what is wrong, if putting the moved lines back does not give the request of pi `alone`. */
export function findMisplaced(ours: Request, alone: Request): string | undefined {
  if (JSON.stringify(ours.toolList) !== JSON.stringify(alone.toolList)) return "the tools differ";
  if (ours.options !== alone.options) return `the options differ: ${ours.options} against ${alone.options}`;
  const { notes, rest } = splitNotes(ours, alone);
  const theirs = alone.conversation;
  const at = [...Array(Math.max(rest.length, theirs.length)).keys()].find((index) => rest[index] !== theirs[index]);
  if (at !== undefined) return `message ${at} is ${rest[at]?.slice(0, 300)}, and not ${theirs[at]?.slice(0, 300)}`;
  if (notes.some(({ index }) => !ours.isPrompt(index))) return "a note is not in a user's message";

  const wanted = listLines(alone.system);
  const moved = listMoved(wanted, listLines(ours.system));
  if (!moved) return "the head has lines that pi has not, or has them in another order";

  const noted = notes.flatMap(({ text }) => listLines(text));
  for (const line of moved) {
    if (!noted.includes(line)) return `a line is lost: ${line}`;
    noted.splice(noted.indexOf(line), 1);
  }
  const extra = noted.find((line) => !PLAIN_TAG.test(line) && !wanted.includes(line));
  return extra && `a note has a line that pi's prompt has not: ${extra}`;
}
