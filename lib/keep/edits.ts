// The edits that turn one piece's text into another, each placed so that a reader who applies them in order finds
// exactly one spot for it.

import { sum } from "../numbers.ts";
import { diffLines, type Hunk } from "./diff.ts";
import { hasWords, isBlank, type Landmark, type Line, listHeadings, listLines, toLandmark } from "./lines.ts";

/** Placing an edit reads the whole text, and more edits than this are easier to read as the new text. */
const MAX_EDITS = 100;
/** Up to this size, one passage shows a line that has moved in its new order. */
const SHORT_PASSAGE_CHARS = 800;

export type Place = { at: "start" | "end" } | { at: "after" | "before"; line: Landmark };

export type Edit =
  & { headings: string[]; added: string; removed: string }
  & (
    | { kind: "insert"; place: Place }
    /** The removed lines point at their own place. */
    | { kind: "replace" }
    /** The text between two lines, or a line and an end, is given anew. `removed` is what has left the whole prompt. */
    | { kind: "passage"; from?: Landmark; to?: Landmark; text: string }
  );

/** Undefined if the text is better given whole. `survives` says whether a line is still somewhere in the prompt. */
export function findEdits(was: string, is: string, survives: (line: string) => boolean): Edit[] | undefined {
  const texts = new Texts(was, is, survives);
  const hunks = texts.listHunks();
  if (hunks.length > MAX_EDITS) return undefined;
  const edits: Edit[] = [];
  let done = 0;
  for (const [index, hunk] of hunks.entries()) {
    if (hunk.beforeStart < done) continue;
    const view = texts.viewAt(hunk);
    const plain = texts.toPlainEdit(hunk, view);
    const { edit, end } = plain ? { edit: plain, end: hunk.beforeEnd } : texts.toPassage(hunks.slice(index), view);
    if (edit.kind === "passage" && !edit.from && !edit.to) return undefined;
    edits.push(edit);
    done = end;
  }
  return edits;
}

/** The text as a reader has it when the edits before a hunk are made. The hunk starts at its `afterStart` there. */
class View {
  readonly headings: string[][];
  readonly #counts = new Map<string, number>();

  constructor(readonly lines: Line[]) {
    this.headings = listHeadings(lines);
    for (const index of lines.keys()) this.#counts.set(this.#key(index), (this.#counts.get(this.#key(index)) ?? 0) + 1);
  }

  /** Whether its headings and words find this line and no other. */
  isLandmark(index: number): boolean {
    return index in this.lines && hasWords(this.lines[index].text) && this.#counts.get(this.#key(index)) === 1;
  }

  #key(index: number): string {
    return [...this.headings[index], toLandmark(this.lines[index].text).words].join("\n");
  }
}

class Texts {
  readonly #before: Line[];
  readonly #after: Line[];
  readonly #verbatim: string[];

  constructor(was: string, is: string, private readonly survives: (line: string) => boolean) {
    this.#before = listLines(was);
    this.#after = listLines(is);
    this.#verbatim = is.split("\n");
  }

  listHunks(): Hunk[] {
    const keysOf = (lines: Line[]): string[] => lines.map(({ fence, text }) => `${fence}\n${text}`);
    const hunks = diffLines(keysOf(this.#before), keysOf(this.#after));
    if (hunks.length < 2) return hunks;
    const all = join(hunks[0], hunks.at(-1)!);
    const moves = hunks.some((hunk) => this.#listRemoved(hunk).some((line) => this.#stays(line)));
    if (moves && this.#measure(all) <= SHORT_PASSAGE_CHARS) return [all];

    // Changes with less between them than they have in them are one rewritten block.
    const merged = [hunks[0]];
    for (const [index, hunk] of hunks.slice(1).entries()) {
      const previous = hunks[index];
      const gap = measure(this.#after.slice(previous.afterEnd, hunk.afterStart));
      if (gap > Math.min(this.#measure(previous), this.#measure(hunk))) merged.push(hunk);
      else merged.push(join(merged.pop()!, hunk));
    }
    return merged;
  }

  viewAt({ beforeStart, afterStart }: Hunk): View {
    return new View([...this.#after.slice(0, afterStart), ...this.#before.slice(beforeStart)]);
  }

  /** Says only what left and what came in, if that is both true and enough to find the place. */
  toPlainEdit(hunk: Hunk, view: View): Edit | undefined {
    const { afterStart: start, afterEnd } = hunk;
    const removed = this.#listRemoved(hunk);
    const addedLines = this.#after.slice(start, afterEnd).map(({ text }) => text);
    if (hasBlankEdge(removed) || hasBlankEdge(addedLines)) return undefined;
    const added = this.#quote(start, afterEnd);

    if (removed.length > 0) {
      if (!view.isLandmark(start) || removed.some((line) => this.#stays(line))) return undefined;
      return { kind: "replace", headings: view.headings[start], removed: removed.join("\n"), added };
    }
    const insert = (place: Place, headings: string[]): Edit => ({
      kind: "insert",
      place,
      headings,
      added,
      removed: "",
    });
    const beside = (at: "after" | "before", index: number): Edit =>
      insert({ at, line: toLandmark(view.lines[index].text) }, view.headings[index]);
    if (start === view.lines.length) return insert({ at: "end" }, listHeadings(this.#after)[start]);
    if (start === 0) return insert({ at: "start" }, []);
    if (view.isLandmark(start - 1)) return beside("after", start - 1);
    return view.isLandmark(start) ? beside("before", start) : undefined;
  }

  /** Widens the first hunk to two landmarks, taking in the `hunks` on the way. `end` is where it ends in the old text. */
  toPassage(hunks: readonly Hunk[], view: View): { edit: Edit; end: number } {
    const [first] = hunks;
    let top = first.afterStart - 1;
    while (top >= 0 && !view.isLandmark(top)) top--;

    // The reader takes the first line with the closing words, so none inside may have them.
    const inside = new Set(view.lines.slice(top + 1, first.afterStart).map(({ text }) => toLandmark(text).words));
    let taken = 1;
    let bottom = first.beforeStart;
    for (; bottom < this.#before.length; bottom++) {
      if (hunks[taken]?.beforeStart === bottom) taken++;
      const { text } = this.#before[bottom];
      const { words } = toLandmark(text);
      if (bottom >= hunks[taken - 1].beforeEnd && hasWords(text) && !inside.has(words)) break;
      inside.add(words);
    }
    const closing = this.#before.at(bottom);
    const covered = closing ? hunks.slice(0, taken) : hunks;
    const last = covered.at(-1)!;
    const end = closing ? last.afterEnd + bottom - last.beforeEnd + 1 : this.#after.length;
    const left = covered.flatMap((hunk) => this.#listRemoved(hunk)).filter((line) =>
      hasWords(line) && !this.survives(line)
    );
    const edit: Edit = {
      kind: "passage",
      headings: view.headings[top] ?? [],
      from: top < 0 ? undefined : toLandmark(view.lines[top].text),
      to: closing && toLandmark(closing.text),
      text: this.#quote(Math.max(top, 0), end),
      added: covered.map((hunk) => this.#quote(hunk.afterStart, hunk.afterEnd)).join(""),
      removed: left.join("\n"),
    };
    return { edit, end: bottom + 1 };
  }

  #stays(line: string): boolean {
    return hasWords(line) && this.survives(line);
  }

  #listRemoved({ beforeStart, beforeEnd }: Hunk): string[] {
    return this.#before.slice(beforeStart, beforeEnd).map(({ text }) => text);
  }

  /** Some of the new lines, with the blank ones between them. */
  #quote(start: number, end: number): string {
    if (start >= end) return "";
    return this.#verbatim.slice(this.#after[start].index, this.#after[end - 1].index + 1).join("\n");
  }

  #measure({ beforeStart, beforeEnd, afterStart, afterEnd }: Hunk): number {
    return Math.max(
      measure(this.#before.slice(beforeStart, beforeEnd)),
      measure(this.#after.slice(afterStart, afterEnd)),
    );
  }
}

function measure(lines: readonly Line[]): number {
  return sum(lines, ({ text }) => text.length + 1);
}

function join({ beforeStart, afterStart }: Hunk, { beforeEnd, afterEnd }: Hunk): Hunk {
  return { beforeStart, beforeEnd, afterStart, afterEnd };
}

/** A blank line at the edge of a quoted block is too easy to miss. */
function hasBlankEdge(lines: readonly string[]): boolean {
  return lines.length > 0 && (isBlank(lines[0]) || isBlank(lines.at(-1)!));
}
